//! Selects a pod's executor.

use std::sync::Arc;

use podsmith_api::cluster::sources::Namespace;
use podsmith_api::{
    LabelSelector, Operator, PodRequest, Refusal, Reply, RequestContext, Requirement, Result, closest_match, path,
};

use crate::EXECUTOR;
use crate::executor::Executor;
use crate::spinkube::{self, SpinAppExecutor};

/// The configured executors, in order of name.
pub(crate) struct Executors(Vec<Arc<Executor>>);

/// The object whose label names an executor.
#[derive(Clone, Copy)]
enum LabelSource {
    Pod,
    Namespace,
}

impl Executors {
    pub fn new(executors: Vec<Executor>) -> Self {
        Self(executors.into_iter().map(Arc::new).collect())
    }

    /// Selectors for the namespaces that determine their pods' executor, in order of precedence. The API server sees a
    /// label change before podsmith's cache does, so the selector that matched a request has to be the one that
    /// decides.
    pub fn namespaces(&self) -> impl Iterator<Item = LabelSelector> {
        let selectors = |enforce| self.with_enforce(enforce).filter_map(|executor| executor.namespaces.clone());
        let values: Vec<_> = self.with_enforce(true).map(|executor| executor.name.clone()).collect();
        let names_enforced = (!values.is_empty())
            .then(|| vec![Requirement { key: EXECUTOR.name.to_owned(), operator: Operator::In, values }].into());
        selectors(true).chain(names_enforced).chain([LabelSelector::has_label(EXECUTOR.name)]).chain(selectors(false))
    }

    /// Each enforced executor with the namespaces that it applies in, in the order of [`Self::enforced_in`].
    pub fn enforced(&self) -> impl Iterator<Item = (&Executor, LabelSelector)> {
        let selected = self.with_enforce(true).filter_map(|it| Some((it.as_ref(), it.namespaces.clone()?)));
        let labelled = self.with_enforce(true).map(|executor| {
            let match_labels = [(EXECUTOR.name.to_owned(), executor.name.clone())].into();
            (executor.as_ref(), LabelSelector { match_labels, ..LabelSelector::default() })
        });
        selected.chain(labelled)
    }

    /// The pod's executor. With `None`, the pod is left alone.
    pub fn choose(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<Option<Arc<Executor>>> {
        let context = request.context;
        let namespace = context.cluster.namespace(context.namespace)?;
        let requested = request.pod.get(&EXECUTOR);

        if let Some(enforced) = self.enforced_in(&namespace) {
            let (name, namespace_name) = (&enforced.name, context.namespace);
            if let Some(requested) = requested.filter(|requested| requested != name) {
                reply.warn(format!(
                    "executor {requested:?} is ignored: namespace {namespace_name} enforces executor {name:?}"
                ));
            }
            reply.explain(format_args!("namespace {namespace_name} enforces executor {name:?}"));
            return Ok(Some(enforced.clone()));
        }
        if let Some(name) = requested {
            reply.explain(format_args!("the pod's label names executor {name:?}"));
            return self.resolve(name, LabelSource::Pod, request, reply);
        }
        if let Some(name) = namespace.label(EXECUTOR.name) {
            reply.explain(format_args!("the label of namespace {} names executor {name:?}", context.namespace));
            return self.resolve(name, LabelSource::Namespace, request, reply);
        }
        let by_selector = self.by_selector(&namespace, false);
        match by_selector {
            Some(executor) => reply.explain(format_args!("executor {:?} selects the namespace", executor.name)),
            None => reply.explain(format_args!(
                "neither the pod nor its namespace has the label {}, and no executor selects the namespace",
                EXECUTOR.name
            )),
        }
        Ok(by_selector.cloned())
    }

    /// The executor that is enforced in a namespace. A selector in the config wins over the namespace's label, because
    /// people who may label a namespace are not always allowed to edit the config.
    fn enforced_in(&self, namespace: &Namespace) -> Option<&Arc<Executor>> {
        let labelled = || self.named(namespace.label(EXECUTOR.name)?).filter(|executor| executor.enforce);
        self.by_selector(namespace, true).or_else(labelled)
    }

    fn by_selector(&self, namespace: &Namespace, enforce: bool) -> Option<&Arc<Executor>> {
        let matches = |selector: &LabelSelector| selector.matches(|key| namespace.label(key));
        self.with_enforce(enforce).find(|executor| executor.namespaces.as_ref().is_some_and(matches))
    }

    fn with_enforce(&self, enforce: bool) -> impl Iterator<Item = &Arc<Executor>> {
        self.0.iter().filter(move |executor| executor.enforce == enforce)
    }

    fn named(&self, name: &str) -> Option<&Arc<Executor>> {
        self.0.iter().find(|executor| executor.name == name)
    }

    fn resolve(
        &self,
        name: &str,
        source: LabelSource,
        request: &PodRequest<'_>,
        reply: &mut Reply,
    ) -> Result<Option<Arc<Executor>>> {
        let context = request.context;
        if let Some(executor) = self.named(name) {
            return Ok(Some(executor.clone()));
        }
        let (problem, fix) = match spinkube::find(name, request)?.as_deref() {
            Some(SpinAppExecutor { executor: Ok(executor), .. }) => {
                if executor.is_none() {
                    reply.explain("that SpinAppExecutor has createDeployment: false, so the pod is left alone");
                }
                return Ok(executor.clone());
            }
            Some(SpinAppExecutor { executor: Err(problem), .. }) => {
                (format!("SpinAppExecutor {name:?} {problem}"), spinkube::INVALID_SPEC_FIX.to_owned())
            }
            None => (format!("unknown executor {name:?}"), self.suggest(name, context)?),
        };
        Err(match source {
            LabelSource::Pod => Refusal::new(EXECUTOR.field(), problem, fix),
            LabelSource::Namespace => {
                let problem = format!("the label {} of namespace {}: {problem}", EXECUTOR.name, context.namespace);
                Refusal::new(path![], problem, fix)
            }
        }
        .into())
    }

    fn suggest(&self, name: &str, context: RequestContext<'_>) -> Result<String> {
        let local = context.cluster.list(&spinkube::EXECUTORS, context.namespace)?;
        let configured = self.0.iter().map(|executor| executor.name.as_str());
        let mut known: Vec<_> = configured.chain(local.iter().map(|executor| executor.name.as_str())).collect();
        known.sort_unstable();
        known.dedup();
        if known.is_empty() {
            return Ok(
                "no executor is defined: add it under plugins.runtime-class.executors in podsmith's config".to_owned()
            );
        }
        let guess = closest_match(name, known.iter().copied()).map(|guess| format!("did you mean {guess:?}? "));
        Ok(format!("{}known executors: {}", guess.unwrap_or_default(), known.join(", ")))
    }
}
