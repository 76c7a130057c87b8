//! Which pods are mutated, how claims resolve to datasets, and Fluid's plugins for serverful pods.

use serde_json::{Value, json};

use crate::inputs::{SERVERLESS, pod, with_init_container};
use crate::offline::*;

fn profile(plugins: &str, arguments: &str) -> Value {
    let config = json!([{"name": "NodeAffinityWithCache", "args": arguments}]);
    json!({"pluginsProfile": format!("plugins: {{serverful: {{withDataset: [{plugins}]}}}}\npluginConfig: {config}")})
}

#[test]
fn pods_that_do_not_opt_in_are_left_alone() {
    let chain = chain(json!({}), &[]);
    for pod in [
        pod("app", &["absent"]),
        labelled(pod("app", &["absent"]), SERVERLESS, "True"),
        labelled(pod(SERVERLESS, &["absent"]), "fluid.io/enable-injection", "false"),
        labelled(pod(SERVERFUL, &["absent"]), "done.sidecar.fluid.io/inject", "true"),
    ] {
        let admitted = chain.admit(&pod);
        assert_eq!((admitted.patch, admitted.refusals, admitted.warnings), (vec![], vec![], vec![]));
    }
}

#[test]
fn a_claims_labels_say_which_dataset_it_is() {
    for (labels, in_use) in [
        (json!({"fluid.io/managed-by": "photos", "fluid.io/wrapped-by": "other"}), "a,photos,z"),
        (json!({"fluid.io/wrapped-by": "photos", "fluid.io/s-x": "true"}), "a,photos,z"),
        (json!({"app": "photos"}), "z, a,,"),
    ] {
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "alias", "labels": labels}});
        let chain = chain_on(json!({}), dataset("photos").objects().into_iter().chain([claim]).collect());
        let pod = admitted(&chain, &annotated(pod(SERVERFUL, &["alias"]), "fluid.io/datasets-in-use", "z, a,,"));
        assert_eq!(pod["metadata"]["annotations"]["fluid.io/datasets-in-use"], in_use);
    }
}

#[test]
fn a_dataset_has_to_be_bound_unless_the_pod_skips_that_check() {
    let thin = json!([{"type": "thin"}]);
    for (status, skips, refusal) in [
        (json!({"phase": "Failed", "runtimes": thin}), "false", None),
        (json!({"phase": "NotBound", "runtimes": thin}), "true", None),
        (json!({"phase": "NotBound", "runtimes": thin}), "false", Some("Dataset default/photos is not bound")),
        (json!({}), "false", Some("is not bound")),
        (json!({}), "true", Some("has no runtime")),
        (json!({"phase": "Bound", "runtimes": [{"type": "new"}]}), "false", Some("unknown runtime type \"new\"")),
    ] {
        let mut photos = dataset("photos");
        photos.dataset["status"] = status;
        let chain = chain(json!({}), &[photos]);
        let pod = annotated(pod(SERVERFUL, &["photos"]), "sidecar.fluid.io/skip-precheck", skips);
        let Some(reason) = refusal else {
            assert_eq!(preferred(&admitted(&chain, &pod)).len(), 1);
            continue;
        };
        assert_refused(&chain, &pod, reason);
        let workload = chain.admit(&deployment(&pod));
        assert!(workload.refusals.is_empty() && workload.warnings[0].contains(reason), "{workload:?}");
    }
}

#[test]
fn a_stateful_sets_own_claims_cause_no_warning() {
    let mut set = deployment(&pod(SERVERLESS, &["photos"]));
    set["kind"] = json!("StatefulSet");
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "scratch"}}]);
    let admitted = chain(json!({}), &[dataset("photos")]).admit(&set);
    assert_eq!((admitted.refusals, admitted.warnings), (vec![], vec![]));
    assert_eq!(admitted.object["spec"], set["spec"]);
}

