//! The real kubectl, pointed at the test bed.

use crate::api::{Api, Refusal};
use crate::discovery::discover;
use crate::object::{has_condition, name};
use crate::paths::k8s_bin;
use crate::wait::eventually;
use podsmith_api::json::{items, text};
use serde_json::Value;
use std::io::Write;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

/// How a command ended, and what it printed.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit status.
    pub status: ExitStatus,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Runs any command to its end, with `stdin` as its input.
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("start {command:?}: {error}"));
        let mut input = child.stdin.take().expect("a pipe");
        let output = thread::scope(|scope| {
            // A command may end without reading; its status then tells why.
            scope.spawn(move || input.write_all(stdin.as_bytes()));
            child.wait_with_output().expect("wait for a command")
        });
        let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: lossy(&output.stdout), stderr: lossy(&output.stderr) }
    }

    /// Standard output, of a command that has to have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "the command failed ({}):\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }
}

/// The result of `kubectl apply`.
#[derive(Clone, Debug)]
pub struct Applied {
    /// The objects as stored, in the order of the input.
    pub objects: Vec<Value>,
    /// The warnings that kubectl printed, without their prefix.
    pub warnings: Vec<String>,
}

impl Api {
    /// Runs kubectl as this user, in the bound namespace if there is one.
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> Output {
        let mut command = Command::new(k8s_bin().join("kubectl"));
        // Its cache and preferences live under HOME.
        command.env_clear().env("HOME", self.kubeconfig().with_file_name("home")).env("KUBECONFIG", self.kubeconfig());
        // `kubectl diff` runs diff.
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(self.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        Output::of(command.args(args), stdin)
    }

    /// `kubectl apply` of YAML or JSON that has to be accepted.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Applied {
        match self.try_apply(yaml) {
            Ok(applied) => applied,
            Err(refusal) => panic!("{refusal}\nwhile trying to apply:\n{yaml}"),
        }
    }

    /// `kubectl apply`. Of several documents, those that are not refused are applied.
    pub fn try_apply(&self, yaml: &str) -> Result<Applied, Refusal> {
        let output = self.kubectl(&["apply", "--filename=-", "--output=json"], yaml);
        let warnings = output.stderr.lines().filter_map(|it| it.strip_prefix("Warning: ")).map(String::from).collect();
        if !output.status.success() {
            let errors: Vec<_> = output.stderr.lines().filter(|line| !line.starts_with("Warning: ")).collect();
            // A refused update starts by quoting the whole patch, in which a test would find any field's name.
            let message = without_quoted_patches(&errors.join("\n"));
            return Err(Refusal { code: None, message, warnings });
        }
        let printed: Value = serde_json::from_str(&output.stdout).expect("JSON from kubectl");
        let objects = if printed["kind"] == "List" { items(&printed["items"]).to_vec() } else { vec![printed] };
        Ok(Applied { objects, warnings })
    }

    /// Applies `yaml`, and waits until every CRD in it is established and discoverable.
    #[track_caller]
    pub fn install_crd(&self, yaml: &str) {
        for crd in self.apply(yaml).objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let kind = format!("{}.{}", text(&crd["spec"]["names"]["kind"]), text(&crd["spec"]["group"]));
            eventually(&format!("{kind} is served"), || {
                let crd = self.get("CustomResourceDefinition", name(crd));
                if has_condition(&crd, "Established") { discover(self, &kind) } else { Err(crd["status"].to_string()) }
            });
        }
    }
}

fn without_quoted_patches(errors: &str) -> String {
    let mut kept = Vec::new();
    let mut lines = errors.lines();
    while let Some(line) = lines.next() {
        kept.push(line);
        if line.ends_with("error when applying patch:") {
            lines.next();
        }
    }
    kept.join("\n")
}
