//! Runs the plugins over a pod or another object, one after the other.

use std::time::Instant;

use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::keys::{MUTATED_BY, REQUIRED};
use podsmith_api::patch::Operations;
use podsmith_api::{
    Error, Object, ObjectRequest, Patch, Path, Pod, PodRequest, Reach, Refusal, Reply, RequestContext, Resource, Result,
};
use serde_json::Value;

use super::decision::{CORE, Decision, Outcome, refusals_of};
use super::inherit::Inherited;
use super::kueue::Reservation;
use super::names;
use super::plugins::{ActivePlugin, ActivePlugins, Subject, catch_panic};
use super::pod_resources::PodResources;

/// An object under admission, with the decision so far and the next plugin to run.
pub(super) struct AdmissionState {
    pub object: Value,
    pub decision: Decision,
    /// Goes on after a refusal, to find every mistake at once.
    pub collects_all_refusals: bool,
    /// What plugins in audit mode would have refused. For a workload these are collected, so that their fields can be
    /// rewritten to the workload's before they become warnings.
    pub audited: Option<Vec<(&'static str, Refusal)>>,
    /// Plugins that are not run.
    pub skipped: Vec<&'static str>,
    /// The inherited keys that plugins in audit mode see. `None` until the owner has been read.
    audited_keys: Option<Patch>,
    resources: Option<PodResources>,
    kueue: Option<Reservation>,
    next: usize,
}

impl AdmissionState {
    pub fn new(object: Value, explain: bool) -> Self {
        Self {
            object,
            decision: Decision { explain, ..Decision::default() },
            collects_all_refusals: false,
            audited: None,
            skipped: Vec::new(),
            audited_keys: None,
            resources: None,
            kueue: None,
            next: 0,
        }
    }

    /// Runs the plugins that have not run yet. Returns a cache miss or an error of the core; a plugin's error goes into
    /// the decision.
    pub fn run(&mut self, active: &ActivePlugins, subject: Subject<'_>, context: RequestContext<'_>) -> Result<()> {
        if self.next == 0
            && let Err(refusal) = names::check(Pod::new(&self.object))
        {
            self.decision.deny(refusal.into());
            return Ok(());
        }
        if self.next == 0 && !self.collects_all_refusals {
            active.keys.check(Object::new(&self.object), &Path::default(), &mut self.decision);
        }
        if self.next == 0 && matches!(subject, Subject::Pod(_)) {
            self.resources = PodResources::of(Pod::new(&self.object));
        }
        if let (Subject::Pod(preview), None) = (subject, &self.audited_keys) {
            self.kueue = Reservation::of(Pod::new(&self.object), preview, context.cluster)?;
            let inherited = Inherited::of(&active.keys, Pod::new(&self.object), preview, context)?;
            if !inherited.enforced.is_empty() {
                self.decision.explain_core("copied the workload's podsmith.dev keys, which its pod template lacks");
                self.apply(CORE, inherited.enforced)?;
            }
            self.audited_keys = Some(inherited.audited);
        }
        for plugin in active.plugins().skip(self.next) {
            if !self.decision.is_allowed() && !self.collects_all_refusals {
                break;
            }
            let stopped = plugin.handles(subject)
                && !self.skipped.contains(&plugin.name)
                && self.run_one(plugin, subject, context)?;
            self.next += 1;
            if stopped {
                self.next = usize::MAX;
                break;
            }
        }
        if matches!(subject, Subject::Pod(_)) && !self.decision.operations.is_empty() {
            self.finalize_pod(active)?;
            if let Some(reservation) = &self.kueue
                && let Some(refusal) = reservation.check(Pod::new(&self.object), context.cluster)?
            {
                self.decision.deny(refusal.into());
            }
        }
        Ok(())
    }

    /// Returns whether the plugin stopped the chain.
    fn run_one(
        &mut self,
        plugin: &ActivePlugin,
        subject: Subject<'_>,
        mut context: RequestContext<'_>,
    ) -> Result<bool> {
        let started = Instant::now();
        let mut reply = Reply::new(self.decision.explain);
        let with_audited_keys =
            self.audited_keys.as_ref().filter(|keys| !plugin.enforces() && !keys.is_empty()).map(|keys| {
                let mut pod = self.object.clone();
                // If the pod's metadata is malformed, the plugin sees the pod without the keys.
                Operations::default().apply(keys.clone(), &mut pod).ok();
                pod
            });
        let pod = Pod::new(with_audited_keys.as_ref().unwrap_or(&self.object));
        context.dry_run |= !plugin.enforces();
        let result = match (&plugin.blocked, subject) {
            (Some(reason), _) if asks_for(plugin, pod, subject, context)? => {
                Err(Error::Failed(format!("the {} plugin {reason}", plugin.name)))
            }
            (Some(_), _) => Ok(()),
            (None, Subject::Pod(preview)) => catch_panic(plugin, || {
                plugin.implementation.mutate_pod(&PodRequest::new(pod, context, preview), &mut reply)
            }),
            (None, Subject::Other { kind, .. }) => catch_panic(plugin, || {
                plugin.implementation.mutate_object(&ObjectRequest::new(kind, *pod, context), &mut reply)
            }),
        };
        let stopped = reply.stopped && result.is_ok() && plugin.enforces();
        self.record_reply(plugin, result, reply, started)?;
        Ok(stopped)
    }

