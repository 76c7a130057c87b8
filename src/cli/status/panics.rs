//! The objects on which a plugin panics in the server.

use podsmith_control::Finding;

use crate::cli::live::LiveCluster;

pub fn contained(live: &LiveCluster) -> Vec<Finding> {
    let Some(status) = live.leader_status() else { return Vec::new() };
    let more = (status.more_panics > 0).then(|| format!("plugins panicked on {} more objects", status.more_panics));
    let panics = status.panics.iter().cloned().chain(more);
    panics.map(|panic| Finding::Problem(format!("{panic}; the leader's log has the cause"))).collect()
}
