//! A broker's response. The types that may hold credentials do not implement `Debug`, so that they cannot be logged.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// A binding's credentials, each as the broker wrote it.
pub type Credentials = BTreeMap<String, Box<RawValue>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Http(u16),
    /// The request certainly did not arrive.
    Unsent,
    /// The request was not sent, because of a problem that an administrator has to fix.
    Misconfigured,
    TimedOut,
    /// The connection ended early.
    Disconnected,
}

pub struct Response {
    pub outcome: Outcome,
    /// `None` if the body is missing or malformed.
    pub body: Option<Body>,
    pub bytes: Vec<u8>,
    pub retry_after: Option<SignedDuration>,
    /// A message for statuses, events and logs.
    pub description: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Body {
    pub operation: Option<String>,
    pub credentials: Option<Credentials>,
    /// A binding's `expires_at` and `renew_before`.
    pub metadata: Value,
    state: Value,
    error: Value,
    description: Value,
}

impl Body {
    pub fn has_credentials(&self) -> bool {
        self.credentials.as_ref().is_some_and(|credentials| !credentials.is_empty())
    }
}

impl Response {
    pub fn unanswered(outcome: Outcome, description: String) -> Self {
        Self { outcome, body: None, bytes: Vec::new(), retry_after: None, description }
    }

    pub fn answered(broker: &str, status: u16, bytes: Vec<u8>) -> Self {
        // serde would also read a list as a struct.
        let body: Option<Body> =
            bytes.trim_ascii_start().starts_with(b"{").then(|| serde_json::from_slice(&bytes).ok()).flatten();
        let mut response = Self { body, bytes, ..Self::unanswered(Outcome::Http(status), String::new()) };
        let head = match (response.state(), &response.body) {
            (Some(state), _) => format!("the broker {broker} reports {state:?}"),
            (None, None) if status < 300 => format!("the broker {broker} answered {status} with a malformed body"),
            (None, _) => format!("the broker {broker} answered {status}"),
        };
        // Only these two fields are quoted, since the rest of the body may hold credentials.
        let said = response.body.iter().flat_map(|body| [&body.error, &body.description]).filter_map(Value::as_str);
        response.description = said.filter(|text| !text.is_empty()).fold(head, |head, text| format!("{head}: {text}"));
        response
    }

    /// The `state` in a `last_operation` response.
    pub fn state(&self) -> Option<&str> {
        self.body.as_ref().filter(|_| self.outcome == Outcome::Http(200))?.state.as_str()
    }

    /// Whether the broker did not act on the request, so that it can simply be sent again later.
    pub fn was_not_processed(&self) -> bool {
        match self.outcome {
            Outcome::Unsent | Outcome::Misconfigured | Outcome::Http(429) => true,
            Outcome::Http(422) => self.body.as_ref().is_some_and(|body| body.error == "ConcurrencyError"),
            _ => false,
        }
    }

    /// Whether a GET failed for a reason that may go away, and that says nothing about the requested resource.
    pub fn is_transient(&self) -> bool {
        self.was_not_processed()
            || matches!(
                self.outcome,
                Outcome::TimedOut | Outcome::Disconnected | Outcome::Http(401 | 403 | 408 | 500 | 502..)
            )
    }
}

/// Reads a `Retry-After`, which is seconds or a date.
pub(super) fn retry_after(value: &str) -> Option<SignedDuration> {
    if let Ok(seconds) = value.trim().parse::<u32>() {
        return Some(SignedDuration::from_secs(seconds.into()));
    }
    let date = httpdate::parse_http_date(value.trim()).ok()?;
    date.duration_since(SystemTime::now()).unwrap_or_default().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after(" 7"), Some(SignedDuration::from_secs(7)));
        assert_eq!(retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(SignedDuration::ZERO));
        let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + std::time::Duration::from_secs(3600));
        assert!((3000..=3600).contains(&retry_after(&in_an_hour).unwrap().as_secs()));
        assert_eq!(retry_after("-1"), None);
        assert_eq!(retry_after("soon"), None);
    }
}
