//! `podsmith mutate`: the same chain, offline.

mod lint;
mod output;

use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{AutoStream, eprintln};
use anyhow::bail;
use clap::Args;
use podsmith_api::{Object, Path};
use podsmith_engine::manifest::{self, Manifest};
use podsmith_engine::offline::{Admitted, Offline};
use serde_json::Value;

use super::arguments::{InstallationArgs, dns_label};
use super::{ERROR, WARNING};
use crate::config::Registry;
use output::{Format, Printer};

/// More than any cluster could run of one workload, so a larger count is a typo.
const MAX_PODS: usize = 100_000;

#[derive(Args)]
pub struct Mutate {
    /// Manifests: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The config file [default: the default config]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// More objects for the plugins to read, such as Namespaces and RuntimeClasses
    #[arg(long, value_name = "FILE")]
    cluster_file: Vec<PathBuf>,
    /// Print the pods that each workload would get, in place of the workload
    #[arg(long)]
    pods: bool,
    /// Say what each plugin did, or why it did nothing
    #[arg(long)]
    explain: bool,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value = "diff")]
    output: Format,
    /// The namespace of objects that name none, as with kubectl -n
    #[arg(short = 'n', long, value_name = "NS", default_value = "default", value_parser = dns_label)]
    default_namespace: String,
    #[command(flatten)]
    installation: InstallationArgs,
}

impl Mutate {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let config = self.installation.loader(registry).load(self.config.as_deref(), None)?;
        let (manifests, others) = (manifest::read(&self.files)?, manifest::read(&self.cluster_file)?);
        let objects = others.into_iter().map(|other| other.object).chain(manifests.iter().map(|m| m.object.clone()));
        let offline = Offline::new(config, objects.collect(), &self.default_namespace);

        let coloured = AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
        let mut printer = Printer::new(self.output, coloured, BufWriter::new(std::io::stdout().lock()));
        let mut denied = false;
        for manifest in &manifests {
            denied |= !self.mutate(&offline, manifest, &mut printer)?;
        }
        let changed = printer.finish()?;
        if self.output == Format::Diff && changed == 0 && !denied {
            let hint = if self.pods { "" } else { " To see what a workload's pods would get, add --pods." };
            eprintln!("podsmith would change nothing.{hint}");
        }
        Ok(if denied { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// Returns whether the object, and each of its pods, was admitted.
    fn mutate(
        &self,
        offline: &Offline,
        manifest: &Manifest,
        printer: &mut Printer<impl std::io::Write>,
    ) -> anyhow::Result<bool> {
        let mut admitted = offline.admit(&manifest.object);
        admitted.warnings.extend(lint::warning(&manifest.object, offline.config()));
        let pods = offline.pods_of(&admitted).filter(|_| self.pods);
        let mut printed = Vec::new();
        let mut allowed = self.report(manifest, &admitted, pods.is_none(), &mut printed);
        let Some(pods) = pods else {
            if allowed {
                printer.print(&title(&admitted.before), &admitted)?;
            }
            return Ok(allowed);
        };
        if pods.len() > MAX_PODS {
            let place = manifest.location_of(&Path::default());
            bail!("{place}: {} has {} pods, and --pods prints at most {MAX_PODS}", title(&manifest.object), pods.len());
        }
        for (position, pod) in pods.enumerate() {
            if self.report(manifest, &pod, true, &mut printed) {
                printer
                    .print(&format!("{}, pod {position} of {}", title(&pod.before), title(&manifest.object)), &pod)?;
            } else {
                allowed = false;
            }
        }
        Ok(allowed)
    }

    /// Prints the messages about one object, except warnings that are in `printed`. Returns whether it was admitted.
    fn report(&self, manifest: &Manifest, admitted: &Admitted, explained: bool, printed: &mut Vec<String>) -> bool {
        let title = title(&admitted.before);
        if self.explain && explained {
            explain(&title, admitted);
        }
        for warning in &admitted.warnings {
            if !printed.contains(warning) {
                eprintln!(
                    "{WARNING}warning:{WARNING:#} {}: {title}: {warning}",
                    manifest.location_of(&Path::default())
                );
                printed.push(warning.clone());
            }
        }
        for refusal in &admitted.refusals {
            eprintln!("{ERROR}denied:{ERROR:#} {}: {title}: {refusal}", manifest.location_of(&refusal.field));
        }
        admitted.refusals.is_empty()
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
    let (object, kind) = (Object::new(json), json["kind"].as_str().unwrap_or_default());
    let name = if object.name().is_empty() { format!("{}*", object.generate_name()) } else { object.name().to_owned() };
    match object.namespace() {
        "" => format!("{kind} {name}"),
        namespace => format!("{kind} {namespace}/{name}"),
    }
}
