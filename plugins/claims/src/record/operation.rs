//! One change at the broker, from before its first request to its end.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Binding, Failure, Record, Retired, Verdict};

const SHORTEST_POLL: SignedDuration = SignedDuration::from_millis(200);
const MAX_POLL: SignedDuration = SignedDuration::from_secs(30);
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_millis(500);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_secs(60);
/// With the backoff between them, these take a few minutes.
const MAX_REPLACEMENTS: u32 = 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub task: Task,
    pub stage: Stage,
    /// Nobody asked for it: it removes an orphan or a retired binding.
    pub cleanup: bool,
    /// Nobody asked for it: it replaces a binding that is due.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_renewal: bool,
    /// The binding that a renewal names as `predecessor_binding_id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<String>,
    /// This stage's request may have reached the broker. It is stored before each one is sent.
    pub in_doubt: bool,
    /// The claim's revision that asked for it.
    pub revision: String,
    /// When this stage began.
    pub since: Timestamp,
    pub not_before: Timestamp,
    /// How many calls have gone wrong.
    pub setbacks: u32,
    /// The last word on how it is going.
    pub note: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Task {
    Provision,
    Bind(Binding),
    Unbind { id: String },
    Deprovision,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Stage {
    /// The PUT or DELETE.
    Send,
    /// The broker is at work.
    Poll { operation: Option<String> },
    /// The instance exists from a request whose answer was lost; ask whether it is finished.
    Probe,
    /// The binding exists; get its credentials.
    Fetch,
    /// A cleanup that waits until the claim is edited or deleted.
    Parked,
}

impl Task {
    pub fn creates(&self) -> bool {
        matches!(self, Self::Provision | Self::Bind(_))
    }

    pub fn binding_id(&self) -> Option<&str> {
        match self {
            Self::Bind(Binding { id, .. }) | Self::Unbind { id } => Some(id),
            Self::Provision | Self::Deprovision => None,
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Provision => "provision",
            Self::Bind(_) => "bind",
            Self::Unbind { .. } => "unbind",
            Self::Deprovision => "deprovision",
        }
    }
}

impl Operation {
    pub fn new(task: Task, revision: &str, now: Timestamp) -> Self {
        Self {
            task,
            stage: Stage::Send,
            cleanup: false,
            is_renewal: false,
            predecessor: None,
            in_doubt: false,
            revision: revision.to_owned(),
            since: now,
            not_before: now,
            setbacks: 0,
            note: String::new(),
        }
    }

    pub fn verb(&self) -> &'static str {
        if self.is_renewal { "renew" } else { self.task.verb() }
    }

    /// What removes whatever this one may have made.
    pub(super) fn undoing(&self, now: Timestamp) -> Self {
        let task = self.task.binding_id().map_or(Task::Deprovision, |id| Task::Unbind { id: id.to_owned() });
        Self { cleanup: true, ..Self::new(task, &self.revision, now) }
    }

    fn entering(self, stage: Stage, now: Timestamp) -> Self {
        let wait = if matches!(stage, Stage::Poll { .. }) { SHORTEST_POLL } else { SignedDuration::ZERO };
        // Coming straight from Send, a fetch is for credentials that may have been handed out already.
        let in_doubt = self.stage == Stage::Send && stage == Stage::Fetch;
        Self { stage, in_doubt, since: now, not_before: now + wait, note: String::new(), ..self }
    }

    fn set_back(self, note: String, at_least: SignedDuration, now: Timestamp) -> Self {
        let not_before = now + backoff(self.setbacks).max(at_least);
        Self { not_before, setbacks: self.setbacks.saturating_add(1), note, ..self }
    }
}

fn backoff(earlier_tries: u32) -> SignedDuration {
    (FIRST_BACKOFF * (1 << earlier_tries.min(16))).min(MAX_BACKOFF)
}

impl Record {
    /// Takes in an edit or a deletion. A failure no longer counts, and neither does a request that never arrived.
    pub fn reconsider(&mut self, revision: &str) {
        self.failure.take_if(|failure| failure.revision != revision);
        let Some(operation) = self.operation.as_mut().filter(|operation| operation.revision != revision) else {
            return;
        };
        if operation.stage == Stage::Parked {
            operation.stage = Stage::Send;
        } else if operation.stage == Stage::Send && !operation.in_doubt && !operation.cleanup {
            self.drop_operation();
        }
    }

    /// Takes in what came of the operation's latest call. `why` is for the user.
    pub fn settle(&mut self, verdict: Verdict, why: String, grace: SignedDuration, now: Timestamp) {
        let Some(operation) = self.operation.clone() else { return };
        let described = format!("cannot {}: {why}", operation.verb());
        let failure = Some(Failure { description: described.clone(), revision: operation.revision.clone() });
        match verdict {
            Verdict::Done => self.complete(operation, grace, now),
            Verdict::Refused | Verdict::Unclear | Verdict::Orphan | Verdict::Replace if operation.is_renewal => {
                self.renewal_failed(&operation, &verdict, why, now);
            }
            Verdict::Enter(stage) => self.operation = Some(operation.entering(stage, now)),
            Verdict::Running { retry_after } => {
                let usual = (now.duration_since(operation.since) / 4).clamp(SHORTEST_POLL, MAX_POLL);
                let wait = retry_after.map_or(usual, |asked| asked.max(SHORTEST_POLL));
                self.operation = Some(Operation { not_before: now + wait, note: why, ..operation });
            }
            Verdict::Again { in_doubt, retry_after } => {
                let note = format!("{described}; trying again");
                self.operation = Some(Operation { in_doubt, ..operation.set_back(note, retry_after, now) });
            }
            Verdict::Resend => {
                let operation = operation.set_back(format!("{described}; trying again"), SignedDuration::ZERO, now);
                self.operation = Some(Operation { stage: Stage::Send, in_doubt: true, ..operation });
            }
            Verdict::Refused => {
                self.drop_operation();
                self.fail(failure);
            }
            Verdict::Unclear => {
                self.operation = Some(Operation { stage: Stage::Parked, ..operation.undoing(now) });
                self.fail(failure);
            }
            Verdict::Replace if self.replacements < MAX_REPLACEMENTS => {
                let wait = self.replacements.checked_sub(1).map(backoff).unwrap_or_default();
                self.operation = Some(Operation { not_before: now + wait, ..operation.undoing(now) });
                self.replacements += 1;
            }
            Verdict::Orphan | Verdict::Replace => {
                self.operation = Some(operation.undoing(now));
                self.fail(failure);
            }
        }
    }

    fn fail(&mut self, failure: Option<Failure>) {
        (self.failure, self.replacements) = (failure, 0);
    }

    /// For an operation that changed nothing at the broker.
    fn drop_operation(&mut self) {
        if self.operation.take().is_some_and(|operation| operation.task == Task::Provision) {
            self.forget_instance();
        }
    }

    fn complete(&mut self, Operation { task, is_renewal, .. }: Operation, grace: SignedDuration, now: Timestamp) {
        self.operation = None;
        if task.creates() {
            self.replacements = 0;
        }
        match task {
            Task::Provision => {}
            Task::Bind(binding) => {
                self.note_successor(&binding, is_renewal, now);
                let until = self.validity().expires_at.map_or(now + grace, |expiry| expiry.min(now + grace));
                let old = self.binding.replace(binding);
                self.retired.extend(old.map(|old| Retired { id: old.id, until }));
            }
            Task::Unbind { id } => {
                self.binding.take_if(|binding| binding.id == id);
                self.retired.retain(|retired| retired.id != id);
            }
            Task::Deprovision => self.forget_instance(),
        }
    }
}
