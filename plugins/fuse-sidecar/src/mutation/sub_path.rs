//! Works out a mount's `subPath` or `subPathExpr` as far as admission can.
//!
//! The helper mounts the sub-path itself, so that it can do so again after a crash. Values that only the kubelet knows
//! go to the sidecar, under names that podsmith chooses.

use podsmith_api::expansion::{Token, tokens};
use podsmith_api::json::{items, text};
use podsmith_api::names::{is_data_key, stays_inside};
use podsmith_api::{Refusal, names};
use podsmith_fuse_layout::{Segment, VARIABLE_PREFIX};
use serde_json::{Value, json};

use super::mounts::Mount;

/// Bounds the expansion, which can grow exponentially when variables refer to each other.
const MAX_REFERENCES: usize = 64;
const MAX_LENGTH: usize = 4096;
/// The sidecar gets a copy of a variable for each `envFrom` entry that could hold it.
const MAX_ENV_FROM: usize = 64;

pub struct SubPath {
    pub segments: Vec<Segment>,
    /// The variables that the sidecar needs in order to expand the rest.
    pub env: Vec<Value>,
}

/// Reads the mount's sub-path. `view` makes the names of the sidecar's variables unique to this mount.
pub fn read(mount: Mount<'_>, view: &str) -> Result<SubPath, Refusal> {
    let (plain, expression) = (text(&mount.json["subPath"]), text(&mount.json["subPathExpr"]));
    let field = if expression.is_empty() { "subPath" } else { "subPathExpr" };
    let refuse = |problem: String, fix: &str| Refusal::new(mount.field(field), problem, fix);
    // The API server validates these fields after admission, when podsmith has removed them, so validate them here.
    if !plain.is_empty() && !expression.is_empty() {
        return Err(refuse("cannot stand beside subPath".into(), "remove one of them"));
    }
    let sub_path = SubPath { segments: Vec::new(), env: Vec::new() };
    let mut expander = Expander { mount, view, references: 0, length: 0, sub_path };
    let read = expander.push_text(plain).and_then(|()| expander.expand(expression, None));
    read.map_err(|(problem, fix)| refuse(problem, fix))?;
    if !stays_inside(&display(&expander.sub_path.segments)) {
        return Err(refuse("leads out of the volume".into(), "write a relative path without .."));
    }
    Ok(expander.sub_path)
}

/// The sub-path, with `$(NAME)` for what is not known yet.
pub fn display(segments: &[Segment]) -> String {
    let show = |segment: &Segment| match segment {
        Segment::Text(text) => text.clone(),
        Segment::Variable { name, .. } => format!("$({name})"),
    };
    segments.iter().map(show).collect()
}

type ExpansionError = (String, &'static str);

struct Expander<'a> {
    mount: Mount<'a>,
    view: &'a str,
    references: usize,
    length: usize,
    sub_path: SubPath,
}

impl Expander<'_> {
    /// Expands `text`. If it is a variable's value, `within` is that variable's index, and only earlier variables are
    /// visible.
    fn expand(&mut self, text: &str, within: Option<usize>) -> Result<(), ExpansionError> {
        for token in tokens(text) {
            match token {
                Token::Text(text) => self.push_text(text)?,
                Token::Reference(name) => self.reference(name, within)?,
            }
        }
        Ok(())
    }

    fn push_text(&mut self, text: &str) -> Result<(), ExpansionError> {
        self.length += text.len();
        if self.length > MAX_LENGTH {
            return Err((format!("is longer than {MAX_LENGTH} bytes"), "shorten it"));
        }
        match self.sub_path.segments.last_mut() {
            Some(Segment::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.sub_path.segments.push(Segment::Text(text.into())),
        }
        Ok(())
    }

    fn reference(&mut self, name: &str, within: Option<usize>) -> Result<(), ExpansionError> {
        self.references += 1;
        if self.references > MAX_REFERENCES {
            return Err((format!("depends on more than {MAX_REFERENCES} variables"), "simplify it"));
        }
        let env = self.mount.container.env();
        let sources = match self.mount.variable(name, within.unwrap_or(env.len())) {
            Some(position) if env[position]["valueFrom"].is_object() => {
                vec![self.source_for_sidecar(&env[position]["valueFrom"])]
            }
            Some(position) => {
                return match text(&env[position]["value"]) {
                    "" if within.is_none() => Err((format!("the variable {name:?} is empty"), "give it a value")),
                    value => self.expand(value, Some(position)),
                };
            }
            None if items(&self.mount.container.json()["envFrom"]).len() > MAX_ENV_FROM => {
                let problem = format!("{name:?} is not in env, and envFrom has over {MAX_ENV_FROM} entries to look in");
                return Err((problem, "add the variable under env"));
            }
            None => self.env_from_sources(name),
        };
        if sources.is_empty() {
            return match within {
                Some(_) => self.push_text(&format!("$({name})")),
                None => Err((format!("the container has no variable {name:?}"), "add it under env")),
            };
        }
        let mut from = Vec::new();
        for source in sources {
            let copy = format!("{VARIABLE_PREFIX}{}_{}", names::digest(&[self.view]), self.sub_path.env.len());
            self.sub_path.env.push(json!({"name": copy, "valueFrom": source}));
            from.push(copy);
        }
        self.sub_path.segments.push(Segment::Variable { name: name.into(), from });
        Ok(())
    }

    /// Copies a `valueFrom` for the sidecar. A `resourceFieldRef` has to name the app's container there.
    fn source_for_sidecar(&self, source: &Value) -> Value {
        let mut source = source.clone();
        if let Some(Value::Object(resource)) = source.get_mut("resourceFieldRef")
            && resource.get("containerName").and_then(Value::as_str).is_none_or(str::is_empty)
        {
            resource.insert("containerName".into(), self.mount.container.name().into());
        }
        source
    }

    /// The `envFrom` entries that could hold the variable, the winning one first.
    fn env_from_sources(&self, name: &str) -> Vec<Value> {
        let source = |entry: &Value| {
            let key = name.strip_prefix(text(&entry["prefix"])).filter(|key| is_data_key(key))?;
            let kinds = [("configMapRef", "configMapKeyRef"), ("secretRef", "secretKeyRef")];
            let (whole, single) = kinds.into_iter().find(|(whole, _)| entry[whole].is_object())?;
            Some(json!({single: {"name": entry[whole]["name"], "key": key, "optional": true}}))
        };
        items(&self.mount.container.json()["envFrom"]).iter().rev().filter_map(source).collect()
    }
}
