//! Script ConfigMaps, and the pods that mount them.

use podsmith_api::json::text;
use podsmith_api::resources::{CONFIG_MAP, POD};
use podsmith_api::{Cached, Object, Pod, Source};
use serde_json::Value;

use crate::keys::SCRIPT;
use crate::scripts::Script;

/// Only the ConfigMaps that podsmith created are watched.
pub static SCRIPTS: Source<ScriptConfigMap> = Source::labelled(CONFIG_MAP, SCRIPT.name);
/// A separate cache for dry runs. podsmith creates no ConfigMap after a dry run, so a miss that was cached then could
/// hide a foreign ConfigMap from a later, real pod.
pub static DRY_RUN_SCRIPTS: Source<ScriptConfigMap> = Source::all(CONFIG_MAP);
pub static PODS: Source<InjectedPod> = Source::labelled(POD, "done.sidecar.fluid.io/inject=true");

/// A ConfigMap with one of the names that check scripts use.
pub struct ScriptConfigMap {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Box<str>,
    /// Whether it has podsmith's label.
    pub is_managed: bool,
    /// Whether it holds podsmith's script or Fluid's.
    pub is_trusted: bool,
}

impl Cached for ScriptConfigMap {
    fn read(json: Value) -> Option<Self> {
        let stored = Object::new(&json);
        let script = Script::of_config_map(stored.name())?;
        Some(Self {
            name: stored.name().into(),
            uid: stored.uid().into(),
            version: text(&json["metadata"]["resourceVersion"]).into(),
            is_managed: stored.get(&SCRIPT).is_some(),
            is_trusted: script.is_trusted(text(&json["data"][script.file])),
        })
    }
}

/// A pod that has not ended, and mounts a script.
pub struct InjectedPod {
    pub config_maps: Box<[Box<str>]>,
}

impl Cached for InjectedPod {
    fn read(json: Value) -> Option<Self> {
        let names = Pod::new(&json).volumes().iter().map(|volume| text(&volume["configMap"]["name"]));
        let mut names: Vec<_> = names.filter(|name| Script::of_config_map(name).is_some()).collect();
        names.sort_unstable();
        names.dedup();
        let has_ended = matches!(text(&json["status"]["phase"]), "Succeeded" | "Failed");
        (!has_ended && !names.is_empty()).then(|| Self { config_maps: names.into_iter().map(Box::from).collect() })
    }

    fn index(&self) -> Vec<String> {
        self.config_maps.iter().map(ToString::to_string).collect()
    }
}
