//! Whether what the config enforces is in force: the policy, and the namespaces that podsmith leaves out.

use anyhow::Context as _;
use podsmith_api::cluster::sources::Namespace;
use podsmith_api::resources::NAMESPACE;
use podsmith_api::{Cached, Resource, Validation};
use podsmith_control::Finding::{self, Note, Problem};
use serde_json::Value;

use crate::cli::live::Live;
use podsmith_engine::config::Config;
use podsmith_runtime::policy::{BINDING, POLICY, desired, validations};
use podsmith_runtime::registration::{NAME, scope};

pub async fn check(live: &Live) -> Vec<Finding> {
    let desired = desired(live.chain.config());
    let checked = if desired.is_empty() { leftover(live).await } else { in_force(live, &desired).await };
    checked.unwrap_or_else(|error| vec![Problem(format!("{error:#}"))])
}

async fn leftover(live: &Live) -> anyhow::Result<Vec<Finding>> {
    let title = POLICY.describe("", NAME);
    Ok(vec![if stored(live, POLICY).await?.is_some() && stored(live, BINDING).await?.is_some() {
        Problem(format!("{title} still refuses pods, although the config enforces nothing; delete it"))
    } else {
        Note("the config enforces nothing in any namespace".into())
    }])
}

async fn in_force(live: &Live, desired: &[(Resource, Value)]) -> anyhow::Result<Vec<Finding>> {
    let config = live.chain.config();
    let fix = if config.manages_registration {
        "the leader writes it, and its log says why it cannot"
    } else {
        "apply what podsmith registration prints"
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
        let fix = "bring it into the config's namespaceSelector, or out of that selection";
        return Problem(format!("{selected}, but podsmith does not act there, so nothing is enforced; {fix}"));
    }
    let text = format!("{selected}, but podsmith never acts there");
    // A selector that needs no label, such as `{}`, was not aimed at the system's namespaces.
    if validation.namespaces.matches(|_| None) {
        Note(text)
    } else {
        Problem(format!("{text}; take it out of that selection"))
    }
}

async fn stored(live: &Live, resource: Resource) -> anyhow::Result<Option<Value>> {
    live.client.at(resource, "").get(NAME).await.with_context(|| format!("cannot read {}", resource.describe("", NAME)))
}
