//! The `runtime-class` plugin, against a real control plane.

mod bed;
mod containers;
mod enforce;
mod scheduling;
mod selection;
mod spinkube;
mod split;
