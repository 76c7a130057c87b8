//! `mutate` and `check` in a pipeline.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use podsmith_api::json::{items, text};
use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{Output, Scratch, checkout_dir, k8s_bin, read, yaml};
use serde_json::{Value, json};

use crate::support::{CONFIG, PODSMITH, failure, podsmith};

const EXAMPLES: &str = "manifests/examples/gitops";
const UNKNOWN_EXECUTOR: &str = "metadata: {labels: {podsmith.dev/executor: gpus}}";
const UNKNOWN_KEY: &str = "metadata: {labels: {podsmith.dev/executr: gpu}}";

fn mutate(config: &str, args: &[&str], objects: &[Value]) -> Output {
    let folder = Scratch::create();
    let config = folder.write("config.yaml", config);
    let input: String = objects.iter().map(|object| format!("{object}\n")).collect();
    podsmith(&[&["mutate", "-", "--config", config.to_str().expect("a path")], args].concat(), &input)
}

fn namespace(name: &str, labels: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": yaml(labels)}})
}

/// Runs a command line in a folder, with podsmith on its path.
fn shell(folder: &Path, line: &str) -> Output {
    let path = env::join_paths([Path::new(PODSMITH).parent().expect("a folder")]).expect("a PATH");
    Output::of(Command::new("/bin/sh").env("PATH", path).current_dir(folder).args(["-c", line]), "")
}

#[test]
fn an_object_is_unchecked_if_the_result_depends_on_a_namespace_that_was_not_given() {
    let selected = "namespaceSelector: {matchLabels: {team: a}}";
    let enforced = "plugins: {runtime-class: {executors: {box: {runtimeClassName: box, enforce: true, \
                    namespaceSelector: {matchLabels: {team: a}}}}}}";
    let job_set = yaml("{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: a}}");
    assert!(failure(mutate(selected, &[], &[job_set]), 2).starts_with("unchecked: "));
    for (config, patch) in [(selected, UNKNOWN_EXECUTOR), (enforced, "spec: {runtimeClassName: runc}")] {
        let run = |others: &[Value]| mutate(config, &["-n", "web"], &[&[pod("p", patch)], others].concat());
        let message = failure(run(&[]), 2);
        assert!(message.starts_with("unchecked: <stdin>:1: Pod p: "), "{message}");
        assert!(message.contains("label team of the Namespace web") && !message.contains("nothing"), "{message}");
        assert!(failure(run(&[namespace("web", "{team: a}")]), 1).starts_with("denied: "));
        run(&[namespace("web", "{team: b}")]).success();
    }
}

