//! Whether a gang may preempt other pods.

use podsmith_api::resources::PRIORITY_CLASS;
use podsmith_api::{Cached, Cluster, Result, Source};
use serde_json::Value;

/// Every PriorityClass.
pub static PRIORITY_CLASSES: Source<PriorityClass> = Source::all(PRIORITY_CLASS);

pub struct PriorityClass {
    value: i64,
    is_default: bool,
    preempts: bool,
}

impl Cached for PriorityClass {
    fn read(json: Value) -> Option<Self> {
        Some(Self {
            value: json["value"].as_i64().unwrap_or(0),
            is_default: json["globalDefault"] == true,
            preempts: json["preemptionPolicy"] != "Never",
        })
    }
}

/// Whether pods of this class may preempt, and some pod could have a lower priority.
pub fn can_preempt(class: Option<&str>, cluster: Cluster<'_>) -> Result<bool> {
    let classes = cluster.list(&PRIORITY_CLASSES, "")?;
    let default = classes.iter().find(|class| class.is_default).cloned();
    // A pod that names no class has the default one, or else priority 0.
    let lowest = classes.iter().map(|class| class.value).chain(default.is_none().then_some(0)).min().unwrap_or(0);
    let own = class.map_or(Ok(default), |name| cluster.get(&PRIORITY_CLASSES, "", name))?;
    Ok(own.map_or(lowest < 0, |own| own.preempts && own.value > lowest))
}
