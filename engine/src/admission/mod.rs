//! From an AdmissionReview to its answer. The seven rules are enforced here, and not in each plugin.

mod chain;
mod decision;
mod inherit;
mod keys;
mod pod_resources;
pub mod review;
mod state;
mod workload;

use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, Error, LabelSelector, Object, Pod, Preview, RequestContext, Result, WorkloadKind};
use serde_json::Value;

pub use chain::ActivePlugin;
pub use chain::Chain;
pub use decision::{Decision, Outcome, PluginResult};
use state::{AdmissionState, Subject};
pub use workload::stale_copies;

/// What the chain is asked, apart from the object.
#[non_exhaustive]
pub struct Request<'a> {
    /// The object's `apiVersion`.
    pub api_version: &'a str,
    /// The object's `kind`.
    pub kind: &'a str,
    /// The object's namespace.
    pub namespace: &'a str,
    /// What is stored now, on an update.
    pub old: Option<Value>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// Whether to keep the plugins' notes.
    pub explain: bool,
    /// Whether the API server has filled in the object's defaults, and will do so again after the patch.
    pub defaulted: bool,
    /// The client's field manager, if it named one.
    pub field_manager: &'a str,
    /// What the API server found true of the namespace, by the registration entry that it called.
    pub namespace_matches: Option<&'a LabelSelector>,
    /// Set for a pod that a workload would get.
    pub preview: Option<Preview<'a>>,
    /// The object's `spec`, if that was left as text because nothing may need it.
    pub unread_spec: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// A plain creation.
    pub fn new(api_version: &'a str, kind: &'a str, namespace: &'a str) -> Self {
        Self {
            api_version,
            kind,
            namespace,
            old: None,
            dry_run: false,
            explain: false,
            defaulted: false,
            field_manager: "",
            namespace_matches: None,
            preview: None,
            unread_spec: None,
        }
    }
}

/// One object on its way through the chain. It pauses where the cluster view misses, and goes on from there.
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
        let concerned =
            workload_kind.is_some() || (request.old.is_none() && chain.plugins().any(|plugin| plugin.sees(subject)));
        if !concerned || (request.old.is_some() && Object::new(&self.state.object).is_deleting()) {
            return Ok(());
        }
        if !self.is_in_scope(cluster)? {
            self.state.decision.explain_core(format_args!("podsmith does not act in namespace {}", request.namespace));
            return Ok(());
        }
        let context = RequestContext::new(request.namespace, request.dry_run, cluster);
        if let Some(spec) = request.unread_spec {
            let pod = Pod::new(&self.state.object);
            if matches!(subject, Subject::Pod(_)) && !chain.may_concern(pod, spec, context)? {
                return Ok(());
            }
            self.state.object["spec"] =
                review::read_spec(spec).map_err(|error| Error::Failed(format!("cannot read the spec: {error}")))?;
            self.request.unread_spec = None;
        }
        match workload_kind {
            Some(kind) => workload::admit(chain, kind, &self.request, context, &mut self.state),
            None => self.state.run(chain, subject, context),
        }
    }

    /// The patched object and the verdict, given how the last [`advance`](Self::advance) ended.
    pub fn finish(self, end: Result<()>) -> (Value, Decision) {
        let AdmissionState { object, mut decision, .. } = self.state;
        if let Err(error) = end {
            decision.deny(error);
        }
        decision.seal();
        (object, decision)
    }

    fn is_in_scope(&self, cluster: Cluster<'_>) -> Result<bool, Error> {
        let namespace = self.request.namespace;
        if let Some(selector) = self.request.namespace_matches.filter(|_| self.chain.reads_namespaces()) {
            let cached = cluster.namespace(namespace)?;
            // The API server has seen labels that the cache has not.
            if !selector.matches(|key| cached.label(key)) {
                cluster.fresh(&NAMESPACES, "", namespace)?;
            }
        }
        cluster.acts_in(namespace)
    }
}
