//! The CEL by which the API server tells whether an object asks for podsmith.
//!
//! An error in a condition denies the object, so every field is read as optional.

use std::collections::BTreeSet;

use podsmith_api::keys::{ADOPTED, COPIED, COPIED_DIGESTS, MANAGED, PREFIX, PREVIOUS_VALUES, REQUIRED};
use podsmith_api::{Place, Reach, Trigger};
use podsmith_engine::config::{Config, ConfiguredPlugin};
use serde_json::Value;

/// False for an update of a Deployment's ReplicaSet, a CronJob's Job or a workload that is being deleted. Those must
/// succeed while podsmith is down.
pub const WORKLOAD_NEEDS_REVIEW: &str = "request.operation == 'CREATE' || (!has(object.metadata.deletionTimestamp) && \
    !object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && \
    [r.apiVersion, r.kind, object.kind] in [['apps/v1', 'Deployment', 'ReplicaSet'], ['batch/v1', 'CronJob', 'Job']]))";

/// True for a pod that is owned by a workload, which may have podsmith keys for it.
pub fn pod_has_owner(config: &Config) -> String {
    let custom = config.owner_kinds.iter().map(|kind| kind.resource().kind);
    let kinds: BTreeSet<_> = ["ReplicaSet", "StatefulSet", "DaemonSet", "Job"].into_iter().chain(custom).collect();
    let kinds = Value::from_iter(kinds);
    format!("object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.kind in {kinds})")
}

/// The labels that users and podsmith put on a pod to ask for a plugin that enforces.
pub fn asking_labels(config: &Config) -> BTreeSet<&'static str> {
    let enforcing = config.plugins.iter().filter(|plugin| plugin.enforces());
    let keys = enforcing
        .flat_map(|plugin| plugin.interest.keys.iter().filter(|key| key.reach != Reach::Mark).chain([&REQUIRED]));
    keys.filter(|key| key.place == Place::Label && key.name.starts_with(PREFIX)).map(|key| key.name).collect()
}

/// The keys and other triggers by which an object asks for one of a set of plugins.
pub struct Triggers<'a> {
    /// Keys under `podsmith.dev/` that do not count as asking.
    ignored_keys: Vec<&'static str>,
    triggers: Vec<&'a Trigger>,
}

impl<'a> Triggers<'a> {
    /// The triggers of plugins that enforce. An unknown `podsmith.dev/` key counts too, because it is probably a typo.
    pub fn of_enforcing(config: &'a Config) -> Self {
        let (enforcing, others): (Vec<_>, Vec<_>) = config.plugins.iter().partition(|plugin| plugin.enforces());
        let keys = |plugins: &[&ConfiguredPlugin]| -> Vec<_> {
            plugins.iter().flat_map(|plugin| &plugin.interest.keys).map(|key| key.name).collect()
        };
        let mut ignored_keys = vec![ADOPTED.name, MANAGED.name, COPIED.name, COPIED_DIGESTS.name, PREVIOUS_VALUES.name];
        ignored_keys
            .extend(keys(&others).into_iter().filter(|key| key.starts_with(PREFIX) && !keys(&enforcing).contains(key)));
        Self { ignored_keys, triggers: enforcing.iter().flat_map(|plugin| &plugin.interest.triggers).collect() }
    }

    /// The triggers that only lead to warnings: any `podsmith.dev/` key, and those of plugins in audit mode.
    pub fn of_others(config: &'a Config) -> Self {
        let auditing = config.plugins.iter().filter(|plugin| plugin.enabled && !plugin.enforces());
        Self { ignored_keys: Vec::new(), triggers: auditing.flat_map(|plugin| &plugin.interest.triggers).collect() }
    }

    pub fn on_pod(&self) -> String {
        let triggers = self.triggers.iter().map(|trigger| expression(trigger, "object", "object"));
        [self.has_key("object")].into_iter().chain(triggers).collect::<Vec<_>>().join(" || ")
    }

    /// This tests `oldObject` too, so that podsmith can restore its keys when an update drops them.
    pub fn on_workload(&self) -> String {
        let keys = format!("[w, j, t].exists(m, {})", self.has_key("m"));
        let conditions = [keys]
            .into_iter()
            .chain(self.triggers.iter().map(|trigger| expression(trigger, "w", "t")))
            .collect::<Vec<_>>();
        format!(
            "[object, oldObject].exists(w, w != null && [w.?spec.?jobTemplate.orValue(w)].exists(j, \
             [j.?spec.?template.orValue({{}})].exists(t, {})))",
            conditions.join(" || ")
        )
    }

    /// A custom resource has no schema that is known here, so only its own metadata is read.
    pub fn on_custom_owner(&self) -> String {
        format!("[object, oldObject].exists(w, w != null && ({}))", self.has_key("w"))
    }

    fn has_key(&self, holder: &str) -> String {
        let mut test = format!("k.startsWith({})", quoted(PREFIX));
        if !self.ignored_keys.is_empty() {
            test += &format!(" && !(k in {})", Value::from(self.ignored_keys.clone()));
        }
        [Place::Label, Place::Annotation].map(|place| format!("{}.exists(k, {test})", map(holder, place))).join(" || ")
    }
}

/// CEL for an object that has the label `podsmith.dev/required`, or whose `namespace/name` is one of `names` followed
/// by `-<ordinal>`.
pub fn is_required_object(names: &BTreeSet<String>) -> String {
    /// CEL parses at most 100,000 characters. Past this, every object with an ordinal fails closed.
    const MAX_LIST: usize = 90_000;
    let names = Value::from_iter(names.iter().cloned()).to_string();
    let is_listed = match names.len() {
        ..=MAX_LIST => format!(" && (request.namespace + '/' + n.substring(0, n.lastIndexOf('-'))) in {names}"),
        _ => String::new(),
    };
    format!(
        "{} in {} || [string(object.metadata.?name.orValue(''))].exists(n, n.matches('-[0-9]+$'){is_listed})",
        quoted(REQUIRED.name),
        map("object", Place::Label)
    )
}

/// The same as [`Trigger::holds`].
fn expression(trigger: &Trigger, object: &str, pod: &str) -> String {
    match trigger {
        Trigger::Scheduler(name) => format!("{pod}.?spec.?schedulerName.orValue('') == {}", quoted(name)),
        Trigger::Volume(driver) => {
            format!("{pod}.?spec.?volumes.orValue([]).exists(v, v.?csi.?driver.orValue('') == {})", quoted(driver))
        }
        Trigger::Key(place, name) if object == pod => format!("{} in {}", quoted(name), map(pod, *place)),
        Trigger::Key(place, name) => {
            format!("({0} in {1} || {0} in {2})", quoted(name), map(object, *place), map(pod, *place))
        }
        Trigger::Label(name, value) => {
            format!("{pod}.?metadata.?labels[?{}].orValue('') == {}", quoted(name), quoted(value))
        }
        Trigger::All(triggers) if !triggers.is_empty() => {
            format!(
                "({})",
                triggers.iter().map(|trigger| expression(trigger, object, pod)).collect::<Vec<_>>().join(" && ")
            )
        }
        _ => "true".to_owned(),
    }
}

fn map(holder: &str, place: Place) -> String {
    format!("{holder}.?metadata.?{}.orValue({{}})", place.map())
}

/// A JSON string is also a CEL string, so a name from the config stays text.
fn quoted(text: &str) -> Value {
    text.into()
}
