//! A FUSE volume as the pod's author wrote it, validated against its profile.

use std::borrow::Cow;

use podsmith_api::json::text;
use podsmith_api::{Path, Refusal, closest_match, named, names, path};
use podsmith_fuse_layout::{DRIVER, Role};
use serde_json::{Map, Value};

use crate::FuseSidecar;
use crate::profile::{Profile, Resources};

pub struct FuseVolume<'a> {
    pub name: &'a str,
    pub profile_name: &'a str,
    pub profile: &'a Profile,
    pub read_only: bool,
    pub secret: Option<&'a str>,
    /// Each parameter's variable and value.
    pub parameters: Vec<(&'a str, &'a str)>,
    pub resources: Cow<'a, Resources>,
}

impl<'a> FuseVolume<'a> {
    /// Validates the volume. If it is invalid, adds the errors to `refusals` and returns `None`.
    pub fn read(
        json: &'a Value,
        plugin: &'a FuseSidecar,
        namespace: &str,
        refusals: &mut Vec<Refusal>,
    ) -> Option<Self> {
        let name = text(&json["name"]);
        let under_csi = |refusal: Refusal| refusal.under(&path!["spec", "volumes", named(name), "csi"]);
        Self::check(name, &json["csi"], plugin, namespace)
            .map_err(|errors| refusals.extend(errors.into_iter().map(under_csi)))
            .ok()
    }

    fn check(name: &'a str, csi: &'a Value, plugin: &'a FuseSidecar, namespace: &str) -> Result<Self, Vec<Refusal>> {
        let in_attributes = |refusal: Refusal| refusal.under(&path!["volumeAttributes"]);
        let profile_name = text(&csi["volumeAttributes"]["profile"]);
        let profile = allowed_profile(plugin, profile_name, namespace).map_err(|it| vec![in_attributes(it)])?;
        let attributes = csi["volumeAttributes"].as_object();
        let attributes = attributes.ok_or_else(|| vec![in_attributes(unknown_profile("", plugin, namespace))])?;

        let mut errors = Vec::new();
        let parameters = parameters(attributes, profile, &mut errors);
        let resources = profile.resources.with_overrides(attributes, &profile.max_resources);
        let resources = resources.map_err(|error| errors.push(error)).ok();
        let mut errors: Vec<_> = errors.into_iter().map(in_attributes).collect();
        let reference = &csi["nodePublishSecretRef"];
        let secret = reference["name"].as_str();
        if !reference.is_null() && !secret.is_some_and(names::is_dns_subdomain) {
            let fix = "name a Secret in the pod's namespace, or remove nodePublishSecretRef";
            errors.push(Refusal::new(path!["nodePublishSecretRef", "name"], "is not a Secret's name", fix));
        }
        if !csi["readOnly"].is_null() && !csi["readOnly"].is_boolean() {
            errors.push(Refusal::new(path!["readOnly"], "is not a boolean", "write true or false, without quotes"));
        }
        let Some(resources) = resources.filter(|_| errors.is_empty()) else { return Err(errors) };
        Ok(Self { name, profile_name, profile, read_only: csi["readOnly"] == true, secret, parameters, resources })
    }
}

/// An inline volume that the node plugin serves.
pub fn for_role(name: &str, role: Role<'_>, read_only: bool) -> Value {
    // `json!` would copy the nested values.
    let mut csi = Value::from_iter([("driver", DRIVER.into()), ("volumeAttributes", role.to_attributes())]);
    if read_only {
        csi["readOnly"] = true.into();
    }
    Value::from_iter([("csi", csi), ("name", name.into())])
}

pub fn allowed_profile<'a>(plugin: &'a FuseSidecar, name: &str, namespace: &str) -> Result<&'a Profile, Refusal> {
    let profile = plugin.profiles.get(name).ok_or_else(|| unknown_profile(name, plugin, namespace))?;
    if profile.allows(namespace) {
        return Ok(profile);
    }
    let problem = format!("profile {name:?} is not allowed in namespace {namespace:?}");
    let fix = format!("have the namespace added to plugins.fuse-sidecar.profiles.{name}.namespaces");
    Err(Refusal::new(path!["profile"], problem, fix))
}

fn unknown_profile(name: &str, plugin: &FuseSidecar, namespace: &str) -> Refusal {
    let allowed = plugin.profiles.iter().filter(|(_, profile)| profile.allows(namespace));
    let known: Vec<_> = allowed.map(|(name, _)| name.as_str()).collect();
    let problem = if name.is_empty() { "is missing".into() } else { format!("there is no profile {}", quoted(name)) };
    let fix = if known.is_empty() {
        format!("have a profile for namespace {namespace:?} added under plugins.fuse-sidecar.profiles")
    } else {
        suggestion(name, &known)
    };
    Refusal::new(path!["profile"], problem, fix)
}

fn parameters<'a>(
    attributes: &'a Map<String, Value>,
    profile: &'a Profile,
    errors: &mut Vec<Refusal>,
) -> Vec<(&'a str, &'a str)> {
    let is_known = |key: &str| key == "profile" || profile.parameters.contains_key(key) || Resources::is_attribute(key);
    for key in attributes.keys().filter(|key| !is_known(key)).take(10) {
        let known: Vec<_> = profile.parameters.keys().map(String::as_str).collect();
        let fix = if known.is_empty() { "remove it".into() } else { suggestion(key, &known) };
        errors.push(Refusal::new(path![key], "is not a parameter of the profile", fix));
    }
    let mut values = Vec::new();
    for (name, parameter) in &profile.parameters {
        let field = || -> Path { path![name] };
        let hint = &parameter.hint;
        match (attributes.get(name), parameter.default.as_deref()) {
            (None, Some(default)) => values.push((parameter.variable.as_str(), default)),
            (None, None) => errors.push(Refusal::new(field(), "is missing", format!("add it{hint}"))),
            (Some(Value::String(value)), default) => {
                match parameter.validation_error(value).filter(|_| default != Some(value)) {
                    None => values.push((&parameter.variable, value)),
                    Some(fix) => {
                        errors.push(Refusal::new(field(), format!("{} is not allowed", quoted(value)), fix + hint));
                    }
                }
            }
            (Some(_), _) => errors.push(Refusal::new(field(), "is not text", "put it in quotes")),
        }
    }
    values
}

fn suggestion(name: &str, known: &[&str]) -> String {
    match closest_match(name, known.iter().copied()) {
        Some(closest_match) => format!("did you mean {closest_match:?}?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}

fn quoted(value: &str) -> String {
    let shown = &value[..value.floor_char_boundary(80)];
    format!("{shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
}
