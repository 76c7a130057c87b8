//! Fits one resource's request and limit between a minimum, a maximum and a ratio.

use podsmith_api::Quantity;

use crate::profile::{Origin, Setting};

const ONE: i128 = 1_000_000_000;
const MILLI: i128 = ONE / 1000;
const MEBI: i128 = ONE << 20;
/// What a daemon such as rclone needs, at the least, for real work.
const USUAL_MEMORY: i128 = 64 * MEBI;

/// A minimum, maximum or ratio, and the object that imposes it, as a warning names it.
pub struct Bound {
    pub amount: Quantity,
    pub source: String,
}

pub struct Bounds {
    resource: &'static str,
    /// Whether the request has to equal the limit.
    is_guaranteed: bool,
    min: Option<Bound>,
    max: Option<Bound>,
    ratio: Option<Bound>,
    /// What a pod-level limit leaves for the sidecar's request.
    pub spare_request: Option<Quantity>,
}

/// One resource's rounding step and useful limits, in billionths of a unit.
struct Scale {
    /// What podsmith rounds to.
    step: i128,
    /// Below this limit, no daemon runs.
    min_limit: i128,
    /// A default limit is lowered this far before the request is raised, since a request reserves part of a node.
    preferred_limit: i128,
}

impl Bounds {
    pub fn new(resource: &'static str, is_guaranteed: bool) -> Self {
        Self { resource, is_guaranteed, min: None, max: None, ratio: None, spare_request: None }
    }

    pub fn raise_min(&mut self, bound: Option<Bound>) {
        self.min = self.min.take().into_iter().chain(bound).max_by_key(|bound| bound.amount);
    }

    pub fn lower_max(&mut self, bound: Option<Bound>) {
        self.max = self.max.take().into_iter().chain(bound).min_by_key(|bound| bound.amount);
    }

    pub fn lower_ratio(&mut self, bound: Option<Bound>) {
        self.ratio = self.ratio.take().into_iter().chain(bound).min_by_key(|bound| bound.amount);
    }

    /// Adjusts the request and limit, except those that the volume sets itself. The warning says what still does not
    /// fit.
    pub fn fit(&self, wanted: (Setting, Setting), volume: &str) -> ((Setting, Setting), Option<String>) {
        let (mut request, mut limit) = wanted;
        let amount = |bound: &Option<Bound>| bound.as_ref().map(|bound| bound.amount.nanos());
        let (scale, min) = (self.scale(), amount(&self.min).unwrap_or(0));
        let ratio = if self.is_guaranteed { Some(ONE) } else { amount(&self.ratio).map(|ratio| ratio.max(ONE)) };
        let (mut low, mut high) = (request.amount.nanos(), limit.amount.nanos());

        if limit.origin != Origin::Volume {
            if let Some(ratio) = ratio {
                let allowed = scale.highest_limit(low, ratio);
                match (request.origin, limit.origin) {
                    (Origin::Volume, _) if allowed >= scale.min_limit => high = high.min(allowed),
                    (_, Origin::Default) => high = high.min(allowed.max(scale.preferred_limit)),
                    _ => {}
                }
            }
            high = high.max(min);
            if let Some(max) = amount(&self.max).filter(|max| *max < high && *max >= scale.min_limit) {
                high = (max - max % scale.step).max(min.min(max));
            }
        }
        if request.origin == Origin::Volume {
            high = high.max(low);
        } else {
            if let Some(spare) = self.spare_request.filter(|_| [request.origin, limit.origin] == [Origin::Default; 2]) {
                low = low.min(spare.nanos() - spare.nanos() % scale.step);
            }
            low = low.max(min).max(ratio.map_or(0, |ratio| scale.lowest_request(low, high, ratio))).min(high);
        }
        (request.amount, limit.amount) = (request.amount.with_nanos(low), limit.amount.with_nanos(high));
        ((request, limit), self.warning(request, limit, wanted.1, volume))
    }

