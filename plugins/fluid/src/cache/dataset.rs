//! PersistentVolumeClaims, and the Datasets that they refer to.

use podsmith_api::json::text;
use podsmith_api::resources::CLAIM;
use podsmith_api::{Cached, Object, Place, Source};
use serde_json::Value;

use super::fluid_kind;
use crate::keys::MANAGED_BY;

const WORKER_PREFIX: &str = "fluid.io/s-";
const FUSE_PREFIX: &str = "fluid.io/f-";

static OWN_CLAIMS: Source<Claim> = Source::labelled(CLAIM, "fluid.io/dataset-id");
static WRAPPED_CLAIMS: Source<Claim> = Source::labelled(CLAIM, "fluid.io/managed-by,!fluid.io/dataset-id");
/// The claims that Fluid created, and existing claims that it wrapped.
pub static CLAIMS: [&Source<Claim>; 2] = [&OWN_CLAIMS, &WRAPPED_CLAIMS];
pub static DATASETS: Source<Dataset> = Source::all(fluid_kind("Dataset", "datasets"));

pub struct Claim {
    /// The Dataset's name, or `None` for an ordinary claim.
    pub dataset: Option<Box<str>>,
}

impl Cached for Claim {
    fn read(json: Value) -> Option<Self> {
        let claim = Object::new(&json);
        let is_fluids = || claim.entries(Place::Label).any(|(key, _)| key.starts_with(WORKER_PREFIX));
        let named = claim.get(&MANAGED_BY).or(claim.label("fluid.io/wrapped-by"));
        Some(Self { dataset: named.or_else(|| is_fluids().then(|| claim.name())).map(Box::from) })
    }
}

pub struct Dataset {
    pub name: Box<str>,
    pub is_bound: bool,
    /// Empty until a runtime is bound to the Dataset.
    pub runtime_type: Box<str>,
    /// The label of the nodes that cache it.
    pub worker_label: Box<str>,
    /// The label of the nodes on which its fuse daemon runs.
    pub fuse_label: Box<str>,
}

impl Cached for Dataset {
    fn read(json: Value) -> Option<Self> {
        let dataset = Object::new(&json);
        let label = |prefix: &str| {
            let readable = format!("{prefix}{}-{}", dataset.namespace(), dataset.name());
            if readable.len() < 63 { readable.into() } else { format!("{prefix}{}", dataset.uid()).into() }
        };
        Some(Self {
            name: dataset.name().into(),
            is_bound: !matches!(text(&json["status"]["phase"]), "" | "NotBound"),
            runtime_type: text(&json["status"]["runtimes"][0]["type"]).into(),
            worker_label: label(WORKER_PREFIX),
            fuse_label: label(FUSE_PREFIX),
        })
    }
}
