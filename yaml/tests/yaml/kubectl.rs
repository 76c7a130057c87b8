//! Comparisons with the real kubectl. It works on files and is given no cluster.

use std::fs;
use std::process::Command;

use podsmith_testbed::{k8s_bin, shared_dir};
use podsmith_yaml::{decode, documents, to_string};
use serde_json::{Value, json};

/// The objects that kubectl finds in a text. An empty patch leaves them as they are.
fn kubectl(text: &[u8]) -> Vec<Value> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = folder.path().join("input.yaml");
    fs::write(&file, text).expect("a temporary file");
    let output = Command::new(k8s_bin().join("kubectl"))
        .env("KUBECONFIG", folder.path().join("none"))
        .args(["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename"])
        .arg(file)
        .output()
        .expect("kubectl runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(|object| object.expect("JSON")).collect()
}

#[test]
fn kubectl_agrees_with_the_value_cases() {
    let rows = crate::reading::value_cases();
    let texts: Vec<_> = rows.iter().map(|(_, text, _)| format!("apiVersion: x/v1\nkind: X\n{text}")).collect();
    let objects = kubectl(texts.join("\n---\n").as_bytes());
    assert_eq!(objects.len(), rows.len());
    for ((name, _, mut expected), object) in rows.into_iter().zip(objects) {
        (expected["apiVersion"], expected["kind"]) = ("x/v1".into(), "X".into());
        assert_eq!(object, expected, "{name}");
    }
}

#[test]
fn kubectl_reads_back_what_is_written() {
    let mut rng = fastrand::Rng::with_seed(3);
    let values: Vec<_> = (0..3000).map(|_| crate::writing::random_value(&mut rng, 3)).collect();
    let objects = kubectl(to_string(&json!({"apiVersion": "x/v1", "kind": "X", "values": values})).as_bytes());
    for (position, value) in values.iter().enumerate() {
        assert_eq!(&objects[0]["values"][position], value, "{:?}", to_string(value));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn kubectl_agrees_on_real_workloads() {
    let folder = shared_dir().join("workloads");
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension != "md"));
    assert!(!files.is_empty());
    for file in files {
        let bytes = fs::read(&file).unwrap();
        let found = documents(&decode(&bytes).unwrap()).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let objects = found.into_iter().flat_map(|document| match document.value["items"].as_array() {
            Some(items) => items.clone(),
            None => vec![document.value],
        });
        assert_eq!(objects.collect::<Vec<_>>(), kubectl(&bytes), "{}", file.display());
    }
}
