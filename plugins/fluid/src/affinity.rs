//! Adds terms to a pod's node affinity. Adding the same terms again changes nothing.

use std::borrow::Cow;

use podsmith_api::json::{items, text};
use podsmith_api::{Patch, Pod, Refusal, path};
use serde_json::{Value, json};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const EXPRESSIONS: &str = "matchExpressions";
/// Limits the required terms, whose number each dataset multiplies by its number of alternatives.
const MAX_TERMS: usize = 1024;

pub struct Affinity<'a> {
    required: Cow<'a, [Value]>,
    preferred: Cow<'a, [Value]>,
}

impl<'a> Affinity<'a> {
    pub fn of(pod: Pod<'a>) -> Self {
        let node_affinity = &pod.spec()["affinity"]["nodeAffinity"];
        Self {
            required: items(&node_affinity[REQUIRED]["nodeSelectorTerms"]).into(),
            preferred: items(&node_affinity[PREFERRED]).into(),
        }
    }

    /// The node label keys that the terms use.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let terms = self.required.iter().chain(self.preferred.iter().map(|term| &term["preference"]));
        terms.flat_map(|term| items(&term[EXPRESSIONS])).map(|expression| text(&expression["key"]))
    }

    /// Appends the preferred terms that the pod lacks. A term that is passed twice is kept twice, since weights add up.
    pub fn prefer(&mut self, terms: Vec<Value>) {
        let mut unmatched: Vec<_> = self.preferred.iter().collect();
        let is_new = |term: &Value| {
            let position = unmatched.iter().position(|existing| *existing == term);
            position.map(|position| unmatched.swap_remove(position)).is_none()
        };
        let new: Vec<_> = terms.into_iter().filter(is_new).collect();
        if !new.is_empty() {
            self.preferred.to_mut().extend(new);
        }
    }

    /// Adds a requirement to the existing ones: a node has to match every expression of at least one alternative.
    pub fn require(&mut self, alternatives: &[Vec<Value>]) -> Result<(), Refusal> {
        let is_met = |term: &Value| {
            alternatives.iter().any(|all| all.iter().all(|expression| items(&term[EXPRESSIONS]).contains(expression)))
        };
        let is_non_empty =
            |term: &&Value| !items(&term[EXPRESSIONS]).is_empty() || !items(&term["matchFields"]).is_empty();
        let mut existing: Vec<_> = self.required.iter().filter(is_non_empty).collect();
        if alternatives.is_empty() || (!existing.is_empty() && existing.iter().all(|term| is_met(term))) {
            return Ok(());
        }
        if existing.is_empty() {
            existing.push(&Value::Null);
        }
        let mut terms = Vec::new();
        for term in existing {
            if is_met(term) {
                terms.push(term.clone());
            } else {
                terms.extend(alternatives.iter().map(|expressions| with_expressions(term, expressions)));
            }
            if terms.len() > MAX_TERMS.max(self.required.len()) {
                let problem = format!("with its datasets' requirements it would have over {MAX_TERMS} terms");
                let field = path!["spec", "affinity", "nodeAffinity", REQUIRED];
                return Err(Refusal::new(field, problem, "mark fewer datasets as required"));
            }
        }
        self.required = terms.into();
        Ok(())
    }

    /// Writes the changed lists to the patch.
    pub fn save(self, patch: &mut Patch) {
        if let Cow::Owned(terms) = self.required {
            patch.set(path!["spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"], terms);
        }
        if let Cow::Owned(terms) = self.preferred {
            patch.set(path!["spec", "affinity", "nodeAffinity", PREFERRED], terms);
        }
    }
}

/// The expression for nodes that have a label.
pub fn has_label(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}

/// A preferred term of one expression.
pub fn preference(weight: i32, expression: Value) -> Value {
    // `json!` would copy the expression.
    Value::from_iter([("weight", weight.into()), ("preference", Value::from_iter([(EXPRESSIONS, vec![expression])]))])
}

fn with_expressions(term: &Value, more: &[Value]) -> Value {
    let existing = items(&term[EXPRESSIONS]);
    let expressions = existing.iter().chain(more.iter().filter(|expression| !existing.contains(expression)));
    let mut term = term.as_object().cloned().unwrap_or_default();
    term.insert(EXPRESSIONS.into(), expressions.cloned().collect());
    term.into()
}
