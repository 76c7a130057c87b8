//! Turns recorded edits into RFC 6902 operations, while applying them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::lookup::ListLookup;
use super::{Edit, MAX_SHIFTS, Patch, env_order, writer};
use crate::json::{self, Lookup};
use crate::{Path, Segment};

/// An edit that does not fit the object.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot patch {field}: {problem}")]
pub struct ApplyError {
    /// The edit's field.
    pub field: Path,
    /// Why it cannot be applied.
    pub problem: &'static str,
}

/// A JSON patch under construction, kept as text so that no value is ever cloned.
#[derive(Debug, Clone, Default)]
pub struct Operations {
    /// The operations, separated by commas.
    text: Vec<u8>,
    count: usize,
    /// Valid for one call of [`apply`](Self::apply), since the next may get another object.
    lists: ListLookup,
}

impl Operations {
    /// Applies a patch to `object`, and records the operations that do the same. Returns whether anything changed.
    ///
    /// # Errors
    /// An edit that names a missing list item, or goes through a value of the wrong type. Earlier edits stay.
    pub fn apply(&mut self, patch: Patch, object: &mut Value) -> Result<bool, ApplyError> {
        self.lists = ListLookup::default();
        let before = self.count;
        let mut pointer = String::with_capacity(96);
        let mut changed_env: HashMap<Path, (usize, HashSet<String>)> = HashMap::new();
        for (field, edit) in patch.edits {
            let (variable, count) = (edited_variable(&field, &edit), self.count);
            pointer.clear();
            if let Err(problem) = self.descend(object, field.segments(), edit, &mut pointer) {
                return Err(ApplyError { field, problem });
            }
            if let Some((env, name)) = variable.filter(|_| self.count > count) {
                changed_env.entry(env.to_vec().into()).or_insert_with(|| (count, HashSet::new())).1.insert(name);
            }
        }
        // In the order of their first changes, so that the patch is the same every time.
        let mut changed_env = Vec::from_iter(changed_env);
        changed_env.sort_unstable_by_key(|(_, (first_change, _))| *first_change);
        for (field, (_, changed)) in changed_env {
            pointer.clear();
            let ordered = self.descend(object, field.segments(), Edit::OrderVariables { changed }, &mut pointer);
            ordered.map_err(|problem| ApplyError { field, problem })?;
        }
        Ok(self.count > before)
    }

    /// How many operations there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The JSON patch.
    pub fn to_json(&self) -> Vec<u8> {
        [b"[", self.text.as_slice(), b"]"].concat()
    }

    fn order_env(&mut self, env: &mut Value, changed: &HashSet<String>, pointer: &mut String) -> EditResult {
        let list = env.as_array_mut().ok_or(NOT_A_LIST)?;
        let Some(order) = env_order::order(list, |name| changed.contains(name)) else { return Ok(()) };
        let moves: Vec<_> = env_order::moves(&order).take(MAX_SHIFTS + 1).collect();
        if moves.len() > MAX_SHIFTS {
            let ordered = order.iter().map(|index| list[*index].clone()).collect();
            return self.replace(env, ordered, pointer);
        }
        let length = pointer.len();
        for (from, to) in moves {
            push_index(pointer, from);
            self.record("remove", pointer, None)?;
            pointer.truncate(length);
            let item = list.remove(from);
            self.insert(list, to, item, pointer)?;
            pointer.truncate(length);
        }
        Ok(())
    }

    fn descend(&mut self, node: &mut Value, segments: &[Segment], edit: Edit, pointer: &mut String) -> EditResult {
        let Some((segment, rest)) = segments.split_first() else { return self.edit_existing(node, edit, pointer) };
        let removes_here = rest.is_empty() && matches!(edit, Edit::Remove);
        match (node, segment) {
            (Value::Object(map), Segment::Key(key)) => {
                push_key(pointer, key);
                match json::get_mut(map, key).filter(|child| !child.is_null()) {
                    Some(_) if removes_here => {
                        self.record("remove", pointer, None)?;
                        map.remove(key.as_ref());
                    }
                    Some(child) => self.descend(child, rest, edit, pointer)?,
                    None => {
                        if let Some(value) = build(rest, edit)? {
                            self.record("add", pointer, Some(&value))?;
                            map.insert(key.to_string(), value);
                        }
                    }
                }
                Ok(())
            }
            (Value::Array(list), Segment::Index(_) | Segment::Named(_)) => {
                let Some(position) = self.lists.position(pointer, list, segment) else {
                    return if matches!(edit, Edit::Remove) { Ok(()) } else { Err(NO_SUCH_ITEM) };
                };
                push_index(pointer, position);
                if !removes_here {
                    return self.descend(&mut list[position], rest, edit, pointer);
                }
                self.record("remove", pointer, None)?;
                list.remove(position);
                Ok(())
            }
            (_, Segment::Key(_)) => Err("a parent is not a map"),
            (_, _) => Err("a parent is not a list"),
        }
    }

