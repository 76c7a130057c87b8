//! One instance template.

use podsmith_api::Refusal;
use serde_json::Value;

use super::fallback::Fallback;
use super::ordinals::OrdinalRange;
use super::refuse;
use super::share::Share;
use crate::setting::{PodField, Setting, Target};

/// One entry of the list.
#[derive(Debug)]
pub struct Template {
    pub name: String,
    /// The ordinals that it lists, sorted.
    pub ordinals: Vec<OrdinalRange>,
    /// How many pods it takes beyond those. A template has either ordinals or a share.
    pub share: Share,
    pub fallback: Option<Fallback>,
    pub settings: Vec<Setting>,
}

impl Template {
    /// What it sets a field of the pod to.
    pub fn get(&self, field: PodField) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.target == Target::Pod(field))
    }

    /// The entries that it gives for a list of the pod.
    pub fn entries(&self, field: PodField) -> &[Value] {
        self.get(field).map_or(&[], Setting::entries)
    }

    pub fn instance_name(&self) -> Option<&str> {
        self.get(PodField::InstanceName)?.value.as_str()
    }

    /// A refusal that names this template.
    pub fn refuse(&self, problem: impl std::fmt::Display, fix: impl Into<String>) -> Refusal {
        refuse(format!("template {:?}: {problem}", self.name), fix)
    }
}
