//! The chart, the plain manifests and the image. `tests/node/install` runs them on a real kubelet.

mod argo;
mod chart;
mod cluster;
mod generated;
mod gitops;
mod health;
mod image;
mod monitoring;
mod rights;
mod support;
