//! What a pod was given, kept on the pod.
//!
//! The text is `target=digest` pairs, sorted and separated by commas. It holds what was asked for and not what the pod
//! came to have, so that a later webhook's changes never read as a difference. It holds no values: a setting is undone
//! from the owner's pod template.

use std::collections::BTreeMap;
use std::fmt;

use crate::setting::{Setting, Target};

/// A digest for each target that was set. A pod with no template has an empty record.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record(BTreeMap<String, String>);

impl Record {
    pub fn of(settings: &[Setting]) -> Self {
        Self(settings.iter().map(|setting| (setting.target.to_string(), setting.digest.to_string())).collect())
    }

    /// Skips targets that it does not know, so that a downgrade of podsmith restarts nothing.
    pub fn parse(text: &str) -> Self {
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        let known = pairs.filter(|(target, _)| Target::parse(target).is_some());
        Self(known.map(|(target, digest)| (target.to_owned(), digest.to_owned())).collect())
    }

    /// The targets that are in only one of the two, or have different values.
    pub fn differences(&self, other: &Self) -> Vec<Target> {
        let changed = self.0.iter().filter(|(target, digest)| other.0.get(*target) != Some(digest));
        let added = other.0.iter().filter(|(target, _)| !self.0.contains_key(*target));
        changed.chain(added).filter_map(|(target, _)| Target::parse(target)).collect()
    }

    /// Copies one target's digest from `other`, or removes it if `other` has none.
    pub fn copy_from(&mut self, other: &Self, target: &Target) {
        let target = target.to_string();
        match other.0.get(&target) {
            Some(digest) => self.0.insert(target, digest.clone()),
            None => self.0.remove(&target),
        };
    }

    pub fn has(&self, target: &Target) -> bool {
        self.0.contains_key(&target.to_string())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (target, digest)) in self.0.iter().enumerate() {
            write!(f, "{}{target}={digest}", if position == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}
