//! Decides what a broker's response means for an operation. This implements the orphan mitigation table of the Open
//! Service Broker API.

use jiff::SignedDuration;

use super::{Body, Outcome, Response};
use crate::record::{CallResult, Stage, Task};

/// The facts about a call that affect what its response means.
#[derive(Debug, Clone, Copy, Default)]
pub struct CallContext {
    /// An earlier request of this stage may have arrived.
    pub is_repeat: bool,
    /// The call is a cleanup, or its claim is deleted, so there is no author to act on a failure.
    pub is_unattended: bool,
    pub can_fetch: bool,
    /// The time left until the polling limit.
    pub time_left: SignedDuration,
}

pub fn classify(task: &Task, stage: &Stage, response: &Response, context: CallContext) -> CallResult {
    let sending = matches!(stage, Stage::Send | Stage::Parked);
    let result = match stage {
        Stage::Send | Stage::Parked if task.creates() => classify_create(task, response, context),
        Stage::Send | Stage::Parked => classify_delete(response, context),
        Stage::Poll { .. } => classify_poll(task, response, context),
        Stage::Probe => classify_probe(response, context),
        Stage::Fetch => classify_fetch(response, context),
    };
    match result {
        CallResult::InProgress { .. } | CallResult::Retry { .. } if !sending && !context.time_left.is_positive() => {
            if task.creates() {
                CallResult::Orphaned
            } else {
                CallResult::Resend
            }
        }
        result => result,
    }
}

fn classify_create(task: &Task, response: &Response, context: CallContext) -> CallResult {
    let binds = *task != Task::Provision;
    let credentials_lost = if context.can_fetch { CallResult::NextStage(Stage::Fetch) } else { CallResult::Replace };
    match (response.outcome, &response.body) {
        (Outcome::Http(200), Some(body)) if binds && context.is_repeat && !body.has_credentials() => credentials_lost,
        (Outcome::Http(200 | 201), Some(_)) => CallResult::Done,
        (Outcome::Http(202), Some(body)) => polling(body),
        (Outcome::Http(200), None) => CallResult::Ambiguous,
        (Outcome::Disconnected, _) => retry(true),
        _ if response.was_not_processed() => retry_when_asked(response, context),
        // podsmith chose the id at random, so a conflict means that the earlier request created the resource.
        (Outcome::Http(409), _) if context.is_repeat && binds => credentials_lost,
        (Outcome::Http(409), _) if context.is_repeat => CallResult::NextStage(Stage::Probe),
        (Outcome::Http(401 | 403 | 408), _) if context.is_repeat => retry(true),
        // This request changed nothing, but the one before it may have.
        (Outcome::Http(300..=499), _) if context.is_repeat => CallResult::Orphaned,
        (Outcome::Http(300..=499), _) => CallResult::Rejected,
        // Some brokers answer 5xx while the first request is still running.
        (Outcome::Http(500..), _) if context.is_repeat => CallResult::Replace,
        _ => CallResult::Orphaned,
    }
}

fn classify_delete(response: &Response, context: CallContext) -> CallResult {
    let failed = if context.is_unattended { retry(context.is_repeat) } else { CallResult::Rejected };
    match (response.outcome, &response.body) {
        (Outcome::Http(410), _) | (Outcome::Http(200), Some(_)) => CallResult::Done,
        (Outcome::Http(202), Some(body)) => polling(body),
        _ if response.was_not_processed() => retry_when_asked(response, context),
        (Outcome::Http(200 | 300..=499), _) => failed,
        _ => CallResult::Resend,
    }
}

fn classify_poll(task: &Task, response: &Response, context: CallContext) -> CallResult {
    // Retry-After cannot extend the polling limit.
    let retry_after = response.retry_after.map(|asked| asked.min(context.time_left));
    match (response.outcome, response.state()) {
        (_, Some("succeeded")) if matches!(task, Task::Bind(_)) => CallResult::NextStage(Stage::Fetch),
        (_, Some("succeeded")) => CallResult::Done,
        (_, Some("in progress")) => CallResult::InProgress { retry_after },
        (_, Some("failed")) if task.creates() => CallResult::Orphaned,
        (Outcome::Http(410), _) if !task.creates() => CallResult::Done,
        // Some brokers answer 404 or 500 once the resource is gone. Another DELETE shows whether it is.
        (_, Some("failed")) | (Outcome::Http(404 | 500), _) if !task.creates() => CallResult::Resend,
        _ => CallResult::Retry { in_doubt: false, retry_after: retry_after.unwrap_or_default() },
    }
}

fn classify_probe(response: &Response, context: CallContext) -> CallResult {
    match (response.outcome, response.state()) {
        (_, Some("succeeded")) => CallResult::Done,
        (_, Some("in progress")) => CallResult::NextStage(Stage::Poll { operation: None }),
        (_, Some("failed")) => CallResult::Orphaned,
        // A synchronous broker need not serve `last_operation` at all.
        (Outcome::Http(404 | 405 | 501), _) => CallResult::Done,
        // The broker needs the `operation` from the lost response, or says that the instance is gone.
        (Outcome::Http(400 | 410), _) => CallResult::Replace,
        _ => CallResult::Retry {
            in_doubt: false,
            retry_after: response.retry_after.unwrap_or_default().min(context.time_left),
        },
    }
}

fn classify_fetch(response: &Response, context: CallContext) -> CallResult {
    match (response.outcome, &response.body) {
        (Outcome::Http(200), Some(body)) if body.has_credentials() || !context.is_repeat => CallResult::Done,
        (Outcome::TimedOut | Outcome::Disconnected, _) => retry(true),
        _ if response.is_transient() => retry(context.is_repeat),
        _ if context.is_repeat => CallResult::Replace,
        _ => CallResult::Orphaned,
    }
}

fn polling(body: &Body) -> CallResult {
    CallResult::NextStage(Stage::Poll { operation: body.operation.clone() })
}

fn retry(in_doubt: bool) -> CallResult {
    CallResult::Retry { in_doubt, retry_after: SignedDuration::ZERO }
}

/// Retries a request that the broker did not process. The API does not define Retry-After here, but honouring it is
/// harmless.
fn retry_when_asked(response: &Response, context: CallContext) -> CallResult {
    let retry_after = response.retry_after.unwrap_or_default().min(SignedDuration::from_mins(10));
    CallResult::Retry { in_doubt: context.is_repeat, retry_after }
}

#[cfg(test)]
mod tests;
