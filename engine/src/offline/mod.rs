//! The chain without a cluster: what `podsmith mutate` runs, and what tests call.

mod files;
mod overlay;
mod scope;
mod unknown_owner;

use std::sync::Arc;

use podsmith_api::cluster::View;
use podsmith_api::json::text;
use podsmith_api::{Cluster, Object, Owner, Path, Refusal, Workload, WorkloadKind};
use serde_json::Value;

use crate::admission::{Admission, Chain, Decision, PluginResult, Request};
use crate::config::Config;

pub use files::Files;
pub use overlay::Overlay;
pub use scope::Scope;

/// A config, and objects that stand in for the cluster.
pub struct Offline {
    chain: Chain,
    view: Box<dyn View>,
    namespace: String,
}

/// The result of admitting one object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Admitted {
    /// The object that the chain was given.
    pub before: Value,
    /// The chain's result. If it was denied, the object as it was.
    pub object: Value,
    /// The JSON patch that the server would answer with.
    pub patch: Vec<Value>,
    /// Why it was denied; empty if it was admitted.
    pub refusals: Vec<Refusal>,
    /// What `kubectl` would show.
    pub warnings: Vec<String>,
    /// What each plugin did.
    pub results: Vec<PluginResult>,
}

impl Offline {
    /// `namespace` is that of the objects which name none.
    pub fn new(config: Config, cluster: Vec<Value>, namespace: &str) -> Self {
        Self::with_view(config, Files::new(cluster, namespace), namespace)
    }

    /// As [`new`](Self::new), with any view that never answers with a miss.
    pub fn with_view(config: Config, view: impl View + 'static, namespace: &str) -> Self {
        Self { chain: Chain::new(Arc::new(config)), view: Box::new(view), namespace: namespace.to_owned() }
    }

    /// Whether podsmith would act on an object. [`admit`](Self::admit) takes an unknown namespace to have no labels, so
    /// ask this first if a wrong guess must not pass.
    pub fn scope(&self, object: &Value) -> podsmith_api::Result<Scope> {
        scope::of(object, self.namespace_of(object), &self.chain, Cluster::new(&*self.view, &self.chain))
    }

    /// For an object of [another kind](Scope::OtherKind): a pod template in it whose pods podsmith would act on.
    pub fn affected_template(&self, object: &Value) -> Option<Path> {
        let is_affected = |pod: &Value| {
            let Admitted { patch, refusals, warnings, .. } = self.admit(pod);
            !(patch.is_empty() && refusals.is_empty() && warnings.is_empty())
                || matches!(self.scope(pod), Ok(Scope::Unknown(_)))
        };
        let mut pods = unknown_owner::pods(&object["spec"], self.namespace_of(object)).into_iter();
        pods.find(|(_, pod)| is_affected(pod)).map(|(path, _)| podsmith_api::path!["spec"].join(&path))
    }

    /// The config.
    pub fn config(&self) -> &Config {
        self.chain.config()
    }

    /// Admits an object as it is created.
    pub fn admit(&self, object: &Value) -> Admitted {
        self.run(object, None, None)
    }

    /// Admits an update.
    pub fn update(&self, old: &Value, new: &Value) -> Admitted {
        self.run(new, Some(old.clone()), None)
    }

    /// The pods that a workload would get, in order. For a denied workload or another kind of object, it returns the
    /// result of admitting that object.
    pub fn pods(&self, workload: &Value) -> Vec<Admitted> {
        let admitted = self.admit(workload);
        match self.pods_of(&admitted) {
            Some(pods) => pods.collect(),
            None => vec![admitted],
        }
    }

    /// The pods of a workload that was admitted.
    pub fn pods_of(&self, admitted: &Admitted) -> Option<impl ExactSizeIterator<Item = Admitted> + use<'_>> {
        let mut json = admitted.object.clone();
        let kind = WorkloadKind::of(json["apiVersion"].as_str()?, json["kind"].as_str()?)?;
        let namespace = self.namespace_of(&admitted.object);
        json.get_mut("metadata")?.as_object_mut()?.insert("namespace".into(), namespace.into());
        let owner = Owner::previewing(Arc::new(Workload::new(kind, json)));
        let pods = (0..owner.direct().pod_count())
            .map(move |position| self.run(&owner.unmutated_pod(position), None, Some((&owner, position))));
        admitted.refusals.is_empty().then_some(pods)
    }

    /// The namespace that an object is admitted in.
    pub fn namespace_of<'a>(&'a self, object: &'a Value) -> &'a str {
        Some(Object::new(object).namespace()).filter(|name| !name.is_empty()).unwrap_or(&self.namespace)
    }

    fn run(&self, object: &Value, old: Option<Value>, preview: Option<(&Owner, u32)>) -> Admitted {
        let mut request = Request::new(text(&object["apiVersion"]), text(&object["kind"]), self.namespace_of(object));
        (request.old, request.explain, request.dry_run) = (old, true, true);
        request.preview = preview.map(|(owner, position)| podsmith_api::Preview { owner, position });

        let mut admission = Admission::new(&self.chain, request, object.clone());
        let done = admission.advance(Cluster::new(&*self.view, &self.chain));
        let (result, decision) = admission.finish(done);
        let Decision { operations, refusals, warnings, results, .. } = decision;
        Admitted {
            before: object.clone(),
            object: if refusals.is_empty() { result } else { object.clone() },
            patch: serde_json::from_slice(&operations.to_json()).unwrap_or_default(),
            refusals,
            warnings,
            results,
        }
    }
}
