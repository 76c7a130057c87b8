//! An instance's PersistentVolumeClaims.

use podsmith_testbed::{PodState, eventually, yaml};
use serde_json::{Value, json};

use crate::support::*;

const CLAIM: &str = "PersistentVolumeClaim";

fn claiming(replicas: u32, list: &str, class: &str) -> Value {
    let spec = format!(
        "{{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 10Gi}}}}}}"
    );
    with(
        web("StatefulSet", replicas, list),
        &format!("spec: {{volumeClaimTemplates: [{{metadata: {{name: my-data}}, spec: {spec}}}]}}"),
    )
}

/// A class with volumes for its claims to bind to.
fn storage(class: &str, expandable: bool, volumes: u32) {
    cluster().create(&yaml(&format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {class}}},
           provisioner: example.com/none, allowVolumeExpansion: {expandable}}}"
    )));
    for number in 0..volumes {
        cluster().create(&yaml(&format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {class}-{number}}},
               spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], capacity: {{storage: 10Gi}},
                       csi: {{driver: none.example.com, volumeHandle: {class}-{number}}}}}}}"
        )));
    }
}

fn bound(web: &Web, count: usize) {
    eventually("the claims are bound", || {
        web.list(CLAIM, "").iter().filter(|claim| claim["status"]["phase"] == "Bound").count() == count
    });
}

fn size(web: &Web, claim: &str) -> Value {
    web.get(CLAIM, claim)["spec"]["resources"]["requests"]["storage"].take()
}

fn sized(size: &str) -> String {
    format!(
        "volumeClaimTemplates: [{{metadata: {{name: my-data}}, spec: {{resources: {{requests: {{storage: {size}}}}}}}}}]"
    )
}

#[test]
fn a_claim_gets_its_template_as_it_is_created() {
    let list = "
        - name: a
          ordinals: [1]
          volumeClaimTemplates:
            - metadata: {name: my-data, labels: {backup: daily}}
              spec: {storageClassName: fast, accessModes: [ReadWriteMany], resources: {requests: {storage: 1024Mi}}}
            - metadata: {name: wal}
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
          volumeMounts: [{name: wal, mountPath: /wal}]";
    let web = Web::create(&claiming(2, list, "slow"));
    let pod = web.pod(1);
    web.pod(0);
    web.wait_for_event("ClaimCreated", "wal-web-1");
    web.wait_for_status("Current");

    let [base, own, added] = web.list(CLAIM, "app=web").try_into().unwrap();
    let spec = |class, mode, size| json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": {"storage": size}}, "volumeMode": "Filesystem"});
    assert_eq!(base["spec"], spec("slow", "ReadWriteOnce", "10Gi"));
    assert_eq!(base["metadata"]["labels"], json!({"app": "web"}));
    assert_eq!(own["spec"], spec("fast", "ReadWriteMany", "1Gi"));
    assert_eq!(own["metadata"]["labels"]["backup"], "daily");
    assert_eq!(added["spec"]["resources"]["requests"]["storage"], "5Gi");
    let for_argo = |key: &str| &added["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")];
    assert_eq!(["compare-options", "sync-options"].map(for_argo), ["IgnoreExtraneous", "Prune=false,Delete=false"]);
    assert_eq!(named(&pod["spec"]["volumes"], "wal")["persistentVolumeClaim"]["claimName"], "wal-web-1");

    // A claim that only has such a name is someone else's.
    let stranger =
        json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": "my-data-web-1"}, "spec": base["spec"]});
    web.delete(CLAIM, "my-data-web-1");
    eventually("the claim is gone", || web.try_get(CLAIM, "my-data-web-1").is_none());
    assert_eq!(web.dry_run(&stranger)["spec"], base["spec"]);
}

#[test]
fn a_bound_claim_grows_and_is_never_shrunk_or_deleted() {
    storage("growing", true, 2);
    let web = Web::running(&claiming(2, "", "growing"));
    bound(&web, 2);
    let (before, _kubelet) = (web.all(), web.kubelet(|_| true));

    web.edit(&format!("[{{name: a, {}}}]", sized("20Gi")));
    web.wait_for_event("ClaimUpdated", "claim my-data-web-0 now asks for 20Gi");
    web.wait_for_status("Current");
    assert_eq!(uids(&web.all()), uids(&before));

    web.patch(CLAIM, "my-data-web-0/status", &json!({"status": {"capacity": {"storage": "20Gi"}}}));
    let smaller = json!({"metadata": {"annotations": {LIST: format!("[{{name: a, {}}}]", sized("15Gi"))}}});
    let refusal = web.try_patch("StatefulSet", "web", &smaller).unwrap_err();
    assert!(refusal.message.contains("it has 20Gi, and is never shrunk to 15Gi"), "{refusal}");

    let wal = "{metadata: {name: wal}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    web.edit(&format!("[{{name: a, volumeClaimTemplates: [{wal}]}}]"));
    web.pod_where(0, |pod| pod["spec"]["volumes"].to_string().contains("wal-web-0"));
    web.edit("");
    web.pod_where(0, |pod| !pod["spec"]["volumes"].to_string().contains("wal-web-0"));
    web.wait_for_status("");
    assert_eq!(["my-data-web-0", "my-data-web-1", "wal-web-0"].map(|claim| size(&web, claim)), ["20Gi", "10Gi", "1Gi"]);
}

