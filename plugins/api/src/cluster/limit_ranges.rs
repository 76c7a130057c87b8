//! A namespace's LimitRanges, and the defaults that they give a container.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::json::items;
use crate::patch::Operations;
use crate::{Cached, Container, Object, Patch, Pod, Quantity, Requests, Source, path, resources};

/// Every LimitRange.
pub static LIMIT_RANGES: Source<LimitRange> = Source::all(resources::LIMIT_RANGE);

/// A LimitRange.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LimitRange {
    /// Its name.
    pub name: String,
    /// Its item of type `Container`.
    pub container: Limits,
    /// Its item of type `Pod`, which bounds the sum over a pod's containers.
    pub pod: Limits,
}

/// One item of a LimitRange. Each field has amounts by resource name.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// The minimum request.
    pub min: Requests,
    /// The maximum limit.
    pub max: Requests,
    /// The maximum ratio of limit to request.
    pub max_ratio: Requests,
    default_limit: Requests,
    default_request: Requests,
}

impl Cached for LimitRange {
    fn read(json: Value) -> Option<Self> {
        let limits = |kind: &str| {
            let item = items(&json["spec"]["limits"]).iter().find(|item| item["type"] == kind);
            item.map_or_else(Limits::default, |item| Limits {
                min: Requests::from_json(&item["min"]),
                max: Requests::from_json(&item["max"]),
                max_ratio: Requests::from_json(&item["maxLimitRequestRatio"]),
                default_limit: Requests::from_json(&item["default"]),
                default_request: Requests::from_json(&item["defaultRequest"]),
            })
        };
        Some(Self { name: Object::new(&json).name().to_owned(), container: limits("Container"), pod: limits("Pod") })
    }
}

/// The request and the limit that a container ends up with. A previewed pod does not have its defaults yet.
pub fn effective(ranges: &[Arc<LimitRange>], container: Container<'_>, resource: &str) -> [Option<Quantity>; 2] {
    let stated = |side| container.json()["resources"][side].get(resource).and_then(|it| Quantity::from_json(it).ok());
    let ([default_request, default_limit], limit) = (defaults(ranges, resource), stated("limits"));
    [stated("requests").or(limit).or(default_request), limit.or(default_limit)]
}

/// The request and the limit that a container gets if it states neither.
pub fn defaults(ranges: &[Arc<LimitRange>], resource: &str) -> [Option<Quantity>; 2] {
    // The API server fills in these fallbacks, but a LimitRange that was read from a file lacks them.
    let default_limit = |limits: &Limits| limits.default_limit.get(resource).or(limits.max.get(resource));
    let default_request =
        |limits: &Limits| limits.default_request.get(resource).or(default_limit(limits)).or(limits.min.get(resource));
    let containers = || ranges.iter().map(|range| &range.container);
    [containers().find_map(default_request), containers().find_map(default_limit)]
}

/// Gives a previewed pod's containers the default requests that the API server will give them.
pub fn apply_default_requests(ranges: &[Arc<LimitRange>], pod: &mut Value) {
    let limits = ranges.iter().map(|range| &range.container);
    let amounts = limits.flat_map(|it| [&it.min, &it.max, &it.default_limit, &it.default_request]);
    let resources: BTreeSet<_> = amounts.flat_map(Requests::iter).map(|(name, _)| name).collect();
    let mut patch = Patch::default();
    for container in Pod::new(pod).all_containers() {
        for resource in &resources {
            if let [Some(request), _] = effective(ranges, container, resource) {
                let field = container.path().join(&path!["resources", "requests", (*resource).to_owned()]);
                patch.set_if_absent(field, request.to_string());
            }
        }
    }
    // A pod too malformed to patch is refused by the API server.
    Operations::default().apply(patch, pod).ok();
}