#[test]
fn a_pod_template_of_an_unknown_kind_is_unchecked_if_podsmith_would_act_on_its_pods() {
    let rollout = |patch| {
        let spec = json!({"template": pod("p", patch)});
        [json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web"}, "spec": spec})]
    };
    mutate("{}", &[], &rollout("{}")).success();
    let message = failure(mutate("{}", &[], &rollout(UNKNOWN_EXECUTOR)), 2);
    assert!(message.starts_with("unchecked: ") && message.contains("spec.template: "), "{message}");
    let listed = "owners: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout}]";
    assert!(failure(mutate(listed, &[], &rollout(UNKNOWN_EXECUTOR)), 1).starts_with("denied: "));
}

#[test]
fn a_namespace_need_not_be_given_if_its_name_decides() {
    let by_name =
        "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [web]}]}";
    let refused = [pod("p", UNKNOWN_EXECUTOR)];
    failure(mutate(by_name, &["-n", "web"], &refused), 1);
    let skipped = failure(mutate(by_name, &["-n", "other"], &refused), 0);
    assert!(skipped.contains("does not act in these namespaces") && skipped.contains("other"), "{skipped}");
    let service = yaml("{apiVersion: v1, kind: Service, metadata: {name: web}}");
    mutate("namespaceSelector: {matchLabels: {team: a}}", &[], &[service]).success();
}

#[test]
fn an_empty_input_does_not_pass() {
    assert!(failure(mutate("kind: Config", &[], &[]), 2).contains("the input has no objects"));
}

#[test]
fn a_reader_that_stops_early_does_not_hide_a_denial() {
    let folder = Scratch::create();
    let input = format!("{}\n{}", workload("Deployment", "a", "spec: {replicas: 500}", ""), pod("p", UNKNOWN_EXECUTOR));
    let mut command = Command::new(PODSMITH);
    command.args(["mutate", "--pods", "-o=yaml"]).arg(folder.write("input.json", input));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn the_namespace_flag_means_what_it_means_to_kubectl() {
    let run = |args: &[&str], patch| mutate("kind: Config", args, &[pod("p", patch)]);
    for flag in ["-n", "--namespace", "--default-namespace"] {
        failure(run(&[flag, "web"], UNKNOWN_EXECUTOR), 1);
    }
    run(&["-n", "web", "--podsmith-namespace", "web"], UNKNOWN_EXECUTOR).success();
    run(&["-n", "web"], "metadata: {namespace: web}").success();
    assert!(failure(run(&["-n", "web"], "metadata: {namespace: shop}"), 2).contains("shop does not match"));
}

#[test]
fn strict_fails_on_a_warning() {
    assert!(failure(mutate("kind: Config", &[], &[pod("p", UNKNOWN_KEY)]), 0).starts_with("warning: "));
    assert!(failure(mutate("kind: Config", &["--strict"], &[pod("p", UNKNOWN_KEY)]), 1).starts_with("warning: "));
    mutate("kind: Config", &["--strict"], &[pod("p", "")]).success();
}

#[test]
fn findings_have_their_file_and_line_as_json_and_as_annotations() {
    let folder = Scratch::create();
    let item = |name, label| {
        format!("- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: {name}\n    labels: {{{label}}}\n  spec: {{}}\n")
    };
    let items_text = item("a", "podsmith.dev/executr: gpu") + &item("\"b\\n::stop%\"", "podsmith.dev/executor: gpus");
    folder.write("a,b.yaml", format!("{}\n---\napiVersion: v1\nkind: List\nitems:\n{items_text}", pod("fine", "")));
    let run = |args: &str| {
        let output = shell(folder.path(), &format!("podsmith {args}"));
        assert_eq!(output.stderr, "");
        (output.status.code(), output.stdout)
    };

    let (status, printed) = run("mutate --findings=json a,b.yaml");
    let report: Value = serde_json::from_str(&printed).unwrap();
    let places =
        items(&report["findings"]).iter().map(|it| json!([it["severity"], it["file"], it["line"], it["field"]]));
    let expected =
        "[[warning, 'a,b.yaml', 6, null], [denied, 'a,b.yaml', 16, 'metadata.labels[podsmith.dev/executor]']]";
    assert_eq!((status, &report["ok"], places.collect()), (Some(1), &json!(false), yaml(expected)));

    let (_, printed) = run("mutate --findings=github a,b.yaml");
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!(lines.len(), 2, "{printed}");
    assert!(lines[0].starts_with("::warning file=a%2Cb.yaml,line=6,title=podsmith warning::Pod a: "), "{printed}");
    assert!(lines[1].starts_with("::error file=a%2Cb.yaml,line=16,title=podsmith denied::Pod b%0A::stop%25: "));
    assert!(run("mutate --findings=github --strict a,b.yaml").1.starts_with("::error "));

    folder.write("bad.yaml", "plugins:\n\t- a");
    for command in ["check", "mutate", "mutate a,b.yaml --config"] {
        let (status, printed) = run(&format!("{command} bad.yaml --findings=github"));
        assert!(status == Some(2) && printed.starts_with("::error file=bad.yaml,line=2,col="), "{printed}");
    }
    let passed = podsmith(&["check", "--findings=json", CONFIG], "").success();
    assert_eq!(serde_json::from_str::<Value>(&passed).unwrap(), json!({"ok": true, "findings": []}));
}

/// A copy of the example repository in which a workload names an executor that the config lacks.
fn broken_example() -> Scratch {
    let folder = Scratch::create();
    fs::create_dir(folder.path().join("apps")).expect("a folder");
    for file in ["ci.sh", "values.yaml", "apps/namespace.yaml", "apps/workloads.yaml"] {
        folder.write(file, read(&format!("{EXAMPLES}/{file}")).replace("executor: gpu", "executor: gpus"));
    }
    folder
}

#[test]
fn the_example_pipeline_passes_until_a_workload_is_wrong() {
    assert_eq!(shell(&checkout_dir().join(EXAMPLES), ". ./ci.sh").success(), "");
    let output = shell(broken_example().path(), ". ./ci.sh");
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.starts_with("::error file=apps/workloads.yaml,line=6,"), "{}", output.stdout);
}

/// pre-commit runs a hook's `entry`, followed by the user's `args` and the changed files.
#[test]
fn the_pre_commit_hooks_pass_until_a_workload_is_wrong() {
    let (hooks, config) =
        (yaml(&read(".pre-commit-hooks.yaml")), yaml(&read(&format!("{EXAMPLES}/pre-commit-config.yaml"))));
    let line = |id: &str, file: &str| {
        let [hook, used] =
            [&hooks, &config["repos"][0]["hooks"]].map(|all| items(all).iter().find(|it| it["id"] == id).unwrap());
        let args: Vec<_> = items(&used["args"]).iter().map(text).collect();
        format!("{} {} {file}", text(&hook["entry"]), args.join(" "))
    };
    let (example, mutate) = (checkout_dir().join(EXAMPLES), line("podsmith-mutate", "apps/workloads.yaml"));
    shell(&example, &line("podsmith-check", "values.yaml")).success();
    assert_eq!(shell(&example, &mutate).success(), "");
    assert!(failure(shell(broken_example().path(), &mutate), 1).starts_with("denied: apps/workloads.yaml:6: "));
}

#[test]
fn kubectl_runs_it_as_a_plugin() {
    let folder = Scratch::create();
    std::os::unix::fs::symlink(PODSMITH, folder.path().join("kubectl-podsmith")).unwrap();
    let kubectl = |args: &[&str], stdin: &str| {
        let mut command = Command::new(k8s_bin().join("kubectl"));
        Output::of(command.env_clear().env("PATH", folder.path()).arg("podsmith").args(args), stdin)
    };
    assert!(kubectl(&["mutate", "--help"], "").success().contains("Usage: kubectl podsmith mutate"));
    failure(kubectl(&["mutate", "-n", "web", "-f", "-"], &pod("p", UNKNOWN_EXECUTOR).to_string()), 1);
}
