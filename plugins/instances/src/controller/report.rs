//! What a pass found, as the status annotation and as events.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use podsmith_api::Workload;
use podsmith_control::{Action, Context, Error, Event, InvolvedObject};
use serde_json::{Map, json};

use super::has_list;
use crate::keys::STATUS;
use crate::request::marks_when_current;

/// Base pods are not watched, so their progress has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// Neither are budgets, quotas and storage classes.
const TRY_AGAIN: Duration = Duration::from_secs(10);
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
pub type Said = HashMap<(String, String), Instant>;

#[derive(Default)]
pub struct Report {
    /// Whether the owner had all its pods, so that none which was admitted under an earlier list is still to come.
    pub has_all_pods: bool,
    status: Status,
    again: Option<Duration>,
    /// With no subject, it is the workload.
    warnings: Vec<(Option<InvolvedObject>, &'static str, String)>,
}

impl Report {
    /// Something is under way.
    pub fn wait(&mut self) {
        self.raise(Status::Updating, Some(LOOK_AGAIN));
    }

    /// Something stands in the way, and may go without the workload changing.
    pub fn block(&mut self, reason: &'static str, message: String) {
        self.raise(Status::Blocked, Some(TRY_AGAIN));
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

    pub async fn publish(self, top: &Workload, said: &mut Said, context: &Context) -> Result<Action, Error> {
        let before = std::mem::take(said);
        for (subject, reason, message) in self.warnings.into_iter().take(MAX_WARNINGS) {
            let subject = subject.unwrap_or_else(|| top.into());
            let key = (subject.uid.clone(), message.clone());
            let last = before.get(&key).copied().filter(|last| last.elapsed() < REPEAT_AFTER);
            if last.is_none() {
                context.record(subject, Event::warning(reason, message)).await;
            }
            said.insert(key, last.unwrap_or_else(Instant::now));
        }

        let status = (has_list(top) || self.status != Status::Current).then_some(self.status.name());
        let mut marks = vec![(STATUS, status.map(str::to_owned))];
        if self.status == Status::Current && self.has_all_pods {
            marks.extend(marks_when_current(top));
        }
        marks.retain(|(key, value)| top.object().get(key) != value.as_deref());
        if !marks.is_empty() {
            // A merge patch owns only these keys, so a tool that applies the rest meets no conflict.
            let annotations: Map<_, _> = marks.iter().map(|(key, value)| (key.name.into(), json!(value))).collect();
            let mut patch = json!({"metadata": {"uid": top.object().uid(), "annotations": annotations}});
            if marks.iter().any(|(key, _)| *key != STATUS) {
                // The request of an edit that came during the pass must not be removed with this one.
                patch["metadata"]["resourceVersion"] = top.object().json()["metadata"]["resourceVersion"].clone();
            }
            context.client().at(top.kind().resource(), top.namespace()).merge(top.name(), &patch).await?;
            if self.status == Status::Current && was_underway(top) {
                context.record(top, Event::normal("InstancesCurrent", "every instance is up to date")).await;
            }
        }
        Ok(self.again.map_or(Action::AwaitChange, Action::Requeue))
    }

    fn raise(&mut self, status: Status, again: Option<Duration>) {
        self.status = self.status.max(status);
        self.again = self.again.into_iter().chain(again).min();
    }
}

/// Whether the stored status says that an update has not finished.
pub fn was_underway(top: &Workload) -> bool {
    top.object().get(&STATUS).is_some_and(|status| status != Status::Current.name())
}
