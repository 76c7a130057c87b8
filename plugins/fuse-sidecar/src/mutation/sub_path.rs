//! Works out a mount's `subPath` or `subPathExpr` as far as admission can.
//!
//! The helper mounts the sub-path itself, so that it can do so again after a crash. Values that only the kubelet knows
//! go to the sidecar, under names that podsmith chooses.

use podsmith_api::names::{is_data_key, stays_inside};
use podsmith_api::{Container, Refusal, names};
use podsmith_fuse_layout::{Piece, VARIABLE_PREFIX};
use serde_json::{Value, json};

use super::mounts::Mount;
use crate::expansion::{Token, tokens};

/// Variables that refer to each other can double the work with each one.
const MAX_REFERENCES: usize = 64;
const MAX_LENGTH: usize = 4096;

pub struct SubPath {
    pub pieces: Vec<Piece>,
    /// What the sidecar needs in order to finish it.
    pub env: Vec<Value>,
}

/// `view` keeps the variables of one mount apart from another's.
pub fn read(mount: Mount<'_>, view: &str) -> Result<SubPath, Refusal> {
    let (plain, expression) = (mount.text("subPath"), mount.text("subPathExpr"));
    let field = if expression.is_empty() { "subPath" } else { "subPathExpr" };
    let refuse = |problem: String, fix: &str| Refusal::new(mount.field(field), problem, fix);
    // The API server checks these after admission, when they are no longer there.
    if !plain.is_empty() && !expression.is_empty() {
        return Err(refuse("cannot stand beside subPath".into(), "remove one of them"));
    }
    let sub_path = SubPath { pieces: Vec::new(), env: Vec::new() };
    let mut reader = Reader { container: mount.container, view, references: 0, length: 0, sub_path };
    let read = reader.text(plain).and_then(|()| reader.expand(expression, None));
    read.map_err(|(problem, fix)| refuse(problem, fix))?;
    if !stays_inside(&outline(&reader.sub_path.pieces)) {
        return Err(refuse("leads out of the volume".into(), "write a relative path without .."));
    }
    Ok(reader.sub_path)
}

/// The sub-path, with `$(NAME)` for what is not known yet.
pub fn outline(pieces: &[Piece]) -> String {
    let show = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Variable { name, .. } => format!("$({name})"),
    };
    pieces.iter().map(show).collect()
}

type Fault = (String, &'static str);

struct Reader<'a> {
    container: Container<'a>,
    view: &'a str,
    references: usize,
    length: usize,
    sub_path: SubPath,
}

impl Reader<'_> {
    /// `within` is the position of the variable whose value this is: it sees only those before it.
    fn expand(&mut self, text: &str, within: Option<usize>) -> Result<(), Fault> {
        for token in tokens(text) {
            match token {
                Token::Text(text) => self.text(text)?,
                Token::Reference(name) => self.reference(name, within)?,
            }
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), Fault> {
        self.length += text.len();
        if self.length > MAX_LENGTH {
            return Err((format!("is longer than {MAX_LENGTH} bytes"), "shorten it"));
        }
        match self.sub_path.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.sub_path.pieces.push(Piece::Text(text.into())),
        }
        Ok(())
    }

    fn reference(&mut self, name: &str, within: Option<usize>) -> Result<(), Fault> {
        self.references += 1;
        if self.references > MAX_REFERENCES {
            return Err((format!("depends on more than {MAX_REFERENCES} variables"), "simplify it"));
        }
        let env = self.container.env();
        let visible = &env[..within.unwrap_or(env.len())];
        let sources = match visible.iter().rposition(|entry| entry["name"] == name) {
            Some(position) if visible[position]["valueFrom"].is_object() => {
                vec![self.own_source(&visible[position]["valueFrom"])]
            }
            Some(position) => {
                return match visible[position]["value"].as_str().unwrap_or_default() {
                    "" if within.is_none() => Err((format!("the variable {name:?} is empty"), "give it a value")),
                    value => self.expand(value, Some(position)),
                };
            }
            None => self.bulk_sources(name),
        };
        if sources.is_empty() {
            return match within {
                Some(_) => self.text(&format!("$({name})")),
                None => Err((format!("the container has no variable {name:?}"), "add it under env")),
            };
        }
        let mut from = Vec::new();
        for source in sources {
            let copy = format!("{VARIABLE_PREFIX}{}_{}", names::digest(&[self.view]), self.sub_path.env.len());
            self.sub_path.env.push(json!({"name": copy, "valueFrom": source}));
            from.push(copy);
        }
        self.sub_path.pieces.push(Piece::Variable { name: name.into(), from });
        Ok(())
    }

    /// The same source, as another container has to name it.
    fn own_source(&self, source: &Value) -> Value {
        let mut source = source.clone();
        if let Some(Value::Object(resource)) = source.get_mut("resourceFieldRef")
            && resource.get("containerName").and_then(Value::as_str).is_none_or(str::is_empty)
        {
            resource.insert("containerName".into(), self.container.name().into());
        }
        source
    }

    /// The `envFrom` entries that could hold the variable, the winning one first.
    fn bulk_sources(&self, name: &str) -> Vec<Value> {
        let source = |entry: &Value| {
            let key = name.strip_prefix(entry["prefix"].as_str().unwrap_or_default()).filter(|key| is_data_key(key))?;
            let kinds = [("configMapRef", "configMapKeyRef"), ("secretRef", "secretKeyRef")];
            let (whole, single) = kinds.into_iter().find(|(whole, _)| entry[whole].is_object())?;
            Some(json!({single: {"name": entry[whole]["name"], "key": key, "optional": true}}))
        };
        self.container.json()["envFrom"].as_array().into_iter().flatten().rev().filter_map(source).collect()
    }
}
