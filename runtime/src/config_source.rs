//! Follows a config file or the ConfigMap. A bad edit is reported, and the last good config stays.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use podsmith_api::Object;
use podsmith_api::resources::CONFIG_MAP;
use podsmith_control::{ApiError, Client, Event, InvolvedObject};
use podsmith_engine::config::{Config, ConfigError, Loader};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::metrics::Metrics;
use crate::watcher;

/// The ConfigMap that users edit.
pub const CONFIG_MAP_NAME: &str = "podsmith";
/// Where the leader stores the last good config, for a replica that starts while the ConfigMap is invalid.
pub const LAST_GOOD_NAME: &str = "podsmith-last-good";
/// The key that has the config, in both ConfigMaps.
pub const CONFIG_MAP_KEY: &str = "config.yaml";
/// The key that says where the stored config came from. One from a file is stored only for `podsmith status` to read,
/// and no replica starts from it.
const SOURCE: &str = "source";
/// Polling the content detects both an editor's rename and a mounted volume's symlink swap.
const POLL: Duration = Duration::from_millis(250);

/// Publishes each good config.
pub(crate) struct Reloader {
    pub loader: Loader,
    pub current: watch::Sender<Arc<Config>>,
    pub metrics: Arc<Metrics>,
}

impl Reloader {
    /// Follows a file, for ever.
    pub async fn follow_file(self, file: PathBuf) {
        let (mut seen, mut loaded) = (None, None);
        loop {
            tokio::time::sleep(POLL).await;
            let content = Some(tokio::fs::read(&file).await.ok());
            // A half-written file may still parse, so load it only once two polls in a row read the same content.
            if content == seen && content != loaded {
                let previous = self.current.borrow().clone();
                self.publish(self.loader.load(Some(&file), Some(&previous))).ok();
                loaded = content.clone();
            }
            seen = content;
        }
    }

    /// Follows the ConfigMap, for ever.
    pub async fn follow_config_map(self, client: Client) {
        let namespace = self.loader.environment().namespace.clone();
        let mut versions = std::pin::pin!(watcher::watch_object(&client, CONFIG_MAP, &namespace, CONFIG_MAP_NAME));
        while let Some(version) = versions.next().await {
            let previous = self.current.borrow().clone();
            let Some(config_map) = version else {
                if previous.text.is_empty() {
                    self.metrics.config_accepted(false);
                } else {
                    self.publish(Err(ConfigError::unreadable(&origin(CONFIG_MAP_NAME), "it does not exist"))).ok();
                }
                continue;
            };
            if let Err(error) = self.publish(parse_config_map(&self.loader, &config_map, Some(&previous))) {
                let event = Event::warning("BadConfig", format!("The last good config stays in use. {error}"));
                let (name, uid) = (CONFIG_MAP_NAME.to_owned(), Object::new(&config_map).uid().to_owned());
                client
                    .record(InvolvedObject { resource: CONFIG_MAP, namespace: namespace.clone(), name, uid }, event)
                    .await;
            }
        }
    }

    fn publish(&self, candidate: Result<Config, ConfigError>) -> Result<(), ConfigError> {
        let config = candidate.inspect_err(|error| {
            tracing::error!(%error, "bad config; the last good one stays in use");
            self.metrics.config_rejected();
        })?;
        let changed = config.text != self.current.borrow().text;
        self.metrics.config_accepted(changed);
        if changed {
            self.current.send_replace(Arc::new(config));
        }
        Ok(())
    }
}

/// Reads the config in a ConfigMap.
pub fn parse_config_map(loader: &Loader, config_map: &Value, previous: Option<&Config>) -> Result<Config, ConfigError> {
    let name = Object::new(config_map).name();
    let origin = origin(name);
    match config_map["data"][CONFIG_MAP_KEY].as_str() {
        // The default config is stored as empty text.
        Some(text) if name == LAST_GOOD_NAME => loader.parse(&origin, text, previous),
        Some(text) => loader.parse_supplied(&origin, text, previous),
        None => Err(ConfigError::unreadable(&origin, "the key is missing; put the config under it")),
    }
}

/// The config to start from: the ConfigMap's, else the last good one, else the default if there is no ConfigMap.
pub(crate) async fn load_from_cluster(
    loader: &Loader,
    client: &Client,
) -> Result<Result<Config, ConfigError>, ApiError> {
    let config_maps = client.at(CONFIG_MAP, &loader.environment().namespace);
    let edited = config_maps.get(CONFIG_MAP_NAME).await?.map(|found| parse_config_map(loader, &found, None));
    if let Some(Ok(config)) = edited {
        return Ok(Ok(config));
    }
    let stored = config_maps.get(LAST_GOOD_NAME).await?.filter(|found| found["data"][SOURCE] != "file");
    let stored = stored.and_then(|found| parse_config_map(loader, &found, None).ok());
    Ok(stored.map(Ok).or(edited).unwrap_or_else(|| loader.load(None, None)))
}

/// Stores a config as the last good one.
pub(crate) async fn store_last_good(client: &Client, config: &Config, is_from_file: bool) -> Result<(), ApiError> {
    let config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": LAST_GOOD_NAME, "labels": {"app.kubernetes.io/managed-by": "podsmith"}},
        "data": {CONFIG_MAP_KEY: config.text, SOURCE: if is_from_file { "file" } else { "ConfigMap" }},
    });
    client.at(CONFIG_MAP, &config.environment.namespace).apply(LAST_GOOD_NAME, &config_map).await.map(drop)
}

fn origin(name: &str) -> String {
    format!("ConfigMap {name}, {CONFIG_MAP_KEY}")
}
