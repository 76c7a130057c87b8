//! Reads a claim's ConfigMap: the spec that its author writes, and the status that podsmith writes.

use podsmith_api::json::{items, pairs};
use podsmith_api::{Object, closest_match, decode, names};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::keys;
use crate::record::{DeletionPolicy, Instance, SecretTarget};
use crate::state_machine::ClaimAction;
use crate::status::Status;

pub const SELECTOR: &str = "type=service-plan-claim";

/// The keys that only the author writes. `instance-id` is not listed, because podsmith writes it too.
const AUTHOR_KEYS: [&str; 11] = [
    "action",
    "binding-type",
    "broker",
    "claim-id",
    "deletion-policy",
    "parameters",
    "plan-id",
    "plan-name",
    "service-id",
    "service-name",
    "target-name",
];
/// The record holds a copy of the parameters, and has to fit in a ConfigMap itself.
const MAX_PARAMETER_BYTES: usize = 256 * 1024;

/// A ConfigMap that is, or was, a claim.
pub struct Claim(Value);

/// What a valid claim asks for.
pub struct ClaimSpec {
    pub action: ClaimAction,
    pub broker: Option<String>,
    pub service: CatalogRef,
    pub plan: CatalogRef,
    pub parameters: Option<Map<String, Value>>,
    pub target: SecretTarget,
    pub rotation: Option<String>,
}

/// A service or a plan, by its id, its name or both.
pub struct CatalogRef {
    kind: &'static str,
    pub id: Option<String>,
    name: Option<String>,
}

impl Claim {
    pub fn new(json: Value) -> Self {
        Self(json)
    }

    pub fn object(&self) -> Object<'_> {
        Object::new(&self.0)
    }

    pub fn is_labelled(&self) -> bool {
        self.object().label("type") == Some("service-plan-claim")
    }

    /// Whether it is a claim, and is not being deleted.
    pub fn is_live(&self) -> bool {
        self.is_labelled() && !self.object().is_deleting()
    }

    pub fn is_abandoned(&self) -> bool {
        self.object().is_deleting() && has_abandon_annotation(self.object())
    }

    pub fn is_immutable(&self) -> bool {
        self.0["immutable"] == true
    }

    /// A key's value, unless it is blank.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0["data"][key].as_str().map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn status(&self) -> Option<Status> {
        self.parse_enum("status").ok().flatten()
    }

    /// An invalid policy counts as `retain`, so that a typo never destroys an instance.
    pub fn deletion_policy(&self) -> DeletionPolicy {
        self.parse_enum("deletion-policy").ok().flatten().unwrap_or(DeletionPolicy::Retain)
    }

    /// A digest of the author's keys and the rotate annotation, which changes with every edit of the spec.
    pub fn revision(&self) -> String {
        let values = AUTHOR_KEYS.iter().map(|key| self.get(key)).chain([self.rotation()]);
        names::digest(&values.map(Option::unwrap_or_default).collect::<Vec<_>>())
    }

    /// A merge patch that adds or removes podsmith's finalizer, or `None` if nothing would change.
    pub fn finalizer_patch(&self, wanted: bool) -> Option<Value> {
        let metadata = &self.0["metadata"];
        let mut finalizers = items(&metadata["finalizers"]).to_vec();
        if finalizers.contains(&json!(keys::FINALIZER)) == wanted {
            return None;
        }
        finalizers.retain(|finalizer| finalizer != keys::FINALIZER);
        finalizers.extend(wanted.then(|| json!(keys::FINALIZER)));
        Some(json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}}))
    }

    /// Parses the spec. The error is the first problem found, and starts with the key that has it.
    pub fn spec(&self) -> Result<ClaimSpec, String> {
        let action = self.parse_enum("action")?.ok_or_else(|| self.missing("action", "write create"))?;
        self.get("claim-id").ok_or_else(|| self.missing("claim-id", "write any text"))?;
        self.parse_enum::<DeletionPolicy>("deletion-policy")?;
        self.check_spelling()?;
        Ok(ClaimSpec {
            action,
            broker: self.owned("broker"),
            service: self.catalog_ref("service")?,
            plan: self.catalog_ref("plan")?,
            parameters: self.get("parameters").map(parameters).transpose()?,
            target: SecretTarget { secret: self.target_name()?, binding_type: self.owned("binding-type") },
            rotation: self.rotation().map(str::to_owned),
        })
    }

    /// Refuses misspellings of `parameters` and `deletion-policy`. Unknown keys are otherwise allowed, but an instance
    /// that was provisioned or deleted without these two cannot be corrected later.
    fn check_spelling(&self) -> Result<(), String> {
        let written = pairs(&self.0["data"]).map(|(key, _)| key);
        for key in written.filter(|key| !AUTHOR_KEYS.contains(&key.as_str())) {
            let folded = key.to_lowercase().replace('_', "-");
            let meant = if folded == "params" {
                Some("parameters")
            } else {
                closest_match(&folded, ["parameters", "deletion-policy"])
            };
            if let Some(meant) = meant.filter(|meant| self.get(meant).is_none()) {
                return Err(format!("{key}: is not a key of a claim; did you mean {meant}?"));
            }
        }
        Ok(())
    }

    fn rotation(&self) -> Option<&str> {
        self.object().annotation(keys::ROTATE).filter(|value| !value.is_empty())
    }

    fn owned(&self, key: &str) -> Option<String> {
        self.get(key).map(str::to_owned)
    }

    fn parse_enum<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, String> {
        self.get(key).map(|value| decode(&json!(value)).map_err(|refusal| format!("{key}: {refusal}"))).transpose()
    }

    fn catalog_ref(&self, kind: &'static str) -> Result<CatalogRef, String> {
        let (id, name) = (format!("{kind}-id"), format!("{kind}-name"));
        match (self.owned(&id), self.owned(&name)) {
            (None, None) => Err(self.missing(&id, &format!("add it or {name}, as `podsmith catalog` lists them"))),
            (id, name) => Ok(CatalogRef { kind, id, name }),
        }
    }

    fn target_name(&self) -> Result<String, String> {
        match self.get("target-name") {
            None => Err(self.missing("target-name", "name the Secret that gets the credentials")),
            Some(name) if !names::is_dns_subdomain(name) => {
                Err(format!("target-name: {name:?} is not a Secret's name; use lower-case letters, digits and '-'"))
            }
            Some(name) if name.starts_with(keys::MOUNTED_PREFIX) => Err(format!(
                "target-name: {}* is reserved for the Secrets that pods mount; pick another name",
                keys::MOUNTED_PREFIX
            )),
            Some(name) => Ok(name.to_owned()),
        }
    }

    fn missing(&self, key: &str, fix: &str) -> String {
        let written = pairs(&self.0["data"]).map(|(key, _)| key.as_str());
        match closest_match(key, written.filter(|key| !AUTHOR_KEYS.contains(key) && *key != "bind-id")) {
            Some(similar) => format!("{key}: is missing; is {similar:?} meant to be it?"),
            None => format!("{key}: is missing; {fix}"),
        }
    }
}

