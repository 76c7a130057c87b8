//! The cluster that `mutate --live` reads. It only gets, lists and watches.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use podsmith_api::cluster::{Freshness, View};
use podsmith_api::json::text;
use podsmith_api::{AnySource, CachedObject, Error, Object, Resource, Result, WorkloadKind};
use podsmith_control::{Client, Reader};
use podsmith_engine::config::Config;
use podsmith_runtime::cache::{Caches, LiveReader};
use podsmith_runtime::leader::Holder;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::cli::live::ClusterArgs;
use crate::config::Registry;

/// The server's caches, for code that is not async: a miss blocks until it has been fetched.
#[derive(Clone)]
pub struct LiveView {
    client: Client,
    caches: Caches,
    runtime: Arc<Runtime>,
}

impl LiveView {
    /// Connects, and returns the config that podsmith uses there, or the one of `--config`.
    pub fn open(access: ClusterArgs, podsmith_namespace: &str, registry: &Registry) -> anyhow::Result<(Config, Self)> {
        let (runtime, has_file) = (Builder::new_current_thread().enable_all().build()?, access.config.is_some());
        let live = runtime.block_on(access.open(podsmith_namespace.to_owned(), registry))?;
        let config = Config::clone(live.chain.config());
        // Checking against the default config would pass what the intended one refuses.
        if !has_file && config.text.is_empty() && matches!(live.leader, Holder::Nobody) {
            bail!("there is no podsmith in {podsmith_namespace}; give --podsmith-namespace, or --config");
        }
        let caches = runtime.block_on(live.caches())?;
        Ok((config, Self { client: live.client, caches, runtime: Arc::new(runtime) }))
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        self.client.kube().default_namespace()
    }

    /// The workload that applying this manifest would update.
    pub fn stored_workload(&self, object: &Value, namespace: &str) -> anyhow::Result<Option<Value>> {
        let name = Object::new(object).name();
        let kind = WorkloadKind::of(text(&object["apiVersion"]), text(&object["kind"]));
        let Some(kind) = kind.filter(|_| !name.is_empty()) else { return Ok(None) };
        let stored = self.runtime.block_on(self.client.at(kind.resource(), namespace).get(name));
        stored.with_context(|| format!("cannot read the {kind} {namespace}/{name}"))
    }

    fn read<T>(&self, query: impl Fn(&LiveReader) -> Result<T>) -> Result<T> {
        let mut reader = self.caches.view();
        loop {
            match query(&reader) {
                Err(Error::Miss(miss)) => self.runtime.block_on(reader.fetch(miss)),
                done => return done,
            }
        }
    }
}

impl View for LiveView {
    fn get(
        &self,
        source: &'static AnySource,
        namespace: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<CachedObject>> {
        self.read(|reader| reader.get(source, namespace, name, freshness))
    }

    fn list(&self, source: &'static AnySource, namespace: &str, index: Option<&str>) -> Result<Vec<CachedObject>> {
        self.read(|reader| reader.list(source, namespace, index))
    }

    fn serves(&self, resource: Resource) -> Result<bool> {
        self.read(|reader| reader.serves(resource))
    }

    fn is_live(&self) -> bool {
        true
    }
}
