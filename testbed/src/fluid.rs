//! Minimal versions of Fluid's CRDs. They have no status subresource, so an object can be created with its status.

use serde_json::json;

/// Each runtime's type and kind.
pub const RUNTIMES: [(&str, &str); 7] = [
    ("alluxio", "AlluxioRuntime"),
    ("juicefs", "JuiceFSRuntime"),
    ("thin", "ThinRuntime"),
    ("jindo", "JindoRuntime"),
    ("efc", "EFCRuntime"),
    ("vineyard", "VineyardRuntime"),
    ("cache", "CacheRuntime"),
];

/// The CRDs of datasets and of every runtime.
pub fn crds() -> String {
    let crd = |kind: &str| {
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.data.fluid.io")},
            "spec": {
                "group": "data.fluid.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        });
        format!("---\n{crd}\n")
    };
    RUNTIMES.iter().map(|(_, kind)| *kind).chain(["Dataset"]).map(crd).collect()
}
