//! Adds `podsmith.dev/managed` to workloads that ask for a plugin and were not labelled at admission: Jobs, and any
//! that podsmith never saw.
//!
//! It streams the unlabelled workloads and keeps none, so its memory does not grow with the cluster. A namespace that
//! comes into podsmith's scope is listed again, since its workloads were skipped before.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use podsmith_api::cluster::sources::{NAMESPACES, WORKLOADS};
use podsmith_api::keys::MANAGED;
use podsmith_api::{Cached, Workload};
use podsmith_control::{Backoff, Change, Context, Error, catch_panic};
use podsmith_engine::admission::Chain;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};

use super::watcher::{self, Event, Scope};

const CONCURRENCY: usize = 32;
const MAX_ATTEMPTS: u32 = 10;
const RETRY: Backoff = Backoff { first: Duration::from_millis(50), max: Duration::from_secs(30) };

/// Runs for ever.
pub async fn run(chain: Arc<Chain>, context: Context, changes: broadcast::Receiver<Change>) {
    let everywhere = watch_unlabelled(&context, String::new()).into_iter().map(StreamExt::boxed);
    let entered = namespaces_entering_scope(&chain, changes).flat_map(|namespace| {
        let listed = |events: BoxStream<'static, Event>| {
            events.take_while(|event| ready(matches!(event, Event::ListStarted | Event::Applied(_))))
        };
        stream::iter(watch_unlabelled(&context, namespace)).flat_map(listed)
    });
    let concerned = stream::select(stream::select_all(everywhere), entered).filter_map(|event| {
        let Event::Applied(json) = event else { return ready(None) };
        let read =
            || Workload::read(json).filter(|workload| chain.concerns(workload) && !workload.object().is_deleting());
        ready(catch_panic(read).flatten())
    });
    concerned.for_each_concurrent(CONCURRENCY, |workload| label_with_retries(workload, &context)).await;
}

/// A watch for each workload kind. An empty namespace means all namespaces.
fn watch_unlabelled(context: &Context, namespace: String) -> [BoxStream<'static, Event>; 5] {
    WORKLOADS.map(|source| {
        let (resource, labels) = (source.erased().resource, format!("{}!=true", MANAGED.name));
        let scope = Scope { resource, namespace: namespace.clone(), labels, fields: String::new() };
        watcher::watch_objects(context.client(), scope, Arc::default()).boxed()
    })
}

/// Each namespace whose new labels bring it into scope. After missed events it yields an empty name, for all
/// namespaces.
fn namespaces_entering_scope(chain: &Arc<Chain>, changes: broadcast::Receiver<Change>) -> BoxStream<'static, String> {
    let next = async |(chain, mut changes): (Arc<Chain>, broadcast::Receiver<Change>)| loop {
        let namespace = match changes.recv().await.map(|change| change.of(&NAMESPACES)) {
            Ok([Some(old), Some(new)]) if !chain.covers(&old) && chain.covers(&new) => new.name.clone(),
            Err(RecvError::Lagged(_)) if !chain.config().namespace_selector.is_empty() => String::new(),
            Err(RecvError::Closed) => return None,
            _ => continue,
        };
        return Some((namespace, (chain, changes)));
    };
    stream::unfold((chain.clone(), changes), next).boxed()
}

async fn label_with_retries(workload: Workload, context: &Context) {
    for attempt in 1..=MAX_ATTEMPTS {
        match label(&workload, context).await {
            Ok(()) => return,
            Err(Error::Api(error)) if error.is_not_found() || error.is_conflict() => return,
            Err(error) if attempt == MAX_ATTEMPTS => {
                tracing::warn!(%workload, namespace = workload.namespace(), %error, "cannot label the workload; trying again when it next changes");
            }
            Err(_) => tokio::time::sleep(RETRY.delay(attempt)).await,
        }
    }
}

async fn label(workload: &Workload, context: &Context) -> Result<(), Error> {
    if context.read(|cluster| cluster.acts_in(workload.namespace())).await? {
        let patch = json!({"metadata": {"uid": workload.object().uid(), "labels": {MANAGED.name: "true"}}});
        context.client().at(workload.kind().resource(), workload.namespace()).merge(workload.name(), &patch).await?;
    }
    Ok(())
}
