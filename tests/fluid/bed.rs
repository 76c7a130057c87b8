//! One control plane and one podsmith. The config is cluster-wide, so tests lock them and run one at a time.

use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use podsmith_testbed::fluid::crds;
use podsmith_testbed::{Api, ControlPlane, Options, Podsmith, eventually, k8s_minor};
use serde_json::{Value, json};

use crate::inputs::{Dataset, SERVERLESS, config, pod};
use crate::offline::{admitted, annotated, chain, dataset, names};

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");

pub struct Bed {
    pub cluster: ControlPlane,
    pub podsmith: Podsmith,
    /// What podsmith asked of the API server while the plugin was off.
    pub kinds_read_while_off: Vec<String>,
}

static BED: LazyLock<Mutex<Bed>> = LazyLock::new(|| {
    let newer = if k8s_minor() >= 34 { ",HostnameOverride=true,ContainerRestartRules=true" } else { "" };
    let gates = format!("--feature-gates=ImageVolume=true{newer}");
    let cluster = ControlPlane::builder().apiserver_flag(gates).crd(crds()).audit().start();
    install(&cluster, &dataset("probe"));
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let kinds_read_while_off = cluster.podsmith_requests().into_iter().map(|request| request.resource).collect();
    Mutex::new(Bed { cluster, podsmith, kinds_read_while_off })
});

/// Locks the shared cluster, and resets the plugin to its default settings.
pub fn lock() -> MutexGuard<'static, Bed> {
    let bed = BED.lock();
    bed.configure(json!({}));
    bed
}

impl Bed {
    /// Edits podsmith's config, and waits until a dry-run pod shows that the new settings apply.
    pub fn configure(&self, settings: Value) {
        self.podsmith.set_config(&config(settings.clone()));
        let probe = annotated(pod(SERVERLESS, &["probe"]), "file-prefetcher.fluid.io/inject", "true");
        let expected = admitted(&chain(settings, &[dataset("probe")]), &probe);
        eventually("the config is in force", || {
            let pod = self.cluster.try_dry_run(&probe).map_err(|refusal| refusal.message)?.object;
            let containers = names(&pod["spec"]["containers"]);
            if containers == names(&expected["spec"]["containers"]) { Ok(()) } else { Err(containers.join(", ")) }
        });
    }
}

pub fn install(api: &Api, dataset: &Dataset) -> [Value; 5] {
    dataset.objects().map(|object| api.create(&object))
}
