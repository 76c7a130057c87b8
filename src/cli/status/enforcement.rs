//! Checks that the admission policy matches the config, and that podsmith acts in every namespace that the policy
//! should cover.

use anyhow::Context as _;
use podsmith_api::cluster::sources::Namespace;
use podsmith_api::resources::NAMESPACE;
use podsmith_api::{Cached, Resource, Validation};
use podsmith_control::Finding::{self, Note, Problem};
use podsmith_engine::config::Config;
use podsmith_runtime::policy::{BINDING, POLICY, desired, validations};
use podsmith_runtime::registration::{NAME, scope};
use serde_json::Value;

use crate::cli::live::LiveCluster;

pub async fn check(live: &LiveCluster) -> Vec<Finding> {
    let desired = desired(live.chain.config());
    let checked = if desired.is_empty() { check_absent(live).await } else { check_current(live, &desired).await };
    checked.unwrap_or_else(|error| vec![Problem(format!("{error:#}"))])
}

async fn check_absent(live: &LiveCluster) -> anyhow::Result<Vec<Finding>> {
    let title = POLICY.describe("", NAME);
    Ok(vec![if stored(live, POLICY).await?.is_some() && stored(live, BINDING).await?.is_some() {
        Problem(format!("{title} still refuses pods, although the config enforces nothing; delete it"))
    } else {
        Note("the config enforces nothing in any namespace".into())
    }])
}

async fn check_current(live: &LiveCluster, desired: &[(Resource, Value)]) -> anyhow::Result<Vec<Finding>> {
    let config = live.chain.config();
    let fix = if config.manages_registration {
        "see the leader's log for why it cannot write it"
    } else {
        "apply the output of podsmith registration"
    };
    let mut findings = Vec::new();
    for (resource, object) in desired {
        let title = resource.describe("", NAME);
        findings.extend(match stored(live, *resource).await? {
            None => Some(Problem(format!("there is no {title}, so only the webhook enforces; {fix}"))),
            Some(stored) if stored["spec"] != object["spec"] => {
                Some(Problem(format!("{title} differs from what the config needs; {fix}")))
            }
            Some(_) => None,
        });
    }
    if findings.is_empty() {
        findings.push(Note(format!("{} is current", POLICY.describe("", NAME))));
    }

    let scope = scope(config);
    let is_left_out = |it: &Namespace| !it.is_deleting && !scope.matches(|key| it.label(key));
    let left_out = live.client.at(NAMESPACE, "").list("", |json| Namespace::read(json).filter(is_left_out)).await;
    for namespace in left_out.context("cannot list namespaces")? {
        let selects = |validation: &&Validation| validation.namespaces.matches(|key| namespace.label(key));
        let selecting = validations(config).filter_map(|validations| validations.iter().find(selects));
        findings.extend(selecting.map(|validation| not_enforced(config, validation, &namespace.name)));
    }
    Ok(findings)
}

fn not_enforced(config: &Config, validation: &Validation, namespace: &str) -> Finding {
    let selected = format!("{} selects the namespace {namespace}", validation.origin);
    if !config.excluded_namespaces().contains(&namespace) {
        let fix = "make the config's top-level namespaceSelector match it, or stop selecting it";
        return Problem(format!("{selected}, but podsmith does not act there, so nothing is enforced; {fix}"));
    }
    let text = format!("{selected}, but podsmith never acts there");
    // A catch-all selector such as `{}` matches the system namespaces only by accident, so that is not a problem.
    if validation.namespaces.matches(|_| None) {
        Note(text)
    } else {
        Problem(format!("{text}; change the selector or the namespace's labels"))
    }
}

async fn stored(live: &LiveCluster, resource: Resource) -> anyhow::Result<Option<Value>> {
    live.client.at(resource, "").get(NAME).await.with_context(|| format!("cannot read {}", resource.describe("", NAME)))
}
