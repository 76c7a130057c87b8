//! The API server's checks of a pod, made early so that a mistake fails at `kubectl apply`.

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::json::{pairs, text};
use podsmith_api::keys::{COPIED, COPIED_DIGESTS, MUTATED_BY};
use podsmith_api::{Path, Quantity, Refusal, closest_match, names, path};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::kubernetes::{self, UnknownFields};
use super::truncated;
use crate::keys;

pub type Strings = BTreeMap<String, String>;
type Checked = Result<(), Refusal>;

pub const LABEL_SPELLING: &str = "use at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";
pub const NAME_SPELLING: &str = "use lower-case letters, digits, '-' and '.'";
pub const SPREAD_IDENTITY: [&str; 2] = ["topologyKey", "whenUnsatisfiable"];
const KEY_SPELLING: &str = "write a name such as tier or example.com/tier";
const STANDARD_RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
/// Kubernetes' controllers identify their pods by these labels and annotations.
const CONTROLLERS_KEYS: [&str; 9] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

/// Checks each entry as a `T` and by `rule`, and that no two agree in all the fields of `identity`.
pub fn list<T: DeserializeOwned>(
    field: &'static str,
    entries: &[Value],
    identity: &[&str],
    rule: fn(&Value) -> Checked,
    unknown: &UnknownFields,
) -> Checked {
    let mut seen = BTreeSet::new();
    for (index, entry) in entries.iter().enumerate() {
        let field = path![field, index];
        kubernetes::check::<T>(entry, unknown).and_then(|()| rule(entry)).map_err(|refusal| refusal.under(&field))?;
        if !identity.is_empty() && !seen.insert(identity.iter().map(|key| text(&entry[*key])).collect::<Vec<_>>()) {
            let problem = format!("an earlier entry has the same {}", identity.join(" and "));
            return Err(Refusal::new(field, problem, "keep one of them"));
        }
    }
    Ok(())
}

pub fn metadata(given_labels: &Strings, annotations: &Strings) -> Checked {
    labels("labels", given_labels)?;
    for (map, entries) in [("labels", given_labels), ("annotations", annotations)] {
        for key in entries.keys() {
            let field = || path![map, key];
            require(names::is_qualified_name(&key.to_lowercase()), field, "is not a key", KEY_SPELLING)?;
            require(
                !CONTROLLERS_KEYS.contains(&key.as_str()),
                field,
                "belongs to Kubernetes' controllers",
                "remove it",
            )?;
            let is_ours = keys::ALL.iter().chain(&[MUTATED_BY, COPIED, COPIED_DIGESTS]).any(|ours| ours.name == key);
            require(!is_ours, field, "cannot be set by a template", "remove it")?;
        }
    }
    Ok(())
}

pub fn labels(field: &'static str, labels: &Strings) -> Checked {
    labels.iter().try_for_each(|(key, value)| {
        require(names::is_qualified_name(key), || path![field, key], "is not a label's key", KEY_SPELLING)?;
        let problem = format!("{:?} is not a label's value", truncated(value));
        require(names::is_label_value(value), || path![field, key], &problem, LABEL_SPELLING)
    })
}

pub fn resource(name: &str, amount: &Value) -> Result<Quantity, Refusal> {
    let is_standard = STANDARD_RESOURCES.contains(&name);
    let is_huge_pages = name.strip_prefix("hugepages-").is_some_and(|size| size.parse::<Quantity>().is_ok());
    if !(names::is_qualified_name(name) && (is_standard || is_huge_pages || name.contains('/'))) {
        let fix = match closest_match(name, STANDARD_RESOURCES) {
            Some(closest_match) => format!("did you mean {closest_match:?}?"),
            None => "use cpu, memory, ephemeral-storage, hugepages-<size> or a name such as nvidia.com/gpu".into(),
        };
        return Err(Refusal::new(path![], "is not a resource", fix));
    }
    let amount = quantity(amount)?;
    let is_whole = amount.nanos() % 1_000_000_000 == 0;
    if let Some(fix) = amount.millibytes_hint(name) {
        return Err(Refusal::new(path![], "is a fraction of a byte", fix));
    }
    require(is_standard || is_whole, Path::default, "cannot be divided", "write a whole number")?;
    Ok(amount)
}

