//! Script ConfigMaps, and the pods that mount them.

use podsmith_api::json::text;
use podsmith_api::resources::{CONFIG_MAP, POD};
use podsmith_api::{Cached, Object, Pod, Source};
use serde_json::Value;

use crate::keys::SCRIPT;
use crate::scripts::Script;

/// Only podsmith's own are watched.
pub static SCRIPTS: Source<StoredScript> = Source::labelled(CONFIG_MAP, SCRIPT.name);
/// For dry runs. No ConfigMap follows one, so its having found none must not be remembered for a real pod.
pub static REHEARSED_SCRIPTS: Source<StoredScript> = Source::all(CONFIG_MAP);
pub static PODS: Source<InjectedPod> = Source::labelled(POD, "done.sidecar.fluid.io/inject=true");

/// A ConfigMap that has the name of a script's.
pub struct StoredScript {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Box<str>,
    /// Whether it has podsmith's label.
    pub is_ours: bool,
    /// Whether it holds podsmith's script or Fluid's.
    pub is_genuine: bool,
}

impl Cached for StoredScript {
    fn read(json: Value) -> Option<Self> {
        let stored = Object::new(&json);
        let script = Script::of_config_map(stored.name())?;
        Some(Self {
            name: stored.name().into(),
            uid: stored.uid().into(),
            version: text(&json["metadata"]["resourceVersion"]).into(),
            is_ours: stored.get(&SCRIPT).is_some(),
            is_genuine: script.recognises(text(&json["data"][script.file])),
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
