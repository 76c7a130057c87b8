//! How many of a workload's pods are there and available.

use jiff::{SignedDuration, Timestamp};
use podsmith_api::json::items;
use podsmith_api::resources::POD;
use podsmith_api::{Object, Workload};
use podsmith_control::Client;
use serde_json::Value;

/// The pods that a workload's selector matches and that are neither finished nor being deleted.
pub struct Availability(Vec<ActivePod>);

struct ActivePod {
    uid: String,
    is_available: bool,
}

impl Availability {
    pub async fn read(client: &Client, workload: &Workload) -> anyhow::Result<Self> {
        let min_ready = SignedDuration::from_secs(workload.spec()["minReadySeconds"].as_i64().unwrap_or(0));
        let has_lasted = |ready: &Value| {
            let since = ready["lastTransitionTime"].as_str().and_then(|time| time.parse().ok());
            min_ready.is_zero() || since.is_none_or(|since| Timestamp::now().duration_since(since) >= min_ready)
        };
        let read = |json: Value| {
            let (pod, status) = (Object::new(&json), &json["status"]);
            let ready = items(&status["conditions"]).iter().find(|it| it["type"] == "Ready" && it["status"] == "True");
            let is_active = !pod.is_deleting() && status["phase"] != "Succeeded" && status["phase"] != "Failed";
            is_active.then(|| ActivePod { uid: pod.uid().to_owned(), is_available: ready.is_some_and(has_lasted) })
        };
        Ok(Self(client.at(POD, workload.namespace()).list(&workload.selector()?, read).await?))
    }

    /// Whether the pod is available, if it is still there.
    pub fn of(&self, uid: &str) -> Option<bool> {
        self.0.iter().find(|pod| pod.uid == uid).map(|pod| pod.is_available)
    }

    pub fn all_available(&self) -> bool {
        self.available() == self.0.len()
    }

    /// Whether there are as many pods as `before`, and as many available ones.
    pub fn has_recovered(&self, before: &Self) -> bool {
        self.0.len() >= before.0.len() && self.available() >= before.available()
    }

    fn available(&self) -> usize {
        self.0.iter().filter(|pod| pod.is_available).count()
    }
}
