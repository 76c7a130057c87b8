//! Runs the chain over one manifest, and reports the result.

use std::collections::BTreeSet;
use std::io::Write;

use anstream::eprintln;
use podsmith_api::json::{items, text};
use podsmith_api::{Object, Path, Refusal, path};
use podsmith_engine::manifest::{Locator, Manifest};
use podsmith_engine::offline::{Admitted, Offline, Scope};
use serde_json::Value;

use super::lint;
use super::live::LiveView;
use super::output::Printer;
use crate::cli::findings::{Finding, Findings, Severity};

/// More than any cluster could run of one workload, so a larger count is a typo.
const MAX_PODS: usize = 100_000;

pub struct Previewer<'a, W> {
    pub offline: &'a Offline,
    pub live: Option<&'a LiveView>,
    /// The value of `--namespace`.
    pub namespace: Option<&'a str>,
    pub pods: bool,
    pub explain: bool,
    /// `None` if only findings are printed.
    pub printer: Option<Printer<W>>,
    pub findings: &'a mut Findings,
    pub locator: Locator,
    /// The namespaces of the objects so far in which podsmith does not act.
    pub skipped_namespaces: BTreeSet<String>,
}

impl<W: Write> Previewer<'_, W> {
    pub fn preview(&mut self, manifest: &Manifest) -> anyhow::Result<()> {
        let (offline, object) = (self.offline, manifest.object.parse());
        if let Some((severity, refusal)) = self.why_not_checked(&object) {
            self.add(severity, manifest, &object, &refusal);
            return Ok(());
        }
        let stored = self.live.map(|live| live.stored_workload(&object, offline.namespace_of(&object)));
        let mut admitted = match stored.transpose()?.flatten() {
            Some(stored) => offline.update(&stored, &object),
            None => offline.admit(&object),
        };
        admitted.warnings.extend(lint::warning(&object, offline.config()));

        let pods = self.pods.then(|| offline.pods_of(&admitted)).flatten();
        let mut warned = BTreeSet::new();
        self.report(manifest, &admitted, pods.is_none(), &mut warned);
        let Some(pods) = pods else { return self.print(&title(&object), &admitted) };
        if pods.len() > MAX_PODS {
            let problem = format!("it has {} pods, and --pods prints at most {MAX_PODS}", pods.len());
            self.add(Severity::Error, manifest, &object, &Refusal::new(Path::default(), problem, ""));
            return Ok(());
        }
        for (position, mut pod) in pods.enumerate() {
            self.report(manifest, &pod, true, &mut warned);
            [&mut pod.before, &mut pod.object].into_iter().for_each(drop_unstored_owner);
            self.print(&format!("{}, pod {position} of {}", title(&pod.before), title(&object)), &pod)?;
        }
        Ok(())
    }

    fn why_not_checked(&mut self, object: &Value) -> Option<(Severity, Refusal)> {
        let (namespace, field) = (self.offline.namespace_of(object), path!["metadata", "namespace"]);
        match (self.offline.scope(object), self.namespace) {
            (Ok(Scope::OtherKind), _) => self.offline.affected_template(object).map(|template| {
                let fix = match object["kind"].as_str() {
                    Some("ReplicationController") => "use a Deployment",
                    _ => "list its kind under owners in the config",
                };
                (
                    Severity::Unchecked,
                    Refusal::new(template, "podsmith would act on its pods, but does not know its kind", fix),
                )
            }),
            (_, Some(flag)) if flag != namespace => {
                let problem = format!("{namespace} does not match --namespace {flag}");
                Some((Severity::Error, Refusal::new(field, problem, "remove one of them")))
            }
            (Ok(Scope::Inside), _) => None,
            (Ok(Scope::Outside), _) => {
                self.skipped_namespaces.insert(namespace.to_owned());
                None
            }
            (Ok(Scope::Unknown(label)), _) => {
                let problem = format!("the result depends on the label {label} of the Namespace {namespace}");
                let fix = match self.live {
                    Some(_) => "create that Namespace, or add it to the input",
                    None => "add that Namespace to the input or to --cluster-file, or use --live",
                };
                Some((Severity::Unchecked, Refusal::new(Path::default(), problem, fix)))
            }
            (Err(error), _) => Some((Severity::Unchecked, Refusal::new(Path::default(), error.to_string(), ""))),
        }
    }

    /// Reports the refusals of one object, and those of its warnings that are not in `warned`.
    fn report(&mut self, manifest: &Manifest, admitted: &Admitted, explained: bool, warned: &mut BTreeSet<String>) {
        if self.explain && explained {
            explain(&title(&admitted.before), admitted);
        }
        for warning in admitted.warnings.iter().filter(|warning| warned.insert((*warning).clone())) {
            self.add(Severity::Warning, manifest, &admitted.before, &Refusal::new(Path::default(), warning, ""));
        }
        for refusal in &admitted.refusals {
            self.add(Severity::Denied, manifest, &admitted.before, refusal);
        }
    }

    fn add(&mut self, severity: Severity, manifest: &Manifest, object: &Value, refusal: &Refusal) {
        let detail = self.locator.error(manifest, refusal);
        self.findings.add(Finding { severity, object: Some(title(object)), detail });
    }

    fn print(&mut self, title: &str, admitted: &Admitted) -> anyhow::Result<()> {
        match &mut self.printer {
            Some(printer) if admitted.refusals.is_empty() => Ok(printer.print(title, admitted)?),
            _ => Ok(()),
        }
    }
}

/// An owner that is not stored has no uid, and the API server refuses a reference without one. With a made-up uid, the
/// garbage collector would delete the pod.
fn drop_unstored_owner(pod: &mut Value) {
    if items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| text(&owner["uid"]).is_empty())
        && let Some(metadata) = pod["metadata"].as_object_mut()
    {
        metadata.remove("ownerReferences");
    }
}

fn explain(title: &str, admitted: &Admitted) {
    eprintln!("{title}");
    if admitted.results.is_empty() {
        eprintln!("  passed through: no enabled plugin acts on it");
    }
    for result in &admitted.results {
        let mut notes = result.notes.iter();
        eprintln!("  {:<14} {:<9} {}", result.plugin, result.outcome.as_str(), notes.next().map_or("", String::as_str));
        notes.for_each(|note| eprintln!("  {:<24} {note}", ""));
    }
}

/// `Deployment shop/web`, or `Pod web-*` for one that has only `generateName`.
fn title(json: &Value) -> String {
    let (object, kind) = (Object::new(json), text(&json["kind"]));
    let name = if object.name().is_empty() { format!("{}*", object.generate_name()) } else { object.name().to_owned() };
    match object.namespace() {
        "" => format!("{kind} {name}"),
        namespace => format!("{kind} {namespace}/{name}"),
    }
}
