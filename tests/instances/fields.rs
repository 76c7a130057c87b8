//! What each field does to a new pod.

use podsmith_api::json::items;
use podsmith_api::json::text;
use podsmith_testbed::{checkout_dir, name, yaml};
use serde_json::{Value, json};

use crate::support::*;

const BASE: &str = r#"
spec:
  template:
    metadata: {annotations: {kept: base, note: base}}
    spec:
      priorityClassName: instances-low
      nodeSelector: {os: linux, disk: hdd}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]
      tolerations: [{key: kept, operator: Exists}, {key: pool, value: a, effect: NoSchedule}]
      topologySpreadConstraints:
        - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
        - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
      volumes: [{name: kept, emptyDir: {}}, {name: cache, emptyDir: {}}]
      initContainers: [{name: setup, image: "setup:1"}]
      containers:
        - name: app
          image: app:1
          command: [old]
          args: [old]
          env: [{name: KEPT, value: base}, {name: MODE, value: first}, {name: MODE, value: last}]
          volumeMounts: [{name: kept, mountPath: /kept}, {name: kept, mountPath: /data}]
          resources: {limits: {cpu: "1", memory: 1Gi}, requests: {memory: 1Gi}}
        - {name: helper, image: "helper:1"}
"#;

const EVERYTHING: &str = r#"
- name: all
  ordinals: [0]
  labels: {tier: gold, example.com/role: primary}
  annotations: {note: own}
  nodeName: node-1
  nodeSelector: {disk: nvme}
  priorityClassName: instances-high
  activeDeadlineSeconds: 600
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}
  tolerations:
    - {key: pool, value: b, effect: NoSchedule}
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 3, whenUnsatisfiable: DoNotSchedule}]
  volumes: [{name: cache, emptyDir: {medium: Memory}}, {name: extra, emptyDir: {sizeLimit: 1000}}]
  image: app:2
  command: [new]
  args: []
  env: [{name: MODE, value: own}, {name: ADDED, value: own}]
  volumeMounts: [{name: extra, mountPath: /data}, {name: cache, mountPath: /cache}]
  resources: {limits: {cpu: 0.5, memory: 2Gi, nvidia.com/gpu: 1}}
  containers:
    helper: {image: "helper:2", resources: {requests: {cpu: 10m}}}
    setup: {args: [again]}
"#;

#[test]
fn every_field_merges_into_the_base() {
    for (class, value, policy) in [("instances-low", 1, "Never"), ("instances-high", 1000, "PreemptLowerPriority")] {
        let kind = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": class}});
        cluster().create(&with(kind, &format!("{{value: {value}, preemptionPolicy: {policy}}}")));
    }
    let web = Web::create(&with(web("StatefulSet", 2, EVERYTHING), BASE));
    let (pod, base) = (web.pod(0), web.pod(1));

    let rows = [
        ("/metadata/labels/tier", "gold"),
        ("/metadata/labels/app", "web"),
        ("/metadata/labels/example.com~1role", "primary"),
        ("/metadata/labels/podsmith.dev~1instance-template", "all"),
        ("/metadata/annotations/note", "own"),
        ("/metadata/annotations/kept", "base"),
        ("/spec/nodeName", "node-1"),
        ("/spec/nodeSelector", "{os: linux, disk: nvme}"),
        ("/spec/priority", "1000"),
        ("/spec/preemptionPolicy", "PreemptLowerPriority"),
        ("/spec/activeDeadlineSeconds", "600"),
        ("/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/topologyKey", "zone"),
        (
            "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/key",
            "gpu",
        ),
        (
            "/spec/tolerations",
            "[{key: kept, operator: Exists},
              {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]",
        ),
        (
            "/spec/topologySpreadConstraints",
            "[{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule},
              {topologyKey: zone, maxSkew: 3, whenUnsatisfiable: DoNotSchedule}]",
        ),
        ("/spec/volumes/0", "{name: kept, emptyDir: {}}"),
        ("/spec/volumes/1", "{name: cache, emptyDir: {medium: Memory}}"),
        ("/spec/containers/0/image", "app:2"),
        ("/spec/containers/0/command", "[new]"),
        ("/spec/containers/0/args", "null"),
        ("/spec/containers/0/env", "[{name: KEPT, value: base}, {name: MODE, value: own}, {name: ADDED, value: own}]"),
        ("/spec/containers/0/volumeMounts/0", "{name: kept, mountPath: /kept}"),
        ("/spec/containers/0/volumeMounts/1", "{name: extra, mountPath: /data}"),
        ("/spec/containers/0/resources/limits", "{cpu: 500m, memory: 2Gi, nvidia.com/gpu: '1'}"),
        // The base stated the memory request and not the others.
        ("/spec/containers/0/resources/requests", "{cpu: 500m, memory: 1Gi, nvidia.com/gpu: '1'}"),
        ("/spec/containers/1/image", "helper:2"),
        ("/spec/containers/1/resources", "{requests: {cpu: 10m}}"),
        ("/spec/initContainers/0/args", "[again]"),
    ];
    let mut rest = pod.clone();
    let overridden = |it: &Value| it["value"] == "b" || it["tolerationSeconds"] == 5;
    let (own, others): (Vec<_>, Vec<_>) = items(&pod["spec"]["tolerations"]).iter().cloned().partition(overridden);
    rest["spec"]["tolerations"] = others.into();
    assert_eq!(own.len(), 2);
    for (pointer, expected) in rows {
        assert_eq!(rest.pointer(pointer).unwrap_or(&Value::Null), &yaml(&format!("it: {expected}"))["it"], "{pointer}");
    }
    assert_eq!(named(&pod["spec"]["volumes"], "extra")["emptyDir"]["sizeLimit"], "1k");
    assert_eq!(named(&pod["spec"]["containers"][0]["volumeMounts"], "cache")["mountPath"], "/cache");

    assert_eq!((template(&base), image(&base)), ("base", "app:1"));
    assert_eq!(base["metadata"]["annotations"], json!({"kept": "base", "note": "base"}));
    web.wait_for_status("Current");
}

