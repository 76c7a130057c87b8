//! A throwaway Kubernetes control plane, for tests and for trying podsmith.
//!
//! Every call blocks, and objects are [`serde_json::Value`]s. A call panics with the reason when it fails; its `try_`
//! variant returns the refusal. Nothing reads the user's kubeconfig, and no process or folder outlives the program that
//! started it, so the tests of one binary can share a cluster in a `static`, with a namespace each:
//!
//! ```no_run
//! use podsmith_testbed::{ControlPlane, Options, Podsmith, eventually};
//! use std::sync::LazyLock;
//!
//! static CLUSTER: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
//!     let cluster = ControlPlane::start();
//!     // In a test, the path is env!("CARGO_BIN_EXE_podsmith").
//!     let podsmith = Podsmith::start("target/debug/podsmith", &cluster, Options::new());
//!     (cluster, podsmith)
//! });
//!
//! let shop = CLUSTER.0.namespace("shop");
//! let _kubelet = shop.kubelet(|_pod| true);
//! shop.kubectl(&["create", "deployment", "web", "--image=nginx", "--replicas=2"], "").success();
//! let pods = shop.wait_for_pods("app=web", 2);
//! assert_eq!(pods[0]["spec"]["containers"][0]["image"], "nginx");
//! eventually("web is available", || shop.get("Deployment", "web")["status"]["availableReplicas"] == 2);
//! ```

mod api;
mod audit;
mod authority;
mod broker;
mod chart;
mod command;
mod control_plane;
mod credentials;
mod discovery;
pub mod fluid;
mod generated;
mod http;
mod kubectl;
mod kubelet;
mod logs;
pub mod manifest;
mod namespace;
mod node;
mod object;
mod paths;
mod podsmith;
mod ports;
mod process;
mod proxy;
mod rbac;
mod replicas;
mod scheduler;
pub mod training;
mod wait;

pub use api::{Admitted, Api, Refusal};
pub use audit::AuditedRequest;
pub use authority::{Authority, Issued};
pub use broker::Broker;
pub use chart::{helm, render_chart};
pub use command::Output;
pub use control_plane::{ControlPlane, ControlPlaneBuilder};
pub use generated::hold;
pub use http::Protocol;
pub use kubectl::Applied;
pub use kubelet::{Kubelet, PodState};
pub use namespace::{Namespace, PODSMITH_NAMESPACE};
pub use node::Node;
pub use object::{documents, name, yaml};
pub use paths::{checkout_dir, find_shared_dir, k8s_bin, k8s_minor, read, shared_dir};
pub use podsmith::{Options, Podsmith};
pub use ports::free_port;
pub use process::{Process, Scratch, memory_mib};
pub use proxy::Proxy;
pub use replicas::Replicas;
pub use scheduler::kube_scheduler;
pub use wait::{Outcome, consistently, eventually, eventually_within, patiently};
