//! `podsmith mutate`: the same chain, outside the cluster.

mod lint;
mod live;
mod output;
mod preview;

use std::io::{BufWriter, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{AutoStream, eprintln};
use anyhow::bail;
use clap::{ArgGroup, Args};
use podsmith_api::Environment;
use podsmith_engine::manifest;
use podsmith_engine::offline::{Files, Offline, Overlay};

use super::arguments::{DEFAULT_IMAGE, DEFAULT_NAMESPACE, dns_label};
use super::config_file;
use super::findings::{self, Findings, PipeTolerant};
use super::live::ClusterArgs;
use crate::config::Registry;
use live::LiveView;
use output::{Format, Printer};
use preview::Previewer;

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).multiple(true).args(["files", "filename"])))]
pub struct Mutate {
    /// Manifests: files, folders, or - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes them
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// The namespace of the objects, as with kubectl [default: default; with --live, the kubeconfig's]
    #[arg(short, long, alias = "default-namespace", value_name = "NS", value_parser = dns_label)]
    namespace: Option<String>,
    /// The config, in any file that check takes [default: the default config; with --live, the cluster's]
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
    /// Exit with 1 for a warning too
    #[arg(long)]
    strict: bool,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value = "diff")]
    output: Format,
    /// Print only the warnings, denials and errors, in this format
    #[arg(long, value_name = "FORMAT", value_enum, conflicts_with = "output")]
    findings: Option<findings::Format>,
    /// Read the config and other objects from the current cluster, and change nothing in it
    #[arg(long)]
    live: bool,
    /// With --live, the kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", requires = "live")]
    kubeconfig: Option<PathBuf>,
    /// With --live, the kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME", requires = "live")]
    context: Option<String>,
    /// The namespace in which podsmith is installed, and never acts
    #[arg(long, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    podsmith_namespace: String,
    /// podsmith's own image, for plugins that add it to pods; --live uses the running one
    #[arg(long, env = "PODSMITH_IMAGE", default_value = DEFAULT_IMAGE)]
    image: String,
}

impl Mutate {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let mut findings = Findings::new(self.findings.unwrap_or_default(), self.strict);
        if let Err(error) = self.preview(registry, &mut findings) {
            findings.add_error(error);
        }
        Ok(findings.finish()?)
    }

    fn preview(&self, registry: &Registry, findings: &mut Findings) -> anyhow::Result<()> {
        // Standard input is read first, because a kubeconfig's credential plugin inherits it.
        let manifests = manifest::read(&[&self.filename[..], &self.files].concat())?;
        let others = manifest::read(&self.cluster_file)?;
        let (config, live) = if self.live {
            let (kubeconfig, context, config) = (self.kubeconfig.clone(), self.context.clone(), self.config.clone());
            let access = ClusterArgs { kubeconfig, context, config };
            let (config, view) = LiveView::open(access, &self.podsmith_namespace, registry)?;
            (config, Some(view))
        } else {
            let loader = registry.loader(Environment::new(&self.podsmith_namespace, &self.image));
            (config_file::load(&loader, self.config.as_deref())?, None)
        };
        if manifests.is_empty() {
            bail!("the input has no objects; if it is piped from helm or kustomize, see whether that failed");
        }

        let namespace = self.namespace.as_deref().or(live.as_ref().map(LiveView::namespace)).unwrap_or("default");
        let files = Files::of(others.iter().chain(&manifests).map(|it| it.object.clone()).collect(), namespace);
        let offline = match &live {
            Some(live) => Offline::with_view(config, Overlay::new(files, live.clone()), namespace),
            None => Offline::with_view(config, files, namespace),
        };
        let coloured = AutoStream::choice(&stdout()) != anstream::ColorChoice::Never;
        let out = BufWriter::new(PipeTolerant(stdout().lock()));
        let mut previewer = Previewer {
            offline: &offline,
            live: live.as_ref(),
            namespace: self.namespace.as_deref(),
            pods: self.pods,
            explain: self.explain,
            printer: self.findings.is_none().then(|| Printer::new(self.output, coloured, out)),
            findings,
            locator: Default::default(),
            skipped_namespaces: Default::default(),
        };
        manifests.iter().try_for_each(|manifest| previewer.preview(manifest))?;

        let Previewer { printer, skipped_namespaces, .. } = previewer;
        let changed = printer.map(Printer::finish).transpose()?;
        if !skipped_namespaces.is_empty() {
            let names = Vec::from_iter(skipped_namespaces).join(", ");
            eprintln!("podsmith does not act in these namespaces, so their objects pass as they are: {names}");
        } else if self.output == Format::Diff && changed == Some(0) && findings.is_ok() {
            let hint = if self.pods { "" } else { " To see what a workload's pods would get, add --pods." };
            eprintln!("podsmith would change nothing.{hint}");
        }
        Ok(())
    }
}
