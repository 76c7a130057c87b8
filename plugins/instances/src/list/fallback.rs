//! A template's `fallback`: where its pods go when no node takes them.

use jiff::SignedDuration;
use podsmith_api::{Refusal, path};
use serde::Deserialize;
use serde_json::Value;

const DEFAULT_AFTER: SignedDuration = SignedDuration::from_mins(2);
const MAX_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// `fallback` as the user wrote it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FallbackSpec {
    template: Option<String>,
    after: Option<Value>,
}

#[derive(Debug)]
pub struct Fallback {
    /// `None` for the base.
    pub template: Option<String>,
    /// How long a pod has to be unschedulable.
    pub after: SignedDuration,
}

impl FallbackSpec {
    pub fn read(self) -> Result<Fallback, Refusal> {
        let after = self.after.map_or(Some(DEFAULT_AFTER), |after| after.as_str()?.parse().ok());
        let after =
            after.filter(|after| (SignedDuration::from_secs(1)..=MAX_AFTER).contains(after)).ok_or_else(|| {
                Refusal::new(
                    path!["fallback", "after"],
                    "is not a duration from 1s to 24h",
                    "write one such as 90s or 2m",
                )
            })?;
        Ok(Fallback { template: self.template, after })
    }
}
