//! The plugin's config: which schedulers there are.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use podsmith_api::{Refusal, names, path};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::backend::{self, Backend, Settings};
use crate::intent::LARGEST;

static BACKEND_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| backend::ALL.iter().map(|it| it.name()).collect());

/// Gang scheduling for ordinary workloads.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// Gang schedulers by `schedulerName`, merged over `default-scheduler`, `fluence`, `kai-scheduler`,
    /// `scheduler-plugins-scheduler`, `volcano` and `yunikorn`. `null` removes one of those.
    schedulers: BTreeMap<String, Option<SchedulerConfig>>,
}

/// One gang scheduler.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SchedulerConfig {
    /// Which kind of scheduler it is. Required, except for the default names.
    backend: Option<BackendName>,
    /// Whether only pods with `podsmith.dev/min-members` or `podsmith.dev/pod-group` get a group. By default true for
    /// `default-scheduler`, `kai-scheduler`, `volcano` and `yunikorn`, and false for any other name.
    opt_in: Option<bool>,
    /// The queue of a group that names none. For the backends `kai`, `volcano` and `yunikorn`.
    default_queue: Option<String>,
    /// How long placed members wait for the rest, unless a workload says. For the backends `coscheduling`, `fluence`
    /// and `yunikorn`.
    schedule_timeout_seconds: Option<NonZeroU32>,
}

#[derive(Clone, Copy)]
struct BackendName(&'static dyn Backend);

impl<'de> Deserialize<'de> for BackendName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let backend = backend::ALL.iter().find(|backend| backend.name() == name);
        backend.map(|backend| Self(*backend)).ok_or_else(|| de::Error::unknown_variant(&name, &BACKEND_NAMES))
    }
}

impl JsonSchema for BackendName {
    fn schema_name() -> Cow<'static, str> {
        "BackendName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": *BACKEND_NAMES})
    }
}

/// A checked entry of the config.
pub struct Scheduler {
    pub name: String,
    pub backend: &'static dyn Backend,
    pub opt_in: bool,
    /// The settings of a group whose members state none.
    pub defaults: Settings,
}

/// The configured schedulers, by name.
pub struct Schedulers(Vec<Scheduler>);

impl Schedulers {
    pub fn get(&self, name: &str) -> Option<&Scheduler> {
        self.iter().find(|scheduler| scheduler.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Scheduler> {
        self.0.iter()
    }
}

impl Config {
    pub(crate) fn resolve(mut self) -> Result<Schedulers, Refusal> {
        for backend in backend::ALL {
            let default = backend.default_scheduler();
            let entry = self.schedulers.entry(default.name.to_owned());
            if let Some(entry) = entry.or_insert_with(|| Some(SchedulerConfig::default())) {
                entry.backend.get_or_insert(BackendName(*backend));
                entry.opt_in.get_or_insert(default.opt_in);
            }
        }
        let entries = self.schedulers.into_iter().filter_map(|(name, entry)| Some(entry?.resolve(name)));
        entries.collect::<Result<_, _>>().map(Schedulers)
    }
}

impl SchedulerConfig {
    fn resolve(self, name: String) -> Result<Scheduler, Refusal> {
        let entry = path!["schedulers", &name];
        let refuse =
            |field: &'static str, problem: &str, fix: &str| Err(Refusal::new(entry.child(field), problem, fix));
        if !names::is_dns_subdomain(&name) {
            let fix = "use the pods' spec.schedulerName: lower-case letters, digits, '-' and '.'";
            return Err(Refusal::new(entry, format!("{name:?} is not a scheduler's name"), fix));
        }
        let Some(BackendName(backend)) = self.backend else {
            return refuse("backend", "is missing", &format!("use one of: {}", BACKEND_NAMES.join(", ")));
        };
        let queues = backend.queues();
        match (&self.default_queue, &queues) {
            (Some(_), None) => return refuse("defaultQueue", "this backend has no queues", "remove it"),
            (Some(queue), Some(queues)) if !(queues.is_name)(queue) => {
                let fix = "use lower-case letters, digits, '-' and '.'";
                return refuse("defaultQueue", &format!("{queue:?} is not a queue's name"), fix);
            }
            _ => {}
        }
        let timeout = self.schedule_timeout_seconds.map(NonZeroU32::get);
        if timeout.is_some() && !backend.has_timeout() {
            return refuse("scheduleTimeoutSeconds", "this backend has no timeout", "remove it");
        }
        if timeout > Some(LARGEST) {
            return refuse("scheduleTimeoutSeconds", "is too large", &format!("write at most {LARGEST}"));
        }
        let queue = self.default_queue.or_else(|| queues?.default.map(str::to_owned));
        let defaults = Settings { queue, timeout, ..Settings::default() };
        Ok(Scheduler { name, backend, opt_in: self.opt_in.unwrap_or(false), defaults })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolve(schedulers: Value) -> Result<Schedulers, Refusal> {
        podsmith_api::decode::<Config>(&json!({"schedulers": schedulers}))?.resolve()
    }

    #[test]
    fn entries_are_merged_over_the_defaults() {
        let entries = json!({"fluence": null, "volcano": {"defaultQueue": "batch"}, "gangs": {"backend": "volcano"}});
        let schedulers = resolve(entries).unwrap();
        let summary: Vec<_> =
            schedulers.iter().map(|it| (&*it.name, it.opt_in, it.defaults.queue.as_deref())).collect();
        let expected = [
            ("default-scheduler", true, None),
            ("gangs", false, Some("default")),
            ("kai-scheduler", true, Some("default-queue")),
            ("scheduler-plugins-scheduler", false, None),
            ("volcano", true, Some("batch")),
            ("yunikorn", true, None),
        ];
        assert_eq!(summary, expected);
    }

    #[test]
    fn a_mistake_names_its_field() {
        let rows = [
            (json!({"mine": {}}), "schedulers.mine.backend: is missing"),
            (json!({"mine": {"backend": "vulcano"}}), "did you mean \"volcano\"?"),
            (json!({"My Scheduler": {"backend": "volcano"}}), "is not a scheduler's name"),
            (json!({"fluence": {"defaultQueue": "a"}}), "schedulers.fluence.defaultQueue: this backend has no queues"),
            (json!({"volcano": {"defaultQueue": "A"}}), "is not a queue's name"),
            (json!({"volcano": {"scheduleTimeoutSeconds": 5}}), "this backend has no timeout"),
            (json!({"fluence": {"scheduleTimeoutSeconds": 3_000_000_000_u32}}), "is too large"),
            (json!({"fluence": {"scheduleTimeoutSeconds": 0}}), "schedulers.fluence.scheduleTimeoutSeconds"),
        ];
        for (entries, expected) in rows {
            let message = resolve(entries).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
