//! Resolves a pod's PersistentVolumeClaims to Fluid's objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use podsmith_api::json::text;
use podsmith_api::{Cached, Path, PodRequest, Refusal, Reply, RequestContext, Result, Source, named, path};

use crate::cache::{self, Dataset, FuseDaemonSet, FuseVolume, Runtime, RuntimeKind, ScriptConfigMap};
use crate::error::MutationError;
use crate::keys::{self, is_true};

/// Each dataset costs a pass over the pod's mounts and affinity terms.
const MAX_DATASETS: usize = 256;
/// For a serverless pod, where each also gets a sidecar and its volumes.
const MAX_SERVERLESS_DATASETS: usize = 64;

/// A PersistentVolumeClaim that refers to a Dataset.
#[derive(Clone)]
pub struct DatasetPvc<'a> {
    /// The claim's name.
    pub name: String,
    /// The pod volume through which the claim was found. Refusals name it.
    pub volume: &'a str,
    pub dataset: Arc<Dataset>,
    pub kind: &'static RuntimeKind,
    pub runtime: Arc<Runtime>,
}

/// Reads Fluid's objects for one pod.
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

    /// The pod's dataset claims, sorted by name and without duplicates.
    pub fn datasets(&self, reply: &mut Reply) -> Result<Vec<DatasetPvc<'a>>, MutationError> {
        let limit = if self.is_serverless { MAX_SERVERLESS_DATASETS } else { MAX_DATASETS };
        let (mut datasets, mut seen, from_templates) = (Vec::new(), BTreeSet::new(), self.claim_template_volumes());
        for volume in self.request.pod.volumes() {
            let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() else { continue };
            let volume = text(&volume["name"]);
            if !from_templates.contains(volume) && seen.insert(claim) {
                datasets.extend(self.resolve(claim, volume, reply)?);
            }
            if datasets.len() > limit {
                let problem = format!("has the claims of over {limit} datasets, which is the limit for this pod");
                return Err(Refusal::new(path!["spec", "volumes"], problem, "use fewer datasets").into());
            }
        }
        datasets.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(datasets)
    }

    /// The dataset of a claim, if it has one.
    pub fn resolve(
        &self,
        claim: &str,
        volume: &'a str,
        reply: &mut Reply,
    ) -> Result<Option<DatasetPvc<'a>>, MutationError> {
        let namespace = self.namespace();
        let found = match self.is_serverless {
            true => self.get_required(&cache::CLAIMS, namespace, claim, |_| true)?,
            false => self.get_optional(&cache::CLAIMS, claim)?,
        };
        let Some(found) = found else {
            let problem = format!("PersistentVolumeClaim {namespace}/{claim} does not exist");
            if self.is_serverless {
                return Err(not_ready(volume, problem, "create it first: a pod cannot get a fuse sidecar later"));
            }
            reply.warn(format!("{problem}; pods created before it exists get no Fluid settings for that volume"));
            return Ok(None);
        };
        let Some(name) = &found.dataset else { return Ok(None) };

        let skips_check = || is_true(self.request.pod, &keys::SKIP_PRECHECK);
        let is_usable = |it: &Dataset| (it.is_bound || skips_check()) && RuntimeKind::named(&it.runtime_type).is_some();
        let refuse = |problem: &str, fix| not_ready(volume, format!("Dataset {namespace}/{name} {problem}"), fix);
        let dataset = self.get_required(&[&cache::DATASETS], namespace, name, is_usable)?;
        let dataset = dataset.ok_or_else(|| refuse("does not exist", "create it, or use another claim"))?;
        if !dataset.is_bound && !skips_check() {
            return Err(refuse("is not bound", "wait until its runtime is ready"));
        }
        let kind = RuntimeKind::named(&dataset.runtime_type).ok_or_else(|| match &*dataset.runtime_type {
            "" => refuse("has no runtime", "create one of the same name"),
            other => refuse(&format!("has the unknown runtime type {other:?}"), "use one that podsmith knows"),
        })?;
        let runtime = self.get_or_refuse(&[&kind.source], name, volume)?;
        Ok(Some(DatasetPvc { name: claim.to_owned(), volume, dataset, kind, runtime }))
    }

    pub fn daemon_set(&self, pvc: &DatasetPvc<'_>) -> Result<Arc<FuseDaemonSet>, MutationError> {
        let name = [&pvc.dataset.name, pvc.kind.daemon_set_suffix].concat();
        self.get_or_refuse(&cache::DAEMON_SETS, &name, pvc.volume)
    }

    pub fn fuse_volume(&self, pvc: &DatasetPvc<'_>) -> Result<Arc<FuseVolume>, MutationError> {
        let name = [self.namespace(), "-", &pvc.dataset.name].concat();
        let volume = self.get_or_refuse(&[&cache::VOLUMES], &name, pvc.volume)?;
        let has_parent_segment = |path: &str| path.split('/').any(|part| part == "..");
        let problem = if !volume.host_path.starts_with('/') || volume.mount_type.is_empty() {
            "lacks an absolute fluid_path or a mount_type"
        } else if has_parent_segment(&volume.host_path) || has_parent_segment(&volume.sub_path) {
            "has \"..\" in fluid_path or fluid_sub_path"
        } else {
            return Ok(volume);
        };
        Err(not_ready(pvc.volume, format!("PersistentVolume {name} {problem}"), "correct the Dataset"))
    }

    /// Refuses the pod if the ConfigMap holds an untrusted script. A missing ConfigMap is fine: the controller creates
    /// it once the pod is stored.
    pub fn check_script(&self, config_map: &str) -> Result<(), MutationError> {
        let RequestContext { cluster, namespace, dry_run, .. } = self.request.context;
        let source = if dry_run { &cache::DRY_RUN_SCRIPTS } else { &cache::SCRIPTS };
        let is_absent_or_trusted = |stored: Option<Arc<ScriptConfigMap>>| stored.is_none_or(|stored| stored.is_trusted);
        let stored = match cluster.peek(&cache::SCRIPTS, namespace, config_map) {
            None => cluster.get(source, namespace, config_map)?,
            watched => watched,
        };
        if is_absent_or_trusted(stored) || is_absent_or_trusted(cluster.fresh(source, namespace, config_map)?) {
            return Ok(());
        }
        let problem = format!("ConfigMap {namespace}/{config_map} holds neither podsmith's check script nor Fluid's");
        Err(MutationError::NotReady(Refusal::new(Path::default(), problem, "delete it, and podsmith creates it again")))
    }

    /// The previewed volumes that come from a StatefulSet's claim templates. Such a claim is created just before its
    /// pod.
    fn claim_template_volumes(&self) -> BTreeSet<&'a str> {
        let templates = self.request.preview.into_iter().flat_map(|preview| preview.owner.direct().claim_templates());
        templates.map(|claim| text(&claim["metadata"]["name"])).collect()
    }

    /// Gets an object that Fluid creates for a dataset, and refuses the pod if it is missing.
    fn get_or_refuse<T: Cached>(
        &self,
        sources: &[&'static Source<T>],
        name: &str,
        volume: &str,
    ) -> Result<Arc<T>, MutationError> {
        let resource = sources[0].erased().resource;
        let (namespace, slash) = if resource.namespaced { (self.namespace(), "/") } else { ("", "") };
        self.get_required(sources, namespace, name, |_| true)?.ok_or_else(|| {
            let problem = format!("{} {namespace}{slash}{name} does not exist", resource.kind);
            not_ready(volume, problem, "wait until Fluid has set up the dataset's runtime")
        })
    }

    /// Gets an object that the pod needs. A cache may be stale, so a miss is checked with a live read before a real pod
    /// is refused.
    fn get_required<T: Cached>(
        &self,
        sources: &[&'static Source<T>],
        namespace: &str,
        name: &str,
        is_usable: impl Fn(&T) -> bool,
    ) -> Result<Option<Arc<T>>> {
        let cluster = self.request.context.cluster;
        match sources.iter().find_map(|source| cluster.peek(source, namespace, name)) {
            Some(cached) if is_usable(&cached) => Ok(Some(cached)),
            _ if self.is_preview() => cluster.get(sources[0], namespace, name),
            _ => cluster.fresh(sources[0], namespace, name),
        }
    }

    /// Gets an object that the pod can do without, so a cached miss is good enough.
    fn get_optional<T: Cached>(&self, sources: &[&'static Source<T>], name: &str) -> Result<Option<Arc<T>>> {
        let RequestContext { cluster, namespace, .. } = self.request.context;
        match sources.iter().find_map(|source| cluster.peek(source, namespace, name)) {
            None => cluster.get(sources[0], namespace, name),
            cached => Ok(cached),
        }
    }
}

impl DatasetPvc<'_> {
    /// Refuses the pod because of this dataset's state.
    pub fn not_ready_error(&self, problem: String, fix: &str) -> MutationError {
        not_ready(self.volume, problem, fix)
    }
}

fn not_ready(volume: &str, problem: String, fix: &str) -> MutationError {
    let field = path!["spec", "volumes", named(volume), "persistentVolumeClaim", "claimName"];
    MutationError::NotReady(Refusal::new(field, problem, fix))
}
