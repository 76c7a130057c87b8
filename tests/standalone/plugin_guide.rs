//! The plugin of docs/writing-a-plugin.md.

#[path = "../../examples/team-plugin/team.rs"]
mod team;

use podsmith::config::Entry;
use podsmith_engine::offline::Offline;
use podsmith_testbed::manifest::merged;
use podsmith_testbed::yaml;

use crate::support::{loader, read};

fn chain() -> Offline {
    let registry = podsmith::plugins::all().with(Entry::of::<team::Team>());
    let config = loader(registry).parse("config", &read("examples/team-plugin/config.yaml"), None);
    Offline::new(config.expect("a valid config"), Vec::new(), "default")
}

#[test]
fn a_teams_pods_go_to_its_pool() {
    let pods = chain().pods(&yaml(&read("examples/team-plugin/deployment.yaml")));
    assert_eq!(pods[0].object["spec"]["nodeSelector"]["pool"], "highmem");
    assert!(chain().admit(&pods[0].object).patch.is_empty());
}

#[test]
fn an_unknown_team_is_refused_on_the_workload() {
    let deployment = yaml(&read("examples/team-plugin/deployment.yaml"));
    let refusals = chain().admit(&merged(deployment, "metadata: {labels: {podsmith.dev/team: ads}}")).refusals;
    assert_eq!(
        refusals[0].to_string(),
        "metadata.labels[podsmith.dev/team]: unknown team \"ads\"; use one of: search, shop"
    );
}
