//! Builds test pods, and inspects them through the API server and the node's shell.

use podsmith_api::json::{items, text};
use podsmith_testbed::Namespace;
use serde_json::{Value, json};

use crate::support::{NODE, patiently};

pub const IMAGE: &str = "localhost/busybox:1";
pub const SIDECAR: &str = "podsmith-fuse-data";
/// Runs until SIGTERM.
pub const IDLE: &str = "trap exit TERM; sleep 86400 & wait";

/// A FUSE volume. [`Fixture::create`] fills in its folder.
pub fn volume(name: &str, profile: &str) -> Value {
    let attributes = json!({"profile": profile, "folder": "@FOLDER@"});
    json!({"name": name, "csi": {"driver": "fuse.podsmith.dev", "volumeAttributes": attributes}})
}

/// A pod whose container `app` runs a script, and has each volume at `/<name>`.
pub fn pod(volumes: &[Value], script: &str) -> Value {
    let mount = |volume: &Value| json!({"name": volume["name"], "mountPath": format!("/{}", text(&volume["name"]))});
    let mounts: Vec<_> = volumes.iter().map(mount).collect();
    let app = json!({"name": "app", "image": IMAGE, "command": ["sh", "-c", script], "volumeMounts": mounts});
    // Longer than any test waits, so a sidecar that does not stop by itself fails the test.
    let spec = json!({"terminationGracePeriodSeconds": 3600, "volumes": volumes, "containers": [app]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "app-"}, "spec": spec})
}

/// The pod as Pod Security's `restricted` level wants it, with a user of its own and an `fsGroup`.
pub fn restricted(mut pod: Value) -> Value {
    pod["spec"]["securityContext"] =
        json!({"runAsUser": 1000, "fsGroup": 2000, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for list in ["initContainers", "containers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            container["securityContext"] =
                json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        }
    }
    pod
}

/// A namespace, and a folder of the node under the same name that holds the file `hello`.
pub struct Fixture {
    pub namespace: Namespace,
}

impl Fixture {
    pub fn new(prefix: &str) -> Self {
        let fixture = Self { namespace: NODE.namespace(prefix) };
        let folder = fixture.folder();
        NODE.shell(&format!("mkdir -p -m 777 {folder} && echo hello >{folder}/hello")).success();
        fixture
    }

    pub fn folder(&self) -> String {
        format!("/srv/{}", self.namespace.name())
    }

    /// Runs a script directly in the node's folder, bypassing the FUSE mount.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        NODE.shell(&format!("set -e; umask 0; cd {}; {script}", self.folder())).success()
    }

    pub fn create(&self, object: &Value) -> Value {
        let object = object.to_string().replace("@FOLDER@", self.namespace.name());
        self.namespace.create(&serde_json::from_str(&object).expect("JSON"))
    }

    pub fn create_pod(&self, pod: &Value) -> TestPod {
        TestPod::of(&self.namespace, &self.create(pod))
    }

    /// Creates a pod, and waits until its container `app` runs.
    pub fn start(&self, pod: &Value) -> TestPod {
        let app = self.create_pod(pod);
        app.wait_until_running("app", 0);
        app
    }
}

/// A pod. If the test fails, its description and logs are printed.
pub struct TestPod {
    namespace: Namespace,
    name: String,
    uid: String,
    keep_on_failure: bool,
}

impl TestPod {
    pub fn of(namespace: &Namespace, pod: &Value) -> Self {
        let [name, uid] = ["name", "uid"].map(|field| text(&pod["metadata"][field]).to_owned());
        Self { namespace: namespace.clone(), name, uid, keep_on_failure: false }
    }

    /// Does not delete the pod if the test fails, because other tests need it.
    pub fn keep_on_failure(mut self) -> Self {
        self.keep_on_failure = true;
        self
    }

    /// The pod of a Job.
    pub fn of_job(namespace: &Namespace, job: &str) -> Self {
        Self::of(namespace, &namespace.wait_for_pods(&format!("job-name={job}"), 1)[0])
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }

    pub fn status(&self, container: &str) -> Value {
        let status = &self.namespace.get("Pod", &self.name)["status"];
        let mut all = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
        all.find(|status| status["name"] == container).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_until_running(&self, container: &str, restarts: u64) {
        patiently(&format!("{container} runs after {restarts} restarts"), || {
            let status = self.status(container);
            if status["started"] == true && status["restartCount"] == restarts { Ok(()) } else { Err(status) }
        });
    }

    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) {
        let ended = patiently("the pod ends", || {
            let status = self.namespace.get("Pod", &self.name)["status"].take();
            if status["phase"] == "Succeeded" || status["phase"] == "Failed" { Ok(status) } else { Err(status) }
        });
        assert_eq!(ended["phase"], phase);
    }

    pub fn describe(&self) -> String {
        self.namespace.kubectl(&["describe", "pod", &self.name], "").stdout
    }

    /// Waits until the sidecar has failed with all of these words where `kubectl describe` shows them.
    #[track_caller]
    pub fn wait_until_described(&self, words: &[&str]) {
        patiently("the sidecar has failed", || {
            let status = self.status(SIDECAR);
            let message = text(&status["lastState"]["terminated"]["message"]);
            if words.iter().all(|word| message.contains(word)) { Ok(()) } else { Err(status) }
        });
        let description = self.describe();
        assert!(words.iter().all(|word| description.contains(word)), "{description}");
    }

