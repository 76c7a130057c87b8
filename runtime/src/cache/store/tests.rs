use podsmith_api::cluster::sources::REPLICA_SETS;
use podsmith_api::resources::REPLICA_SET;
use podsmith_api::{Cached, Interest, Source, Workload};
use serde_json::json;

use super::*;

fn store() -> Store {
    Store::new(Interest::default().watch(&REPLICA_SETS).watches.remove(0), broadcast::channel(16).0)
}

fn replica_set(name: &str, uid: &str, version: u32, owner: &str) -> Value {
    let owners = json!([{"name": owner, "controller": true}]);
    let metadata = json!({"namespace": "shop", "name": name, "uid": uid, "resourceVersion": version.to_string(), "ownerReferences": owners});
    json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"replicas": version}})
}

fn versions(store: &Store, index: Option<&str>) -> Vec<u32> {
    let typed = store.list("shop", index).into_iter().filter_map(|object| REPLICA_SETS.typed(object));
    typed.map(|workload: Arc<Workload>| workload.replicas()).collect()
}

#[test]
fn an_older_watch_event_does_not_overwrite_a_live_read() {
    let store = store();
    store.put(replica_set("a", "1", 5, "web"));
    let read = replica_set("a", "1", 9, "web");
    store.advance("shop", "a", Parsed::read(REPLICA_SETS.erased(), read).unwrap().unwrap());
    store.put(replica_set("a", "1", 7, "web"));
    assert_eq!(versions(&store, None), [9]);
}

#[test]
fn a_listing_drops_what_it_does_not_include_and_may_lower_versions() {
    let store = store();
    for name in ["a", "b", "c"] {
        store.put(replica_set(name, name, 8, "web"));
    }
    store.begin_listing();
    store.put(replica_set("a", "a", 8, "web"));
    store.put(replica_set("b", "b", 3, "web"));
    store.end_listing(State::Synced);
    assert_eq!(versions(&store, None), [8, 3]);
}

#[test]
fn a_live_read_during_a_listing_does_not_keep_what_the_listing_lacks() {
    for version in [5, 9] {
        let store = store();
        store.put(replica_set("a", "1", 5, "web"));
        store.begin_listing();
        let read = replica_set("a", "1", version, "web");
        store.advance("shop", "a", Parsed::read(REPLICA_SETS.erased(), read).unwrap().unwrap());
        store.end_listing(State::Synced);
        assert_eq!(versions(&store, None), [0; 0], "after a read of version {version}");
    }
}

#[test]
fn the_index_follows_changes_and_leaves_nothing_behind() {
    let store = store();
    store.put(replica_set("a", "1", 1, "web"));
    store.put(replica_set("a", "1", 2, "api"));
    assert_eq!((versions(&store, Some("web")), versions(&store, Some("api"))), (vec![], vec![2]));
    store.remove("shop", "a");
    assert!(store.content.read().namespaces.is_empty());
}

#[test]
fn a_listing_keeps_the_objects_that_cannot_be_read_only_if_it_includes_them() {
    struct Fragile;
    impl Cached for Fragile {
        fn read(json: Value) -> Option<Self> {
            assert_eq!(json["spec"]["replicas"], 1);
            Some(Self)
        }
    }
    static FRAGILE: Source<Fragile> = Source::all(REPLICA_SET);
    let store = Store::new(Interest::default().watch(&FRAGILE).watches.remove(0), broadcast::channel(16).0);
    for (name, version) in [("a", 1), ("a", 2), ("b", 1), ("b", 2)] {
        store.put(replica_set(name, name, version, "web"));
    }
    store.begin_listing();
    store.put(replica_set("a", "a", 2, "web"));
    store.end_listing(State::Synced);
    assert_eq!((store.panics(), store.len()), (vec!["reading ReplicaSet shop/a panicked".to_owned()], 1));
}

#[test]
fn a_replay_gives_every_object_once_although_most_are_only_text() {
    let (store, count) = (Arc::new(store()), 2 * REPLAY_PAGE as u32 + 1);
    (0..count).for_each(|index| store.put(replica_set(&format!("{index:04}"), "1", index, "web")));
    let replayed = |only| store.clone().replay(only).filter_map(|change| change.of(&REPLICA_SETS)[1].take());
    assert!(replayed(None).map(|workload| workload.replicas()).eq(0..count));
    assert_eq!([Some("shop"), Some("other")].map(|only| replayed(only).count()), [count as usize, 0]);
}
