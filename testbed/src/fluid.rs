//! Minimal versions of Fluid's CRDs. They have no status subresource, so an object can be created with its status.

use crate::manifest::any_spec_crd;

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
    let crd = |kind| format!("---\n{}\n", any_spec_crd("data.fluid.io/v1alpha1", kind));
    RUNTIMES.iter().map(|(_, kind)| *kind).chain(["Dataset"]).map(crd).collect()
}
