//! The `claims` plugin, against a real control plane and a broker that is built on `openbrokerapi`.

mod bed;
mod claim;
mod proxy;

mod actions;
mod commands;
mod crashes;
mod credentials;
mod deletion;
mod faults;
mod pods;
mod renewal;
mod trust;
mod validation;
