//! Makes the script ConfigMaps that stored pods mount. An item is one ConfigMap.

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
use crate::cache::{InjectedPod, PODS, SCRIPTS, StoredScript};
use crate::keys::SCRIPT;
use crate::scripts::Script;

/// How often to look at a ConfigMap that pods mount and that no watch shows.
const UNWATCHED: Duration = Duration::from_secs(30);
const FOREIGN: &str = "pods mount it as a check script, but it holds neither podsmith's script nor Fluid's; \
                       delete it, and then those pods";

/// The plugin's controller.
pub struct Reconciler;

impl Reconciler {
    /// For the list of plugins.
    pub fn new(_: Arc<Fluid>) -> Self {
        Self
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, _: Cluster<'_>) -> Vec<ReconcileKey> {
        let item = |name: &str| ReconcileKey::new(CONFIG_MAP.kind, &change.namespace, name);
        match change.of(&PODS) {
            [old, Some(new)] if old.as_ref().is_none_or(|old| old.config_maps != new.config_maps) => {
                new.config_maps.iter().map(|name| item(name)).collect()
            }
            _ if change.source == SCRIPTS.erased() => vec![item(&change.name)],
            _ => Vec::new(),
        }
    }

    async fn reconcile(&self, item: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let Some(script) = Script::of_config_map(&item.name) else { return Ok(Action::AwaitChange) };
        let config_maps = context.client().at(CONFIG_MAP, &item.namespace);
        match context.read(|cluster| look(item, cluster)).await? {
            State::Settled => {}
            State::Unwatched => return Ok(Action::Requeue(UNWATCHED)),
            State::Missing => {
                let metadata = json!({"name": item.name, "labels": {SCRIPT.name: "true"}});
                config_maps.create(&json!({"metadata": metadata, "data": {script.file: script.text}})).await?;
            }
            State::Edited(stored) => {
                let patch = json!({
                    "metadata": {"resourceVersion": stored.version},
                    "data": {script.file: script.text},
                    "binaryData": {script.file: null},
                });
                config_maps.merge(&item.name, &patch).await?;
                let event = Event::warning("ScriptRestored", format!("{} had been edited", script.file));
                context.record(subject(item, &stored), event).await;
            }
            State::Foreign(stored) => {
                context.record(subject(item, &stored), Event::warning("ForeignScript", FOREIGN)).await;
                return Ok(Action::Requeue(UNWATCHED));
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
            let item = ReconcileKey::new(CONFIG_MAP.kind, namespace, name);
            let problem = match context.read(|cluster| look(&item, cluster)).await? {
                State::Settled | State::Unwatched => continue,
                State::Missing => "pods mount it, but it does not exist yet",
                State::Edited(_) => "its script was edited, and is not restored yet",
                State::Foreign(_) => FOREIGN,
            };
            findings.push(Finding::Problem(format!("{item}: {problem}")));
        }
        Ok(findings)
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        let client = context.client();
        let read = |json: Value| Some((Object::new(&json).namespace().to_owned(), StoredScript::read(json)?));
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

enum State {
    /// It is right and watched, or nobody needs it.
    Settled,
    /// It is right, but Fluid made it.
    Unwatched,
    Missing,
    Edited(Arc<StoredScript>),
    Foreign(Arc<StoredScript>),
}

fn look(item: &ReconcileKey, cluster: Cluster<'_>) -> podsmith_api::Result<State> {
    let ReconcileKey { namespace, name, .. } = item;
    let watched = cluster.list(&SCRIPTS, namespace)?.into_iter().find(|stored| *stored.name == **name);
    match watched {
        Some(stored) if stored.is_genuine => return Ok(State::Settled),
        Some(stored) => return Ok(State::Edited(stored)),
        None if cluster.indexed(&PODS, namespace, name)?.is_empty() => return Ok(State::Settled),
        None => {}
    }
    let remembered = cluster.peek(&SCRIPTS, namespace, name).filter(|stored| stored.is_genuine && !stored.is_ours);
    Ok(match remembered.map_or_else(|| cluster.fresh(&SCRIPTS, namespace, name), |stored| Ok(Some(stored)))? {
        None => State::Missing,
        Some(stored) if stored.is_genuine => State::Unwatched,
        Some(stored) if stored.is_ours => State::Edited(stored),
        Some(stored) => State::Foreign(stored),
    })
}

fn subject(item: &ReconcileKey, stored: &StoredScript) -> InvolvedObject {
    let (namespace, name) = (item.namespace.clone(), item.name.clone());
    InvolvedObject { resource: CONFIG_MAP, namespace, name, uid: stored.uid.to_string() }
}