#[test]
fn an_overridden_limit_keeps_a_pod_guaranteed() {
    let list = "[{name: up, resources: {limits: {cpu: 4}}}, {name: down, resources: {limits: {cpu: 100m}}}]";
    let web = Web::create(&web("StatefulSet", 2, list));
    for (ordinal, cpu) in [(0, "4"), (1, "100m")] {
        let pod = web.pod(ordinal);
        assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"], json!({"cpu": cpu, "memory": "1Gi"}));
        assert_eq!(pod["status"]["qosClass"], "Guaranteed");
    }
}

#[test]
fn the_list_works_on_a_pod_template_and_on_a_bare_pod() {
    let list = "[{name: big, image: 'app:2', resources: {limits: {cpu: 2}}}]";
    let mut workload = web("Deployment", 2, "");
    workload["spec"]["template"]["metadata"]["annotations"][LIST] = list.into();
    let web = Web::create(&workload);
    web.wait_for_split("base=1 big=1");

    let bare =
        with(workload["spec"]["template"].clone(), "{apiVersion: v1, kind: Pod, metadata: {name: bare, labels: null}}");
    let bare = web.namespace.create(&bare);
    assert_eq!((template(&bare), image(&bare)), ("big", "app:2"));
    assert_eq!(bare["spec"]["containers"][0]["resources"]["requests"]["cpu"], "2");
}

#[test]
fn a_variable_comes_before_its_uses() {
    let list = "[{name: a, env: [{name: HOST, value: replica}, {name: URL, value: 'db://$(HOST)'}]}]";
    let mut workload = web("StatefulSet", 1, list);
    workload["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "URL", "value": "db://main"}, {"name": "DSN", "value": "$(URL)/x"}]);
    let env = Web::create(&workload).pod(0)["spec"]["containers"][0]["env"].take();
    assert_eq!(items(&env).iter().map(|it| text(&it["name"])).collect::<Vec<_>>(), ["HOST", "URL", "DSN"]);
    assert_eq!(env[1]["value"], "db://$(HOST)");
}

#[test]
fn an_executors_and_a_profiles_variables_come_before_their_uses() {
    let config = r#"
        apiVersion: podsmith.dev/v1
        kind: Config
        plugins:
          runtime-class:
            executors: {traced: {runtimeClassName: runc, env: [{name: AGENT, value: "$(NODE):4317"}]}}
          fuse-sidecar:
            profiles:
              files:
                namespaces: ["*"]
                inherit: {env: [TRACE]}
                container: {image: fuse, command: [mount], env: [{name: B, value: $(AGENT)}, {name: AGENT, value: a}]}
    "#;
    let pod = yaml(
        "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {podsmith.dev/executor: traced}}, spec: {
           volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: files}}}],
           containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}],
                         env: [{name: TRACE, value: $(AGENT)}, {name: NODE, value: here}]}]}}",
    );
    let admitted = podsmith::offline(config, Vec::new()).unwrap().admit(&pod);
    assert_eq!(admitted.refusals, []);
    let order =
        |container: &Value| items(&container["env"]).iter().map(|it| text(&it["name"])).collect::<Vec<_>>().join(" ");
    let spec = &admitted.object["spec"];
    assert_eq!(order(&spec["containers"][0]), "NODE AGENT TRACE");
    // An inherited variable stays first, so that it cannot read the sidecar's own.
    assert_eq!(order(named(&spec["initContainers"], "podsmith-fuse-data")), "TRACE MOUNT_PATH MOUNT_READ_ONLY AGENT B");
}

