//! Running podsmith: config edits, certificates, replicas, outages, `status` and `uninstall`. Each test has a control
//! plane of its own.

mod background;
mod bed;
mod certificates;
mod commands;
mod config;
mod kubeconfigs;
mod later_webhook;
mod outages;
mod policy;
mod preview;
mod registration;
mod replicas;
mod traffic;
#[path = "../common/webhook.rs"]
mod webhook;
