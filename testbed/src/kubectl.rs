//! The real kubectl, pointed at the test bed.

use std::process::Command;

use podsmith_api::json::{items, text};
use serde_json::Value;

use crate::api::{Api, Refusal};
use crate::command::Output;
use crate::object::{has_condition, name};
use crate::paths::k8s_bin;
use crate::wait::eventually;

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
        // So short a run need not collect garbage.
        command.env("GOGC", "off").env("GOMAXPROCS", "1");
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
                if has_condition(&crd, "Established") { self.discover(&kind) } else { Err(crd["status"].to_string()) }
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