    /// Applies what a plugin answered, or in audit mode turns it into warnings.
    pub fn record_reply(
        &mut self,
        plugin: &ActivePlugin,
        result: Result<()>,
        reply: Reply,
        started: Instant,
    ) -> Result<()> {
        let Reply { patch, warnings, notes, .. } = reply;
        let applied = match result {
            Err(miss @ Error::Miss(_)) => return Err(miss),
            Err(error) => Err(error),
            Ok(()) if plugin.enforces() => self.apply(plugin.name, patch),
            Ok(()) => self.audit(plugin.name, patch),
        };
        let outcome = match applied {
            Ok(outcome) => {
                warnings.into_iter().for_each(|warning| self.decision.warn(plugin.name, warning));
                outcome
            }
            Err(error) => self.reject(plugin, error),
        };
        self.decision.record(plugin.name, outcome, notes.unwrap_or_default(), started.elapsed());
        Ok(())
    }

    pub fn apply(&mut self, name: &str, patch: Patch) -> Result<Outcome> {
        match self.decision.operations.apply(patch, &mut self.object) {
            Ok(changed) => Ok(if changed { Outcome::Patched } else { Outcome::Unchanged }),
            Err(error) => Err(Error::Failed(format!("{name}: {error}"))),
        }
    }

    fn audit(&mut self, plugin: &str, patch: Patch) -> Result<Outcome> {
        const MAX_FIELDS: usize = 6;
        if patch.is_empty() {
            return Ok(Outcome::Unchanged);
        }
        let mut fields: Vec<_> = patch.fields().map(Path::to_string).collect();
        let (mut result, mut raised) = (self.object.clone(), Patch::default());
        if !Operations::default().apply(patch, &mut result).map_err(|error| Error::Failed(error.to_string()))? {
            return Ok(Outcome::Unchanged);
        }
        for warning in self.resources.iter().flat_map(|it| it.raise_requests(Pod::new(&result), &mut raised)) {
            self.decision.warn(plugin, format_args!("audit: would warn: {warning}"));
        }
        fields.extend(raised.fields().map(Path::to_string));
        fields.dedup();
        if fields.len() > MAX_FIELDS {
            fields.truncate(MAX_FIELDS);
            fields.push("and more".into());
        }
        self.decision.warn(plugin, format_args!("audit: would change {}", fields.join(", ")));
        Ok(Outcome::Audited)
    }

    fn reject(&mut self, plugin: &ActivePlugin, error: Error) -> Outcome {
        let refused = matches!(error, Error::Refused(_));
        if plugin.enforces() {
            self.decision.deny(error);
            return if refused { Outcome::Refused } else { Outcome::Failed };
        }
        for refusal in refusals_of(error) {
            match &mut self.audited {
                Some(audited) => audited.push((plugin.name, refusal)),
                None => self.decision.warn(plugin.name, format_args!("audit: would refuse: {refusal}")),
            }
        }
        if refused { Outcome::Audited } else { Outcome::Failed }
    }

    /// The core's own changes to a pod that plugins have changed.
    fn finalize_pod(&mut self, active: &ActivePlugins) -> Result<()> {
        let mut patch = Patch::default();
        for warning in self.resources.iter().flat_map(|it| it.raise_requests(Pod::new(&self.object), &mut patch)) {
            self.decision.warn(CORE, warning);
        }
        self.set_mutated_by(active, &mut patch);
        self.apply(CORE, patch).map(drop)
    }

    /// Adds the plugins that changed the pod to those that an earlier invocation listed.
    fn set_mutated_by(&self, active: &ActivePlugins, patch: &mut Patch) {
        let listed = Object::new(&self.object).get(&MUTATED_BY).unwrap_or_default();
        let has_mutated = |name: &&str| {
            listed.split(',').any(|earlier| earlier == *name)
                || self
                    .decision
                    .results
                    .iter()
                    .any(|plugin_result| plugin_result.plugin == *name && plugin_result.outcome == Outcome::Patched)
        };
        let names: Vec<_> = active
            .config()
            .plugins
            .iter()
            .filter(|plugin| !plugin.interest.omit_from_mutated_by)
            .map(|plugin| plugin.name)
            .filter(has_mutated)
            .collect();
        if !names.is_empty() {
            patch.set_key(&MUTATED_BY, names.join(","));
        }
    }
}

/// Whether an object, or a pod's namespace or owner, asks for a plugin.
fn asks_for(plugin: &ActivePlugin, pod: Pod<'_>, subject: Subject<'_>, context: RequestContext<'_>) -> Result<bool> {
    if plugin.is_asked_by(*pod, pod) {
        return Ok(true);
    }
    let preview = match subject {
        Subject::Pod(preview) => preview,
        Subject::Other { kind, .. } => return is_required(plugin, kind, *pod, context),
    };
    if plugin.selects_namespace(context)? {
        return Ok(true);
    }
    let request = PodRequest::new(pod, context, preview);
    for key in plugin.interest.keys.iter().filter(|key| key.reach == Reach::Owner) {
        match request.intent(key) {
            Err(miss @ Error::Miss(_)) => return Err(miss),
            Ok(Some(_)) => return Ok(true),
            Err(_) if pod.get(&REQUIRED).is_some() => return Ok(true),
            Ok(None) | Err(_) => {}
        }
    }
    Ok(false)
}

/// Whether an object of another kind must not be created without the plugin.
fn is_required(plugin: &ActivePlugin, kind: &str, object: Object<'_>, context: RequestContext<'_>) -> Result<bool> {
    let prefix = object.name().rsplit_once('-').map(|(prefix, _)| prefix);
    let is_match = |(resource, name): &(Resource, String)| resource.kind == kind && Some(name.as_str()) == prefix;
    for source in WORKLOADS {
        let workloads = match context.cluster.list(source, context.namespace) {
            Err(miss @ Error::Miss(_)) => return Err(miss),
            listed => listed.unwrap_or_default(),
        };
        if workloads.iter().any(|workload| plugin.required_objects(workload).iter().any(is_match)) {
            return Ok(true);
        }
    }
    Ok(object.get(&REQUIRED).is_some())
}