    #[track_caller]
    pub fn wait_for_event(&self, words: &str) {
        patiently(&format!("kubectl describe shows {words:?}"), || {
            let description = self.describe();
            if description.contains(words) { Ok(()) } else { Err(description) }
        });
    }

    pub fn log(&self, container: &str) -> String {
        self.namespace.kubectl(&["logs", &self.name, "--container", container], "").stdout
    }

    /// The container's cgroup on the node.
    pub fn cgroup(&self, container: &str) -> String {
        let status = self.status(container);
        let id = text(&status["containerID"]).trim_start_matches("containerd://");
        assert!(!id.is_empty(), "{container} has not started: {status}");
        format!("{}/{id}", self.pod_cgroup())
    }

    pub fn pod_cgroup(&self) -> String {
        let class = text(&self.namespace.get("Pod", &self.name)["status"]["qosClass"]).to_lowercase();
        format!("/sys/fs/cgroup/kubepods/{}/pod{}", class.replace("guaranteed", ""), self.uid)
    }

    /// Shell code that prints the id of the sidecar's bindfs.
    pub fn find_daemon(&self) -> String {
        let is_daemon = r#"read -r _ _ _ parent _ </proc/$p/stat && grep -q "^$parent$" "$procs" && echo $p"#;
        format!(r#"procs={}/cgroup.procs; for p in $(cat $procs); do {is_daemon}; done; true"#, self.cgroup(SIDECAR))
    }

    pub fn kill_daemon(&self) {
        NODE.shell(&format!("kill -9 $({})", self.find_daemon())).success();
    }

    /// Kills the daemon, and returns the seconds until the app's next successful read, on the node's clock.
    pub fn crash_and_recover(&self) -> f64 {
        let script = format!(
            "set -e; {}; sleep 1; daemon=$({}); read -r before _ </proc/uptime; kill -9 $daemon
            for try in $(seq 3000); do
              if [ ! -e /proc/$daemon ] && read -r word </proc/$app/root/data/hello; then break; fi 2>/dev/null
              usleep 50000
            done
            read -r after _ </proc/uptime; echo $word $before $after",
            self.find_app(),
            self.find_daemon()
        );
        let printed = NODE.shell(&script).success();
        let ["hello", before, after] = printed.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{printed}") };
        after.parse::<f64>().expect("a number") - before.parse::<f64>().expect("a number")
    }

    pub fn kill_container(&self, container: &str) {
        NODE.shell(&format!("echo 1 >{}/cgroup.kill", self.cgroup(container))).success();
    }

    /// Shell code that sets `$app` to the first process of the container `app`.
    pub fn find_app(&self) -> String {
        format!("read -r app <{}/cgroup.procs", self.cgroup("app"))
    }

    /// Runs a script in the mount namespace of the container `app`. `kubectl exec` would take far longer.
    pub fn try_shell(&self, script: &str) -> Result<String, String> {
        let output = NODE.shell(&format!("{}; nsenter -t $app -m sh -e <<'END'\n{script}\nEND", self.find_app()));
        if output.status.success() { Ok(output.stdout) } else { Err(output.stdout) }
    }

    #[track_caller]
    pub fn wait_until_prints(&self, script: &str, expected: &str) {
        patiently(&format!("the app's `{script}` prints {expected:?}"), || {
            self.try_shell(script).and_then(|printed| if printed == expected { Ok(()) } else { Err(printed) })
        });
    }

    /// Deletes the pod, and waits until nothing of it is left on the node.
    #[track_caller]
    pub fn delete(&self, flags: &[&str]) {
        self.namespace.kubectl(&[&["delete", "pod", &self.name, "--wait=false"], flags].concat(), "").success();
        patiently("the pod is gone", || self.namespace.try_get("Pod", &self.name).is_none());
        self.wait_until_unmounted();
    }

    #[track_caller]
    pub fn wait_until_unmounted(&self) {
        let uid = &self.uid;
        patiently("the pod has no mount and no volume on the node", || {
            let volumes = format!("ls -d /var/lib/kubelet/pods/{uid}/volumes/*/* 2>/dev/null");
            let left = NODE.shell(&format!("grep {uid} /proc/mounts; {volumes}; echo end")).success();
            if left == "end\n" { Ok(()) } else { Err(left) }
        });
    }

    /// How many mounts the node has for the pod, the app has, and the sidecar has.
    pub fn mount_counts(&self) -> String {
        let sidecar = format!("read -r sidecar <{}/cgroup.procs", self.cgroup(SIDECAR));
        let count =
            format!("grep -c {} /proc/mounts; wc -l </proc/$app/mounts; wc -l </proc/$sidecar/mounts", self.uid);
        NODE.shell(&format!("{}; {sidecar}; {count}", self.find_app())).success()
    }
}

impl Drop for TestPod {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.namespace.kubectl(&["logs", &self.name, "--all-containers", "--prefix"], "").stdout;
            let node = format!("grep {0} /proc/self/mountinfo; grep {0} /var/log/kubelet.log | tail -n 8", self.uid);
            println!("{}\n{logs}\n{}", self.describe(), NODE.shell(&node).stdout);
            // A leftover pod would slow the other tests.
            if !self.keep_on_failure {
                self.namespace.kubectl(&["delete", "pod", &self.name, "--force", "--grace-period=0"], "");
            }
        }
    }
}
