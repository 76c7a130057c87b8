//! A container's requests and limits, and how far a volume may change them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use podsmith_api::{Path, Quantity, Refusal, names, path};
use serde_json::{Map, Value, json};

use crate::config::{Amount, FuseResources};

/// Resource, request and limit. A quota on either refuses a container that lacks it.
const DAEMON_DEFAULTS: [(&str, &str, &str); 2] = [("cpu", "50m", "2"), ("memory", "64Mi", "512Mi")];

pub type Amounts = BTreeMap<String, Quantity>;

#[derive(Clone)]
pub struct Resources {
    requests: Amounts,
    limits: Amounts,
    /// Most pods get their profile's amounts, and writing those is slow.
    json: OnceLock<Value>,
}

impl Resources {
    pub fn new(config: &FuseResources) -> Result<Self, Refusal> {
        let requests = amounts(&config.requests).map_err(|refusal| refusal.under(&path!["requests"]))?;
        let limits = amounts(&config.limits).map_err(|refusal| refusal.under(&path!["limits"]))?;
        match requests.iter().find(|(name, request)| limits.get(*name).is_some_and(|limit| *request > limit)) {
            Some((name, _)) => Err(Refusal::new(path!["requests", name], "is above the limit", "lower it")),
            None => Ok(Self { requests, limits, json: OnceLock::new() }),
        }
    }

    /// With the defaults for what the profile leaves out.
    pub fn of_daemon(config: &FuseResources) -> Result<Self, Refusal> {
        let mut resources = Self::new(config)?;
        for (name, request, limit) in DAEMON_DEFAULTS {
            // A limit alone is also the request, as in any container.
            if !resources.limits.contains_key(name) {
                let request = *resources.requests.entry(name.into()).or_insert(amount(&json!(request), path![name])?);
                resources.limits.insert(name.into(), request.max(amount(&json!(limit), path![name])?));
            }
        }
        Ok(resources)
    }

    /// The most that a volume may ask for.
    pub fn bounds(&self, config: &BTreeMap<String, Amount>) -> Result<Amounts, Refusal> {
        let mut bounds = self.limits.clone();
        for (name, bound) in amounts(config)? {
            if let Some(own) = self.limits.get(&name).or(self.requests.get(&name)).filter(|own| **own > bound) {
                return Err(Refusal::new(path![name], format!("is below the container's own {own}"), "raise it"));
            }
            bounds.insert(name, bound);
        }
        Ok(bounds)
    }

    /// Whether a volume attribute such as `limits.memory` is meant for [`Self::changed`].
    pub fn is_attribute(key: &str) -> bool {
        key.starts_with("limits.") || key.starts_with("requests.")
    }

    /// With a volume's attributes applied. A refusal names the attribute.
    pub fn changed(&self, attributes: &Map<String, Value>, bounds: &Amounts) -> Result<Cow<'_, Self>, Refusal> {
        if !attributes.keys().any(|key| Self::is_attribute(key)) {
            return Ok(Cow::Borrowed(self));
        }
        let mut changed = Self { requests: self.requests.clone(), limits: self.limits.clone(), json: OnceLock::new() };
        for (key, value) in attributes.iter().filter(|(key, _)| Self::is_attribute(key)) {
            let (side, name) = key.split_once('.').unwrap_or_default();
            let refuse = |problem: String, fix: String| Err(Refusal::new(path![key], problem, fix));
            let Some(bound) = bounds.get(name) else {
                let known = bounds.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                return refuse(format!("the profile does not let a pod set {name:?}"), format!("use one of: {known}"));
            };
            let wanted = amount(value, path![key])?;
            if let Some(fix) = wanted.slip_in_bytes(name) {
                return refuse(format!("{wanted} is a fraction of a byte"), fix);
            }
            if wanted > *bound {
                return refuse(format!("{wanted} is more than the profile allows"), format!("write at most {bound}"));
            }
            if side == "requests" {
                changed.requests.insert(name.into(), wanted);
            } else if wanted.is_zero() {
                return refuse("0 would mean no limit".into(), format!("write more than 0, and at most {bound}"));
            } else {
                changed.limits.insert(name.into(), wanted);
            }
        }
        for (name, request) in &mut changed.requests {
            let Some(limit) = changed.limits.get(name).filter(|limit| *request > **limit) else { continue };
            let key = format!("requests.{name}");
            if attributes.contains_key(&key) {
                let problem = format!("{request} is above the limit of {limit}");
                return Err(Refusal::new(path![key], problem, format!("lower it, or set limits.{name}")));
            }
            *request = *limit;
        }
        Ok(Cow::Owned(changed))
    }

    /// Whether it leaves a Guaranteed pod Guaranteed.
    pub fn is_guaranteed(&self) -> bool {
        ["cpu", "memory"].iter().all(|name| self.requests.get(*name).is_none_or(|r| Some(r) == self.limits.get(*name)))
    }

    pub fn to_json(&self) -> Value {
        let side =
            |amounts: &Amounts| amounts.iter().map(|(name, amount)| (name.clone(), amount.to_string())).collect();
        let sides = [("requests", &self.requests), ("limits", &self.limits)];
        let stated = sides.into_iter().filter(|(_, amounts)| !amounts.is_empty());
        self.json
            .get_or_init(|| stated.map(|(name, amounts)| -> (&str, Value) { (name, side(amounts)) }).collect())
            .clone()
    }
}

fn amounts(config: &BTreeMap<String, Amount>) -> Result<Amounts, Refusal> {
    let read = |(name, value): (&String, &Amount)| {
        let is_standard = ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str());
        let is_extended = name.contains('/') && names::is_qualified_name(name);
        if !is_standard && !is_extended {
            return Err(Refusal::new(path![name], "is not a resource", "use cpu, memory or ephemeral-storage"));
        }
        Ok((name.clone(), amount(&value.0, path![name])?))
    };
    config.iter().map(read).collect()
}

fn amount(value: &Value, field: Path) -> Result<Quantity, Refusal> {
    match Quantity::from_json(value) {
        Ok(amount) if amount.nanos() < 0 => Err(Refusal::new(field, "is negative", "write 0 or more")),
        Ok(amount) => Ok(amount),
        Err(error) => Err(Refusal::new(field, error.to_string(), "")),
    }
}
