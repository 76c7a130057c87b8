use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ordinals::HIGHEST;
use super::*;
use crate::record::Record;

#[test]
fn a_mistake_names_its_entry_its_field_and_the_fix() {
    #[rustfmt::skip]
    let rows = [
        ("not a list", "name: a", "is not a list; start each"),
        ("broken YAML", "- name: a\n\timage: b", "line 2"),
        ("not a map", "[a]", "entry 1: is not a map"),
        ("no name", "[{name: a}, {image: b}]", "entry 2: name is missing"),
        ("bad name", "[{name: 'a b'}]", "name: cannot be a label's value"),
        ("same name", "[{name: a}, {name: a}]", "template \"a\": an earlier template has the same name"),
        ("unknown field", "[{name: a, imagee: b}]", "unknown key \"imagee\"; did you mean \"image\"?"),
        ("shared ordinal", "[{name: a, ordinals: ['0-9']}, {name: b, ordinals: [4]}]", "\"b\": ordinal 4 is in template \"a\" too"),
        ("negative ordinal", "[{name: a, ordinals: [-1]}]", "ordinals[0]: -1 is not an ordinal"),
        ("ordinal too large", "[{name: a, ordinals: [2147483648]}]", "2147483648 goes beyond 2147483647"),
        ("endless range", "[{name: a, ordinals: ['0-99999999999999999999']}]", "goes beyond 2147483647"),
        ("open range", "[{name: a, ordinals: ['3-']}]", "\"3-\" is not an ordinal"),
        ("too many replicas", "[{name: a, replicas: 4000000000}]", "write a whole number from 0 to 2147483647"),
        ("backward range", "[{name: a, ordinals: ['4-2']}]", "runs backwards; write \"2-4\""),
        ("no ordinals", "[{name: a, ordinals: []}]", "ordinals: is empty"),
        ("replicas beyond ordinals", "[{name: a, ordinals: [1], replicas: 2}]", "is 2, but ordinals lists only 1"),
        ("fractional replicas", "[{name: a, replicas: 1.5}]", "replicas: is not a count"),
        ("one name for two pods", "[{name: a, replicas: 2, instanceName: x}]", "is the whole name of one pod"),
        ("one name in two templates", "[{name: a, instanceName: x}, {name: b, instanceName: x}]", "has the instanceName \"x\" too"),
        ("bad prefix", "[{name: a, generateName: Big-}]", "cannot start a pod's name"),
        ("empty image", "[{name: a, image: ''}]", "is not an image"),
        ("bad quantity", "[{name: a, resources: {limits: {memory: 1GB}}}]", "resources.limits.memory: \"1GB\" is not a quantity"),
        ("negative quantity", "[{name: a, resources: {limits: {cpu: -1}}}]", "is negative"),
        ("misspelt resource", "[{name: a, resources: {limits: {memroy: 1}}}]", "did you mean \"memory\"?"),
        ("half a GPU", "[{name: a, resources: {limits: {nvidia.com/gpu: 0.5}}}]", "cannot be divided"),
        ("label as a number", "[{name: a, labels: {shard: 1}}]", "labels.shard: found the integer 1; write a string, in quotes"),
        ("bad label", "[{name: a, labels: {tier: 'a b'}}]", "is not a label's value"),
        ("a controller's label", "[{name: a, labels: {pod-template-hash: x}}]", "belongs to Kubernetes' controllers"),
        ("our own annotation", "[{name: a, annotations: {podsmith.dev/instance-record: x}}]", "cannot be set by a template"),
        ("no deadline", "[{name: a, activeDeadlineSeconds: 0}]", "write whole seconds"),
        ("toleration key", "[{name: a, tolerations: [{key: k, efect: NoSchedule}]}]", "tolerations[0]: unknown key \"efect\"; did you mean \"effect\"?"),
        ("toleration word", "[{name: a, tolerations: [{key: k, operator: Exist}]}]", "did you mean \"Exists\"?"),
        ("toleration as text", "[{name: a, tolerations: [gpu]}]", "write a map"),
        ("variable key", "[{name: a, env: [{name: A, valueFrom: {secretKeyRef: {name: s, kye: k}}}]}]", "env[0].valueFrom.secretKeyRef: unknown key \"kye\""),
        ("variable as a number", "[{name: a, env: [{name: A, value: 1}]}]", "env[0].value: found the integer 1"),
        ("variable twice", "[{name: a, env: [{name: A}, {name: A}]}]", "env[1]: an earlier entry has the same name"),
        ("affinity key", "[{name: a, affinity: {nodeAffinity: {required: {}}}}]", "affinity.nodeAffinity: unknown key \"required\""),
        ("spread without a key", "[{name: a, topologySpreadConstraints: [{maxSkew: 1}]}]", "topologyKey is missing"),
        ("volume quantity", "[{name: a, volumes: [{name: v, emptyDir: {sizeLimit: big}}]}]", "volumes[0].emptyDir.sizeLimit: \"big\" is not"),
        ("two sources", "[{name: a, volumes: [{name: v, emptyDir: {}, hostPath: {path: /}}]}]", "more than one source"),
        ("mount without a path", "[{name: a, volumeMounts: [{name: v}]}]", "mountPath is missing"),
        ("claim key", "[{name: a, volumeClaimTemplates: [{metadata: {name: d}, spec: {storageClass: x}}]}]", "volumeClaimTemplates[0].spec: unknown key \"storageClass\""),
        ("claim mode", "[{name: a, volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [RWO]}}]}]", "unknown value \"RWO\""),
        ("claim size", "[{name: a, volumeClaimTemplates: [{metadata: {name: d}, spec: {resources: {requests: {size: 1}}}}]}]", "write storage"),
        ("container key", "[{name: a, containers: {app: {ports: []}}}]", "containers.app.ports: unknown key"),
        ("nameless container", "[{name: a, containers: [{image: b}]}]", "containers[0]: names no container"),
    ];
    for (name, text, expected) in rows {
        let message = List::parse(text).err().unwrap_or_else(|| panic!("{name}: accepted")).to_string();
        assert!(message.starts_with("metadata.annotations[podsmith.dev/instances]: "), "{name}: {message}");
        assert!(message.contains(expected), "{name}: {message}");
    }
}

