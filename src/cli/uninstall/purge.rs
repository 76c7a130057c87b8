//! Deletes what the replicas stored in podsmith's own namespace.

use std::io::{Write, stdout};

use anyhow::{Context as _, bail};
use podsmith_api::resources::{CONFIG_MAP, DEPLOYMENT, SECRET};
use podsmith_api::{Object, Resource};
use podsmith_runtime::Certificates;
use podsmith_runtime::config_source::LAST_GOOD_NAME;
use podsmith_runtime::leader::LEASE_NAME;

use crate::cli::live::LiveCluster;

const LEASE: Resource = Resource::namespaced("coordination.k8s.io", "v1", "Lease", "leases");

/// A running replica would create the Lease again, lead, and register with a new CA.
pub async fn check_replicas_are_gone(live: &LiveCluster) -> anyhow::Result<()> {
    let stored = live.client.at(DEPLOYMENT, &live.namespace).get("podsmith").await;
    if stored.context("cannot read podsmith's Deployment")?.is_some_and(|it| !Object::new(&it).is_deleting()) {
        bail!("the Deployment {}/podsmith still exists; delete it first, or leave out --purge", live.namespace);
    }
    Ok(())
}

pub async fn run(live: &LiveCluster, dry_run: bool) -> anyhow::Result<()> {
    for (resource, name) in [(SECRET, Certificates::SECRET_NAME), (CONFIG_MAP, LAST_GOOD_NAME), (LEASE, LEASE_NAME)] {
        let (api, title) = (live.client.at(resource, &live.namespace), resource.describe(&live.namespace, name));
        let Some(stored) = api.get(name).await.with_context(|| format!("cannot read {title}"))? else { continue };
        // A user's own serving certificate may be in a Secret of the same name.
        if resource == SECRET && Object::new(&stored).label("app.kubernetes.io/managed-by") != Some("podsmith") {
            continue;
        }
        if !dry_run {
            api.delete(name, Object::new(&stored).uid()).await.with_context(|| format!("cannot remove {title}"))?;
        }
        writeln!(stdout(), "{} {title}.", if dry_run { "Would remove" } else { "Removed" })?;
    }
    Ok(())
}
