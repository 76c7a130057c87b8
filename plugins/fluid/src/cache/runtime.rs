//! Fluid's seven kinds of runtime.

use podsmith_api::json::{items, text};
use podsmith_api::{Cached, Source};
use serde_json::Value;

use super::fluid_kind;

pub static KINDS: [RuntimeKind; 7] = [
    RuntimeKind::new("alluxio", "AlluxioRuntime", "alluxioruntimes", "-fuse"),
    RuntimeKind::new("juicefs", "JuiceFSRuntime", "juicefsruntimes", "-fuse"),
    RuntimeKind::new("thin", "ThinRuntime", "thinruntimes", "-fuse"),
    RuntimeKind::new("jindo", "JindoRuntime", "jindoruntimes", "-jindofs-fuse"),
    RuntimeKind::new("efc", "EFCRuntime", "efcruntimes", "-fuse"),
    RuntimeKind::new("vineyard", "VineyardRuntime", "vineyardruntimes", "-fuse"),
    RuntimeKind::new("cache", "CacheRuntime", "cacheruntimes", "-client"),
];

pub struct RuntimeKind {
    /// The runtime type, as a Dataset's status gives it.
    pub name: &'static str,
    pub source: Source<Runtime>,
    /// The fuse DaemonSet's name is the dataset's name plus this suffix.
    pub daemon_set_suffix: &'static str,
}

impl RuntimeKind {
    const fn new(name: &'static str, kind: &'static str, plural: &'static str, suffix: &'static str) -> Self {
        Self { name, source: Source::all(fluid_kind(kind, plural)), daemon_set_suffix: suffix }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name)
    }
}

pub struct Runtime {
    /// The labels of the nodes on which the fuse daemon may run, by key.
    pub fuse_selector: Vec<(Box<str>, Box<str>)>,
    /// Every expression that the cache workers' nodes have to match.
    pub cache_affinity: Vec<Value>,
    /// Whether a sidecar's metrics are scraped.
    pub scrapes_sidecar: bool,
}

impl Cached for Runtime {
    fn read(json: Value) -> Option<Self> {
        let (kind, spec) = (text(&json["kind"]), &json["spec"]);
        let selector = match kind {
            "VineyardRuntime" => None,
            "CacheRuntime" => spec["client"]["nodeSelector"].as_object(),
            _ => spec["fuse"]["nodeSelector"].as_object(),
        };
        let required = &json["status"]["cacheAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let expressions =
            items(&required["nodeSelectorTerms"]).iter().flat_map(|term| items(&term["matchExpressions"]));
        let mut scraped = text(&spec["fuse"]["metrics"]["scrapeTarget"]).split(',');
        Some(Self {
            fuse_selector: selector.into_iter().flatten().map(|(k, v)| (k.as_str().into(), text(v).into())).collect(),
            cache_affinity: expressions.cloned().collect(),
            scrapes_sidecar: kind == "JindoRuntime" && scraped.any(|target| matches!(target, "Sidecar" | "All")),
        })
    }
}
