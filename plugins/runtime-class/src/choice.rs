//! Which executor a pod gets.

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

/// Whose label names an executor.
#[derive(Clone, Copy)]
enum Labelled {
    Pod,
    Namespace,
}

impl Executors {
    pub fn new(executors: Vec<Executor>) -> Self {
        Self(executors.into_iter().map(Arc::new).collect())
    }

    /// The namespaces that choose for their pods, in order of precedence. The API server knows labels before any
    /// cache does, so the selector by which a pod arrives has to be the one that decides.
    pub fn namespaces(&self) -> impl Iterator<Item = LabelSelector> {
        let selectors = |enforce| self.with_enforce(enforce).filter_map(|executor| executor.namespaces.clone());
        let values: Vec<_> = self.with_enforce(true).map(|executor| executor.name.clone()).collect();
        let names_enforced = (!values.is_empty())
            .then(|| vec![Requirement { key: EXECUTOR.name.to_owned(), operator: Operator::In, values }].into());
        selectors(true).chain(names_enforced).chain([LabelSelector::has_label(EXECUTOR.name)]).chain(selectors(false))
    }

    /// The namespaces in which each enforcing executor applies, in the order of [`Self::enforced_in`].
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
        let asked = request.pod.get(&EXECUTOR);

        if let Some(enforced) = self.enforced_in(&namespace) {
            let (name, place) = (&enforced.name, context.namespace);
            if let Some(asked) = asked.filter(|asked| asked != name) {
                reply.warn(format!("executor {asked:?} is ignored: namespace {place} enforces executor {name:?}"));
            }
            reply.explain(format_args!("namespace {place} enforces executor {name:?}"));
            return Ok(Some(enforced.clone()));
        }
        if let Some(name) = asked {
            reply.explain(format_args!("the pod's label names executor {name:?}"));
            return self.resolve(name, Labelled::Pod, request, reply);
        }
        if let Some(name) = namespace.label(EXECUTOR.name) {
            reply.explain(format_args!("the label of namespace {} names executor {name:?}", context.namespace));
            return self.resolve(name, Labelled::Namespace, request, reply);
        }
        let selecting = self.selecting(&namespace, false);
        match selecting {
            Some(executor) => reply.explain(format_args!("executor {:?} selects the namespace", executor.name)),
            None => reply.explain(format_args!(
                "neither the pod nor its namespace has the label {}, and no executor selects the namespace",
                EXECUTOR.name
            )),
        }
        Ok(selecting.cloned())
    }

    /// A selector comes first: whoever may label the namespace need not be allowed to edit the config.
    fn enforced_in(&self, namespace: &Namespace) -> Option<&Arc<Executor>> {
        let labelled = || self.named(namespace.label(EXECUTOR.name)?).filter(|executor| executor.enforce);
        self.selecting(namespace, true).or_else(labelled)
    }

    fn selecting(&self, namespace: &Namespace, enforce: bool) -> Option<&Arc<Executor>> {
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
        by: Labelled,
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
            Some(SpinAppExecutor { executor: Err(fault), .. }) => {
                (format!("SpinAppExecutor {name:?} {fault}"), spinkube::REPAIR.to_owned())
            }
            None => (format!("unknown executor {name:?}"), self.suggest(name, context)?),
        };
        Err(match by {
            Labelled::Pod => Refusal::new(EXECUTOR.field(), problem, fix),
            Labelled::Namespace => {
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
            return Ok("there are none: add it under plugins.runtime-class.executors in podsmith's config".to_owned());
        }
        let guess = closest_match(name, known.iter().copied()).map(|guess| format!("did you mean {guess:?}? "));
        Ok(format!("{}known executors: {}", guess.unwrap_or_default(), known.join(", ")))
    }
}
