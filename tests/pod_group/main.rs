//! The `pod-group` plugin, against a real API server and real workload controllers.

mod admission;
mod backends;
mod bed;
mod beside_coscheduling;
mod beside_kueue;
mod custom_owners;
mod deployments;
mod examples;
mod gates;
mod jobs;
mod late_arrivals;
mod manifest;
mod native;
mod other_writers;
mod shared_gangs;
mod stateful_sets;
mod waves;
