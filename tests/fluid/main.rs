//! The `fluid` plugin: offline, by the command line, and behind a real API server.

mod bed;
mod config;
mod differences;
mod inputs;
mod live;
mod offline;
mod prefetcher;
mod recorded;
mod scheduling;
mod scripts;
mod sidecar;
