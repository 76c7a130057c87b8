//! FuseSidecar.

use podsmith_api::json::text;
use serde_json::{Value, json};

use crate::inputs::{SERVERLESS, pod, push, with_init_container};
use crate::offline::*;

const FOLDER: &str = "/runtime-mnt/thin/default/photos";

#[test]
fn every_runtime_type_gives_a_sidecar_and_its_fuse_selector() {
    for (runtime_type, daemon_set, mount_type, mount, selected) in [
        ("alluxio", "photos-fuse", "fuse.alluxio-fuse", "alluxio-fuse-mount", vec!["by=fuse"]),
        ("juicefs", "photos-fuse", "JuiceFS", "juicefs-fuse-mount", vec!["by=fuse"]),
        ("thin", "photos-fuse", "s3fs", "thin-fuse-mount", vec!["by=fuse"]),
        ("jindo", "photos-jindofs-fuse", "jindo", "jindofs-fuse-mount", vec!["by=fuse"]),
        ("efc", "photos-fuse", "alifuse.aliyun-alinas-efc", "efc-fuse-mount", vec!["by=fuse"]),
        ("vineyard", "photos-fuse", "vineyard-fuse", "vineyard-fuse-mount", vec![]),
        ("cache", "photos-client", "curvine", "any-name", vec!["by=client"]),
    ] {
        let mut photos = dataset("photos").of_type(runtime_type).attribute("mount_type", mount_type);
        photos.runtime["spec"] =
            json!({"fuse": {"nodeSelector": {"by": "fuse"}}, "client": {"nodeSelector": {"by": "client"}}});
        photos.daemon_set["metadata"]["name"] = json!(daemon_set);
        photos.fuse_pod()["containers"][0]["volumeMounts"][0]["name"] = json!(mount);
        photos.fuse_pod()["volumes"][0]["name"] = json!(mount);
        let chain = chain(json!({}), &[photos]);
        assert_eq!(required(&admitted(&chain, &pod(SERVERFUL, &["photos"]))), selected);

        let spec = &admitted(&chain, &pod(SERVERLESS, &["photos"]))["spec"];
        assert_eq!(hook(&spec["containers"][0]), format!("time /check-mount.sh {FOLDER} {mount_type} "));
        assert_eq!(names(&spec["containers"][0]["volumeMounts"]), [&format!("{mount}-0"), "default-check-mount-0"]);
        let script = &named(&spec["volumes"], "default-check-mount-0")["configMap"]["name"];
        assert_eq!(*script, mount_type.to_lowercase() + "-default-check-mount");
    }
}

#[test]
fn each_mode_puts_the_sidecars_in_its_own_place() {
    let mut pod = with_init_container(pod(SERVERLESS, &["b", "a"]));
    pod["spec"]["initContainers"][0]["volumeMounts"].as_array_mut().unwrap().pop();
    let run = |mode| admitted(&chain(json!({"sidecarMode": mode}), &[dataset("a"), dataset("b")]), &pod)["spec"].take();

    let legacy = run("legacy");
    assert_eq!(names(&legacy["containers"]), ["fluid-fuse-1", "fluid-fuse-0", "app"]);
    assert_eq!(names(&legacy["initContainers"]), ["init-fluid-fuse-1", "prepare"]);
    let placeholder = &legacy["initContainers"][0];
    assert_eq!(json!(["command", "args", "lifecycle"].map(|it| &placeholder[it])), json!([["sleep"], ["2s"], null]));

    let native = run("native-sidecar");
    assert_eq!(names(&native["containers"]), ["app"]);
    assert_eq!(names(&native["initContainers"]), ["fluid-fuse-1", "fluid-fuse-0", "prepare"]);
    assert_eq!(native["initContainers"][0]["restartPolicy"], "Always");
}

#[test]
fn labels_choose_the_volumes_and_privileges() {
    let mut photos = dataset("photos");
    photos.mount(json!({"name": "thin-fuse-device", "hostPath": {"path": "/dev/fuse"}}));
    photos.fuse_pod()["containers"][0]["securityContext"]["capabilities"] = json!({"add": ["SYS_ADMIN", "SYS_NICE"]});
    let chain = chain(json!({}), &[photos]);
    let pod = || pod(SERVERLESS, &["photos"]);
    let unprivileged = |pod| annotated(pod, "serverless.fluid.io/platform", "unprivileged");
    let [mount, cache, device, script] =
        ["thin-fuse-mount-0", "cache-dir-0", "thin-fuse-device-0", "default-check-mount-0"];
    for (pod, volumes, is_privileged) in [
        (pod(), vec![mount, device, script], true),
        (labelled(pod(), "cachedir.sidecar.fluid.io/inject", "true"), vec![mount, cache, device, script], true),
        (labelled(pod(), "fuse.sidecar.poststart.fluid.io/inject", "false"), vec![mount, device], true),
        (labelled(pod(), "unprivileged.sidecar.fluid.io/inject", "true"), vec![script], false),
        (unprivileged(pod()), vec![script], false),
        (labelled(unprivileged(pod()), "fuse.sidecar.fluid.io/inject", "true"), vec![mount, device, script], true),
    ] {
        let spec = &admitted(&chain, &pod)["spec"];
        assert_eq!(names(&spec["containers"][0]["volumeMounts"]), volumes);
        assert_eq!(names(&spec["volumes"])[2..], volumes);
        let added = if is_privileged { json!(["SYS_ADMIN", "SYS_NICE"]) } else { json!(["SYS_NICE"]) };
        let context = json!({"privileged": is_privileged, "capabilities": {"add": added}});
        assert_eq!(spec["containers"][0]["securityContext"], context);
    }
}

