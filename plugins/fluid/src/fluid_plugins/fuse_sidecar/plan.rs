//! Reads and checks every object that a pod's sidecars need, before the pod is changed.

use std::sync::Arc;

use podsmith_api::Reply;
use podsmith_api::json::text;
use serde_json::Value;

use super::options::Options;
use crate::cache::{FuseDaemonSet, FuseVolume};
use crate::editor::PodEditor;
use crate::error::MutationError;
use crate::lookup::{DatasetPvc, Lookup};

/// How deeply datasets may be nested. Real setups use far fewer levels.
const MAX_NESTING: usize = 16;

/// A sidecar for each dataset claim that a container, or another sidecar, mounts. Sorted by claim.
pub struct SidecarPlan<'a>(Vec<Sidecar<'a>>);

pub struct Sidecar<'a> {
    pub pvc: DatasetPvc<'a>,
    pub daemon_set: Arc<FuseDaemonSet>,
    pub volume: Arc<FuseVolume>,
    /// The index of the volume mount under which the daemon mounts its file system.
    fuse_mount: usize,
}

impl<'a> SidecarPlan<'a> {
    pub fn new(
        options: &Options,
        lookup: &Lookup<'a>,
        datasets: &[DatasetPvc<'a>],
        editor: &mut PodEditor<'_>,
    ) -> Result<Self, MutationError> {
        let mut plan = Self(Vec::new());
        for pvc in datasets {
            if editor.mounts_of(&pvc.name).is_empty() {
                editor.reply.explain(format_args!("no container mounts {}, so it gets no sidecar", pvc.name));
            } else {
                plan.add(options, lookup, pvc.clone(), &[], editor.reply)?;
            }
        }
        plan.0.sort_by(|a, b| a.pvc.name.cmp(&b.pvc.name));
        Ok(plan)
    }

    pub fn sidecar(&self, claim: &str) -> Option<&Sidecar<'a>> {
        self.0.iter().find(|sidecar| sidecar.pvc.name == claim)
    }

    pub fn datasets(&self) -> impl Iterator<Item = &DatasetPvc<'a>> {
        self.0.iter().map(|sidecar| &sidecar.pvc)
    }

    pub fn into_datasets(self) -> Vec<DatasetPvc<'a>> {
        self.0.into_iter().map(|sidecar| sidecar.pvc).collect()
    }

    /// Adds a dataset and those that its sidecar mounts. `parents` is the chain of datasets that led to this one,
    /// outermost first.
    fn add(
        &mut self,
        options: &Options,
        lookup: &Lookup<'a>,
        pvc: DatasetPvc<'a>,
        parents: &[&str],
        reply: &mut Reply,
    ) -> Result<(), MutationError> {
        if self.sidecar(&pvc.name).is_some() {
            return Ok(());
        }
        let name = &*pvc.dataset.name;
        let chain = [parents, &[name]].concat();
        if parents.contains(&name) || parents.len() == MAX_NESTING {
            let shape = if parents.contains(&name) { "in a cycle" } else { "too many levels deep" };
            let problem = format!("datasets' fuse containers mount one another {shape}: {}", chain.join(" -> "));
            return Err(pvc.not_ready_error(problem, "remove one of those claims from the runtime that mounts it"));
        }
        let (daemon_set, volume) = (lookup.daemon_set(&pvc)?, lookup.fuse_volume(&pvc)?);
        let fuse_mount = fuse_mount(&pvc, &daemon_set, &volume.mount_type)?;
        if options.has_sidecar_hook {
            lookup.check_script(&volume.script)?;
        }
        for inner in daemon_set.volumes.iter().filter(|inner| options.keeps(text(&inner["name"]))) {
            let Some(claim) = inner["persistentVolumeClaim"]["claimName"].as_str() else { continue };
            if let Some(inner) = lookup.resolve(claim, pvc.volume, reply)? {
                self.add(options, lookup, inner, &chain, reply)?;
            }
        }
        self.0.push(Sidecar { pvc, daemon_set, volume, fuse_mount });
        Ok(())
    }
}

impl Sidecar<'_> {
    pub fn fuse_mount(&self) -> &Value {
        &self.daemon_set.mounts[self.fuse_mount]
    }
}

fn fuse_mount(pvc: &DatasetPvc<'_>, daemon_set: &FuseDaemonSet, mount_type: &str) -> Result<usize, MutationError> {
    const THIN: &str = "thin-fuse-mount";
    let name = match mount_type {
        "fuse.alluxio-fuse" | "alluxio" => "alluxio-fuse-mount",
        "JuiceFS" | "juicefs" => "juicefs-fuse-mount",
        "fuse.jindofs-fuse" | "jindo" => "jindofs-fuse-mount",
        "alifuse.aliyun-alinas-efc" => "efc-fuse-mount",
        "vineyard-fuse" => "vineyard-fuse-mount",
        _ => THIN,
    };
    let find = |field: &str, value: &str| daemon_set.mounts.iter().position(|mount| mount[field] == value);
    // A Thin profile may state any mount type, and a CacheRuntime's mount has no fixed name.
    let other = || match pvc.kind.name {
        "cache" => find("mountPropagation", "Bidirectional"),
        _ => find("name", THIN),
    };
    find("name", name).or_else(other).ok_or_else(|| {
        let (dataset, suffix) = (&pvc.dataset.name, pvc.kind.daemon_set_suffix);
        let problem = format!("the first container of DaemonSet {dataset}{suffix} has no mount named {name}");
        pvc.not_ready_error(problem, "use this dataset from a serverful pod")
    })
}
