//! Every `podsmith.dev/` key that a config knows, and the checks for misspelt or misplaced ones.

use podsmith_api::keys::{
    ADOPTED, CONTAINERS, COPIED, COPIED_DIGESTS, MANAGED, MUTATED_BY, PREFIX, PREVIOUS_VALUES, REQUIRED,
};
use podsmith_api::{Error, Key, Object, Path, Place, Reach, Refusal, Workload, WorkloadKind, closest_match, path};

use super::decision::{CORE, Decision, MAX_MESSAGES};
use crate::config::Config;

/// The keys of the core and of every plugin, enabled or not.
pub(super) struct KnownKeys(Vec<KnownKey>);

pub(super) struct KnownKey {
    pub key: Key,
    plugin: &'static str,
    pub enabled: bool,
    pub enforced: bool,
}

impl KnownKeys {
    pub fn of(config: &Config) -> Self {
        let enforced = config.plugins.iter().any(|plugin| plugin.enforces());
        let core = [CONTAINERS, REQUIRED, MUTATED_BY, MANAGED, ADOPTED, COPIED, COPIED_DIGESTS, PREVIOUS_VALUES];
        let mut keys: Vec<_> = core.map(|key| KnownKey { key, plugin: CORE, enabled: true, enforced }).into();
        for plugin in &config.plugins {
            for key in plugin.interest.keys.iter().filter(|key| key.name.starts_with(PREFIX)) {
                let (enabled, enforced) = (plugin.enabled, plugin.enforces());
                match keys.iter_mut().find(|known| known.key.name == key.name) {
                    Some(shared) => {
                        (shared.enabled, shared.enforced) = (shared.enabled | enabled, shared.enforced | enforced)
                    }
                    None => keys.push(KnownKey { key: *key, plugin: plugin.name, enabled, enforced }),
                }
            }
        }
        Self(keys)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, KnownKey> {
        self.0.iter()
    }

    /// Refuses a key that is in the wrong map, and warns about one that nothing will read. `at` is the path of
    /// `object`.
    pub fn check(&self, object: Object<'_>, at: &Path, decision: &mut Decision) {
        let mut unknown = 0;
        for place in [Place::Label, Place::Annotation] {
            for (name, _) in object.entries(place) {
                let Some(short) = name.strip_prefix(PREFIX) else { continue };
                let field = || at.join(&path!["metadata", place.map(), name.to_owned()]);
                match self.iter().find(|known| known.key.name == name) {
                    // A suggestion is slow to find, and the answer has no room for more.
                    None if unknown > MAX_MESSAGES => {}
                    None => {
                        unknown += 1;
                        decision.warn(CORE, format_args!("{}: unknown key; {}", field(), self.suggest(short)));
                    }
                    Some(KnownKey { enabled: false, key, .. }) if key.reach == Reach::Mark => {}
                    Some(KnownKey { enabled: false, plugin, .. }) => {
                        decision
                            .warn(CORE, format_args!("{}: has no effect: the {plugin} plugin is not enabled", field()));
                    }
                    Some(KnownKey { key, enforced, .. }) if key.place != place && object.get(key).is_none() => {
                        let problem = match key.place {
                            Place::Label => "podsmith reads this key as a label, not as an annotation",
                            Place::Annotation => "podsmith reads this key as an annotation, not as a label",
                        };
                        let fix = format!("move it to {}", at.join(&path!["metadata", key.place.map()]));
                        let refusal = Refusal::new(field(), problem, fix);
                        if *enforced { decision.deny(Error::from(refusal)) } else { decision.warn(CORE, refusal) }
                    }
                    Some(_) => {}
                }
            }
        }
    }

    fn suggest(&self, short: &str) -> String {
        match closest_match(short, self.iter().filter_map(|known| known.key.name.strip_prefix(PREFIX))) {
            Some(name) => format!("did you mean {PREFIX}{name}?"),
            None => "podsmith ignores it".to_owned(),
        }
    }
}

/// The parts of a workload that can have keys, with their paths, in order of precedence: its pod template, a CronJob's
/// Job template, and the workload itself.
pub(super) fn key_locations(workload: &Workload) -> impl Iterator<Item = (Path, Object<'_>)> {
    let job_template = (workload.kind() == WorkloadKind::CronJob)
        .then(|| (path!["spec", "jobTemplate"], Object::new(&workload.object().json()["spec"]["jobTemplate"])));
    let template = (workload.kind().template_path(), *workload.template());
    [Some(template), job_template, Some((Path::default(), workload.object()))].into_iter().flatten()
}

/// Whether a key is copied into this workload's pod template. A DaemonSet's pods cannot read keys from their owner, so
/// it gets copies of those too.
pub(super) fn is_copied(key: &Key, workload: &Workload) -> bool {
    key.reach == Reach::Copied || (key.reach == Reach::Owner && workload.kind() == WorkloadKind::DaemonSet)
}
