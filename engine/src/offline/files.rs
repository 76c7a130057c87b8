//! A cluster view made of objects from files.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use podsmith_api::cluster::{Freshness, View};
use podsmith_api::{AnySource, CachedObject, Resource, Result};
use serde_json::Value;

use crate::manifest::CompactObject;

/// Objects that stand in for a cluster. Every CRD is taken as installed, and nothing ever misses.
///
/// An object stays text until a plugin reads it.
#[derive(Clone)]
pub struct Files(Arc<Content>);

struct Content {
    objects: Vec<CompactObject>,
    default_namespace: String,
    /// Filled for each source as it is first read.
    namespaces: RwLock<HashMap<&'static AnySource, Arc<Namespaces>>>,
}

/// By namespace.
type Namespaces = HashMap<String, NamespaceIndex>;

#[derive(Default)]
struct NamespaceIndex {
    by_name: BTreeMap<String, Entry>,
    /// The names of the objects that have each index key.
    by_key: OnceLock<HashMap<String, Vec<String>>>,
}

struct Entry {
    object: CompactObject,
    parsed: OnceLock<Option<CachedObject>>,
}

impl Entry {
    fn get(&self, source: &AnySource, namespace: &str) -> Option<CachedObject> {
        self.parsed.get_or_init(|| self.parse(source, namespace)).clone()
    }

    fn parse(&self, source: &AnySource, namespace: &str) -> Option<CachedObject> {
        let mut json = self.object.parse();
        if source.resource.namespaced {
            json["metadata"]["namespace"] = namespace.into();
        }
        (source.read)(json)
    }
}

impl NamespaceIndex {
    fn names_with(&self, key: &str, source: &AnySource, namespace: &str) -> &[String] {
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key = HashMap::<_, Vec<_>>::new();
            for (name, entry) in &self.by_name {
                for key in entry.parse(source, namespace).iter().flat_map(|object| object.index()) {
                    by_key.entry(key).or_default().push(name.clone());
                }
            }
            by_key
        });
        by_key.get(key).map_or(&[], Vec::as_slice)
    }
}

impl Files {
    /// Objects that name no namespace are in `default_namespace`. Of two with one name, the later wins.
    pub fn new(objects: Vec<Value>, default_namespace: &str) -> Self {
        Self::of(objects.iter().map(CompactObject::from).collect(), default_namespace)
    }

    /// As [`new`](Self::new), for objects that have not been parsed.
    pub fn of(objects: Vec<CompactObject>, default_namespace: &str) -> Self {
        Self(Arc::new(Content { objects, default_namespace: default_namespace.into(), namespaces: RwLock::default() }))
    }

    /// The names of a source's objects in a namespace.
    pub(super) fn names(&self, source: &'static AnySource, namespace: &str) -> Vec<String> {
        self.namespaces(source).get(namespace).iter().flat_map(|index| index.by_name.keys()).cloned().collect()
    }

    /// Whether there is an object of this name, even one that the source does not keep.
    pub(super) fn has(&self, source: &'static AnySource, namespace: &str, name: &str) -> bool {
        self.namespaces(source).get(namespace).is_some_and(|index| index.by_name.contains_key(name))
    }

    /// The names of the CustomResourceDefinitions.
    pub(super) fn crds(&self) -> impl Iterator<Item = &str> {
        self.0.objects.iter().filter(|object| object.kind() == "CustomResourceDefinition").map(CompactObject::name)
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
        for object in &self.objects {
            if !source.resource.is(object.api_version(), object.kind()) || object.name().is_empty() {
                continue;
            }
            let namespace = match object.namespace() {
                _ if !source.resource.namespaced => "",
                "" => &self.default_namespace,
                named => named,
            };
            let entry = Entry { object: object.clone(), parsed: OnceLock::new() };
            namespaces.entry(namespace.to_owned()).or_default().by_name.insert(object.name().to_owned(), entry);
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
        Ok(self.namespaces(source).get(namespace).and_then(|index| index.by_name.get(name)?.get(source, namespace)))
    }

    fn list(&self, source: &'static AnySource, namespace: &str, key: Option<&str>) -> Result<Vec<CachedObject>> {
        let namespaces = self.namespaces(source);
        let Some(index) = namespaces.get(namespace) else { return Ok(Vec::new()) };
        let get = |name: &String| index.by_name.get(name)?.get(source, namespace);
        Ok(match key {
            Some(key) => index.names_with(key, source, namespace).iter().filter_map(get).collect(),
            None => index.by_name.keys().filter_map(get).collect(),
        })
    }

    fn serves(&self, _: Resource) -> Result<bool> {
        Ok(true)
    }

    fn is_live(&self) -> bool {
        false
    }
}
