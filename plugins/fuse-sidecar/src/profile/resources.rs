//! A container's requests and limits, and how far a volume may change them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use podsmith_api::{Path, Quantity, Refusal, names, path};
use serde_json::{Map, Value, json};

use crate::config::{Amount, FuseResources};

/// The default request and limit of each resource. Both are set because a ResourceQuota on either refuses a container
/// that lacks it.
const DAEMON_DEFAULTS: [(&str, &str, &str); 2] = [("cpu", "50m", "2"), ("memory", "64Mi", "512Mi")];

pub type Amounts = BTreeMap<String, Quantity>;

/// Who chose an amount. That decides how freely podsmith adjusts it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Default,
    Profile,
    Volume,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setting {
    pub amount: Quantity,
    pub origin: Origin,
}

type Settings = BTreeMap<String, Setting>;

#[derive(Clone)]
pub struct Resources {
    requests: Settings,
    limits: Settings,
    /// Caches [`Self::to_json`], since most pods get their profile's amounts and formatting quantities is slow.
    json: OnceLock<Value>,
}

impl Resources {
    /// Reads a profile's resources, and fills in the defaults for what it leaves out.
    pub fn from_config(config: &FuseResources) -> Result<Self, Refusal> {
        let stated = |side: &'static str, config| -> Result<Settings, Refusal> {
            let amounts = amounts(config).map_err(|refusal| refusal.under(&path![side]))?;
            Ok(amounts.into_iter().map(|(name, amount)| (name, Setting { amount, origin: Origin::Profile })).collect())
        };
        let (mut requests, mut limits) = (stated("requests", &config.requests)?, stated("limits", &config.limits)?);
        let is_above = |name: &str, request: &Setting| limits.get(name).is_some_and(|it| request.amount > it.amount);
        if let Some((name, _)) = requests.iter().find(|(name, request)| is_above(name, request)) {
            return Err(Refusal::new(path!["requests", name], "is above the limit", "lower it"));
        }
        for (name, request, limit) in DAEMON_DEFAULTS {
            // A limit alone is also the request, as in any container.
            if !limits.contains_key(name) {
                let default = |amount| Setting { amount, origin: Origin::Default };
                let request = requests.entry(name.into()).or_insert(default(amount(&json!(request), path![name])?));
                limits.insert(name.into(), default(request.amount.max(amount(&json!(limit), path![name])?)));
            }
        }
        Ok(Self { requests, limits, json: OnceLock::new() })
    }

    /// The most that a volume may ask for.
    pub fn maximums(&self, config: &BTreeMap<String, Amount>) -> Result<Amounts, Refusal> {
        let mut bounds: Amounts = self.limits.iter().map(|(name, limit)| (name.clone(), limit.amount)).collect();
        for (name, bound) in amounts(config)? {
            if let Some(own) = self.limits.get(&name).or(self.requests.get(&name)).filter(|own| own.amount > bound) {
                let problem = format!("is below the container's own {}", own.amount);
                return Err(Refusal::new(path![name], problem, "raise it"));
            }
            bounds.insert(name, bound);
        }
        Ok(bounds)
    }

    /// Whether a volume attribute such as `limits.memory` is meant for [`Self::with_overrides`].
    pub fn is_attribute(key: &str) -> bool {
        key.starts_with("limits.") || key.starts_with("requests.")
    }

    /// Applies a volume's `limits.*` and `requests.*` attributes. A refusal names the attribute.
    pub fn with_overrides(&self, attributes: &Map<String, Value>, bounds: &Amounts) -> Result<Cow<'_, Self>, Refusal> {
        if !attributes.keys().any(|key| Self::is_attribute(key)) {
            return Ok(Cow::Borrowed(self));
        }
        let mut resources =
            Self { requests: self.requests.clone(), limits: self.limits.clone(), json: OnceLock::new() };
        for (key, value) in attributes.iter().filter(|(key, _)| Self::is_attribute(key)) {
            let (side, name) = key.split_once('.').unwrap_or_default();
            let refuse = |problem: String, fix: String| Err(Refusal::new(path![key], problem, fix));
            let Some(bound) = bounds.get(name) else {
                let known = bounds.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                return refuse(format!("the profile does not let a pod set {name:?}"), format!("use one of: {known}"));
            };
            let wanted = amount(value, path![key])?;
            if let Some(fix) = wanted.millibytes_hint(name) {
                return refuse(format!("{wanted} is a fraction of a byte"), fix);
            }
            if wanted > *bound {
                return refuse(format!("{wanted} is more than the profile allows"), format!("write at most {bound}"));
            }
            if side == "limits" && wanted.is_zero() {
                return refuse("0 would mean no limit".into(), format!("write more than 0, and at most {bound}"));
            }
            let settings = if side == "limits" { &mut resources.limits } else { &mut resources.requests };
            settings.insert(name.into(), Setting { amount: wanted, origin: Origin::Volume });
        }
        for (name, request) in &mut resources.requests {
            let Some(limit) = resources.limits.get(name).filter(|limit| request.amount > limit.amount) else {
                continue;
            };
            if request.origin == Origin::Volume {
                let problem = format!("{} is above the limit of {}", request.amount, limit.amount);
                let key = format!("requests.{name}");
                return Err(Refusal::new(path![key], problem, format!("lower it, or set limits.{name}")));
            }
            request.amount = limit.amount;
        }
        Ok(Cow::Owned(resources))
    }

    /// The request and the limit of a resource that has a limit.
    pub fn get(&self, name: &str) -> Option<(Setting, Setting)> {
        let limit = *self.limits.get(name)?;
        Some((self.requests.get(name).copied().unwrap_or(Setting { origin: Origin::Default, ..limit }), limit))
    }

    /// For a resource with no limit: what the container gets from a LimitRange's default request and limit.
    pub fn defaulted(&self, name: &str, [request, limit]: [Option<Quantity>; 2]) -> Option<(Setting, Setting)> {
        let default = |amount| Setting { amount, origin: Origin::Default };
        let request = self.requests.get(name).copied().or(request.map(default))?;
        Some((request, default(limit?.max(request.amount))))
    }

    pub fn set(&mut self, name: &str, request: Setting, limit: Setting) {
        self.requests.insert(name.into(), request);
        self.limits.insert(name.into(), limit);
        self.json.take();
    }

    pub fn remove(&mut self, name: &str) {
        self.requests.remove(name);
        self.limits.remove(name);
        self.json.take();
    }

    pub fn to_json(&self) -> Value {
        let side =
            |settings: &Settings| settings.iter().map(|(name, it)| (name.clone(), it.amount.to_string())).collect();
        let sides = [("requests", &self.requests), ("limits", &self.limits)];
        let stated = sides.into_iter().filter(|(_, settings)| !settings.is_empty());
        self.json
            .get_or_init(|| stated.map(|(name, settings)| -> (&str, Value) { (name, side(settings)) }).collect())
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
