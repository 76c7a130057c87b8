//! How the chain's CPU time grows when one list or map of an object, or two together, grow 10 and 100 times.
//!
//! `GROWTH` picks the cases whose name contains it.

mod cases;

use std::hint::black_box;
use std::sync::Arc;

use podsmith_api::Cluster;
use podsmith_api::json::text;
use podsmith_engine::admission::{Admission, Chain, Decision, Request};
use podsmith_engine::offline::Files;
use podsmith_testbed::{read, yaml};
use serde_json::Value;

use crate::table::Table;
use cases::{Case, Input};

const NAMESPACE: &str = "demo";
/// How many entries are added.
const SIZES: [usize; 3] = [20, 200, 2000];
/// For ten times the entries. Linear work grows 10 times, or somewhat more once it outgrows the CPU's caches, and
/// quadratic work 100 times.
const MAX_FACTOR: f64 = 25.0;
/// A case over the limit is measured this often, since noise only ever adds time.
const ATTEMPTS: usize = 3;

struct Growth {
    case: String,
    is_product: bool,
    milliseconds: [f64; 3],
}

impl Growth {
    /// The larger of the two steps. For a product only the second counts, which has to run into its limit.
    fn factor(&self) -> f64 {
        let [small, medium, large] = self.milliseconds;
        if self.is_product { large / medium } else { f64::max(medium / small, large / medium) }
    }

    fn slowest(&self) -> f64 {
        self.milliseconds.into_iter().fold(0.0, f64::max)
    }

    fn describe(&self) -> String {
        let [small, medium, large] = self.milliseconds;
        format!("{}: {small:.2}, {medium:.2} and {large:.2} ms", self.case)
    }
}

pub fn measure(table: &mut Table) {
    let (mut admitter, filter) = (Admitter::new(), std::env::var("GROWTH").unwrap_or_default());
    let mut results = Vec::new();
    for input in Input::all() {
        let (_, decision) = admitter.admit(&input, &input.object);
        assert!(decision.is_allowed() && !decision.operations.is_empty(), "{}: {:?}", input.name, decision.refusals);
        let cases = input.cases().into_iter().filter(|case| case.name.contains(&filter));
        results.extend(cases.map(|case| admitter.grow(&input, &case)));
    }
    results.sort_by(|one, other| other.factor().total_cmp(&one.factor()));
    let super_linear = results.iter().filter(|growth| growth.factor() > MAX_FACTOR).count();
    for growth in results.iter().take(super_linear + 5) {
        eprintln!("  {:5.1} × {}", growth.factor(), growth.describe());
    }
    let worst = results.first().expect("GROWTH matches no case");
    let measure = format!("Growth of CPU time for 10 × the entries, the worst of {} cases", results.len());
    table.add(&measure, &worst.factor().into(), "×", &worst.describe());
    let slowest = results.iter().max_by(|one, other| one.slowest().total_cmp(&other.slowest())).unwrap_or(worst);
    table.add("The slowest of those reviews", &slowest.slowest().into(), "ms", &slowest.case);
    assert_eq!(super_linear, 0, "cases that grow more than {MAX_FACTOR} times for 10 times the entries");
}

/// The chain, with every plugin enabled.
struct Admitter {
    chain: Chain,
    files: Files,
    runs: usize,
}

impl Admitter {
    fn new() -> Self {
        let offline = podsmith::offline(include_str!("growth/config.yaml"), Vec::new()).expect("a valid config");
        let example = read("manifests/examples/fluid/dataset.yaml").replace("studio", NAMESPACE);
        let dataset: Vec<_> = example.split("\n---\n").map(|object| yaml(object).to_string()).collect();
        let mut objects: Vec<_> = include_str!("growth/cluster.yaml").split("\n---\n").map(yaml).collect();
        for name in (0..SIZES[2]).map(|number| format!("photos-{number}")).chain(["photos".to_owned()]) {
            let renamed = |object: &String| serde_json::from_str::<Value>(&object.replace("photos", &name));
            objects.extend(dataset.iter().map(|object| renamed(object).expect("JSON")));
        }
        Self { chain: Chain::new(Arc::new(offline.config().clone())), files: Files::new(objects, NAMESPACE), runs: 0 }
    }

    fn grow(&mut self, input: &Input, case: &Case) -> Growth {
        let objects = SIZES.map(|size| case.grow(&input.object, size));
        let mut growth = Growth { case: case.name.clone(), is_product: case.is_product, milliseconds: [f64::MAX; 3] };
        for _ in 0..ATTEMPTS {
            for ((object, least), runs) in objects.iter().zip(&mut growth.milliseconds).zip([3, 2, 1]) {
                *least = (0..runs).map(|_| self.admit(input, object).0).fold(*least, f64::min);
            }
            if growth.factor() <= MAX_FACTOR {
                break;
            }
        }
        growth
    }

    /// Returns the CPU milliseconds that the chain took, and its decision.
    fn admit(&mut self, input: &Input, object: &Value) -> (f64, Decision) {
        self.runs += 1;
        let object = cases::with_text_annotations(object.clone(), self.runs);
        let mut request = Request::new(text(&input.object["apiVersion"]), text(&input.object["kind"]), NAMESPACE);
        request.old = input.is_update.then(|| object.clone());

        let started = cpu_milliseconds();
        let mut admission = Admission::new(&self.chain, request, object);
        let end = admission.advance(Cluster::new(&self.files, &self.chain));
        let (_, decision) = admission.finish(end);
        black_box((decision.operations.to_json(), Vec::from_iter(decision.refusals.iter().map(ToString::to_string))));
        let spent = cpu_milliseconds() - started;
        assert!(!decision.failed, "{}: {:?}", input.name, decision.refusals.first());
        (spent, decision)
    }
}

/// This thread's CPU time, which other processes do not add to.
fn cpu_milliseconds() -> f64 {
    // The kernel brings the figure up to date when the thread yields.
    std::thread::yield_now();
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").expect("Linux");
    stat.split(' ').next().and_then(|nanoseconds| nanoseconds.parse::<f64>().ok()).expect("a number") / 1e6
}