#[test]
fn metrics_ports_stay_only_where_jindo_scrapes_sidecars() {
    for (target, ports, scrape) in [
        ("MountPod,Sidecar", vec!["web", "jindo-metrics"], json!("true")),
        ("All", vec!["web", "jindo-metrics"], json!("true")),
        ("MountPod", vec!["web"], Value::Null),
    ] {
        let mut logs = dataset("logs").of_type("jindo");
        logs.daemon_set["metadata"]["name"] = json!("logs-jindofs-fuse");
        logs.runtime["spec"]["fuse"] = json!({"metrics": {"scrapeTarget": target}});
        logs.fuse_pod()["containers"][0]["ports"] = json!([{"name": "web"}, {"name": "jindo-metrics"}]);
        let pod = mutated(&[logs], &pod(SERVERLESS, &["logs"]));
        assert_eq!(names(&pod["spec"]["containers"][0]["ports"]), ports);
        assert_eq!(pod["metadata"]["annotations"]["prometheus.fuse.fluid.io/scrape"], scrape);
    }
}

#[test]
fn injected_names_avoid_the_pods_own() {
    let mut pod = pod(SERVERLESS, &["photos"]);
    pod["spec"]["initContainers"] = json!([{"name": "fluid-fuse-0", "image": "app"}]);
    for taken in ["check-fluid-mount-ready", "thin-fuse-mount-1", "fluid-use-mount-1"] {
        push(&mut pod["spec"]["volumes"], json!({"name": taken, "emptyDir": {}}));
    }
    let containers = &mutated(&[dataset("photos")], &pod)["spec"]["containers"];
    assert_eq!(names(&named(containers, "app")["volumeMounts"]), ["photos", "fluid-fluid-mount-ready"]);
    let renamed = names(&named(containers, "fluid-fuse-1")["volumeMounts"])[0];
    assert_eq!((&renamed[..6], &renamed[9..]), ("fluid-", "-mount-1"));
}

#[test]
fn a_random_host_path_is_the_same_for_daemon_and_app_and_differs_between_pods() {
    let key = "default.fuse-sidecar.fluid.io/host-mount-path-mode";
    let pod = annotated(pod(SERVERLESS, &["photos"]), key, "random-suffix");
    let [first, second] = [(); 2].map(|()| {
        let volumes = &mutated(&[dataset("photos").attribute("fluid_sub_path", "2024")], &pod)["spec"]["volumes"];
        let daemons = text(&named(volumes, "thin-fuse-mount-0")["hostPath"]["path"]).to_owned();
        assert_eq!(named(volumes, "photos")["hostPath"], json!({"path": format!("{daemons}/thin-fuse/2024")}));
        daemons
    });
    assert!(first.starts_with(&format!("{FOLDER}/reader/")) && first != second, "{first} {second}");
}

#[test]
fn the_app_hook_is_added_only_to_long_running_containers_without_one() {
    let mut pod = labelled(with_init_container(pod(SERVERLESS, &["b", "a"])), "app.poststart.fluid.io/inject", "true");
    let mut own = pod["spec"]["containers"][0].clone();
    own["name"] = json!("own");
    own["lifecycle"] = json!({"postStart": {"exec": {"command": ["sh", "-c", "mine"]}}});
    push(&mut pod["spec"]["containers"], own);
    let chain = chain(json!({}), &[dataset("a"), dataset("b").of_type("efc")]);
    let spec = &admitted(&chain, &pod)["spec"];
    assert_eq!(hook(named(&spec["containers"], "app")), "time /check-fluid-mount-ready.sh /data/b:/data/a efc:thin");
    assert_eq!(hook(named(&spec["containers"], "own")), "mine");
    assert_eq!(named(&spec["initContainers"], "prepare")["lifecycle"], Value::Null);

    pod["spec"]["containers"][0]["volumeMounts"][1]["mountPath"] = json!("/a:b");
    assert_refused(&chain, &pod, "spec.containers[0].volumeMounts[1].mountPath: ");
}
