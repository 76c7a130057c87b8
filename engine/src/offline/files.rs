//! A cluster view made of objects from files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;
use podsmith_api::cluster::{Freshness, View};
use podsmith_api::json::text;
use podsmith_api::{AnySource, CachedObject, Object, Resource, Result};
use serde_json::Value;

/// Objects that stand in for a cluster. Every CRD is taken as installed, and nothing ever misses.
#[derive(Clone)]
pub struct Files(Arc<Content>);

struct Content {
    objects: Vec<Value>,
    default_namespace: String,
    /// Filled for each source as it is first read.
    namespaces: RwLock<HashMap<&'static AnySource, Arc<Namespaces>>>,
}

/// By namespace.
type Namespaces = HashMap<String, NamespaceIndex>;

#[derive(Default)]
struct NamespaceIndex {
    by_name: BTreeMap<String, CachedObject>,
    by_index: HashMap<String, Vec<CachedObject>>,
}

impl Files {
    /// Objects that name no namespace are in `default_namespace`. Of two with one name, the later wins.
    pub fn new(objects: Vec<Value>, default_namespace: &str) -> Self {
        Self(Arc::new(Content { objects, default_namespace: default_namespace.into(), namespaces: RwLock::default() }))
    }

    fn namespaces(&self, source: &'static AnySource) -> Arc<Namespaces> {
        if let Some(namespaces) = self.0.namespaces.read().get(source) {
            return namespaces.clone();
        }
        self.0.namespaces.write().entry(source).or_insert_with(|| Arc::new(self.0.index(source))).clone()
    }
}

impl Content {
    /// A source's selector is not applied: it names labels that podsmith would have added on a live cluster.
    fn index(&self, source: &AnySource) -> Namespaces {
        let mut namespaces = Namespaces::new();
        for json in &self.objects {
            let object = Object::new(json);
            if !source.resource.is(text(&json["apiVersion"]), text(&json["kind"])) || object.name().is_empty() {
                continue;
            }
            let (mut json, mut namespace) = (json.clone(), "");
            if source.resource.namespaced {
                namespace = if object.namespace().is_empty() { &self.default_namespace } else { object.namespace() };
                json["metadata"]["namespace"] = namespace.into();
            }
            if let Some(cached) = (source.read)(json) {
                namespaces.entry(namespace.to_owned()).or_default().by_name.insert(object.name().to_owned(), cached);
            }
        }
        for in_namespace in namespaces.values_mut() {
            for cached in in_namespace.by_name.values() {
                cached
                    .index()
                    .into_iter()
                    .for_each(|key| in_namespace.by_index.entry(key).or_default().push(cached.clone()));
            }
        }
        namespaces
    }
}

impl View for Files {
    fn get(
        &self,
        source: &'static AnySource,
        namespace: &str,
        name: &str,
        _: Freshness,
    ) -> Result<Option<CachedObject>> {
        Ok(self.namespaces(source).get(namespace).and_then(|in_namespace| in_namespace.by_name.get(name)).cloned())
    }

    fn list(&self, source: &'static AnySource, namespace: &str, index: Option<&str>) -> Result<Vec<CachedObject>> {
        let namespaces = self.namespaces(source);
        let Some(in_namespace) = namespaces.get(namespace) else { return Ok(Vec::new()) };
        Ok(match index {
            Some(key) => in_namespace.by_index.get(key).cloned().unwrap_or_default(),
            None => in_namespace.by_name.values().cloned().collect(),
        })
    }

    fn serves(&self, _: Resource) -> Result<bool> {
        Ok(true)
    }

    fn is_live(&self) -> bool {
        false
    }
}
