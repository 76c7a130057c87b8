//! Removes the groups that podsmith made, unless a pod still needs them.

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::resources::POD;
use podsmith_api::{Cached, Object, Pod};
use podsmith_control::{ApiError, Client};
use serde_json::Value;

use crate::backend::{self, Backend, Group, MADE_BY_PODSMITH};
use crate::member::Stage;

/// Returns a line for each group. Every backend is looked at, since the config may have had other schedulers before.
pub async fn remove_groups(client: &Client, dry_run: bool) -> Result<Vec<String>, ApiError> {
    let apis =
        backend::ALL.iter().flat_map(|backend| backend.group_apis().iter().map(|api| (api.resource(), *backend)));
    let mut lines = Vec::new();
    for (resource, backend) in apis.collect::<BTreeMap<_, _>>() {
        let read = |json: Value| Some((Object::new(&json).namespace().to_owned(), Group::read(json)?));
        let mut groups = match client.at(resource, "").list(MADE_BY_PODSMITH, read).await {
            Err(error) if error.is_not_found() => continue,
            Err(error) if error.is_forbidden() => {
                lines.push(format!("leave any {resource}, for lack of the right to list them"));
                continue;
            }
            listed => listed?,
        };
        groups.retain(|(_, group)| group.is_ours && !group.is_deleting);
        for neighbours in groups.chunk_by(|one, other| one.0 == other.0) {
            let needed = groups_in_use(client, backend, &neighbours[0].0).await?;
            for (namespace, Group { name, uid, .. }) in neighbours {
                if needed.contains(&**name) {
                    lines.push(format!("leave the PodGroup {namespace}/{name}, which its unfinished pods need"));
                    continue;
                }
                if !dry_run {
                    client.at(resource, namespace).delete(name, uid).await?;
                }
                lines.push(format!("remove the PodGroup {namespace}/{name}"));
            }
        }
    }
    // A cluster may serve one group in several versions.
    let mut seen = BTreeSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    Ok(lines)
}

async fn groups_in_use(client: &Client, backend: &dyn Backend, namespace: &str) -> Result<BTreeSet<String>, ApiError> {
    let group = |json: Value| {
        let pod = Pod::new(&json);
        backend.group_of(pod).filter(|_| !Stage::of(pod).has_ended()).map(str::to_owned)
    };
    Ok(client.at(POD, namespace).list("", group).await?.into_iter().collect())
}