#[test]
fn a_mistyped_size_can_be_lowered_but_an_expansion_by_hand_stays() {
    storage("mistyped", true, 1);
    let web = Web::running(&claiming(1, "", "mistyped"));
    bound(&web, 1);
    let list = |size| format!("[{{name: a, {}}}]", sized(size));
    for wanted in ["20Ti", "20Gi"] {
        web.edit(&list(wanted));
        web.wait_for_event("ClaimUpdated", &format!("claim my-data-web-0 now asks for {wanted}"));
        assert_eq!(size(&web, "my-data-web-0"), wanted);
    }
    let refusal = web.try_patch("StatefulSet", "web", &json!({"metadata": {"annotations": {LIST: list("10Gi")}}}));
    assert!(refusal.unwrap_err().message.contains("can only be lowered to more than its volume's 10Gi"));

    eventually("the edit is applied", || !web.stored()["metadata"]["annotations"].to_string().contains("requested"));
    web.patch(CLAIM, "my-data-web-0", &json!({"spec": {"resources": {"requests": {"storage": "30Gi"}}}}));
    web.wait_for_event("ClaimCannotFollow", "it has 30Gi");
    assert_eq!(size(&web, "my-data-web-0"), "30Gi");
}

#[test]
fn an_instance_whose_claim_cannot_follow_gets_an_event_and_no_restart() {
    storage("fixed", false, 4);
    // With this label from the start, the StatefulSet that is made again below has the same revision.
    let required = "spec: {template: {metadata: {labels: {podsmith.dev/required: 'true'}}}}";
    let web = Web::running(&with(claiming(4, "", "fixed"), required));
    bound(&web, 4);
    web.scale(5);
    let before = web.all_ready();
    let spec = |spec| format!("volumeClaimTemplates: [{{metadata: {{name: my-data}}, spec: {spec}}}]");
    let rows = [
        (1, spec("{storageClassName: other}"), "its storageClassName is \"fixed\", and that cannot change"),
        (2, spec("{accessModes: [ReadWriteMany]}"), "its accessModes is [\"ReadWriteOnce\"], and that cannot change"),
        (3, sized("20Gi"), "must support resize"),
        (4, sized("20Gi"), "it is not bound"),
    ];
    let entry = |(ordinal, claims, _): &(u32, String, _)| {
        format!("- {{name: t{ordinal}, ordinals: [{ordinal}], image: 'app:2', {claims}}}\n")
    };
    // An edit would be refused, but a new StatefulSet may find such claims.
    let list = rows.iter().map(entry).collect::<String>() + "- {name: free, image: 'app:2'}";
    web.kubectl(&["delete", "statefulset/web", "--cascade=orphan"], "").success();
    let warnings = web.try_create(&claiming(5, &list, "fixed")).unwrap().warnings;
    assert_eq!(warnings.iter().filter(|warning| warning.contains("cannot follow")).count(), 4, "{warnings:#?}");

    for (ordinal, _, reason) in rows {
        let claim = format!("my-data-web-{ordinal}");
        eventually(reason, || {
            let about = format!("{CLAIM}/{claim}: ClaimCannotFollow");
            web.warning_events().iter().any(|line| line.starts_with(&about) && line.contains(reason))
        });
        assert_eq!(size(&web, &claim), "10Gi");
    }
    web.pod_where(0, |pod| image(pod) == "app:2");
    web.mark(0, PodState::Ready);
    web.wait_for_status("Blocked");
    web.assert_still();
    assert_eq!(images(&web.all()), ["app:2", "app:1", "app:1", "app:1", "app:1"]);
    assert_eq!(uids(&web.all()), uids(&before));
}

#[test]
fn with_manual_updates_a_claim_grows_when_its_pod_is_next_created() {
    storage("manual", true, 1);
    let web = Web::running(&with(
        claiming(1, "", "manual"),
        "metadata: {annotations: {podsmith.dev/instances-update: manual}}",
    ));
    bound(&web, 1);
    web.edit(&format!("[{{name: a, {}}}]", sized("20Gi")));
    web.wait_for_status("Blocked");
    assert_eq!(size(&web, "my-data-web-0"), "10Gi");
    web.delete("Pod", "web-0");
    eventually("the claim grows", || size(&web, "my-data-web-0") == "20Gi");
}