/// Checks a claim's `resources`, and writes the sizes as the API server does.
pub fn claim_size(spec: &mut Value) -> Checked {
    for map in ["requests", "limits"] {
        let sizes = spec.get_mut("resources").and_then(|resources| resources.get_mut(map)?.as_object_mut());
        for (name, size) in sizes.into_iter().flatten() {
            let field = || path!["resources", map, name];
            require(name == "storage", field, "is not a resource of a claim", "write storage")?;
            let amount = quantity(size).map_err(|refusal| refusal.under(&field()))?;
            require(!amount.is_zero(), field, "is 0", "write a size such as 10Gi")?;
            *size = amount.to_string().into();
        }
    }
    Ok(())
}

pub fn toleration(toleration: &Value) -> Checked {
    let (key, value, exists) =
        (text(&toleration["key"]), text(&toleration["value"]), toleration["operator"] == "Exists");
    require(exists || !key.is_empty(), Path::default, "has no key", "add one, or tolerate all with operator: Exists")?;
    require(key.is_empty() || names::is_qualified_name(key), || path!["key"], "is not a taint's key", KEY_SPELLING)?;
    require(!exists || value.is_empty(), || path!["value"], "does not go with operator: Exists", "remove one of them")?;
    require(names::is_label_value(value), || path!["value"], "is not a taint's value", LABEL_SPELLING)?;
    let is_valid = toleration["tolerationSeconds"].is_null() || toleration["effect"] == "NoExecute";
    require(is_valid, || path!["tolerationSeconds"], "needs effect: NoExecute", "add that, or remove it")
}

pub fn spread(constraint: &Value) -> Checked {
    require(constraint["maxSkew"].as_i64() > Some(0), || path!["maxSkew"], "is below 1", "write 1 or more")
}

pub fn volume(volume: &Value) -> Checked {
    volume_name(text(&volume["name"]))?;
    let sources = pairs(volume).filter(|(key, source)| *key != "name" && !source.is_null()).count();
    require(sources <= 1, Path::default, "has more than one source", "keep one of them")
}

pub fn volume_name(name: &str) -> Checked {
    let fix = "use at most 63 lower-case letters, digits and '-'";
    require(names::is_dns_label(name), || path!["name"], "is not a volume's name", fix)
}

pub fn variable(variable: &Value) -> Checked {
    let is_name = text(&variable["name"]).bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'=');
    require(is_name, || path!["name"], "is not a variable's name", "use printable ASCII without '='")?;
    if variable["valueFrom"].is_null() {
        return Ok(());
    }
    require(text(&variable["value"]).is_empty(), Path::default, "has both value and valueFrom", "keep one of them")?;
    let sources = pairs(&variable["valueFrom"]).filter(|(_, source)| !source.is_null()).count();
    require(sources == 1, || path!["valueFrom"], "needs exactly one source", "give one, such as secretKeyRef")
}

pub fn mount(mount: &Value) -> Checked {
    let (plain, expanded) = (text(&mount["subPath"]), text(&mount["subPathExpr"]));
    require(plain.is_empty() || expanded.is_empty(), Path::default, "has both subPath and subPathExpr", "keep one")?;
    let fix = "write a relative path without \"..\"";
    require(
        names::stays_inside(plain) && names::stays_inside(expanded),
        Path::default,
        "has a subPath outside its volume",
        fix,
    )
}

fn quantity(value: &Value) -> Result<Quantity, Refusal> {
    let amount = Quantity::from_json(value).map_err(|error| Refusal::new(path![], error.to_string(), ""))?;
    require(amount.nanos() >= 0, Path::default, "is negative", "write 0 or more")?;
    Ok(amount)
}

fn require(holds: bool, field: impl FnOnce() -> Path, problem: &str, fix: &str) -> Checked {
    if holds { Ok(()) } else { Err(Refusal::new(field(), problem, fix)) }
}
