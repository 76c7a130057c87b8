//! Pods that were recorded from Fluid's own webhook.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use podsmith_api::json::text;
use podsmith_testbed::{Output, Scratch, name, shared_dir};
use serde_json::{Value, json};

use crate::bed::{self, PODSMITH};
use crate::inputs::{config, documents};
use crate::offline::labelled;

const BYPASS: &str = "fluid.io/enable-injection";
/// Cases that Fluid wrongly admits and podsmith refuses, each with the text that the refusal has to contain.
const REFUSED: [(&str, &str); 6] = [
    ("serverless-missing-pvc", "ml/absent"),
    ("serverless-no-daemonset", "ml/no-daemonset-fuse"),
    ("serverless-no-pv", "ml-no-pv"),
    ("serverless-platform-unknown", "serverless.fluid.io/platform"),
    ("serverless-prefetch-bad-env", "extra-envs"),
    ("serverless-prefetch-bad-timeout", "prefetch-timeout-seconds"),
];

struct Case {
    folder: PathBuf,
    settings: Value,
    expected: Expected,
}

enum Expected {
    FluidsPod(Value),
    /// The recording shows a defect.
    AnotherPod,
    RefusalNaming(String),
}

fn recordings() -> PathBuf {
    shared_dir().join("fluid")
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Every row of CASES.md, those with the same settings together.
fn cases() -> Vec<Case> {
    let (mut cases, mut group, mut profile) = (Vec::new(), "", "");
    let table = read(&recordings().join("CASES.md"));
    for line in table.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            group = heading.split('/').next().expect("a folder");
            profile = heading.trim_end_matches(')').rsplit(' ').next().expect("a profile");
        }
        let ["", name, _, _, _, defect, ""] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { continue };
        if matches!(name, "case" | "---") {
            continue;
        }
        let folder = recordings().join(group).join(name);
        let mut settings = json!({"sidecarMode": read(&folder.join("mode")).trim()});
        if profile != "profile.yaml" {
            settings["pluginsProfile"] = json!(read(&recordings().join(profile)));
        }
        let expected = match (REFUSED.iter().find(|(refused, _)| *refused == name), defect) {
            (Some((_, named)), _) => Expected::RefusalNaming((*named).to_owned()),
            (None, "") if folder.join("denied.txt").exists() => {
                Expected::RefusalNaming(read(&folder.join("denied.txt")).split('"').nth(1).expect("a name").to_owned())
            }
            (None, "") => Expected::FluidsPod(documents(&read(&folder.join("expected.json"))).remove(0)),
            (None, _) => Expected::AnotherPod,
        };
        cases.push(Case { folder, settings, expected });
    }
    let folders = |group| fs::read_dir(recordings().join(group)).expect("the cases").count();
    assert_eq!(cases.len(), folders("cases") + folders("cases-alt-profile"));
    cases.sort_by_key(|case| case.settings.to_string());
    cases
}

impl Case {
    /// What is wrong with a result, if anything. `prepare` makes Fluid's pod comparable.
    fn mismatch(&self, result: Result<Value, String>, prepare: impl FnOnce(&Value) -> Value) -> Option<String> {
        let problem = match (&self.expected, result) {
            (Expected::FluidsPod(expected), Ok(pod)) => {
                let [expected, pod] = normalised([prepare(expected), pod]);
                (expected != pod).then(|| similar::TextDiff::from_lines(&expected, &pod).unified_diff().to_string())
            }
            (Expected::AnotherPod, Ok(_)) => None,
            (Expected::RefusalNaming(named), Err(message)) if message.contains(named) => None,
            (Expected::RefusalNaming(_), Ok(_)) => Some("it was admitted".to_owned()),
            (_, Err(message)) => Some(message),
        };
        problem.map(|problem| format!("{}: {problem}", self.folder.display()))
    }
}

fn normalised([first, second]: [Value; 2]) -> [String; 2] {
    let mut jq = Command::new("jq");
    let output = Output::of(jq.args(["-S", "-f"]).arg(recordings().join("normalise.jq")), &format!("{first}{second}"));
    let pods: Vec<_> = output.success().split_inclusive("\n}\n").map(str::to_owned).collect();
    pods.try_into().expect("two pods")
}

#[test]
#[ignore = "needs ../shared"]
fn the_command_line_gives_fluids_pods_and_refusals() {
    let scratch = Scratch::create();
    let mismatch = |case: &Case| {
        let mut mutate = Command::new(PODSMITH);
        mutate.args(["mutate", "-o", "json", "-f"]).arg(case.folder.join("pod.json"));
        mutate.arg("--cluster-file").arg(recordings().join("cluster.yaml"));
        let output = Output::of(mutate.arg("--config").arg(scratch.write("config", config(case.settings.clone()))), "");
        let result = match output.status.code() {
            Some(0) => Ok(documents(&output.stdout)[0]["items"][0].clone()),
            Some(1) => Err(output.stderr),
            _ => panic!("{output:?}"),
        };
        case.mismatch(result, Value::clone)
    };
    let problems: Vec<_> = cases().iter().filter_map(mismatch).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_api_server_gives_fluids_pods_and_refusals_since_1_34() {
    let bed = bed::lock();
    let mut uids = Vec::new();
    for object in documents(&read(&recordings().join("cluster.yaml"))) {
        match text(&object["kind"]) {
            "Namespace" => drop(bed.cluster.namespace_named(name(&object))),
            "ServiceAccount" => {}
            _ => uids.push([object["metadata"]["uid"].clone(), bed.cluster.create(&object)["metadata"]["uid"].take()]),
        }
    }
    uids.retain(|[recorded, _]| recorded.is_string());

    let submit = |pod: &Value| {
        let mut stored = bed.cluster.try_dry_run(pod).map_err(|refusal| refusal.message)?.object;
        let metadata = stored["metadata"].as_object_mut().expect("metadata");
        metadata.retain(|field, _| matches!(field.as_str(), "labels" | "annotations"));
        metadata["labels"].as_object_mut().expect("labels").remove(BYPASS);
        Ok(stored)
    };
    // Fluid's pod goes through the API server too, with injection off, to get the same defaults and token mounts.
    let as_stored = |pod: &Value| {
        let pod = uids.iter().fold(pod.to_string(), |pod, [recorded, real]| pod.replace(text(recorded), text(real)));
        submit(&labelled(documents(&pod).remove(0), BYPASS, "false")).expect("Fluid's pod is valid")
    };
    let mut problems = Vec::new();
    for cases in cases().chunk_by(|a, b| a.settings == b.settings) {
        bed.configure(cases[0].settings.clone());
        for case in cases {
            problems.extend(case.mismatch(submit(&documents(&read(&case.folder.join("pod.json")))[0]), as_stored));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
