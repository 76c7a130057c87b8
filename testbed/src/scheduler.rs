//! A real scheduler, and hand-made Nodes for it to bind pods to.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::paths::path_from_script;
use crate::process::Process;

/// The kube-scheduler of the Kubernetes that the tests run.
pub fn kube_scheduler() -> PathBuf {
    path_from_script("scripts/k8s-bin", &["--node"]).join("kube-scheduler")
}

impl ControlPlane {
    /// Runs kube-scheduler, or a program built on it, until the result is dropped. `profiles` are those of its
    /// KubeSchedulerConfiguration; with none, it is the default scheduler.
    pub fn scheduler(&self, program: &Path, profiles: &[Value]) -> Process {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig(), "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": false},
            "podMaxBackoffSeconds": 2,
            "profiles": profiles,
        });
        let file = self.dir().join("scheduler.json");
        std::fs::write(&file, config.to_string()).expect("write the scheduler's config");
        let mut command = Command::new(program);
        command.env_clear().arg("--config").arg(file).arg("--secure-port=0");
        Process::spawn(&mut command, &self.dir().join("scheduler.log"))
    }

    /// Creates a ready Node with these labels and this many CPUs. No kubelet stands behind it.
    pub fn add_node(&self, name: &str, labels: &Value, cpus: u32) {
        let resources = json!({"cpu": cpus.to_string(), "memory": "1Ti", "pods": "500"});
        let status = json!({"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]});
        self.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}));
        // The API server taints a new Node as not ready, and no controller here removes that.
        self.patch("Node", name, &json!({"spec": {"taints": null}}));
    }
}
