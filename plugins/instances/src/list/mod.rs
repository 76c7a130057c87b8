//! The annotation `podsmith.dev/instances`, read and checked as far as it can be without its workload.

mod container;
mod entry;
mod kubernetes;
mod layout;
mod memo;
mod ordinals;
mod rules;
#[cfg(test)]
mod tests;

use podsmith_api::{Error, Refusal, Result};
use serde_json::Value;

pub use memo::Memo;
pub use ordinals::Span;
pub use rules::SPREAD_IDENTITY;

use crate::keys::INSTANCES;
use crate::setting::{PodField, Setting, Slot};

/// Each template costs a preview at every apply.
pub const MAX_TEMPLATES: usize = 256;

/// A workload's instance templates.
#[derive(Debug, Default)]
pub struct List {
    pub templates: Vec<Template>,
    /// Every listed span with the index of its template, sorted.
    listed: Vec<(Span, usize)>,
}

/// One entry of the list.
#[derive(Debug)]
pub struct Template {
    pub name: String,
    /// The ordinals that it lists, sorted.
    pub ordinals: Vec<Span>,
    /// How many pods it takes, if it lists no ordinals; else 0.
    pub replicas: u32,
    pub settings: Vec<Setting>,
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
            match (entry::read(value), value["name"].as_str()) {
                (Ok(template), _) => list.templates.push(template),
                (Err(mistake), Some(name)) => {
                    refusals.push(in_entry(&format!("template {:?}", shortened(name)), mistake))
                }
                (Err(mistake), None) => refusals.push(in_entry(&format!("entry {}", index + 1), mistake)),
            }
        }
        for (index, template) in list.templates.iter().enumerate() {
            list.listed.extend(template.ordinals.iter().map(|span| (*span, index)));
        }
        list.listed.sort_unstable();
        refusals.extend(list.clashes());
        Error::unless_empty(refusals).map(|()| list)
    }

    /// The index of the template that has this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.templates.iter().position(|template| template.name == name)
    }

    fn clashes(&self) -> Vec<Refusal> {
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
        if let Some([(_, first), (span, second)]) =
            self.listed.windows(2).find(|pair| pair[1].0.first <= pair[0].0.last)
        {
            let problem = format!("ordinal {} is in template {:?} too", span.first, self.templates[*first].name);
            refusals.push(self.templates[*second].refuse(problem, "a pod has one template, so list it in only one"));
        }
        refusals
    }
}

impl Template {
    /// What it sets a field of the pod to.
    pub fn get(&self, field: PodField) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.slot == Slot::Pod(field))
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

/// A refusal of the list as a whole.
pub fn refuse(problem: impl Into<String>, fix: impl Into<String>) -> Refusal {
    Refusal::new(INSTANCES.field(), problem, fix)
}

fn document(text: &str) -> Result<Value, Refusal> {
    podsmith_yaml::strict(text).map_err(|error| refuse(error.to_string(), ""))
}

fn in_entry(entry: &str, mistake: Refusal) -> Refusal {
    let located = Refusal { fix: String::new(), ..mistake };
    refuse(format!("{entry}: {located}"), mistake.fix)
}

/// As much of a user's text as a message should show.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}