#[test]
fn a_field_that_is_newer_than_podsmith_reaches_the_api_server() {
    let list = "[{name: a, volumes: [{name: v, emptyDir: {encrypted: true}}],
                  env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: env, key: A}}}]}]";
    let workload = web("StatefulSet", 1, list);
    let warnings = cluster().namespace("newer").try_dry_run(&workload).unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("does not know the field \"encrypted\"")), "{warnings:?}");
    let spec = podsmith::offline(CONFIG, Vec::new()).unwrap().pods(&workload).remove(0).object["spec"].take();
    assert_eq!(spec["containers"][0]["env"][0]["valueFrom"]["fileKeyRef"]["key"], "A");
    assert_eq!(spec["volumes"][0]["emptyDir"]["encrypted"], true);
}

/// Running pods carry this text, so a release that wrote another for the same list would restart them all.
#[test]
fn the_record_has_a_fixed_form() {
    let list =
        "[{name: a, labels: {role: x}, image: 'app:2', resources: {limits: {cpu: 2}}, env: [{name: A, value: b}],
                  nodeSelector: {disk: ssd}, tolerations: [{key: k, operator: Exists}]}]";
    let pods = podsmith::offline(CONFIG, Vec::new()).unwrap().pods(&web("StatefulSet", 1, list));
    let record = text(&pods[0].object["metadata"]["annotations"]["podsmith.dev/instance-record"]);
    assert_eq!(
        record.split(',').collect::<Vec<_>>(),
        [
            "containers/app/env=r8z82hzt81",
            "containers/app/image=zlv0wl2kdg",
            "containers/app/limits/cpu=tvp5cnwlm8",
            "labels/role=sjlm4djxgt",
            "name=dmxbjb88l0",
            "nodeSelector=pd4zbk8fd9",
            "tolerations/j85z9ms036=mmcfgdqphx"
        ]
    );
}

#[test]
fn the_examples_give_the_same_pods_offline_and_live() {
    for (file, selector, expected) in [
        ("statefulset.yaml", "app=db", "base=2 next=2 primary=1"),
        ("deployment.yaml", "app=api", "base=2 canary=1 spot=3"),
    ] {
        let manifest = std::fs::read_to_string(checkout_dir().join("manifests/examples/instances").join(file)).unwrap();
        let namespace = cluster().namespace("example");
        let _kubelet = namespace.kubelet(|_| true);
        assert_eq!(namespace.apply(&manifest).warnings, [""; 0]);
        let offline = podsmith::offline(CONFIG, Vec::new()).unwrap().pods(&yaml(&manifest));
        let offline: Vec<_> = offline.into_iter().map(|pod| pod.object).collect();
        let live = namespace.wait_for_pods(&format!("{selector},!{GATED}"), offline.len());
        assert_eq!([split(&offline), split(&live)], [expected; 2]);

        for pod in &live {
            let twin = offline.iter().find(|other| template(other) == template(pod)).unwrap();
            for pointer in
                ["/metadata/annotations", "/spec/nodeSelector", "/spec/containers/0/image", "/spec/containers/0/env"]
            {
                assert_eq!(twin.pointer(pointer), pod.pointer(pointer), "{file}: {pointer}");
            }
            assert_eq!(template(pod) == "canary", name(pod).starts_with("api-canary-"));
        }
    }
}
