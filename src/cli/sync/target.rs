//! A workload as the command line names it.

use std::fmt;

use podsmith_api::{Workload, WorkloadKind, names};

/// `KIND/NAME`, with the kind in any spelling that kubectl takes.
#[derive(Clone)]
pub struct Target {
    pub kind: WorkloadKind,
    pub name: String,
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').ok_or("write KIND/NAME, such as deployment/web")?;
        let Some(kind) = WorkloadKind::ALL.into_iter().find(|candidate| is_spelling(&kind.to_lowercase(), *candidate))
        else {
            let known = WorkloadKind::ALL.map(|kind| kind.to_string().to_lowercase());
            return Err(format!("{kind:?} is not a workload's kind; use one of: {}", known.join(", ")));
        };
        if !names::is_dns_subdomain(name) {
            return Err(format!("{name:?} is not a name; use lower-case letters, digits, '-' and '.'"));
        }
        Ok(Self { kind, name: name.to_owned() })
    }

    /// Whether it is this workload, or the CronJob that made it.
    pub fn covers(&self, workload: &Workload) -> bool {
        let parent = workload.object().controller().and_then(|owner| Some((owner.workload_kind()?, owner.name)));
        [Some((workload.kind(), workload.name())), parent].contains(&Some((self.kind, &self.name)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

fn is_spelling(text: &str, kind: WorkloadKind) -> bool {
    let resource = kind.resource();
    let short = match kind {
        WorkloadKind::Deployment => "deploy",
        WorkloadKind::ReplicaSet => "rs",
        WorkloadKind::StatefulSet => "sts",
        WorkloadKind::DaemonSet => "ds",
        WorkloadKind::Job => "job",
        WorkloadKind::CronJob => "cj",
    };
    let (word, group) = text.split_once('.').unwrap_or((text, resource.group));
    group == resource.group && [short, resource.plural, &resource.kind.to_lowercase()].contains(&word)
}
