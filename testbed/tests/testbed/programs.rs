//! `scripts/k8s-bin` and `scripts/lint-shell` on a bare machine, with a file server on loopback for the releases.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use podsmith_testbed::{Output, Scratch, checkout_dir};
use sha2::{Digest, Sha256};

const TOOLS: &str = "awk bash chmod cksum curl cut dirname flock gzip ln mkdir mktemp rm sha256sum tar uname wget";
const KUBERNETES: [&str; 5] = ["kube-apiserver", "kube-controller-manager", "kubectl", "kube-scheduler", "kubelet"];
const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// A machine with ordinary tools, but no Kubernetes, conda or shellcheck.
struct Machine {
    root: Scratch,
    server: String,
}

impl Machine {
    fn new() -> Self {
        let root = Scratch::create();
        let machine = Self { server: serve(root.path().join("www")), root };
        let path = env::var_os("PATH").expect("PATH");
        for tool in TOOLS.split(' ') {
            if let Some(found) = env::split_paths(&path).map(|folder| folder.join(tool)).find(|it| it.exists()) {
                symlink(found, machine.path(&format!("bin/{tool}"))).expect("link a tool");
            }
        }
        machine.publish_releases();
        machine
    }

    /// A path under the root, whose parent exists.
    fn path(&self, relative: &str) -> PathBuf {
        let path = self.root.path().join(relative);
        fs::create_dir_all(path.parent().expect("a parent")).expect("make a folder");
        path
    }

    fn write(&self, relative: &str, content: &str) -> PathBuf {
        let path = self.path(relative);
        fs::write(&path, content).expect("write a file");
        path
    }

    /// Writes an executable through a child process. If this process wrote it, a fork in another thread could hold it
    /// open, and running it would fail with ETXTBSY.
    fn program(&self, relative: &str, script: &str) {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(self.path(relative));
        Output::of(&mut command, &format!("#!/bin/sh\n{script}\n")).success();
    }

    fn publish_releases(&self) {
        let sha256 = |file: &Path| format!("{:x}", Sha256::digest(fs::read(file).expect("read a file")));
        self.write("www/k8s/stable-1.34.txt", "v1.34.9\n");
        for program in KUBERNETES {
            let file = format!("www/k8s/v1.34.9/bin/linux/{ARCH}/{program}");
            self.write(&format!("{file}.sha256"), &sha256(&self.write(&file, &released(program))));
        }
        let etcd = format!("etcd-v3.6.0-linux-{ARCH}");
        self.program(&format!("{etcd}/etcd"), "echo released etcd");
        let archive = self.path(&format!("www/etcd/v3.6.0/{etcd}.tar.gz"));
        Output::of(Command::new("tar").arg("-czf").arg(&archive).arg(&etcd).current_dir(self.root.path()), "")
            .success();
        self.write("www/etcd/v3.6.0/SHA256SUMS", &format!("00  other.zip\n{}  {etcd}.tar.gz\n", sha256(&archive)));
    }

    fn run(&self, script: &str, env: &[(&str, &str)]) -> Output {
        let mut command = Command::new(checkout_dir().join("scripts").join(script));
        command.env_clear().env("PATH", self.path("bin")).env("HOME", self.path("home")).env("ETCD_VERSION", "3.6.0");
        command.env("K8S_RELEASE_URL", format!("{}/k8s", self.server));
        command.env("ETCD_RELEASE_URL", format!("{}/etcd", self.server));
        Output::of(command.envs(env.iter().copied()), "")
    }

    fn k8s_bin(&self, env: &[(&str, &str)]) -> PathBuf {
        self.run("k8s-bin", env).success().trim_end().into()
    }

    /// Installs fake Kubernetes 1.30 servers in one folder, and kubectl in another.
    fn install_by_hand(&self, servers: &str, kubectl: &str) {
        for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
            self.program(&format!("{servers}/{program}"), "echo Kubernetes v1.30.2");
        }
        self.program(&format!("{kubectl}/kubectl"), "echo own kubectl");
    }
}

fn released(program: &str) -> String {
    format!("#!/bin/sh\necho released {program}\n")
}

fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let file = head.first().and_then(|line| fs::read(folder.join(line.split(' ').nth(1)?.get(1..)?)).ok());
            let (status, body) = file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = client.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

fn output_of(program: PathBuf) -> String {
    Output::of(Command::new("/bin/sh").arg(program), "").success().trim_end().into()
}