pub fn has_abandon_annotation(object: Object<'_>) -> bool {
    object.annotation(keys::ABANDON).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// Parses `parameters`. The error omits the parser's message, since that may quote a password.
fn parameters(text: &str) -> Result<Map<String, Value>, String> {
    if text.len() > MAX_PARAMETER_BYTES {
        return Err(format!("parameters: is too long; keep it under {} KiB", MAX_PARAMETER_BYTES / 1024));
    }
    match podsmith_yaml::strict(text) {
        Ok(Value::Object(map)) if Value::Object(map.clone()).to_string().len() <= MAX_PARAMETER_BYTES => Ok(map),
        Err(podsmith_yaml::Error { line: Some(line), .. }) => Err(format!(
            "parameters: is not a JSON or YAML map; look for a tab, a repeated key or a missing quote on its line {line}"
        )),
        _ => Err(r#"parameters: is not a JSON or YAML map; write it like {"size": 10}"#.to_owned()),
    }
}

impl ClaimSpec {
    /// Refuses a spec that differs from the existing instance, since instances are never updated.
    pub fn check_against(&self, instance: &Instance) -> Result<(), String> {
        let differing = [
            self.broker.as_ref().filter(|name| **name != instance.broker).map(|_| "broker".to_owned()),
            self.service.differing_key(&instance.service_id, &instance.service_name),
            self.plan.differing_key(&instance.plan_id, &instance.plan_name),
            self.parameters.as_ref().filter(|given| **given != instance.parameters).map(|_| "parameters".to_owned()),
        ];
        let Some(key) = differing.into_iter().flatten().next() else { return Ok(()) };
        Err(format!(
            "{key}: cannot change once the instance exists ({}/{} at {}); restore the earlier value, or create a new \
             claim",
            instance.service_name, instance.plan_name, instance.broker
        ))
    }
}

impl CatalogRef {
    /// The claim's key that is used for matching. Ids are stable and names are not, so an id wins.
    pub fn key(&self) -> String {
        format!("{}-{}", self.kind, if self.id.is_some() { "id" } else { "name" })
    }

    pub fn value(&self) -> &str {
        self.id.as_deref().or(self.name.as_deref()).unwrap_or_default()
    }

    /// Returns `id` or `name`, whichever the claim matches by.
    pub fn pick<'a>(&self, id: &'a str, name: &'a str) -> &'a str {
        if self.id.is_some() { id } else { name }
    }

    fn differing_key(&self, id: &str, name: &str) -> Option<String> {
        (self.value() != self.pick(id, name)).then(|| self.key())
    }
}
