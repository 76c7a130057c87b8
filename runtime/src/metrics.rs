//! Prometheus metrics. Every label comes from a closed set, never from a request.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use http::StatusCode;
use podsmith_api::WorkloadKind;
use podsmith_certs::ServingCert;
use podsmith_engine::admission::{Chain, Decision};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

use crate::cache::Caches;
use crate::health::Health;

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

const SECONDS: [f64; 12] = [25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 1e-3, 5e-3, 0.025, 0.1, 0.5, 2.0, 10.0];

/// A replica's metrics.
pub struct Metrics {
    registry: Registry,
    admissions: Histograms<2>,
    plugin_calls: Histograms<2>,
    rejections: Family<[(&'static str, u16); 1], Counter>,
    handshake_failures: Counter,
    reloads: Family<Labels<1>, Counter>,
    config_valid: Gauge,
    plugins: Family<Labels<2>, Gauge>,
    reconciliations: Family<Labels<2>, Counter>,
    leader: Gauge,
    ready: Gauge,
    registration_failing: Gauge,
    certificate_expiry: Gauge,
    cached: Family<Labels<1>, Gauge>,
    panics: Gauge,
    health: Arc<Health>,
    serving: Arc<ServingCert>,
    caches: OnceLock<Caches>,
}

impl Metrics {
    pub(crate) fn new(health: Arc<Health>, serving: Arc<ServingCert>) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let histograms = || Histograms::new_with_constructor(|| Histogram::new(SECONDS));
        let mut registry = Registry::with_prefix("podsmith");
        let r = &mut registry;
        r.register("build", "The version that is running", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        let metrics = Self {
            admissions: add(r, "admission_duration_seconds", "Reviews answered, by kind and outcome", histograms()),
            plugin_calls: add(r, "plugin_duration_seconds", "Reviews that a plugin saw, by outcome", histograms()),
            rejections: add(r, "bad_requests", "Requests that were not a review, by HTTP status", Family::default()),
            handshake_failures: add(r, "tls_handshake_failures", "TLS handshakes that failed", Counter::default()),
            reloads: add(r, "config_reloads", "Edits of the config, by result", Family::default()),
            config_valid: add(r, "config_valid", "0 while the config's last edit is rejected", Gauge::default()),
            plugins: add(r, "plugin_up", "For each enabled plugin, 0 if it lacks permissions", Family::default()),
            reconciliations: add(r, "reconciliations", "Runs of a controller, by result", Family::default()),
            leader: add(r, "leader", "1 on the replica that runs the controllers", Gauge::default()),
            ready: add(r, "ready", "1 while the replica is ready", Gauge::default()),
            registration_failing: add(
                r,
                "registration_failing",
                "1 while the leader cannot write the MutatingWebhookConfiguration",
                Gauge::default(),
            ),
            certificate_expiry: add(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
                Gauge::default(),
            ),
            cached: add(r, "cached_objects", "Objects in the watch caches, by kind", Family::default()),
            panics: add(r, "contained_panics", "Objects on which a cache or a controller panics", Gauge::default()),
            registry,
            health,
            serving,
            caches: OnceLock::new(),
        };
        metrics.config_valid.set(1);
        metrics
    }

    /// Counts a review that was answered.
    pub fn admitted(&self, chain: &Chain, kind: &str, decision: &Decision, elapsed: Duration) {
        let workloads = WorkloadKind::ALL.into_iter().map(|kind| kind.resource().kind);
        let objects = chain.plugins().flat_map(|plugin| &plugin.interest.objects).map(|resource| resource.kind);
        let kind = ["Pod"].into_iter().chain(workloads).chain(objects).find(|known| *known == kind).unwrap_or("other");
        let labels = [("kind", kind), ("outcome", decision.outcome().as_str())];
        self.admissions.get_or_create(&labels).observe(elapsed.as_secs_f64());
        for result in &decision.results {
            let labels = [("plugin", result.plugin), ("outcome", result.outcome.as_str())];
            self.plugin_calls.get_or_create(&labels).observe(result.elapsed.as_secs_f64());
        }
    }

    /// Counts a request that was not a review.
    pub fn rejected(&self, status: StatusCode) {
        self.rejections.get_or_create(&[("code", status.as_u16())]).inc();
    }

    /// Counts a failed TLS handshake, and logs a few.
    pub fn handshake_failed(&self, peer: SocketAddr, error: &std::io::Error) {
        // A TCP health probe, or a client that closed a spare connection.
        if matches!(error.kind(), std::io::ErrorKind::UnexpectedEof | std::io::ErrorKind::ConnectionReset) {
            return;
        }
        if (self.handshake_failures.inc() + 1).is_power_of_two() {
            tracing::warn!(%peer, %error, "a TLS handshake failed");
        }
    }

    pub(crate) fn config_accepted(&self, changed: bool) {
        self.config_valid.set(1);
        self.reloads.get_or_create(&[("result", "success")]).inc_by(changed.into());
    }

    pub(crate) fn config_rejected(&self) {
        self.config_valid.set(0);
        self.reloads.get_or_create(&[("result", "error")]).inc();
    }

    pub(crate) fn is_config_valid(&self) -> bool {
        self.config_valid.get() == 1
    }

    pub(crate) fn set_plugins(&self, chain: &Chain) {
        self.plugins.clear();
        for plugin in chain.plugins() {
            let labels = [("plugin", plugin.name), ("mode", if plugin.enforces() { "enforce" } else { "audit" })];
            self.plugins.get_or_create(&labels).set(plugin.blocked.is_none().into());
        }
    }

    pub(crate) fn reconciled(&self, controller: &'static str, succeeded: bool) {
        let labels = [("controller", controller), ("result", if succeeded { "success" } else { "error" })];
        self.reconciliations.get_or_create(&labels).inc();
    }

    pub(crate) fn set_leading(&self, leading: bool) {
        self.leader.set(leading.into());
    }

    pub(crate) fn report_caches(&self, caches: Caches) {
        self.caches.set(caches).ok();
    }

    /// The OpenMetrics text.
    pub fn render(&self) -> String {
        self.ready.set(self.health.is_ready().into());
        self.registration_failing.set(self.health.is_registration_failing().into());
        let expiry = self.serving.expires_at().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        self.certificate_expiry.set(expiry.map_or(0, |since| since.as_secs().cast_signed()));
        let panics = self.caches.get().map_or(0, |caches| caches.contained_panics().len());
        self.panics.set(panics.try_into().unwrap_or(i64::MAX));
        self.cached.clear();
        for (kind, count) in self.caches.get().map(Caches::sizes).unwrap_or_default() {
            self.cached.get_or_create(&[("kind", kind)]).inc_by(count.try_into().unwrap_or(i64::MAX));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }
}