    fn edit_existing(&mut self, node: &mut Value, edit: Edit, pointer: &mut String) -> EditResult {
        match edit {
            Edit::Set(value) => self.replace(node, value, pointer),
            Edit::SetIfAbsent(_) => Ok(()),
            Edit::Remove => Err("the whole object cannot be removed"),
            Edit::Add { item, identity, position } => {
                let list = node.as_array_mut().ok_or(NOT_A_LIST)?;
                match self.lists.find(pointer, list, &item, identity) {
                    Some(_) => Ok(()),
                    None => self.insert(list, position, item, pointer),
                }
            }
            Edit::OrderVariables { changed } => self.order_env(node, &changed, pointer),
            Edit::Put { item, identity } => {
                let list = node.as_array_mut().ok_or(NOT_A_LIST)?;
                match self.lists.find(pointer, list, &item, Some(identity)) {
                    Some(position) => {
                        push_index(pointer, position);
                        self.replace(&mut list[position], item, pointer)
                    }
                    None => self.insert(list, usize::MAX, item, pointer),
                }
            }
        }
    }

    fn replace(&mut self, node: &mut Value, value: Value, pointer: &str) -> EditResult {
        if *node != value {
            self.record("replace", pointer, Some(&value))?;
            *node = value;
        }
        Ok(())
    }

    fn insert(&mut self, list: &mut Vec<Value>, position: usize, item: Value, pointer: &mut String) -> EditResult {
        if position < list.len() {
            push_index(pointer, position);
        } else {
            pointer.push_str("/-");
        }
        self.record("add", pointer, Some(&item))?;
        list.insert(position.min(list.len()), item);
        Ok(())
    }

    fn record(&mut self, op: &str, pointer: &str, value: Option<&Value>) -> EditResult {
        let before = self.text.len();
        if self.count == 0 {
            self.text.reserve(INITIAL_CAPACITY);
        } else {
            self.text.push(b',');
        }
        if writer::write_operation(&mut self.text, op, pointer, value).is_err() {
            self.text.truncate(before);
            return Err("there is no memory for it");
        }
        self.count += 1;
        self.lists.invalidate(pointer, value.filter(|_| op == "replace"));
        Ok(())
    }
}

type EditResult = Result<(), &'static str>;

/// Enough for a patch that adds a few containers.
const INITIAL_CAPACITY: usize = 6 << 10;
const NO_SUCH_ITEM: &str = "the list has no such entry";
const NOT_A_LIST: &str = "it is not a list";

/// Builds the value to add where a parent is missing: the edit's value, wrapped in a map for each key in `rest`.
fn build(rest: &[Segment], edit: Edit) -> Result<Option<Value>, &'static str> {
    let leaf = match edit {
        Edit::Remove | Edit::OrderVariables { .. } => return Ok(None),
        Edit::Set(value) | Edit::SetIfAbsent(value) if value.is_null() => return Ok(None),
        Edit::Set(value) | Edit::SetIfAbsent(value) => value,
        Edit::Add { item, .. } | Edit::Put { item, .. } => Value::Array(vec![item]),
    };
    let wrap = |value, segment: &Segment| match segment {
        Segment::Key(key) => Ok(Value::Object(Map::from_iter([(key.to_string(), value)]))),
        Segment::Index(_) | Segment::Named(_) => Err(NO_SUCH_ITEM),
    };
    rest.iter().rev().try_fold(leaf, wrap).map(Some)
}

/// The `env` list and the name of the variable that an edit adds or replaces.
fn edited_variable<'p>(field: &'p Path, edit: &Edit) -> Option<(&'p [Segment], String)> {
    let (list, variable) = match (edit, field.segments()) {
        (Edit::Add { item, identity: Some(_), .. } | Edit::Put { item, .. }, list)
        | (Edit::Set(item), [list @ .., Segment::Index(_) | Segment::Named(_)]) => (list, item),
        _ => return None,
    };
    matches!(list, [.., Segment::Key(key)] if key == "env").then(|| (list, json::text(variable.at("name")).to_owned()))
}

fn push_key(pointer: &mut String, mut key: &str) {
    pointer.push('/');
    while let Some(position) = key.bytes().position(|byte| byte == b'~' || byte == b'/') {
        let (plain, rest) = key.split_at(position);
        pointer.extend([plain, if rest.starts_with('~') { "~0" } else { "~1" }]);
        key = &rest[1..];
    }
    pointer.push_str(key);
}

fn push_index(pointer: &mut String, index: usize) {
    pointer.extend(["/", itoa::Buffer::new().format(index)]);
}
