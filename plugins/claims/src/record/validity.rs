//! How long a binding's credentials last, and when podsmith renews them.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How long before `renew_before` a renewal may start, at most.
const MAX_LEAD: SignedDuration = SignedDuration::from_mins(5);
/// The time that pods get to read new credentials before the old ones expire, even if `renew_before` is later.
const TIME_TO_RELOAD: SignedDuration = SignedDuration::from_mins(10);

/// A binding's expiry and renewal times. The default never expires.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Validity {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_at: Option<Timestamp>,
    /// The broker gave `expires_at` or `renew_before`, but neither can be parsed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_malformed: bool,
}

impl Validity {
    /// Computes the times from the `metadata` of a binding that was received at `now`.
    pub fn from_metadata(metadata: &Value, now: Timestamp) -> Self {
        let times = ["expires_at", "renew_before"].map(|key| read_time(&metadata[key]));
        let [expires_at, renew_before] = times.map(|time| time.ok().flatten());
        let ahead_of = |deadline: Timestamp, divisor: i32, most: SignedDuration| {
            deadline - (deadline.duration_since(now) / divisor).clamp(SignedDuration::ZERO, most)
        };
        let most = if renew_before.is_some() { TIME_TO_RELOAD } else { SignedDuration::MAX };
        let candidates =
            [renew_before.map(|it| ahead_of(it, 10, MAX_LEAD)), expires_at.map(|it| ahead_of(it, 3, most))];
        let renew_at = candidates.into_iter().flatten().min();
        Self { expires_at, renew_at, is_malformed: renew_at.is_none() && times.contains(&Err(())) }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }
}

fn read_time(value: &Value) -> Result<Option<Timestamp>, ()> {
    let text = if value.is_null() { "" } else { value.as_str().ok_or(())?.trim() };
    let time = match text.parse() {
        Ok(time) => Some(time),
        Err(_) if text.is_empty() => None,
        // A time with no zone is UTC. One that is too late for a `Timestamp` means never.
        Err(_) => Offset::UTC.to_timestamp(text.trim_end_matches('Z').parse::<DateTime>().map_err(drop)?).ok(),
    };
    // A time that was left unset is often written as the year 1 or 1970.
    Ok(time.filter(|time| *time > Timestamp::UNIX_EPOCH))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_renewal_comes_shortly_before_renew_before_and_well_before_the_expiry() {
        let at = |time: &str| format!("2030-01-01T{time}:00.0Z");
        let rows = [
            (json!({"expires_at": at("03:00")}), Some("02:00")),
            (json!({"renew_before": at("00:10")}), Some("00:09")),
            (json!({"renew_before": at("20:00"), "expires_at": at("21:00")}), Some("19:55")),
            (json!({"renew_before": at("20:00"), "expires_at": at("20:00")}), Some("19:50")),
            (json!({"renew_before": at("20:00"), "expires_at": at("00:03")}), Some("00:02")),
            (json!({"renew_before": "soon", "expires_at": "2030-01-01T05:00:00+02:00"}), Some("02:00")),
            (json!({"expires_at": "2030-01-01T03:00:00"}), Some("02:00")),
            (json!({"expires_at": "9999-12-31T23:59:59.9Z", "renew_before": "0001-01-01T00:00:00Z"}), None),
            (json!({"expires_at": "", "renew_before": null}), None),
            (json!("text"), None),
        ];
        let now = at("00:00").parse().unwrap();
        for (metadata, expected) in rows {
            let validity = Validity::from_metadata(&metadata, now);
            assert_eq!(validity.renew_at, expected.map(|time| at(time).parse().unwrap()), "{metadata}");
            assert!(!validity.is_malformed, "{metadata}");
        }
        for malformed in [json!("soon"), json!(1_900_000_000), json!({})] {
            assert!(Validity::from_metadata(&json!({"expires_at": malformed}), now).is_malformed);
        }
    }
}
