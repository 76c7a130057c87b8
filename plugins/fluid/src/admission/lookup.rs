//! From a pod's claims to Fluid's objects.

use std::sync::Arc;

use podsmith_api::json::{items, text};
use podsmith_api::{Cached, Path, PodRequest, Refusal, Reply, RequestContext, Result, Source, named, path};

use super::{Fault, is_on};
use crate::cache::{self, Dataset, FuseDaemonSet, FuseVolume, Runtime, RuntimeKind, StoredScript};
use crate::keys;

/// A claim that stands for a dataset.
#[derive(Clone)]
pub struct Claimed<'a> {
    pub claim: String,
    /// The pod's volume that leads to it, which refusals name.
    pub volume: &'a str,
    pub dataset: Arc<Dataset>,
    pub kind: &'static RuntimeKind,
    pub runtime: Arc<Runtime>,
}

/// Reads for one pod.
pub struct Lookup<'a> {
    request: PodRequest<'a>,
    is_serverless: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(request: &PodRequest<'a>, is_serverless: bool) -> Self {
        Self { request: *request, is_serverless }
    }

    pub fn namespace(&self) -> &'a str {
        self.request.context.namespace
    }

    pub fn is_serverless(&self) -> bool {
        self.is_serverless
    }

    pub fn is_preview(&self) -> bool {
        self.request.preview.is_some()
    }

    /// The pod's dataset claims, each once, by name.
    pub fn datasets(&self, reply: &mut Reply) -> Result<Vec<Claimed<'a>>, Fault> {
        let mut datasets = Vec::new();
        for volume in self.request.pod.volumes() {
            let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() else { continue };
            let volume = text(&volume["name"]);
            if !self.is_made_with_pod(volume) {
                datasets.extend(self.resolve(claim, volume, reply)?);
            }
        }
        datasets.sort_by(|a, b| a.claim.cmp(&b.claim));
        datasets.dedup_by(|a, b| a.claim == b.claim);
        Ok(datasets)
    }

    /// The dataset of a claim, if it has one.
    pub fn resolve(&self, claim: &str, volume: &'a str, reply: &mut Reply) -> Result<Option<Claimed<'a>>, Fault> {
        let namespace = self.namespace();
        let found = match self.is_serverless {
            true => self.needed(&cache::CLAIMS, namespace, claim, |_| true)?,
            false => self.wanted(&cache::CLAIMS, claim)?,
        };
        let Some(found) = found else {
            let problem = format!("PersistentVolumeClaim {namespace}/{claim} does not exist");
            if self.is_serverless {
                return Err(not_yet(volume, problem, "create it first: a pod cannot get a fuse sidecar later"));
            }
            reply.warn(format!("{problem}; a pod created before it is treated as not using a dataset there"));
            return Ok(None);
        };
        let Some(name) = &found.dataset else { return Ok(None) };

        let skips_check = || is_on(self.request.pod, &keys::SKIP_PRECHECK);
        let is_usable = |it: &Dataset| (it.is_bound || skips_check()) && RuntimeKind::named(&it.runtime_type).is_some();
        let refuse = |problem: &str, fix| not_yet(volume, format!("Dataset {namespace}/{name} {problem}"), fix);
        let dataset = self.needed(&[&cache::DATASETS], namespace, name, is_usable)?;
        let dataset = dataset.ok_or_else(|| refuse("does not exist", "create it, or use another claim"))?;
        if !dataset.is_bound && !skips_check() {
            return Err(refuse("is not bound", "wait until its runtime is ready"));
        }
        let kind = RuntimeKind::named(&dataset.runtime_type).ok_or_else(|| match &*dataset.runtime_type {
            "" => refuse("has no runtime", "create one of the same name"),
            other => refuse(&format!("has the unknown runtime type {other:?}"), "use one that podsmith knows"),
        })?;
        let runtime = self.existing(&[&kind.source], name, volume)?;
        Ok(Some(Claimed { claim: claim.to_owned(), volume, dataset, kind, runtime }))
    }

    pub fn daemon_set(&self, claimed: &Claimed<'_>) -> Result<Arc<FuseDaemonSet>, Fault> {
        let name = [&claimed.dataset.name, claimed.kind.daemon_set_suffix].concat();
        self.existing(&cache::DAEMON_SETS, &name, claimed.volume)
    }

    pub fn fuse_volume(&self, claimed: &Claimed<'_>) -> Result<Arc<FuseVolume>, Fault> {
        let name = [self.namespace(), "-", &claimed.dataset.name].concat();
        let volume = self.existing(&[&cache::VOLUMES], &name, claimed.volume)?;
        let climbs = |path: &str| path.split('/').any(|part| part == "..");
        let problem = if !volume.host_path.starts_with('/') || volume.mount_type.is_empty() {
            "lacks an absolute fluid_path or a mount_type"
        } else if climbs(&volume.host_path) || climbs(&volume.sub_path) {
            "has \"..\" in fluid_path or fluid_sub_path"
        } else {
            return Ok(volume);
        };
        Err(not_yet(claimed.volume, format!("PersistentVolume {name} {problem}"), "correct the Dataset"))
    }

    /// Refuses a script's ConfigMap that holds anything else. One that is absent is made once the pod is stored.
    pub fn check_script(&self, config_map: &str) -> Result<(), Fault> {
        let RequestContext { cluster, namespace, dry_run, .. } = self.request.context;
        let source = if dry_run { &cache::REHEARSED_SCRIPTS } else { &cache::SCRIPTS };
        let is_fine = |stored: Option<Arc<StoredScript>>| stored.is_none_or(|stored| stored.is_genuine);
        let stored = match cluster.peek(&cache::SCRIPTS, namespace, config_map) {
            None => cluster.get(source, namespace, config_map)?,
            watched => watched,
        };
        if is_fine(stored) || is_fine(cluster.fresh(source, namespace, config_map)?) {
            return Ok(());
        }
        let problem = format!("ConfigMap {namespace}/{config_map} holds neither podsmith's check script nor Fluid's");
        Err(Fault::NotYet(Refusal::new(Path::default(), problem, "delete it, and podsmith makes its own")))
    }

    /// Whether a previewed volume comes from a StatefulSet's claim template, whose claim will precede the pod.
    fn is_made_with_pod(&self, volume: &str) -> bool {
        let templates = self.request.preview.map(|preview| &preview.owner.direct().spec()["volumeClaimTemplates"]);
        templates.is_some_and(|templates| items(templates).iter().any(|claim| claim["metadata"]["name"] == volume))
    }

    /// An object that Fluid makes for a dataset.
    fn existing<T: Cached>(&self, sources: &[&'static Source<T>], name: &str, volume: &str) -> Result<Arc<T>, Fault> {
        let resource = sources[0].erased().resource;
        let (namespace, slash) = if resource.namespaced { (self.namespace(), "/") } else { ("", "") };
        self.needed(sources, namespace, name, |_| true)?.ok_or_else(|| {
            let problem = format!("{} {namespace}{slash}{name} does not exist", resource.kind);
            not_yet(volume, problem, "wait until Fluid has set up the dataset's runtime")
        })
    }

    /// An object without which the pod is refused. That never happens on the word of a cache.
    fn needed<T: Cached>(
        &self,
        sources: &[&'static Source<T>],
        namespace: &str,
        name: &str,
        is_usable: impl Fn(&T) -> bool,
    ) -> Result<Option<Arc<T>>> {
        let cluster = self.request.context.cluster;
        match sources.iter().find_map(|source| cluster.peek(source, namespace, name)) {
            Some(held) if is_usable(&held) => Ok(Some(held)),
            _ if self.is_preview() => cluster.get(sources[0], namespace, name),
            _ => cluster.fresh(sources[0], namespace, name),
        }
    }

    /// An object that the pod can do without, so that its absence may be remembered.
    fn wanted<T: Cached>(&self, sources: &[&'static Source<T>], name: &str) -> Result<Option<Arc<T>>> {
        let RequestContext { cluster, namespace, .. } = self.request.context;
        match sources.iter().find_map(|source| cluster.peek(source, namespace, name)) {
            None => cluster.get(sources[0], namespace, name),
            held => Ok(held),
        }
    }
}

impl Claimed<'_> {
    /// A refusal for the state of this dataset.
    pub fn refuse(&self, problem: String, fix: &str) -> Fault {
        not_yet(self.volume, problem, fix)
    }
}

fn not_yet(volume: &str, problem: String, fix: &str) -> Fault {
    let field = path!["spec", "volumes", named(volume), "persistentVolumeClaim", "claimName"];
    Fault::NotYet(Refusal::new(field, problem, fix))
}
