//! Creates and restores the script ConfigMaps that pods mount. Each reconcile key is one ConfigMap.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use podsmith_api::resources::{CONFIG_MAP, POD};
use podsmith_api::{Cached, Cluster, Object};
use podsmith_control::{
    Action, Change, Context, Controller, Error, Event, Finding, InvolvedObject, ReconcileKey, async_trait,
};
use serde_json::{Value, json};

use crate::Fluid;
use crate::cache::{InjectedPod, PODS, SCRIPTS, ScriptConfigMap};
use crate::keys::SCRIPT;
use crate::scripts::Script;

/// How often to check a mounted ConfigMap that is not watched, because it lacks podsmith's label.
const RECHECK_INTERVAL: Duration = Duration::from_secs(30);
const FOREIGN_MESSAGE: &str = "pods mount it as a check script, but it holds neither podsmith's script nor Fluid's; \
                       delete the ConfigMap, and then the pods that mount it";

/// The plugin's controller.
pub struct Reconciler;

impl Reconciler {
    /// Creates the controller, which needs nothing from the plugin's config.
    pub fn new(_: Arc<Fluid>) -> Self {
        Self
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, _: Cluster<'_>) -> Vec<ReconcileKey> {
        let key = |name: &str| ReconcileKey::new(CONFIG_MAP.kind, &change.namespace, name);
        match change.of(&PODS) {
            [old, Some(new)] if old.as_ref().is_none_or(|old| old.config_maps != new.config_maps) => {
                new.config_maps.iter().map(|name| key(name)).collect()
            }
            _ if change.source == SCRIPTS.erased() => vec![key(&change.name)],
            _ => Vec::new(),
        }
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let Some(script) = Script::of_config_map(&key.name) else { return Ok(Action::AwaitChange) };
        let config_maps = context.client().at(CONFIG_MAP, &key.namespace);
        match context.read(|cluster| observe(key, cluster)).await? {
            ScriptState::UpToDate => {}
            ScriptState::Unwatched => return Ok(Action::Requeue(RECHECK_INTERVAL)),
            ScriptState::Missing => {
                let metadata = json!({"name": key.name, "labels": {SCRIPT.name: "true"}});
                config_maps.create(&json!({"metadata": metadata, "data": {script.file: script.text}})).await?;
            }
            ScriptState::Edited(stored) => {
                let patch = json!({
                    "metadata": {"resourceVersion": stored.version},
                    "data": {script.file: script.text},
                    "binaryData": {script.file: null},
                });
                config_maps.merge(&key.name, &patch).await?;
                let event = Event::warning("ScriptRestored", format!("{} had been edited", script.file));
                context.record(involved_object(key, &stored), event).await;
            }
            ScriptState::Foreign(stored) => {
                context.record(involved_object(key, &stored), Event::warning("ForeignScript", FOREIGN_MESSAGE)).await;
                return Ok(Action::Requeue(RECHECK_INTERVAL));
            }
        }
        Ok(Action::AwaitChange)
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        let mut mounted = BTreeSet::new();
        for change in context.cached() {
            let [_, Some(pod)] = change.of(&PODS) else { continue };
            mounted.extend(pod.config_maps.iter().map(|name| (change.namespace.clone(), name.clone())));
        }
        let mut findings = Vec::new();
        for (namespace, name) in mounted {
            let key = ReconcileKey::new(CONFIG_MAP.kind, namespace, name);
            let problem = match context.read(|cluster| observe(&key, cluster)).await? {
                ScriptState::UpToDate | ScriptState::Unwatched => continue,
                ScriptState::Missing => "pods mount it, but it does not exist yet",
                ScriptState::Edited(_) => "its script was edited, and is not restored yet",
                ScriptState::Foreign(_) => FOREIGN_MESSAGE,
            };
            findings.push(Finding::Problem(format!("{key}: {problem}")));
        }
        Ok(findings)
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        let client = context.client();
        let read = |json: Value| Some((Object::new(&json).namespace().to_owned(), ScriptConfigMap::read(json)?));
        let mut lines = Vec::new();
        for (namespace, script) in client.at(CONFIG_MAP, "").list(SCRIPT.name, read).await? {
            let pods = client.at(POD, &namespace).list(PODS.erased().selector, InjectedPod::read).await?;
            if pods.iter().any(|pod| pod.config_maps.contains(&script.name)) {
                continue;
            }
            if !dry_run {
                client.at(CONFIG_MAP, &namespace).delete(&script.name, &script.uid).await?;
            }
            lines.push(format!("remove the ConfigMap {namespace}/{}, which no pod mounts", script.name));
        }
        Ok(lines)
    }
}

enum ScriptState {
    /// The ConfigMap is trusted and watched, or no pod needs it.
    UpToDate,
    /// The ConfigMap is trusted but not watched, usually because Fluid created it.
    Unwatched,
    Missing,
    Edited(Arc<ScriptConfigMap>),
    Foreign(Arc<ScriptConfigMap>),
}

fn observe(key: &ReconcileKey, cluster: Cluster<'_>) -> podsmith_api::Result<ScriptState> {
    let ReconcileKey { namespace, name, .. } = key;
    let watched = cluster.list(&SCRIPTS, namespace)?.into_iter().find(|stored| *stored.name == **name);
    match watched {
        Some(stored) if stored.is_trusted => return Ok(ScriptState::UpToDate),
        Some(stored) => return Ok(ScriptState::Edited(stored)),
        None if cluster.indexed(&PODS, namespace, name)?.is_empty() => return Ok(ScriptState::UpToDate),
        None => {}
    }
    let remembered = cluster.peek(&SCRIPTS, namespace, name).filter(|stored| stored.is_trusted && !stored.is_managed);
    Ok(match remembered.map_or_else(|| cluster.fresh(&SCRIPTS, namespace, name), |stored| Ok(Some(stored)))? {
        None => ScriptState::Missing,
        Some(stored) if stored.is_trusted => ScriptState::Unwatched,
        Some(stored) if stored.is_managed => ScriptState::Edited(stored),
        Some(stored) => ScriptState::Foreign(stored),
    })
}

fn involved_object(key: &ReconcileKey, stored: &ScriptConfigMap) -> InvolvedObject {
    let (namespace, name) = (key.namespace.clone(), key.name.clone());
    InvolvedObject { resource: CONFIG_MAP, namespace, name, uid: stored.uid.to_string() }
}
