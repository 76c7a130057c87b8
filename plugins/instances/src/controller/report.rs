//! What a reconciliation found, as the status annotation and as events.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use podsmith_api::Workload;
use podsmith_control::{Action, Context, Error, Event, InvolvedObject};
use serde_json::{Map, json};

use super::owners::has_list;
use crate::keys::STATUS;
use crate::update_request::digests_when_current;

/// The reason of the event that says why an update cannot go on.
pub const BLOCKED: &str = "InstanceBlocked";

/// Base pods are not watched, so their progress has to be polled.
const PROGRESS_POLL: Duration = Duration::from_secs(2);
/// Disruption budgets, quotas and storage classes are not watched either.
const BLOCKED_POLL: Duration = Duration::from_secs(10);
/// Events expire after an hour.
const REPEAT_AFTER: Duration = Duration::from_secs(30 * 60);
const MAX_WARNINGS: usize = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Current,
    Updating,
    Blocked,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Current => "Current",
            Self::Updating => "Updating",
            Self::Blocked => "Blocked",
        }
    }
}

/// When each standing warning was last recorded, by its object and message.
pub type RecordedWarnings = HashMap<(String, String), Instant>;

#[derive(Default)]
pub struct Report {
    /// Whether the owner had all its pods, so that none which was admitted under an earlier list is still to come.
    pub has_all_pods: bool,
    pub has_right_deletion_costs: bool,
    /// Whether the reconciliation changed what it had read, so that its findings are out of date.
    is_stale: bool,
    status: Status,
    requeue_after: Option<Duration>,
    /// Each warning's object, reason and message. With no object, the warning is about the workload.
    warnings: Vec<(Option<InvolvedObject>, &'static str, String)>,
}

impl Report {
    /// Reconciles again after this long, with no change of status.
    pub fn poll(&mut self, delay: Duration) {
        self.raise(Status::Current, Some(delay));
    }

    /// Reconciles again at once, and publishes nothing.
    pub fn start_over(&mut self) {
        self.is_stale = true;
    }

    /// An update is in progress.
    pub fn wait(&mut self) {
        self.raise(Status::Updating, Some(PROGRESS_POLL));
    }

    /// The update is blocked by something that may clear without a change to the workload.
    pub fn block(&mut self, reason: &'static str, message: String) {
        self.raise(Status::Blocked, Some(BLOCKED_POLL));
        self.warnings.push((None, reason, message));
    }

    /// Nothing more happens until the workload or its pods change.
    pub fn hold(&mut self, reason: &'static str, message: String) {
        self.raise(Status::Blocked, None);
        self.warnings.push((None, reason, message));
    }

    pub fn warn_about(&mut self, subject: InvolvedObject, reason: &'static str, message: &str) {
        self.warnings.push((Some(subject), reason, message.to_owned()));
    }

    pub async fn publish(
        self,
        top: &Workload,
        recorded: &mut RecordedWarnings,
        context: &Context,
    ) -> Result<Action, Error> {
        if self.is_stale {
            return Ok(Action::Requeue(Duration::ZERO));
        }
        let before = std::mem::take(recorded);
        for (subject, reason, message) in self.warnings.into_iter().take(MAX_WARNINGS) {
            let subject = subject.unwrap_or_else(|| top.into());
            let key = (subject.uid.clone(), message.clone());
            let last = before.get(&key).copied().filter(|last| last.elapsed() < REPEAT_AFTER);
            if last.is_none() {
                context.record(subject, Event::warning(reason, message)).await;
            }
            recorded.insert(key, last.unwrap_or_else(Instant::now));
        }

        let status = (has_list(top) || self.status != Status::Current).then_some(self.status.name());
        let mut marks = vec![(STATUS, status.map(str::to_owned))];
        if self.status == Status::Current && self.has_all_pods {
            marks.extend(digests_when_current(top));
        }
        marks.retain(|(key, value)| top.object().get(key) != value.as_deref());
        if !marks.is_empty() {
            // A merge patch owns only these keys, so a tool that applies the rest meets no conflict.
            let annotations: Map<_, _> = marks.iter().map(|(key, value)| (key.name.into(), json!(value))).collect();
            let mut patch = json!({"metadata": {"uid": top.object().uid(), "annotations": annotations}});
            if marks.iter().any(|(key, _)| *key != STATUS) {
                // If the list was edited meanwhile, the mark that requests that edit must not be removed.
                patch["metadata"]["resourceVersion"] = top.object().json()["metadata"]["resourceVersion"].clone();
            }
            context.client().at(top.kind().resource(), top.namespace()).merge(top.name(), &patch).await?;
            if self.status == Status::Current && was_updating(top) {
                context.record(top, Event::normal("InstancesCurrent", "every instance is up to date")).await;
            }
        }
        Ok(self.requeue_after.map_or(Action::AwaitChange, Action::Requeue))
    }

    fn raise(&mut self, status: Status, requeue_after: Option<Duration>) {
        self.status = self.status.max(status);
        self.requeue_after = self.requeue_after.into_iter().chain(requeue_after).min();
    }
}

/// Whether the stored status says that an update has not finished.
pub fn was_updating(top: &Workload) -> bool {
    top.object().get(&STATUS).is_some_and(|status| status != Status::Current.name())
}

/// `1 pod`, `2 pods`
pub fn pods_counted(pods: usize) -> String {
    if pods == 1 { "1 pod".to_owned() } else { format!("{pods} pods") }
}
