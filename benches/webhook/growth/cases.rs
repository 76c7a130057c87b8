//! Finds the lists and maps of each input, and grows them.

use podsmith_api::json::{items, pairs, text};
use podsmith_testbed::yaml;
use serde_json::Value;

/// Collections that are also grown together, by the ends of their paths, because one is looked up in the other.
const PAIRS: [[&str; 2]; 20] = [
    ["/containers", "~1containers"],
    ["/containers", "/0/volumeMounts"],
    ["/containers", "/0/env"],
    ["/containers", "/volumes"],
    ["/containers", "/initContainers"],
    ["/containers", "/containers"],
    ["/initContainers", "/0/resources/limits"],
    ["/volumes", "/0/volumeMounts"],
    ["/volumes", "~1claims"],
    ["/volumes", "/volumeClaimTemplates"],
    ["/volumes", "/file-prefetcher.fluid.io~1file-list"],
    ["/volumes", "/nodeSelectorTerms"],
    ["/0/volumeMounts", "/0/env"],
    ["/0/volumeMounts", "/0/envFrom"],
    ["/0/volumeMounts", "/0/volumeMounts"],
    ["/0/volumeMounts", "~1claims"],
    ["/0/env", "/0/env"],
    ["/tolerations", "/tolerations"],
    ["/volumeClaimTemplates", "/volumeClaimTemplates"],
    ["/0/labels", "/selector/matchExpressions"],
];

/// Pairs whose patch or previews are their product, up to a limit.
const PRODUCTS: [[&str; 2]; 4] = [
    ["/containers", "~1claims"],
    ["/containers", "~1instances"],
    ["/replicatedJobs", "~1instances"],
    ["/replicatedJobs", "/metadata/annotations"],
];

/// An object that is admitted and patched.
pub struct Input {
    pub name: String,
    pub is_update: bool,
    pub object: Value,
}

/// The collections to grow, as JSON pointers.
pub struct Case {
    pub name: String,
    pub is_product: bool,
    collections: Vec<String>,
    /// Whether a copy refers to its own volume, claim or resource, and not to that of the original.
    is_independent: bool,
}

impl Input {
    pub fn all() -> Vec<Self> {
        let input = |input: &Value| Self {
            name: text(&input["name"]).to_owned(),
            is_update: input["update"] == true,
            object: input["object"].clone(),
        };
        items(&yaml(include_str!("inputs.yaml"))["inputs"]).iter().map(input).collect()
    }

    pub fn cases(&self) -> Vec<Case> {
        let mut found = Vec::new();
        find_collections(&self.object, "", &mut found);
        let mut groups: Vec<_> = found.iter().map(|pointer| vec![pointer.clone()]).collect();
        for (index, one) in found.iter().enumerate() {
            let is_pair = |other: &&String| is_among(&PAIRS, one, other) || is_among(&PRODUCTS, one, other);
            groups.extend(found[index + 1..].iter().filter(is_pair).map(|other| vec![one.clone(), other.clone()]));
        }
        let mut cases = Vec::new();
        for collections in groups {
            let paths = collections.join(" and ").replace("~1", "/");
            let [shared, independent] = [("", false), (", independent", true)].map(|(suffix, is_independent)| Case {
                name: format!("{}, {paths}{suffix}", self.name),
                is_product: matches!(&collections[..], [one, other] if is_among(&PRODUCTS, one, other)),
                collections: collections.clone(),
                is_independent,
            });
            let differ = shared.grow(&self.object, 4) != independent.grow(&self.object, 4);
            cases.push(shared);
            cases.extend(differ.then_some(independent));
        }
        cases
    }
}

fn is_among(pairs: &[[&str; 2]], one: &str, other: &str) -> bool {
    let ends = |first: &str, second: &str| one.ends_with(first) && other.ends_with(second);
    pairs.iter().any(|[first, second]| ends(first, second) || ends(second, first))
}

/// Parents come first, so that growing one copies its children while they are still small.
fn find_collections(value: &Value, pointer: &str, found: &mut Vec<String>) {
    const MAPS: [&str; 7] =
        ["abels", "annotations", "nodeSelector", "limits", "requests", "Attributes", "ReplicaSpecs"];
    if value.is_array() || (value.is_object() && MAPS.iter().any(|name| pointer.ends_with(name))) {
        found.push(pointer.to_owned());
    }
    for (index, item) in items(value).iter().enumerate().take(1) {
        find_collections(item, &format!("{pointer}/{index}"), found);
    }
    for (key, child) in pairs(value) {
        find_collections(child, &format!("{pointer}/{}", key.replace('/', "~1")), found);
    }
}

impl Case {
    /// Adds `size` copies of its first entry to each list, and of its last to each map. The copies' names end in their
    /// number, so those of two collections refer to each other.
    pub fn grow(&self, object: &Value, size: usize) -> Value {
        let mut object = object.clone();
        for pointer in &self.collections {
            match object.pointer_mut(pointer) {
                Some(Value::Array(list)) => {
                    let first = list[0].clone();
                    list.extend((0..size).map(|number| self.copy(first.clone(), number)));
                }
                Some(Value::Object(map)) => {
                    let (key, value) = map.iter().next_back().expect("an entry");
                    let (key, value) = (key.clone(), if value.is_array() { "text".into() } else { value.clone() });
                    map.extend((0..size).map(|number| (format!("{key}-{number}"), value.clone())));
                }
                _ => unreachable!("{pointer} is a collection"),
            }
        }
        object
    }

    fn copy(&self, mut entry: Value, number: usize) -> Value {
        let mut renamed = vec!["", "/metadata/name", "/mountPath", "/subPath", "/key", "/topologyKey"];
        if self.is_independent || entry["mountPath"].is_null() {
            renamed.push("/name");
        }
        if self.is_independent {
            renamed.push("/persistentVolumeClaim/claimName");
            if let Some(Value::Object(limits)) = entry.pointer_mut("/resources/limits") {
                limits.insert(format!("example.com/device-{number}"), "1".into());
            }
        }
        for pointer in renamed {
            if let Some(Value::String(name)) = entry.pointer_mut(pointer) {
                // In `NAME=value`, the name ends at the equals sign.
                name.insert_str(name.find('=').unwrap_or(name.len()), &format!("-{number}"));
            }
        }
        entry
    }
}

/// The inputs write an annotation that holds a list as a list, so that it is grown like any other. An instance list
/// gets `run` as a comment, since podsmith would not parse the same text twice.
pub fn with_text_annotations(mut object: Value, run: usize) -> Value {
    fn visit(value: &mut Value, is_annotations: bool, run: usize) {
        match value {
            Value::Array(list) => list.iter_mut().for_each(|item| visit(item, false, run)),
            Value::Object(map) if is_annotations => {
                for (key, list) in map.iter_mut().filter(|(_, value)| value.is_array()) {
                    let joined = |separator| Vec::from_iter(items(list).iter().map(text)).join(separator);
                    *list = Value::String(match key.rsplit('/').next() {
                        Some("instances") => format!("{list} # {run}"),
                        Some("file-list") => joined(";"),
                        Some("extra-envs") => joined(" "),
                        _ => joined(","),
                    });
                }
            }
            Value::Object(map) => map.iter_mut().for_each(|(key, child)| visit(child, key == "annotations", run)),
            _ => {}
        }
    }
    visit(&mut object, false, run);
    object
}
