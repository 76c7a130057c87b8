//! Turns an AdmissionReview into a decision. The rules in docs/architecture.md are enforced here, and not in each
//! plugin.

mod chain;
mod custom_owner;
mod decision;
mod inherit;
mod keys;
mod kueue;
mod names;
mod plugins;
mod pod_resources;
mod preview;
mod request;
pub mod review;
mod state;
mod workload;

use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, Error, Object, OwnerKind, Pod, RequestContext, Result, WorkloadKind};
use serde_json::Value;

use plugins::Subject;
use state::AdmissionState;

pub use chain::Chain;
pub use decision::{Decision, Outcome, PluginResult};
pub use plugins::{ActivePlugin, ActivePlugins};
pub use request::Request;
pub use workload::stale_copies;

/// One object on its way through the chain. It pauses at a cache miss, and resumes from there.
pub struct Admission<'a> {
    chain: &'a Chain,
    request: Request<'a>,
    state: AdmissionState,
}

impl<'a> Admission<'a> {
    /// Nothing runs until [`advance`](Self::advance).
    pub fn new(chain: &'a Chain, request: Request<'a>, object: Value) -> Self {
        let state = AdmissionState::new(object, request.explain);
        Self { chain, request, state }
    }

    /// Leaves these plugins out.
    #[must_use]
    pub fn skipping(mut self, plugins: Vec<&'static str>) -> Self {
        self.state.skipped = plugins;
        self
    }

    /// Runs to the end, or to a [`Miss`](podsmith_api::Miss). Call it again once that has been fetched.
    pub fn advance(&mut self, cluster: Cluster<'_>) -> Result<()> {
        let (chain, request) = (self.chain, &self.request);
        let workload_kind = WorkloadKind::of(request.api_version, request.kind);
        let subject = if POD.is(request.api_version, request.kind) {
            Subject::Pod(request.preview)
        } else {
            Subject::Other { api_version: request.api_version, kind: request.kind }
        };
        let owner_kind = OwnerKind::find(&chain.config().owner_kinds, request.api_version, request.kind);
        let is_handled = workload_kind.is_some()
            || owner_kind.is_some()
            || (request.old.is_none() && chain.plugins().any(|plugin| plugin.handles(subject)));
        if !is_handled || (request.old.is_some() && Object::new(&self.state.object).is_deleting()) {
            return Ok(());
        }
        if !self.is_in_scope(cluster)? {
            self.state.decision.explain_core(format_args!("podsmith does not act in namespace {}", request.namespace));
            return Ok(());
        }
        let context = RequestContext::new(request.namespace, request.dry_run, cluster);
        if let Some(spec) = request.unparsed_spec {
            let pod = Pod::new(&self.state.object);
            if matches!(subject, Subject::Pod(_)) && !chain.may_apply_to(pod, spec, context)? {
                return Ok(());
            }
            self.state.object["spec"] =
                review::parse_spec(spec).map_err(|error| Error::Failed(format!("cannot read the spec: {error}")))?;
            self.request.unparsed_spec = None;
        }
        match (workload_kind, owner_kind) {
            (Some(kind), _) => workload::admit(chain, kind, &self.request, context, &mut self.state),
            (_, Some(kind)) => custom_owner::admit(chain, kind, &self.request, context, &mut self.state),
            _ => self.state.run(chain, subject, context),
        }
    }

    /// The patched object and the decision. `end` is the result of the last [`advance`](Self::advance).
    pub fn finish(self, end: Result<()>) -> (Value, Decision) {
        let AdmissionState { object, mut decision, .. } = self.state;
        if let Err(error) = end {
            decision.deny(error);
        }
        decision.finish();
        (object, decision)
    }

    fn is_in_scope(&self, cluster: Cluster<'_>) -> Result<bool, Error> {
        let namespace = self.request.namespace;
        if let Some(selector) = self.request.namespace_matches.filter(|_| self.chain.reads_namespaces()) {
            let cached = cluster.namespace(namespace)?;
            // The API server matched labels that the cached namespace lacks, so the cache is stale.
            if !selector.matches(|key| cached.label(key)) {
                cluster.fresh(&NAMESPACES, "", namespace)?;
            }
        }
        cluster.acts_in(namespace)
    }
}