#[test]
fn concurrent_runs_download_the_releases_into_one_cached_folder() {
    let machine = Machine::new();
    let folders =
        thread::scope(|scope| [(); 3].map(|()| scope.spawn(|| machine.k8s_bin(&[]))).map(|it| it.join().unwrap()));
    let folder = machine.root.path().join("home/.cache/podsmith/kubernetes-1.34/bin");
    assert_eq!(folders.each_ref(), [&folder; 3]);
    for program in KUBERNETES.into_iter().chain(["etcd"]) {
        assert_eq!(output_of(folder.join(program)), format!("released {program}"));
        assert_ne!(folder.join(program).metadata().unwrap().permissions().mode() & 0o100, 0);
    }

    fs::remove_dir_all(machine.path("www")).unwrap();
    assert_eq!(machine.k8s_bin(&[]), folder);
}

#[test]
fn a_bad_download_installs_nothing_and_the_next_run_recovers() {
    let kubectl = format!("www/k8s/v1.34.9/bin/linux/{ARCH}/kubectl");
    let rows = [
        ("altered kubectl", kubectl.clone(), Some("altered"), "checksum of"),
        ("empty checksum", format!("{kubectl}.sha256"), Some(""), "checksum of"),
        ("missing checksum", format!("{kubectl}.sha256"), None, "could not download"),
        ("altered etcd", format!("www/etcd/v3.6.0/etcd-v3.6.0-linux-{ARCH}.tar.gz"), Some("altered"), "checksum of"),
        ("unlisted etcd", "www/etcd/v3.6.0/SHA256SUMS".into(), Some(""), "checksum of"),
        ("unknown version", "www/k8s/stable-1.34.txt".into(), None, "could not download"),
    ];
    let machine = Machine::new();
    for (row, file, content, reason) in rows {
        match content {
            Some(content) => drop(machine.write(&file, content)),
            None => fs::remove_file(machine.path(&file)).unwrap(),
        }
        let output = machine.run("k8s-bin", &[]);
        assert!(!output.status.success() && output.stdout.is_empty(), "{row}: {output:?}");
        assert!(output.stderr.contains(reason), "{row}: {output:?}");
        let left = fs::read_dir(machine.path("home/.cache/podsmith")).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(left.collect::<Vec<_>>(), ["kubernetes-1.34.lock"], "{row}");
        machine.publish_releases();
    }
    assert_eq!(output_of(machine.k8s_bin(&[]).join("etcd")), "released etcd");
}

#[test]
fn programs_in_k8s_bin_and_on_path_come_first() {
    let machine = Machine::new();
    let own = machine.path("own");
    let k8s_bin = [("K8S_BIN", own.to_str().unwrap())];
    assert!(machine.run("k8s-bin", &k8s_bin).stderr.contains("etcd kube-apiserver kube-controller-manager kubectl;"));

    machine.install_by_hand("own", "bin");
    let linked = machine.k8s_bin(&k8s_bin);
    assert_eq!(
        [output_of(linked.join("etcd")), output_of(linked.join("kubectl"))],
        ["Kubernetes v1.30.2", "own kubectl"]
    );

    machine.install_by_hand("own", "own");
    assert_eq!(machine.k8s_bin(&k8s_bin), own);
}

#[test]
fn programs_on_path_are_skipped_when_another_version_is_requested() {
    let machine = Machine::new();
    machine.install_by_hand("bin", "bin");
    for version in ["", "1.30", "v1.30.2"] {
        assert_eq!(machine.k8s_bin(&[("K8S_VERSION", version)]), machine.path("bin"), "{version}");
    }
    assert_eq!(output_of(machine.k8s_bin(&[("K8S_VERSION", "1.34.9")]).join("kubectl")), "released kubectl");
    assert!(machine.run("k8s-bin", &[("K8S_VERSION", "../x")]).stderr.contains("write it like 1.34"));
}

#[test]
fn conda_comes_before_the_releases_unless_it_fails() {
    let rows = [
        (r#"mkdir -p "$5/bin" && echo "echo $9" >"$5/bin/kubectl""#, "kubernetes-server=1.34"),
        (r#"mkdir -p "$5/bin" && exit 1"#, "released kubectl"),
    ];
    for (client, kubectl) in rows {
        let machine = Machine::new();
        machine.program("bin/mamba", client);
        assert_eq!(output_of(machine.k8s_bin(&[]).join("kubectl")), kubectl);
    }
}

#[test]
fn a_missing_shellcheck_is_a_visible_skip_and_fails_ci() {
    let machine = Machine::new();
    let output = machine.run("lint-shell", &[]);
    assert!(output.status.success() && output.stderr.contains("SKIPPED: shellcheck is missing"), "{output:?}");
    let output = machine.run("lint-shell", &[("CI", "true")]);
    assert!(!output.status.success() && output.stderr.contains("shellcheck is missing"), "{output:?}");
}
