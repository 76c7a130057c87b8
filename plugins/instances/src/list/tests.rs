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
        ("fractional percentage", "[{name: a, replicas: 12.5%}]", "replicas: is not a whole percentage"),
        ("negative percentage", "[{name: a, replicas: -5%}]", "write one from 0% to 100%"),
        ("percentage too high", "[{name: a, replicas: 101%}]", "write one from 0% to 100%"),
        ("percentages too high", "[{name: a, replicas: 60%}, {name: b, replicas: 50%}]", "add up to 110%"),
        ("percentage and ordinals", "[{name: a, replicas: 50%, ordinals: [0]}]", "cannot be combined with ordinals"),
        ("percentage and one name", "[{name: a, replicas: 50%, instanceName: x}]", "is the whole name of one pod"),
        ("bound on a count", "[{name: a, replicas: 2, maxReplicas: 3}]", "maxReplicas: only limits a percentage"),
        ("bound as a percentage", "[{name: a, replicas: 5%, minReplicas: 1%}]", "minReplicas: is not a count"),
        ("crossed bounds", "[{name: a, replicas: 5%, minReplicas: 3, maxReplicas: 2}]", "is 3, which is more than maxReplicas"),
        ("unknown fallback", "[{name: a, fallback: {template: sopt}}, {name: spot}]", "no template \"sopt\"; did you mean \"spot\"?"),
        ("fallback to itself", "[{name: a, fallback: {template: a}}]", "leads back to this template"),
        ("fallback cycle", "[{name: c, fallback: {template: a}}, {name: a, fallback: {template: b}}, {name: b, fallback: {template: a}}]", "\"a\": fallback.template: leads back"),
        ("fallback key", "[{name: a, fallback: {afer: 2m}}]", "did you mean \"after\"?"),
        ("fallback time without a unit", "[{name: a, fallback: {after: 120}}]", "fallback.after: is not a duration"),
        ("fallback at once", "[{name: a, fallback: {after: 0s}}]", "is not a duration from 1s to 24h"),
        ("fallback with claims", "[{name: a, fallback: {}, volumeClaimTemplates: [{metadata: {name: d}}]}]", "a pod keeps its claims"),
        ("fallback to one name", "[{name: a, fallback: {template: b}}, {name: b, instanceName: x}]", "has an instanceName"),
        ("newer field", "[{name: a, env: [{name: A, valueFrom: {fileKeyRf: {}}}]}]", "did you mean \"fileKeyRef\"?"),
        ("inside a newer field", "[{name: a, env: [{name: A, valueFrom: {fileKeyRef: {volumName: v}}}]}]", "did you mean \"volumeName\"?"),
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
        (template.ordinals, template.share, Record::of(&template.settings))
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

#[test]
fn a_field_of_a_newer_kubernetes_is_accepted() {
    let rows = [
        ("env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]", None),
        ("volumes: [{name: v, configMap: {name: c, defaultUser: 1}}]", None),
        ("volumes: [{name: v, quantumDisk: {qubits: 2}}]", Some("the field \"quantumDisk\" of a Volume")),
    ];
    for (fields, warning) in rows {
        let warnings = List::parse(&format!("[{{name: a, {fields}}}]")).unwrap().warnings;
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{fields}: {warnings:?}");
        assert!(warnings.concat().contains(warning.unwrap_or_default()), "{warnings:?}");
    }
}

#[test]
fn percentages_make_room_for_counts_and_bounds() {
    let split = "{name: a, replicas: 30%}, {name: b, replicas: 70%}";
    let rows = [
        (split.to_owned(), vec![(1, vec![0, 1]), (7, vec![2, 5]), (10, vec![3, 7]), (40, vec![12, 28])]),
        (split.to_owned(), vec![(HIGHEST, vec![644_245_094, 1_503_238_553])]),
        (format!("{{name: canary}}, {split}"), vec![(1, vec![1, 0, 0]), (11, vec![1, 3, 7])]),
        (format!("{{name: first, ordinals: [0]}}, {split}"), vec![(11, vec![1, 3, 7])]),
        (split.replace("30%", "30%, minReplicas: 2"), vec![(1, vec![1, 0]), (3, vec![2, 1]), (10, vec![3, 7])]),
        (split.replace("30%", "30%, maxReplicas: 5"), vec![(10, vec![3, 7]), (100, vec![5, 70])]),
        ("{name: a, replicas: 0%, minReplicas: 1}".to_owned(), vec![(50, vec![1])]),
    ];
    for (text, sizes) in rows {
        let list = List::parse(&format!("[{text}]")).unwrap();
        for (pods, expected) in sizes {
            assert_eq!(list.layout(0).counts(pods), expected, "{text} at {pods}");
        }
    }
}

