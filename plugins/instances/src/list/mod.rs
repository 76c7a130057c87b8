//! The annotation `podsmith.dev/instances`, read and checked as far as it can be without its workload.

mod cache;
mod container;
mod fallback;
mod kubernetes;
mod layout;
mod ordinals;
mod share;
mod template;
mod template_spec;
#[cfg(test)]
mod tests;
mod validation;

use std::collections::HashMap;

use podsmith_api::{Error, Refusal, Result, closest_match};
use serde_json::Value;

pub use cache::ListCache;
pub use layout::Layout;
use ordinals::OrdinalRange;
use share::Split;
pub use template::Template;
pub use validation::SPREAD_IDENTITY;

use crate::keys::INSTANCES;
use crate::setting::PodField;

/// Each template costs a preview at every apply.
pub const MAX_TEMPLATES: usize = 256;

/// A workload's instance templates.
#[derive(Debug, Default)]
pub struct List {
    pub templates: Vec<Template>,
    pub split: Split,
    /// For `kubectl apply`: fields that podsmith does not know and passes on.
    pub warnings: Vec<String>,
    /// Every listed range with the index of its template, sorted.
    listed: Vec<(OrdinalRange, usize)>,
    /// For each of `listed`, how many ordinals the ranges before it have.
    listed_before: Vec<u64>,
    /// The index of each template, by name.
    positions: HashMap<String, usize>,
    /// The index of each template's fallback.
    fallbacks: Vec<Option<usize>>,
}

impl List {
    #[cfg(test)]
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(&document(text)?)
    }

    /// A refusal's field is the annotation, and its problem names the entry.
    fn read(document: &Value) -> Result<Self> {
        let entries = match document {
            Value::Null => return Ok(Self::default()),
            Value::Array(entries) => entries,
            _ => return Err(refuse("is not a list", "start each template with \"- name:\"").into()),
        };
        if entries.len() > MAX_TEMPLATES {
            let problem = format!("has {} templates, and the limit is {MAX_TEMPLATES}", entries.len());
            return Err(refuse(problem, "let pods that are alike share one, with ordinals or replicas").into());
        }
        let (mut list, mut refusals) = (Self::default(), Vec::new());
        for (index, value) in entries.iter().enumerate() {
            let unknown = kubernetes::UnknownFields::default();
            match (template_spec::read(value, &unknown), value["name"].as_str()) {
                (Ok(template), _) => {
                    list.warnings.extend(unknown.warnings(&template.name));
                    list.templates.push(template);
                }
                (Err(refusal), Some(name)) => {
                    refusals.push(in_entry(&format!("template {:?}", truncated(name)), refusal))
                }
                (Err(refusal), None) => refusals.push(in_entry(&format!("entry {}", index + 1), refusal)),
            }
        }
        for (index, template) in list.templates.iter().enumerate() {
            list.listed.extend(template.ordinals.iter().map(|range| (*range, index)));
        }
        list.listed.sort_unstable();
        let lengths = list.listed.iter().map(|(range, _)| range.len());
        list.listed_before = lengths.scan(0, |sum, length| Some(std::mem::replace(sum, *sum + length))).collect();
        list.positions = list.templates.iter().map(|template| template.name.clone()).zip(0..).collect();
        let fallback = |template: &Template| list.position(template.fallback.as_ref()?.template.as_ref()?);
        list.fallbacks = list.templates.iter().map(fallback).collect();
        refusals.extend(list.duplicates());
        let percent: u32 = list.templates.iter().map(|template| u32::from(template.share.percent)).sum();
        if percent > 100 {
            refusals.push(refuse(format!("the percentages add up to {percent}%"), "lower them to at most 100% in all"));
        }
        Error::unless_empty(refusals)?;
        Error::unless_empty((0..list.templates.len()).filter_map(|index| list.check_fallback(index)).collect())?;
        list.split = Split::new(list.templates.iter().map(|template| template.share).collect());
        Ok(list)
    }

    /// The template that this one falls back to. `None` for the base, and for a template with no fallback.
    pub fn fallback_of(&self, index: usize) -> Option<usize> {
        self.fallbacks[index]
    }

    /// The template's fallback, then that one's, and so on. It ends even if they form a cycle.
    fn fallback_chain(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.fallback_of(index), |index| self.fallback_of(*index)).take(self.templates.len())
    }

    fn check_fallback(&self, index: usize) -> Option<Refusal> {
        let template = &self.templates[index];
        let (name, target) = (&template.fallback.as_ref()?.template, self.fallback_of(index));
        let target = target.map(|target| &self.templates[target]);
        let has_claims = |template: &Template| template.get(PodField::Claims).is_some();
        let (problem, fix) = if let (Some(name), None) = (name, target) {
            let fix = match closest_match(name, self.templates.iter().map(|other| other.name.as_str())) {
                Some(known) => format!("did you mean {known:?}?"),
                None => "name one in this list, or leave it out to fall back to the base".to_owned(),
            };
            (format!("fallback.template: there is no template {:?}", truncated(name)), fix)
        } else if self.fallback_chain(index).any(|other| other == index) {
            ("fallback.template: leads back to this template".into(), "remove one fallback of the cycle".into())
        } else if has_claims(template) || target.is_some_and(has_claims) {
            let problem = "fallback: a pod keeps its claims, so it cannot move from or to a template that has \
                           volumeClaimTemplates";
            (problem.into(), "remove the fallback, or the volumeClaimTemplates".into())
        } else if target.is_some_and(|target| target.instance_name().is_some()) {
            let problem = "fallback.template: that template has an instanceName, which only one pod can have";
            (problem.into(), "name another template".into())
        } else {
            return None;
        };
        Some(template.refuse(problem, fix))
    }

    /// The index of the template that has this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    fn duplicates(&self) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (index, template) in self.templates.iter().enumerate() {
            let earlier = &self.templates[..index];
            if earlier.iter().any(|other| other.name == template.name) {
                refusals.push(template.refuse("an earlier template has the same name", "rename one of them"));
            }
            if let Some(name) = template.instance_name()
                && let Some(other) = earlier.iter().find(|other| other.instance_name() == Some(name))
            {
                let problem = format!("template {:?} has the instanceName {name:?} too", other.name);
                refusals.push(template.refuse(problem, "change one of them"));
            }
        }
        if let Some([(_, first), (range, second)]) =
            self.listed.windows(2).find(|pair| pair[1].0.first <= pair[0].0.last)
        {
            let problem = format!("ordinal {} is in template {:?} too", range.first, self.templates[*first].name);
            refusals.push(self.templates[*second].refuse(problem, "a pod has one template, so list it in only one"));
        }
        refusals
    }
}

/// A refusal of the list as a whole.
pub fn refuse(problem: impl Into<String>, fix: impl Into<String>) -> Refusal {
    Refusal::new(INSTANCES.field(), problem, fix)
}

fn document(text: &str) -> Result<Value, Refusal> {
    podsmith_yaml::strict(text).map_err(|error| refuse(error.to_string(), ""))
}

fn in_entry(entry: &str, refusal: Refusal) -> Refusal {
    let located = Refusal { fix: String::new(), ..refusal };
    refuse(format!("{entry}: {located}"), refusal.fix)
}

/// As much of a user's text as a message should show.
fn truncated(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}
