//! Reads all that a pod's sidecars are made from, before any is added.

use std::sync::Arc;

use podsmith_api::Reply;
use podsmith_api::json::text;
use serde_json::Value;

use super::options::Options;
use crate::admission::{Claimed, Draft, Fault, Lookup};
use crate::cache::{FuseDaemonSet, FuseVolume};

/// Far more than anyone stacks.
const DEEPEST: usize = 16;

/// A sidecar for each dataset claim that a container, or another sidecar, mounts. Sorted by claim.
pub struct Plan<'a>(Vec<Sidecar<'a>>);

pub struct Sidecar<'a> {
    pub claimed: Claimed<'a>,
    pub daemon_set: Arc<FuseDaemonSet>,
    pub volume: Arc<FuseVolume>,
    /// Which of the DaemonSet's mounts the daemon mounts its file system in.
    fuse_mount: usize,
}

impl<'a> Plan<'a> {
    pub fn new(
        options: &Options,
        lookup: &Lookup<'a>,
        datasets: &[Claimed<'a>],
        draft: &mut Draft<'_>,
    ) -> Result<Self, Fault> {
        let mut plan = Self(Vec::new());
        for claimed in datasets {
            if draft.mounts_of(&claimed.claim).is_empty() {
                draft.reply.explain(format_args!("no container mounts {}, so it gets no sidecar", claimed.claim));
            } else {
                plan.add(options, lookup, claimed.clone(), &[], draft.reply)?;
            }
        }
        plan.0.sort_by(|a, b| a.claimed.claim.cmp(&b.claimed.claim));
        Ok(plan)
    }

    pub fn sidecar(&self, claim: &str) -> Option<&Sidecar<'a>> {
        self.0.iter().find(|sidecar| sidecar.claimed.claim == claim)
    }

    pub fn datasets(&self) -> impl Iterator<Item = &Claimed<'a>> {
        self.0.iter().map(|sidecar| &sidecar.claimed)
    }

    pub fn into_datasets(self) -> Vec<Claimed<'a>> {
        self.0.into_iter().map(|sidecar| sidecar.claimed).collect()
    }

    /// `users` are the datasets whose sidecars lead to this one, from the pod inwards.
    fn add(
        &mut self,
        options: &Options,
        lookup: &Lookup<'a>,
        claimed: Claimed<'a>,
        users: &[&str],
        reply: &mut Reply,
    ) -> Result<(), Fault> {
        if self.sidecar(&claimed.claim).is_some() {
            return Ok(());
        }
        let name = &*claimed.dataset.name;
        let trail = [users, &[name]].concat();
        if users.contains(&name) || users.len() == DEEPEST {
            let shape = if users.contains(&name) { "in a cycle" } else { "too many deep" };
            let problem = format!("datasets' fuse containers mount one another {shape}: {}", trail.join(" -> "));
            return Err(claimed.refuse(problem, "take one of those claims out of its runtime"));
        }
        let (daemon_set, volume) = (lookup.daemon_set(&claimed)?, lookup.fuse_volume(&claimed)?);
        let fuse_mount = fuse_mount(&claimed, &daemon_set, &volume.mount_type)?;
        if options.hooks_sidecar {
            lookup.check_script(&volume.script)?;
        }
        for inner in daemon_set.volumes.iter().filter(|inner| options.keeps(text(&inner["name"]))) {
            let Some(claim) = inner["persistentVolumeClaim"]["claimName"].as_str() else { continue };
            if let Some(inner) = lookup.resolve(claim, claimed.volume, reply)? {
                self.add(options, lookup, inner, &trail, reply)?;
            }
        }
        self.0.push(Sidecar { claimed, daemon_set, volume, fuse_mount });
        Ok(())
    }
}

impl Sidecar<'_> {
    pub fn fuse_mount(&self) -> &Value {
        &self.daemon_set.mounts[self.fuse_mount]
    }
}

fn fuse_mount(claimed: &Claimed<'_>, daemon_set: &FuseDaemonSet, mount_type: &str) -> Result<usize, Fault> {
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
    let other = || match claimed.kind.name {
        "cache" => find("mountPropagation", "Bidirectional"),
        _ => find("name", THIN),
    };
    find("name", name).or_else(other).ok_or_else(|| {
        let (dataset, suffix) = (&claimed.dataset.name, claimed.kind.daemon_set_suffix);
        let problem = format!("the first container of DaemonSet {dataset}{suffix} has no mount named {name}");
        claimed.refuse(problem, "use this dataset from a serverful pod")
    })
}
