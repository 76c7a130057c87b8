//! The instances plugin, on a real control plane.

mod assignment;
mod chain;
mod claims;
mod counts;
mod fallback;
mod fields;
mod gates;
mod in_place;
mod percentages;
mod ranks;
mod refusals;
mod restarts;
mod status;
mod support;
mod two_replicas;
#[path = "../common/webhook.rs"]
mod webhook;