    fn warning(&self, request: Setting, limit: Setting, wanted_limit: Setting, volume: &str) -> Option<String> {
        let (resource, low, high) = (self.resource, request.amount, limit.amount);
        let refused = |bound: &Bound, problem: String, fix: String| {
            format!("{} will refuse the pods: the sidecar of volume {volume} has {problem}; {fix}", bound.source)
        };
        let attribute = |side| format!("the volume's {side}.{resource}");
        if let Some(max) = self.max.as_ref().filter(|max| high > max.amount) {
            let problem = format!("a {resource} limit of {high}, and there is room for {}", max.amount);
            let fix = match (request.origin, limit.origin) {
                _ if max.amount.nanos() < self.scale().min_limit => {
                    "lower the app's limits, or raise that maximum".into()
                }
                (_, Origin::Volume) => format!("lower {}", attribute("limits")),
                _ => format!("lower {}", attribute("requests")),
            };
            return Some(refused(max, problem, fix));
        }
        if let Some(min) = self.min.as_ref().filter(|min| low < min.amount) {
            let side = if request.origin == Origin::Volume { "requests" } else { "limits" };
            let problem = format!("a {resource} request of {low}, below {}", min.amount);
            return Some(refused(min, problem, format!("raise {}", attribute(side))));
        }
        if let Some(ratio) = self.ratio.as_ref().filter(|it| !keeps_ratio(low.nanos(), high.nanos(), it.amount.nanos()))
        {
            let problem = format!("a {resource} limit of {high}, over {} times its request of {low}", ratio.amount);
            return Some(refused(ratio, problem, format!("raise or remove {}", attribute("requests"))));
        }
        if self.is_guaranteed && low != high {
            return Some(format!(
                "the pods will be Burstable and not Guaranteed: the sidecar of volume {volume} requests {low} of \
                 {resource} and has a limit of {high}; remove {}",
                attribute("requests")
            ));
        }
        let wanted = wanted_limit.amount;
        let (whose, enough) = match limit.origin {
            Origin::Profile => ("its profile's", wanted.nanos()),
            Origin::Default if resource == "memory" => ("the default", wanted.nanos().min(USUAL_MEMORY)),
            _ => return None,
        };
        let cause = self
            .max
            .as_ref()
            .filter(|max| max.amount < wanted && max.amount.nanos() - high.nanos() < self.scale().step);
        (high.nanos() < enough).then(|| {
            format!(
                "{} lowers the {resource} limit of volume {volume}'s sidecar from {whose} {wanted} to {high}, which may \
                 be too little for the daemon",
                cause.map_or_else(|| attribute("requests"), |max| max.source.clone())
            )
        })
    }

    fn scale(&self) -> Scale {
        match self.resource {
            "cpu" => Scale { step: MILLI, min_limit: 10 * MILLI, preferred_limit: 500 * MILLI },
            _ => Scale { step: MEBI, min_limit: 16 * MEBI, preferred_limit: 512 * MEBI },
        }
    }
}

impl Scale {
    fn highest_limit(&self, request: i128, ratio: i128) -> i128 {
        let limit = request.saturating_mul(ratio) / ONE / self.step * self.step;
        (if keeps_ratio(request, limit, ratio) { limit } else { limit - self.step }).max(request)
    }

    /// The lowest request that keeps the ratio, which is `request` itself if that is high enough.
    fn lowest_request(&self, request: i128, limit: i128, ratio: i128) -> i128 {
        let least = limit.saturating_mul(ONE) / ratio / self.step * self.step;
        let mut candidates = [request, least, least + self.step].into_iter();
        candidates.find(|request| keeps_ratio(*request, limit, ratio)).unwrap_or(limit)
    }
}

/// Checks `limit / request <= ratio` in floating point, as the API server does: it finds 403m over 200m to be above a
/// ratio of 2.015.
fn keeps_ratio(request: i128, limit: i128, ratio: i128) -> bool {
    let milli = |nanos: i128| ((nanos + MILLI - 1) / MILLI) as f64;
    request > 0 && milli(limit) / milli(request) * 1000.0 <= milli(ratio)
}
