//! What the user asks of a group, in podsmith's keys or in the scheduler's.

use podsmith_api::{Key, Object, Refusal, names};

use crate::backend::{Backend, Settings};
use crate::keys::{MIN_MEMBERS, NUMBER_EDIT, QUEUE, TIMEOUT};
use crate::metadata::Metadata;

/// The schedulers' numbers are 32-bit and signed.
pub const LARGEST: u32 = i32::MAX as u32;

/// How many members have to fit before any is started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MinMembers {
    #[default]
    All,
    Number(u32),
    Percent(u32),
}

impl MinMembers {
    fn parse(text: &str) -> Option<Self> {
        match (text, text.strip_suffix('%')) {
            ("all", _) => Some(Self::All),
            (_, Some(percent)) => positive(percent).filter(|percent| *percent <= 100).map(Self::Percent),
            (number, None) => positive(number).map(Self::Number),
        }
    }

    /// The minimum for this many pods. A percentage is rounded up, and a number is not clamped.
    pub fn of(self, pods: u32) -> u32 {
        match self {
            Self::All => pods,
            Self::Number(number) => number,
            Self::Percent(percent) => {
                u32::try_from((u64::from(pods) * u64::from(percent)).div_ceil(100)).unwrap_or(pods)
            }
        }
    }

    pub fn number(self) -> Option<u32> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }
}

/// What is asked of a group. An invalid value reads as absent, so that a running workload keeps its group.
#[derive(Debug, Default, PartialEq)]
pub struct Intent {
    /// The stated minimum, and the key that states it.
    pub stated: Option<(Key, MinMembers)>,
    pub settings: Settings,
    pub mistakes: Vec<Refusal>,
}

impl Intent {
    pub fn read(backend: &dyn Backend, metadata: Metadata<'_>) -> Self {
        // podsmith's key wins over the scheduler's.
        let find = |ours: Key, theirs: Option<Key>| {
            [Some(ours), theirs].into_iter().flatten().find_map(|key| Some((key, metadata.get(&key)?)))
        };
        let mut intent = Self::default();
        let fix = r#"write "all", a number from 1, or a percentage from "1%" to "100%""#;
        let minimum = find(MIN_MEMBERS, backend.size_key());
        let parsed = intent.parse(minimum, MinMembers::parse, "a minimum", fix);
        intent.stated = minimum.map(|(key, _)| key).zip(parsed);

        let queues = backend.queues();
        let queue = find(QUEUE, queues.as_ref().map(|queues| queues.key));
        let is_name = queues.map_or(names::is_dns_subdomain as fn(&str) -> bool, |queues| queues.is_name);
        let fix = "use lower-case letters, digits, '-' and '.'";
        let timeout = find(TIMEOUT, None);
        let priority_class = metadata.pod.spec()["priorityClassName"].as_str().filter(|name| !name.is_empty());
        intent.settings = Settings {
            annotations: backend.inherited_annotations(metadata),
            queue: intent.parse(queue, |name| is_name(name).then(|| name.to_owned()), "a queue's name", fix),
            timeout: intent.parse(timeout, positive, "a number of seconds", r#"write a number from 1, such as "60""#),
            priority_class: priority_class.map(Into::into),
        };
        intent
    }

    /// The stated minimum, or all.
    pub fn minimum(&self) -> MinMembers {
        self.stated.map(|(_, minimum)| minimum).unwrap_or_default()
    }

    /// The minimum, if it is stated as a number.
    pub fn number(&self) -> Option<u32> {
        self.minimum().number()
    }

    /// The revision of the edit that gave `workload` its number, or 0 if there is no record of one.
    pub fn number_revision(&self, workload: Object<'_>) -> u32 {
        let edit = workload.get(&NUMBER_EDIT).and_then(|edit| edit.split_once('@'));
        let edit = edit.filter(|(number, _)| self.number().is_some() && number.parse().ok() == self.number());
        edit.and_then(|(_, revision)| revision.parse().ok()).unwrap_or(0)
    }

    fn parse<T>(
        &mut self,
        written: Option<(Key, &str)>,
        parse: impl Fn(&str) -> Option<T>,
        what: &str,
        fix: &str,
    ) -> Option<T> {
        let (key, text) = written?;
        let value = parse(text.trim());
        if value.is_none() {
            let shown: String = text.chars().take(64).collect();
            self.mistakes.push(Refusal::new(key.field(), format!("{shown:?} is not {what}"), fix));
        }
        value
    }
}

fn positive(text: &str) -> Option<u32> {
    text.parse().ok().filter(|number| (1..=LARGEST).contains(number))
}
