//! Adds terms to a pod's node affinity. Adding the same terms again changes nothing.

use std::borrow::Cow;

use podsmith_api::json::{items, size, text};
use podsmith_api::{Patch, Pod, Refusal, path};
use serde_json::{Value, json};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const EXPRESSIONS: &str = "matchExpressions";
/// Limits the required terms, whose number each dataset multiplies by its number of alternatives.
const MAX_TERMS: usize = 1024;
/// Limits what the datasets add to the terms, since each adds to every term and may copy it.
const MAX_ADDED_VALUES: usize = 100_000;

pub struct Affinity<'a> {
    required: Cow<'a, [Value]>,
    preferred: Cow<'a, [Value]>,
    added_values: usize,
}

impl<'a> Affinity<'a> {
    pub fn of(pod: Pod<'a>) -> Self {
        let node_affinity = &pod.spec()["affinity"]["nodeAffinity"];
        Self {
            required: items(&node_affinity[REQUIRED]["nodeSelectorTerms"]).into(),
            preferred: items(&node_affinity[PREFERRED]).into(),
            added_values: 0,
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
            |term: &Value| !items(&term[EXPRESSIONS]).is_empty() || !items(&term["matchFields"]).is_empty();
        let mut existing = self.required.iter().filter(|term| is_non_empty(term)).peekable();
        let Some((last, others)) = alternatives.split_last() else { return Ok(()) };
        if existing.peek().is_some() && existing.all(is_met) {
            return Ok(());
        }
        let max_terms = MAX_TERMS.max(self.required.len());
        let mut existing = std::mem::take(&mut self.required).into_owned();
        existing.retain(is_non_empty);
        if existing.is_empty() {
            existing.push(Value::Null);
        }
        let (mut terms, new_values) = (Vec::new(), alternatives.iter().flatten().map(size).sum::<usize>());
        for term in existing {
            if is_met(&term) {
                terms.push(term);
            } else {
                self.added_values += new_values + others.iter().map(|_| size(&term)).sum::<usize>();
                terms.extend(others.iter().map(|expressions| with_expressions(term.clone(), expressions)));
                terms.push(with_expressions(term, last));
            }
            let problem = if terms.len() > max_terms {
                format!("with its datasets' requirements it would have over {MAX_TERMS} terms")
            } else if self.added_values > MAX_ADDED_VALUES {
                format!("its datasets' requirements would add over {MAX_ADDED_VALUES} values to it")
            } else {
                continue;
            };
            let field = path!["spec", "affinity", "nodeAffinity", REQUIRED];
            return Err(Refusal::new(field, problem, "mark fewer datasets as required"));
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

fn with_expressions(mut term: Value, more: &[Value]) -> Value {
    let missing: Vec<_> = more.iter().filter(|it| !items(&term[EXPRESSIONS]).contains(it)).cloned().collect();
    match &mut term[EXPRESSIONS] {
        Value::Array(expressions) => expressions.extend(missing),
        other => *other = missing.into(),
    }
    term
}
