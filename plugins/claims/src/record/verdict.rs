//! What a broker's reply means for an operation. The specification's table of orphan mitigation is here.

use jiff::SignedDuration;

use super::{Stage, Task};
use crate::broker::{Body, Outcome, Reply};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Enter(Stage),
    /// The broker is at work.
    Running {
        retry_after: Option<SignedDuration>,
    },
    /// Make the same call later.
    Again {
        in_doubt: bool,
        retry_after: SignedDuration,
    },
    /// Start the deletion over, later.
    Resend,
    /// It failed, and changed nothing.
    Refused,
    /// It failed. Something may exist, but it is for the user to say when that is deleted.
    Unclear,
    /// It failed. Delete what it may have made.
    Orphan,
    /// An answer was lost, and cannot be had again. Delete what it may have made, and start over under a new id.
    Replace,
}

/// What is known beside the reply.
#[derive(Debug, Clone, Copy, Default)]
pub struct Circumstances {
    /// An earlier request of this stage may have arrived.
    pub is_repeat: bool,
    /// No author waits for it who could act on a failure.
    pub is_unattended: bool,
    pub can_fetch: bool,
    /// What is left of the polling limit.
    pub time_left: SignedDuration,
}

pub fn judge(task: &Task, stage: &Stage, reply: &Reply, known: Circumstances) -> Verdict {
    let sending = matches!(stage, Stage::Send | Stage::Parked);
    let verdict = match stage {
        Stage::Send | Stage::Parked if task.creates() => creation(task, reply, known),
        Stage::Send | Stage::Parked => deletion(reply, known),
        Stage::Poll { .. } => poll(task, reply, known),
        Stage::Probe => probe(reply, known),
        Stage::Fetch => fetch(reply, known),
    };
    match verdict {
        Verdict::Running { .. } | Verdict::Again { .. } if !sending && !known.time_left.is_positive() => {
            if task.creates() { Verdict::Orphan } else { Verdict::Resend }
        }
        verdict => verdict,
    }
}

fn creation(task: &Task, reply: &Reply, known: Circumstances) -> Verdict {
    let binds = *task != Task::Provision;
    let credentials_lost = if known.can_fetch { Verdict::Enter(Stage::Fetch) } else { Verdict::Replace };
    match (reply.outcome, &reply.body) {
        (Outcome::Http(200), Some(body)) if binds && known.is_repeat && !body.has_credentials() => credentials_lost,
        (Outcome::Http(200 | 201), Some(_)) => Verdict::Done,
        (Outcome::Http(202), Some(body)) => polling(body),
        (Outcome::Http(200), None) => Verdict::Unclear,
        (Outcome::Broken, _) => again(true),
        _ if reply.is_turned_away() => when_asked(reply, known),
        // The id is random, so what exists under it is ours.
        (Outcome::Http(409), _) if known.is_repeat && binds => credentials_lost,
        (Outcome::Http(409), _) if known.is_repeat => Verdict::Enter(Stage::Probe),
        (Outcome::Http(401 | 403 | 408), _) if known.is_repeat => again(true),
        // This request changed nothing, but the one before it may have.
        (Outcome::Http(300..=499), _) if known.is_repeat => Verdict::Orphan,
        (Outcome::Http(300..=499), _) => Verdict::Refused,
        // Some brokers answer so while the first request is still running.
        (Outcome::Http(500..), _) if known.is_repeat => Verdict::Replace,
        _ => Verdict::Orphan,
    }
}

fn deletion(reply: &Reply, known: Circumstances) -> Verdict {
    let failed = if known.is_unattended { again(known.is_repeat) } else { Verdict::Refused };
    match (reply.outcome, &reply.body) {
        (Outcome::Http(410), _) | (Outcome::Http(200), Some(_)) => Verdict::Done,
        (Outcome::Http(202), Some(body)) => polling(body),
        _ if reply.is_turned_away() => when_asked(reply, known),
        (Outcome::Http(200 | 300..=499), _) => failed,
        _ => Verdict::Resend,
    }
}

fn poll(task: &Task, reply: &Reply, known: Circumstances) -> Verdict {
    // The limit holds whatever the broker asks for.
    let retry_after = reply.retry_after.map(|asked| asked.min(known.time_left));
    match (reply.outcome, reply.state()) {
        (_, Some("succeeded")) if matches!(task, Task::Bind(_)) => Verdict::Enter(Stage::Fetch),
        (_, Some("succeeded")) => Verdict::Done,
        (_, Some("in progress")) => Verdict::Running { retry_after },
        (_, Some("failed")) if task.creates() => Verdict::Orphan,
        (Outcome::Http(410), _) if !task.creates() => Verdict::Done,
        // Some brokers answer 404 or 500 once the thing is gone, which another DELETE finds out.
        (_, Some("failed")) | (Outcome::Http(404 | 500), _) if !task.creates() => Verdict::Resend,
        _ => Verdict::Again { in_doubt: false, retry_after: retry_after.unwrap_or_default() },
    }
}

fn probe(reply: &Reply, known: Circumstances) -> Verdict {
    match (reply.outcome, reply.state()) {
        (_, Some("succeeded")) => Verdict::Done,
        (_, Some("in progress")) => Verdict::Enter(Stage::Poll { operation: None }),
        (_, Some("failed")) => Verdict::Orphan,
        // A synchronous broker need not serve `last_operation` at all.
        (Outcome::Http(404 | 405 | 501), _) => Verdict::Done,
        // The broker wants the `operation` that was in the lost answer, or says that the instance is gone.
        (Outcome::Http(400 | 410), _) => Verdict::Replace,
        _ => {
            Verdict::Again { in_doubt: false, retry_after: reply.retry_after.unwrap_or_default().min(known.time_left) }
        }
    }
}

fn fetch(reply: &Reply, known: Circumstances) -> Verdict {
    match (reply.outcome, &reply.body) {
        (Outcome::Http(200), Some(body)) if body.has_credentials() || !known.is_repeat => Verdict::Done,
        (Outcome::TimedOut | Outcome::Broken, _) => again(true),
        _ if reply.may_pass() => again(known.is_repeat),
        _ if known.is_repeat => Verdict::Replace,
        _ => Verdict::Orphan,
    }
}

fn polling(body: &Body) -> Verdict {
    Verdict::Enter(Stage::Poll { operation: body.operation.clone() })
}

fn again(in_doubt: bool) -> Verdict {
    Verdict::Again { in_doubt, retry_after: SignedDuration::ZERO }
}

/// For a request that the broker did not take up. The header is not defined there, but heeding it does no harm.
fn when_asked(reply: &Reply, known: Circumstances) -> Verdict {
    let retry_after = reply.retry_after.unwrap_or_default().min(SignedDuration::from_mins(10));
    Verdict::Again { in_doubt: known.is_repeat, retry_after }
}
