//! Sizes a sidecar so that its pod passes the namespace's LimitRanges and keeps its QoS class.

mod bounds;

use std::borrow::Cow;
use std::sync::Arc;

use podsmith_api::cluster::limit_ranges::{LIMIT_RANGES, LimitRange, defaults, effective};
use podsmith_api::{Pod, PodRequest, Quantity, Reply, Requests, Result};
use serde_json::Value;

use super::volume::FuseVolume;
use crate::profile::{Origin, Resources};
use bounds::{Bound, Bounds};

/// The resources that decide a QoS class.
const COMPUTE: [&str; 2] = ["cpu", "memory"];
const SIZED: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

#[derive(Clone, Copy, PartialEq)]
enum Qos {
    Guaranteed,
    BestEffort,
    /// Burstable, or decided by `spec.resources`. No sidecar changes that.
    Unaffected,
}

/// The constraints that a pod and its namespace put on new sidecars.
pub struct Sizing<'a> {
    pod: Pod<'a>,
    ranges: Vec<Arc<LimitRange>>,
    qos: Qos,
    sidecars: i128,
    /// Those of each of [`SIZED`]. They take a pass over the containers, and are the same for every sidecar.
    bounds: [Option<Bounds>; 3],
}

impl<'a> Sizing<'a> {
    pub fn new(request: &PodRequest<'a>, sidecars: usize) -> Result<Self> {
        let (pod, ranges) = (request.pod, request.context.cluster.list(&LIMIT_RANGES, request.context.namespace)?);
        Ok(Self { pod, qos: qos(pod, &ranges), ranges, sidecars: sidecars.max(1) as i128, bounds: Default::default() })
    }

    /// The sidecar's `resources`, with a warning for what does not fit.
    pub fn fit(&mut self, volume: &FuseVolume<'_>, reply: &mut Reply) -> Value {
        let mut resources = Cow::Borrowed(&*volume.resources);
        if self.qos == Qos::BestEffort {
            if !sets_cpu_or_memory(&resources) {
                COMPUTE.iter().for_each(|name| resources.to_mut().remove(name));
                return resources.to_json();
            }
            reply.warn(format!(
                "the pods will be Burstable and not BestEffort, because volume {} or its profile sets the sidecar's \
                 resources; give the app's containers requests too",
                volume.name
            ));
        }
        for (index, name) in SIZED.into_iter().enumerate() {
            let defaulted = || resources.defaulted(name, defaults(&self.ranges, name));
            let Some(wanted) = resources.get(name).or_else(defaulted) else { continue };
            let bounds = self.bounds[index].take().unwrap_or_else(|| self.find_bounds(name));
            let (fitted, warning) = self.bounds[index].insert(bounds).fit(wanted, volume.name);
            if fitted != wanted {
                let (request, limit) = fitted;
                reply.explain(format_args!(
                    "the sidecar gets a {name} request of {} and a limit of {}",
                    request.amount, limit.amount
                ));
                resources.to_mut().set(name, request, limit);
            }
            reply.warnings.extend(warning);
        }
        resources.to_json()
    }

    fn find_bounds(&self, resource: &'static str) -> Bounds {
        let mut bounds = Bounds::new(resource, self.qos == Qos::Guaranteed && COMPUTE.contains(&resource));
        for range in &self.ranges {
            let bound = |amount| Bound { amount, source: format!("LimitRange {}", range.name) };
            bounds.raise_min(range.container.min.get(resource).map(bound));
            bounds.lower_max(range.container.max.get(resource).map(bound));
            // If every container keeps the pod's ratio, so does their sum.
            for limits in [&range.container, &range.pod] {
                bounds.lower_ratio(limits.max_ratio.get(resource).map(bound));
            }
            bounds.lower_max(range.pod.max.get(resource).map(|max| Bound {
                amount: self.share(max, self.limits_in_use(resource)),
                source: format!("the pod maximum of LimitRange {}", range.name),
            }));
        }
        if let Some(limit) = Requests::from_json(&self.pod.spec()["resources"]["limits"]).get(resource) {
            bounds.lower_max(Some(Bound { amount: limit, source: format!("spec.resources.limits.{resource}") }));
            let requested = Requests::of_containers(self.pod).get(resource).unwrap_or_default();
            bounds.spare_request = Some(self.share(limit, requested));
        }
        bounds
    }

    /// One sidecar's equal share of `total - used`.
    fn share(&self, total: Quantity, used: Quantity) -> Quantity {
        total.with_nanos((total.nanos() - used.nanos()).max(0) / self.sidecars)
    }

    /// The highest sum of limits among containers that run at the same time.
    fn limits_in_use(&self, resource: &str) -> Quantity {
        let [mut sidecars, mut regular, mut largest_init] = [Quantity::default(); 3];
        for container in self.pod.all_containers() {
            let limit = effective(&self.ranges, container, resource)[1].unwrap_or_default();
            match (container.is_sidecar(), container.is_init()) {
                (true, _) => sidecars = sidecars + limit,
                (false, true) => largest_init = largest_init.max(limit),
                (false, false) => regular = regular + limit,
            }
        }
        sidecars + regular.max(largest_init)
    }
}

fn sets_cpu_or_memory(resources: &Resources) -> bool {
    let mut settings = COMPUTE.iter().filter_map(|name| resources.get(name)).flat_map(<[_; 2]>::from);
    settings.any(|setting| setting.origin != Origin::Default)
}

/// The pod's QoS class by Kubernetes' rules, under which an amount of 0 counts as not set.
fn qos(pod: Pod<'_>, ranges: &[Arc<LimitRange>]) -> Qos {
    let whole = &pod.spec()["resources"];
    if ["requests", "limits"].iter().any(|side| COMPUTE.iter().any(|name| !whole[side][name].is_null())) {
        return Qos::Unaffected;
    }
    let class = |(container, name)| match effective(ranges, container, name).map(|it| it.filter(|it| !it.is_zero())) {
        [None, None] => Qos::BestEffort,
        [request, limit] if request == limit => Qos::Guaranteed,
        _ => Qos::Unaffected,
    };
    let mut classes = pod.all_containers().flat_map(|container| COMPUTE.map(|name| (container, name))).map(class);
    classes.next().filter(|first| classes.all(|other| other == *first)).unwrap_or(Qos::Unaffected)
}