#[test]
fn a_long_dataset_name_is_replaced_by_its_uid_in_the_node_label() {
    for (length, label) in [(43, format!("default-{}", "n".repeat(43))), (44, "1234".to_owned())] {
        let name = "n".repeat(length);
        let mut long = dataset(&name);
        long.dataset["metadata"]["uid"] = json!("1234");
        assert_eq!(preferred(&mutated(&[long], &pod(SERVERFUL, &[&name]))), [format!("100 fluid.io/s-{label}=true")]);
    }
}

#[test]
fn requirements_join_each_of_the_pods_own_terms() {
    let mut pod = labelled(pod(SERVERFUL, &["a"]), "fluid.io/dataset.a.sched", "required");
    let is = |key, value| json!([{"key": key, "operator": "In", "values": [value]}]);
    let terms = json!([{"matchExpressions": is("gpu", "1")}, {}, {"matchFields": is("metadata.name", "n1")}]);
    pod["spec"]["affinity"] = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
    let settings = profile("NodeAffinityWithCache", "required: [fluid.io/fuse, fluid.io/node]");
    let expected = [
        "gpu=1 fluid.io/s-default-a=true",
        "gpu=1 fluid.io/f-default-a=true",
        "fluid.io/s-default-a=true metadata.name=n1",
        "fluid.io/f-default-a=true metadata.name=n1",
    ];
    assert_eq!(required(&admitted(&chain(settings, &[dataset("a")]), &pod)), expected);
}

#[test]
fn too_many_alternatives_are_refused() {
    let names: Vec<_> = (0..11).map(|number| format!("d{number}")).collect();
    let pod = pod(SERVERFUL, &names.iter().map(String::as_str).collect::<Vec<_>>());
    let pod = names.iter().fold(pod, |pod, name| labelled(pod, &format!("fluid.io/dataset.{name}.sched"), "required"));
    let settings = profile("NodeAffinityWithCache", "required: [fluid.io/fuse, fluid.io/node]");
    let datasets: Vec<_> = names.iter().map(|name| dataset(name)).collect();
    assert_refused(&chain(settings, &datasets), &pod, "over 1024 terms");
}

#[test]
fn two_datasets_in_one_zone_each_add_a_preference() {
    let settings = profile("NodeAffinityWithCache", "preferred: [{name: topology.kubernetes.io/zone, weight: 7}]");
    let chain = chain(settings, &[dataset("a").cached_in("north"), dataset("b").cached_in("north")]);
    assert_eq!(preferred(&admitted(&chain, &pod(SERVERFUL, &["a", "b"]))), ["7 topology.kubernetes.io/zone=north"; 2]);
}

#[test]
fn conflicting_fuse_selectors_cause_a_warning() {
    let datasets = [dataset("a").fuse_on(json!({"disk": "ssd"})), dataset("b").fuse_on(json!({"disk": "hdd"}))];
    let warnings = chain(json!({}), &datasets).admit(&pod(SERVERFUL, &["a", "b"])).warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("a needs disk=ssd, b needs hdd")), "{warnings:?}");
}

#[test]
fn an_explicit_mount_propagation_is_kept() {
    let mut pod = with_init_container(pod(SERVERFUL, &["a"]));
    pod["spec"]["containers"][0]["volumeMounts"][0]["mountPropagation"] = json!("None");
    assert_eq!(mutated(&[dataset("a")], &pod)["spec"]["containers"], pod["spec"]["containers"]);
}

#[test]
fn a_fluid_plugin_stops_fluids_list_but_not_podsmiths_chain() {
    let settings = profile("DatasetUsageInjector, PreferNodesWithoutCache, MountPropagationInjector", "");
    let mut pod = pod(SERVERFUL, &["a"]);
    pod["spec"]["schedulerName"] = json!("fluence");
    let after = admitted(&chain(settings, &[dataset("a")]), &pod);
    pod["spec"]["schedulingGates"] = json!([{"name": "podsmith.dev/pod-group"}]);
    assert_eq!(after["spec"], pod["spec"]);
    assert_eq!(after["metadata"]["annotations"]["fluid.io/datasets-in-use"], "a");
    assert_eq!(after["metadata"]["annotations"]["podsmith.dev/mutated-by"], "pod-group");
}
