//! The order in which Argo CD applies, prunes and deletes, as `controller/appcontroller.go`, `controller/hook.go` and
//! gitops-engine's `pkg/sync` have it.

use std::collections::BTreeSet;

use podsmith_api::json::text;
use podsmith_testbed::{Api, eventually, name, render_chart};
use reqwest::Method;
use serde_json::{Value, json};

const TRACKING: &str = "argocd.argoproj.io/tracking-id";
const HOOK: &str = "helm.sh/hook";

/// Every kind that the chart or podsmith creates for an installation, in the order in which Argo applies them.
pub const KINDS: [&str; 14] = [
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "Deployment",
    "Job",
    "Lease",
    "MutatingWebhookConfiguration",
    "PriorityClass",
];

/// An Application of the chart.
pub struct Application<'a> {
    cluster: &'a Api,
    /// What the chart renders, hooks included.
    targets: Vec<Value>,
}

/// `Kind namespace/name`
pub fn key(object: &Value) -> String {
    format!("{} {}/{}", text(&object["kind"]), text(&object["metadata"]["namespace"]), name(object))
}

fn annotation<'a>(object: &'a Value, name: &str) -> &'a str {
    text(&object["metadata"]["annotations"][name])
}

fn wave(object: &Value) -> i32 {
    let stated = ["argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"].map(|name| annotation(object, name));
    stated.iter().find_map(|wave| wave.parse().ok()).unwrap_or(0)
}

impl<'a> Application<'a> {
    pub fn render(cluster: &'a Api, values: &Value) -> Self {
        let mut targets = render_chart(values, &[]).unwrap_or_else(|error| panic!("{error}"));
        for target in &mut targets {
            target["metadata"]["annotations"][TRACKING] = json!(format!("podsmith:{}", key(target)));
        }
        let position = |target: &Value| KINDS.iter().position(|kind| target["kind"] == *kind).expect("a known kind");
        targets.sort_by_key(|target| (wave(target), position(target)));
        assert_eq!(targets.iter().map(key).collect::<BTreeSet<_>>().len(), targets.len(), "two targets have one name");
        Self { cluster, targets }
    }

    /// The objects that a sync applies, in order.
    pub fn resources(&self) -> Vec<&Value> {
        self.targets.iter().filter(|target| annotation(target, HOOK).is_empty()).collect()
    }

    /// Applies and prunes, and returns what it pruned.
    pub fn sync(&self) -> Vec<String> {
        self.cluster.apply(&self.list());
        let extra = self.extra();
        extra.iter().for_each(|object| self.delete(object));
        let is_pruned = |live: Value| extra.iter().any(|it| it["metadata"]["uid"] == live["metadata"]["uid"]);
        eventually("the pruned objects are gone", || !self.live().any(is_pruned));
        extra.iter().map(key).collect()
    }

    #[track_caller]
    pub fn assert_synced(&self) {
        assert_eq!(self.extra().iter().map(key).collect::<Vec<_>>(), [""; 0], "Argo would prune these");
        self.cluster.kubectl(&["diff", "-f-"], &self.list()).success();
    }

    /// Creates an event's hooks and waits for its Job. Argo creates them in no order, so the Job goes first here. It
    /// compares the annotation as one word, as Argo does up to 3.3.2.
    pub fn run_hooks(&self, event: &str) {
        let hooks: Vec<_> = self.targets.iter().rev().filter(|target| annotation(target, HOOK) == event).collect();
        hooks.iter().for_each(|hook| drop(self.cluster.create(hook)));
        let job = hooks.iter().find(|hook| hook["kind"] == "Job").expect("a Job");
        let api = self.cluster.within(text(&job["metadata"]["namespace"]));
        eventually(&format!("the {event} hook succeeds"), || api.get("Job", name(job))["status"]["succeeded"] == 1);
    }

    /// Deletes every tracked object, the last wave first.
    pub fn cascade(&self) {
        let live = self.tracked();
        for last in live.iter().map(wave).collect::<BTreeSet<_>>().into_iter().rev() {
            live.iter().filter(|object| wave(object) == last).for_each(|object| self.delete(object));
            eventually("the wave is gone", || self.tracked().iter().all(|object| wave(object) < last));
        }
    }

    /// Deletes the hooks whose policy asks for that.
    pub fn clean_up_hooks(&self) {
        let has_policy = |hook: &&Value| annotation(hook, "helm.sh/hook-delete-policy").contains("hook-succeeded");
        self.tracked().iter().filter(has_policy).for_each(|hook| self.delete(hook));
    }

    /// Argo takes as its own whatever has its annotation or the name of a target, even of a hook. It prunes those that
    /// a sync does not apply.
    fn extra(&self) -> Vec<Value> {
        let targets: BTreeSet<_> = self.targets.iter().map(key).collect();
        let applied: BTreeSet<_> = self.resources().into_iter().map(key).collect();
        let is_own = |object: &Value| !annotation(object, TRACKING).is_empty() || targets.contains(&key(object));
        self.live().filter(|object| is_own(object) && !applied.contains(&key(object))).collect()
    }

    fn tracked(&self) -> Vec<Value> {
        self.live().filter(|object| !annotation(object, TRACKING).is_empty()).collect()
    }

    fn live(&self) -> impl Iterator<Item = Value> {
        KINDS.into_iter().flat_map(|kind| self.cluster.list(kind, ""))
    }

    fn list(&self) -> String {
        json!({"apiVersion": "v1", "kind": "List", "items": self.resources()}).to_string()
    }

    fn delete(&self, object: &Value) {
        let path =
            self.cluster.within(text(&object["metadata"]["namespace"])).path(text(&object["kind"]), name(object));
        self.cluster
            .request(Method::DELETE, &format!("{path}?propagationPolicy=Foreground"), None)
            .expect("a deletion");
    }
}
