//! The objects on which a plugin panics in the server.

use podsmith_control::Finding;

use super::server::report;
use crate::cli::live::Live;

pub fn contained(live: &Live) -> Vec<Finding> {
    let Some(report) = report(live) else { return Vec::new() };
    let more = (report.more_panics > 0).then(|| format!("plugins panicked on {} more objects", report.more_panics));
    let panics = report.panics.iter().cloned().chain(more);
    panics.map(|panic| Finding::Problem(format!("{panic}; the leader's log has the cause"))).collect()
}
