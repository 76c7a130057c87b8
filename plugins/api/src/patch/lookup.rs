//! Finds items in the lists that a patch edits.
//!
//! A short list is scanned. A long one that is searched again and again gets an index, so that a patch with an edit for
//! each item takes linear time.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::Segment;
use crate::json::Lookup;

const MAX_SCANNED_ITEMS: usize = 32;
/// Building an index costs about as much as this many scans.
const SCANS_BEFORE_INDEX: usize = 8;

/// The field that identifies an item, or `None` for the whole item.
type Identity = Option<&'static str>;

/// The indexes of one object's lists, by each list's JSON pointer.
#[derive(Debug, Clone, Default)]
pub(super) struct ListLookup(BTreeMap<String, HashMap<Identity, Index>>);

#[derive(Debug, Clone, Default)]
struct Index {
    scans: usize,
    /// How many items, from the start of the list, are in `first_positions`.
    indexed: usize,
    first_positions: HashMap<Value, usize>,
}

impl ListLookup {
    /// The position that a segment means in the list at `pointer`.
    pub fn position(&mut self, pointer: &str, list: &[Value], segment: &Segment) -> Option<usize> {
        match segment {
            Segment::Named(name) if list.len() > MAX_SCANNED_ITEMS => {
                self.search(pointer, list, Some("name"), &name.as_str().into())
            }
            _ => segment.position(list),
        }
    }

    /// The position of the first item that has the same identity as `item`.
    pub fn find(&mut self, pointer: &str, list: &[Value], item: &Value, identity: Identity) -> Option<usize> {
        self.search(pointer, list, identity, identify(item, identity))
    }

    fn search(&mut self, pointer: &str, list: &[Value], identity: Identity, wanted: &Value) -> Option<usize> {
        if list.len() > MAX_SCANNED_ITEMS {
            let index = self.0.entry(pointer.to_owned()).or_default().entry(identity).or_default();
            index.scans += 1;
            if index.scans > SCANS_BEFORE_INDEX {
                for (position, item) in list.iter().enumerate().skip(index.indexed) {
                    index.first_positions.entry(identify(item, identity).clone()).or_insert(position);
                }
                index.indexed = list.len();
                return index.first_positions.get(wanted).copied();
            }
        }
        list.iter().position(|item| identify(item, identity) == wanted)
    }

    /// Drops the indexes that an operation makes wrong. `replacement` is the value of a `replace`.
    pub fn invalidate(&mut self, pointer: &str, replacement: Option<&Value>) {
        if self.0.is_empty() {
            return;
        }
        for (slash, _) in pointer.match_indices('/') {
            let Some(indexes) = self.0.get_mut(&pointer[..slash]) else { continue };
            let mut steps = pointer[slash + 1..].split('/');
            // An appended item is indexed by the next search.
            let Some(position) = steps.next().and_then(|step| step.parse::<usize>().ok()) else { continue };
            let field = steps.next();
            indexes.retain(|identity, index| match (field, replacement) {
                (Some(field), _) => identity.is_some_and(|identity| identity != field),
                (None, Some(item)) => {
                    index.first_positions.get(identify(item, *identity)) == Some(&position) || position >= index.indexed
                }
                (None, None) => false,
            });
        }
        // Adding or removing a list's item moves the lists inside the later items too.
        let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
        let moves_items = replacement.is_none() && last.parse::<usize>().is_ok();
        let changed = if moves_items { parent } else { pointer };
        self.0.remove(changed);
        // `0` is the character after `/`.
        self.0.extract_if(format!("{changed}/")..format!("{changed}0"), |_, _| true).for_each(drop);
    }
}

fn identify(item: &Value, identity: Identity) -> &Value {
    identity.map_or(item, |field| item.at(field))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::patch::{Operations, Patch};
    use crate::{named, path};

    /// A patch with one edit never searches a list often enough to index it.
    #[test]
    fn one_long_patch_gives_what_its_edits_give_one_by_one() {
        let mut seed = 1_usize;
        let mut random = |below: usize| {
            seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345) % (1 << 31);
            (seed >> 8) % below
        };
        let inner: Vec<_> = (0..50).map(|number| json!({"name": format!("n{number}")})).collect();
        let outer: Vec<_> = (0..50).map(|number| json!({"name": format!("c{number}"), "list": inner})).collect();
        let (mut whole, mut expected) = (Patch::default(), Operations::default());
        let mut object = json!({"outer": outer});
        let mut result = object.clone();
        for _ in 0..20_000 {
            let container = path!["outer", named(format!("c{}", random(2) * 40))];
            let (list, name) = (container.child("list"), format!("n{}", random(80)));
            let (item, position) = (json!({"name": name, "value": random(2)}), random(40));
            let mut edit = Patch::default();
            match random(200) {
                0 => edit.remove(list.child(named(name))),
                1 => edit.insert(list, position, "name", item),
                2 => edit.set(list.child(position), item),
                3 => edit.set(list.child(position).child("name"), name),
                4 => edit.set(list, inner.clone()),
                5 => edit.insert(path!["outer"], position, "name", json!({"name": name, "list": inner})),
                6 => edit.remove(path!["outer", named(name)]),
                7..20 => edit.set(list.child(position).child("value"), random(2)),
                20..80 => edit.put(list, "name", item),
                80..140 => edit.add(list, "name", item),
                _ => edit.append(list, item),
            }
            whole.edits.extend(edit.edits.clone());
            expected.apply(edit, &mut result).unwrap();
        }
        let mut operations = Operations::default();
        operations.apply(whole, &mut object).unwrap();
        assert!(object == result && operations.to_json() == expected.to_json());
    }
}