#[test]
fn pods_that_fall_back_follow_the_chain() {
    let list = "[{name: c, replicas: 0}, {name: b, replicas: 20%, fallback: {template: c}},
                 {name: a, replicas: 80%, fallback: {template: b}}]";
    let list = List::parse(list).unwrap();
    let layout = |state| list.layout(0).with_fallbacks(serde_json::from_str(state).unwrap());
    assert_eq!(layout(r#"{"a": {"capacity": 3}}"#).counts(10), [0, 7, 3]);
    assert_eq!(
        layout(r#"{"a": {"capacity": 3}, "b": {"capacity": 4}, "gone": {"capacity": 0}}"#).counts(10),
        [3, 4, 3]
    );
    let by_ordinal = layout(r#"{"a": {"ordinals": [0, 1, 99]}, "b": {"ordinals": [1]}}"#);
    assert_eq!([0, 1, 3].map(|ordinal| by_ordinal.template_at(ordinal)), [Some(1), Some(0), Some(2)]);
    assert_eq!(by_ordinal.counts(10), [1, 3, 6]);
    for layout in [by_ordinal, layout(r#"{"a": {"capacity": 0}}"#)] {
        for template in [Some(0), Some(1), Some(2), None] {
            assert_eq!(layout.previewed_template(layout.preview_position(template)), template);
        }
    }
}

#[test]
fn two_parts_stay_within_half_a_pod() {
    for percent in 1..=100 {
        let list = List::parse(&format!("[{{name: a, replicas: {percent}%}}]")).unwrap();
        assert!(
            (0..250).all(|pods| (list.layout(0).counts(pods)[0] * 100).abs_diff(pods * percent) <= 50),
            "{percent}"
        );
    }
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
    fn every_percentage_is_within_one_pod_at_every_size(cuts in prop::collection::btree_set(0..=100_u32, 2..12)) {
        let cuts: Vec<_> = cuts.into_iter().collect();
        let percents: Vec<_> = cuts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let entry = |(index, percent)| format!("- {{name: t{index}, replicas: {percent}%}}\n");
        let list = List::parse(&percents.iter().enumerate().map(entry).collect::<String>()).unwrap();
        for pods in 0..=110 {
            let counts = list.layout(0).counts(pods);
            let base = (pods - counts.iter().sum::<u32>(), 100 - percents.iter().sum::<u32>());
            for (count, percent) in counts.into_iter().zip(percents.clone()).chain([base]) {
                prop_assert!((count * 100).abs_diff(pods * percent) < 100);
            }
        }
    }

    #[test]
    fn one_more_pod_never_changes_the_others(
        shares in prop::collection::vec((0..=25_u32, 0..4_u32, 0..12_u32), 1..5),
        capacity in 0..9_u32,
    ) {
        let entry = |(index, (percent, min, more)): (usize, &(u32, u32, u32))| {
            format!("- {{name: t{index}, replicas: {percent}%, minReplicas: {min}, maxReplicas: {}, fallback: {{}}}}\n", min + more)
        };
        let list = List::parse(&shares.iter().enumerate().map(entry).collect::<String>()).unwrap();
        let state = serde_json::from_value(serde_json::json!({"t1": {"capacity": capacity}})).unwrap();
        let (layout, mut counts) = (list.layout(0).with_fallbacks(state), vec![0; shares.len()]);
        for pods in 0..70 {
            prop_assert_eq!(&layout.counts(pods), &counts);
            let taken: Vec<_> = counts.iter().copied().map(u64::from).collect();
            prop_assert_eq!(layout.first_missing(u64::from(pods) + 1, &taken), layout.template_at(pods));
            layout.template_at(pods).into_iter().for_each(|index| counts[index] += 1);
        }
    }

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
