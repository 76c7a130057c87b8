//! The record, in a pod template, of which of its keys podsmith copied there.

use std::collections::BTreeMap;

use podsmith_api::keys::{COPIED, COPIED_DIGESTS};
use podsmith_api::{Key, Patch, Path, Pod, names};

use crate::admission::keys::KnownKeys;

/// Copied keys with their values, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Copies<'a>(BTreeMap<&'static str, (Key, &'a str)>);

impl<'a> Copies<'a> {
    /// The keys in `podsmith.dev/copied` that still have podsmith's value. A key that the user overwrote is no longer a
    /// copy.
    pub fn of(template: Pod<'a>, keys: &KnownKeys) -> Self {
        let mut digests = template.get(&COPIED_DIGESTS).map(|digests| digests.split(','));
        let (mut copies, mut unlisted) = (Self::default(), Vec::from_iter(keys.iter()));
        for name in template.get(&COPIED).into_iter().flat_map(|names| names.split(',')) {
            let digest = digests.as_mut().and_then(Iterator::next);
            if let Some(known) = unlisted.extract_if(.., |known| known.key.name == name).next()
                && let Some(value) = template.get(&known.key)
                && digest.is_none_or(|digest| digest == names::digest(&[value]))
            {
                copies.set(known.key, Some(value));
            }
        }
        copies
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn set(&mut self, key: Key, value: Option<&'a str>) {
        match value {
            Some(value) => self.0.insert(key.name, (key, value)),
            None => self.0.remove(key.name),
        };
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &'a str)> {
        self.0.values().copied()
    }

    /// Patches the template at `at` from the copies `present` to these.
    pub fn write(&self, present: &Self, at: &Path, patch: &mut Patch) {
        for (key, _) in present.iter().filter(|(key, _)| !self.has(key.name)) {
            patch.remove(at.join(&key.field()));
        }
        for (key, value) in self.iter() {
            patch.set(at.join(&key.field()), value);
        }
        let listed: Vec<_> = self.iter().map(|(key, _)| key.name.to_owned()).collect();
        let digests: Vec<_> = self.iter().map(|(_, value)| names::digest(&[value])).collect();
        for (record, parts) in [(COPIED, listed), (COPIED_DIGESTS, digests)] {
            if parts.is_empty() {
                patch.remove(at.join(&record.field()));
            } else {
                patch.set(at.join(&record.field()), parts.join(","));
            }
        }
    }
}
