//! The one patch builder.
//!
//! A plugin records what should hold; [`Operations::apply`] turns that into RFC 6902 operations against the object as
//! it then is. That is where keys are escaped, parents are created, and edits that change nothing are dropped.

mod apply;
mod env_order;
mod lookup;
mod writer;

use std::collections::HashSet;

use serde_json::Value;

use crate::{Key, Path, Place, Segment};

pub use apply::{ApplyError, Operations};
pub use env_order::order_variables;

/// Moving or removing a list's item shifts those behind it. For more than this many, the whole list is replaced.
const MAX_SHIFTS: usize = 64;

/// The edits that a plugin wants, applied in order. A parent that is absent or `null` is created.
///
/// After [`add`](Self::add), [`insert`](Self::insert), [`put`](Self::put) or [`set`](Self::set) has changed a variable
/// in an `env` list, the list is ordered so that each `$(NAME)` of or to that variable can be expanded.
#[derive(Debug, Clone, Default)]
pub struct Patch {
    edits: Vec<(Path, Edit)>,
}

#[derive(Debug, Clone)]
enum Edit {
    Set(Value),
    SetIfAbsent(Value),
    Remove,
    Add { item: Value, identity: Option<&'static str>, position: usize },
    Put { item: Value, identity: &'static str },
    OrderVariables { changed: HashSet<String> },
}

impl Patch {
    /// Makes the field hold this value.
    pub fn set(&mut self, field: Path, value: impl Into<Value>) {
        self.edits.push((field, Edit::Set(value.into())));
    }

    /// Sets the field unless it has a value.
    pub fn set_if_absent(&mut self, field: Path, value: impl Into<Value>) {
        self.edits.push((field, Edit::SetIfAbsent(value.into())));
    }

    /// Removes the field or list item, if it is there.
    pub fn remove(&mut self, field: Path) {
        self.edits.push((field, Edit::Remove));
    }

    /// Removes from a list, which now has `items`, each one that `is_removed` accepts. It is called in order.
    pub fn remove_items(&mut self, list: Path, items: &[Value], is_removed: impl FnMut(&Value) -> bool) {
        let is_removed: Vec<_> = items.iter().map(is_removed).collect();
        let removed = || (0..items.len()).filter(|index| is_removed[*index]);
        if removed().count() > MAX_SHIFTS {
            let kept = items.iter().zip(&is_removed).filter(|(_, is_removed)| !**is_removed);
            return self.set(list, Value::from_iter(kept.map(|(item, _)| item.clone())));
        }
        removed().rev().for_each(|index| self.remove(list.child(index)));
    }

    /// Appends an item to a list, unless an equal one is there.
    pub fn append(&mut self, list: Path, item: Value) {
        self.edits.push((list, Edit::Add { item, identity: None, position: usize::MAX }));
    }

    /// Appends an item, unless one with the same `identity` field (`name`, `mountPath`) is there.
    pub fn add(&mut self, list: Path, identity: &'static str, item: Value) {
        self.insert(list, usize::MAX, identity, item);
    }

    /// As [`add`](Self::add), but at a position, or at the end if the list is shorter.
    pub fn insert(&mut self, list: Path, position: usize, identity: &'static str, item: Value) {
        self.edits.push((list, Edit::Add { item, identity: Some(identity), position }));
    }

    /// Replaces the item that has the same `identity` field, in its place, or else appends it.
    pub fn put(&mut self, list: Path, identity: &'static str, item: Value) {
        self.edits.push((list, Edit::Put { item, identity }));
    }

    /// Sets a declared label or annotation.
    pub fn set_key(&mut self, key: &Key, value: impl Into<String>) {
        self.set(key.field(), value.into());
    }

    /// Sets any label.
    pub fn set_label(&mut self, name: impl Into<Segment>, value: impl Into<String>) {
        self.set(crate::path!["metadata", Place::Label.map(), name.into()], value.into());
    }

    /// Sets any annotation.
    pub fn set_annotation(&mut self, name: impl Into<Segment>, value: impl Into<String>) {
        self.set(crate::path!["metadata", Place::Annotation.map(), name.into()], value.into());
    }

    /// Whether nothing was recorded.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The field of each edit.
    pub fn fields(&self) -> impl Iterator<Item = &Path> {
        self.edits.iter().map(|(field, _)| field)
    }
}
