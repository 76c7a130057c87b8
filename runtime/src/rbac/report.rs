//! Tells the operator which permissions the plugins lack, through an event and the leader's status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use parking_lot::Mutex;
use podsmith_api::Object;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE};
use podsmith_control::{ApiError, Client, Event, InvolvedObject};
use podsmith_engine::admission::Chain;
use tokio::time::{Instant, sleep};

use super::permission::{Permission, lacking, permissions};
use crate::config_source::CONFIG_MAP_NAME;

/// Also how long the roles of an upgrade may take to follow its ConfigMap without being reported as missing.
const RECHECK_WHILE_MISSING: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_secs(60);
/// The API server keeps an event for an hour.
const REPEAT_EVENT: Duration = Duration::from_secs(1800);

/// What the leader knows beyond which plugins are blocked.
#[derive(Clone, Default)]
pub struct Report {
    /// The user that podsmith acts as. It is looked up once a permission is missing.
    pub user: String,
    /// By plugin, the permissions that it lacks in users' namespaces. These do not block the plugin.
    pub in_namespaces: BTreeMap<String, String>,
}

/// How to grant whatever the podsmith in `namespace` lacks.
pub fn grant_advice(namespace: &str) -> String {
    format!("to grant what is missing, run: podsmith rbac -n {namespace} | kubectl apply -f -")
}

/// Keeps `report` current for one chain, and records an event for each plugin that lacks permissions. It never ends.
pub async fn keep_reporting(client: Client, chain: Arc<Chain>, report: Arc<Mutex<Report>>) {
    let blocked = || chain.plugins().filter_map(|plugin| Some((plugin.name, plugin.blocked.clone()?)));
    report.lock().in_namespaces.clear();
    if blocked().next().is_none() {
        sleep(RECHECK_WHILE_MISSING).await;
    }
    let (mut recorded, mut recorded_at) = (Vec::new(), Instant::now());
    loop {
        let checked = async {
            let in_namespaces = lacking_in_namespaces(&client, &chain).await?;
            let missing: Vec<_> = blocked().chain(in_namespaces.clone()).collect();
            if !missing.is_empty() && report.lock().user.is_empty() {
                let review = client.typed("").create(&SelfSubjectReview::default()).await?;
                report.lock().user = review.status.and_then(|status| status.user_info?.username).unwrap_or_default();
            }
            report.lock().in_namespaces = in_namespaces.into_iter().map(|(name, it)| (name.to_owned(), it)).collect();
            Ok::<_, ApiError>(missing)
        };
        let missing = checked.await.inspect_err(|error| tracing::warn!(%error, "cannot check podsmith's permissions"));
        let has_all = missing.as_ref().is_ok_and(Vec::is_empty);
        if let Ok(missing) = missing
            && (missing != recorded || recorded_at.elapsed() >= REPEAT_EVENT)
        {
            for (plugin, lacks) in &missing {
                record(&client, &chain.config().environment.namespace, plugin, lacks).await;
            }
            (recorded, recorded_at) = (missing, Instant::now());
        }
        sleep(if has_all { RECHECK } else { RECHECK_WHILE_MISSING }).await;
    }
}

async fn lacking_in_namespaces(client: &Client, chain: &Chain) -> Result<BTreeMap<&'static str, String>, ApiError> {
    let own = &chain.config().environment.namespace;
    let mut needs: Vec<_> = chain.plugins().map(|it| (it.name, permissions(&it.interest, it.enforces()))).collect();
    let named = needs.iter().flat_map(|(_, needed)| needed).filter_map(|it| it.namespace.clone());
    let mut open = BTreeSet::new();
    // No role can be granted in a namespace that does not exist, and none is needed there.
    for name in named.filter(|name| name != own).collect::<BTreeSet<_>>() {
        let exists = match client.at(NAMESPACE, "").get(&name).await {
            Err(error) if error.is_forbidden() => true,
            read => read?.is_some_and(|namespace| !Object::new(&namespace).is_deleting()),
        };
        open.extend(exists.then_some(name));
    }
    let is_open = |it: &Permission| it.namespace.as_ref().is_some_and(|name| open.contains(name));
    needs.iter_mut().for_each(|(_, needed)| needed.retain(is_open));
    lacking(client, needs).await
}

async fn record(client: &Client, namespace: &str, plugin: &str, lacks: &str) {
    let stored = client.at(CONFIG_MAP, namespace).get(CONFIG_MAP_NAME).await.ok().flatten().unwrap_or_default();
    let (name, uid) = (CONFIG_MAP_NAME.to_owned(), Object::new(&stored).uid().to_owned());
    let event =
        Event::warning("MissingPermissions", format!("The {plugin} plugin {lacks}; {}", grant_advice(namespace)));
    client.record(InvolvedObject { resource: CONFIG_MAP, namespace: namespace.to_owned(), name, uid }, event).await;
}