#[test]
fn the_number_of_templates_is_limited() {
    let list = |count| (0..count).map(|number| format!("- name: t{number}\n")).collect::<String>();
    assert_eq!(List::parse(&list(MAX_TEMPLATES)).unwrap().templates.len(), 256);
    assert!(List::parse(&list(MAX_TEMPLATES + 1)).unwrap_err().to_string().contains("the limit is 256"));
}

#[test]
fn the_size_of_a_template_is_limited() {
    let list = |count| format!("[{{name: a, args: {:?}}}]", vec!["x"; count]);
    assert!(List::parse(&list(999)).is_ok());
    assert!(List::parse(&list(1000)).unwrap_err().to_string().contains("has 1001 values, and the limit is 1000"));
}

#[test]
fn spellings_of_one_list_mean_the_same() {
    let rows = [
        ("[{name: a, ordinals: [3]}]", r#"[{"name": "a", "ordinals": ["3"]}]"#),
        ("[{name: a, ordinals: [4, 2, 3, 3]}]", "[{name: a, ordinals: 2-4}]"),
        ("[{name: a, ordinals: [1, 5]}]", "[{name: a, ordinals: [1, 5-9], replicas: 2}]"),
        ("[{name: a}]", "[{name: a, replicas: '1', env: [], image: null, affinity: {}}]"),
        (
            "[{name: a, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]",
            "[{name: a, resources: {limits: {memory: 1Gi, cpu: 500m}}}]",
        ),
        ("[{name: a, containers: {c: {image: i}}}]", "[{name: a, containers: [{name: c, image: i}]}]"),
    ];
    let meaning = |text| {
        let template = List::parse(text).unwrap().templates.remove(0);
        (template.ordinals, template.replicas, Record::of(&template.settings))
    };
    for (one, other) in rows {
        assert_eq!(meaning(one), meaning(other), "{other}");
    }
}

#[test]
fn the_widest_range_stays_a_range() {
    let list = List::parse("[{name: a, ordinals: ['1-2147483647']}, {name: b, replicas: 2147483647}]").unwrap();
    let layout = list.layout(0);
    assert_eq!([0, 1, HIGHEST].map(|ordinal| layout.template_at(ordinal)), [Some(1), Some(0), Some(0)]);
    assert_eq!(layout.counts(HIGHEST), [HIGHEST - 1, 1]);
}

/// Each template either owns the ordinals at which `owners` has its index, or takes a count.
fn list_of(owners: &[usize], counts: &[Option<u32>]) -> List {
    let entry = |(index, count): (usize, &Option<u32>)| {
        let listed: Vec<_> = (0..owners.len()).filter(|ordinal| owners[*ordinal] == index).collect();
        match count {
            None if !listed.is_empty() => format!("- {{name: t{index}, ordinals: {listed:?}}}\n"),
            count => format!("- {{name: t{index}, replicas: {}}}\n", count.unwrap_or(0)),
        }
    };
    List::parse(&counts.iter().enumerate().map(entry).collect::<String>()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_layout_agrees_with_handing_out_ordinals_one_by_one(
        owners in prop::collection::vec(0..7_usize, 0..16),
        counts in prop::collection::vec(prop::option::of(0..4_u32), 1..6),
        start in 0..6_u32,
        pods in 0..20_u32,
    ) {
        let list = list_of(&owners, &counts);
        let mut waiting = counts.iter().enumerate().flat_map(|(index, count)| (0..count.unwrap_or(0)).map(move |_| index));
        let listed = |ordinal: u32| owners.get(ordinal as usize).copied().filter(|index| counts.get(*index) == Some(&None));
        let expected: Vec<_> = (start..start + 64).map(|ordinal| listed(ordinal).or_else(|| waiting.next())).collect();

        let layout = list.layout(start);
        prop_assert_eq!(&(start..start + 64).map(|ordinal| layout.template_at(ordinal)).collect::<Vec<_>>(), &expected);
        for template in (0..counts.len()).map(Some).chain([None]) {
            let first = expected.iter().position(|other| *other == template);
            prop_assert_eq!(layout.first_position(template).map(|position| position as usize), first);
        }
        let pod_sets = layout.pod_sets(pods);
        prop_assert_eq!(pod_sets.iter().map(|pod_set| pod_set.count).sum::<u32>(), pods);
        for pod_set in pod_sets {
            let alike = expected[..pods as usize].iter().filter(|other| **other == expected[pod_set.position as usize]);
            prop_assert_eq!(pod_set.count as usize, alike.count());
        }
    }
}
