//! The Secret's controller on a real API server, with only its documented RBAC rules, checked by real TLS handshakes.

mod harness;

use std::time::Duration;

use harness::{Installation, SECRET, handshake};
use podsmith_certs::{Error, Lifetimes, ServingCert, self_signed};
use podsmith_testbed::{consistently, eventually};
use serde_json::json;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_self_signed_certificate_is_good_for_its_names_only() {
    let serving = ServingCert::empty();
    assert_eq!(serving.expires_at(), None);
    let ca = self_signed(&["Hook.Example.".into(), "127.0.0.1".into(), "[::1]".into()], &serving).unwrap();
    for name in ["hook.example", "127.0.0.1", "::1"] {
        handshake(&serving, &ca, name).unwrap();
    }
    assert!(handshake(&serving, &ca, "other.example").is_err());
    let other_ca = self_signed(&["hook.example".into()], &ServingCert::empty()).unwrap();
    assert!(serving.is_signed_by(ca.as_bytes()) && !serving.is_signed_by(other_ca.as_bytes()));
    assert!(matches!(self_signed(&["localhost:9443".into()], &serving), Err(Error::Name(_))));
    assert!(matches!(self_signed(&[], &serving), Err(Error::NoNames)));
}

#[test]
fn three_replicas_that_start_together_agree_and_then_write_nothing() {
    let installation = Installation::new();
    let names = ["a.example", "b.example", "10.0.0.3"];
    let replicas = names.map(|name| installation.start(name, Lifetimes::default()));
    let first = eventually("a bundle", || replicas[0].bundle());
    assert_eq!(first.matches("BEGIN").count(), 1);
    eventually("every replica serves every name under that CA", || {
        replicas.iter().all(|replica| {
            replica.bundle().as_ref() == Some(&first)
                && names.iter().all(|name| handshake(&replica.serving, &first, name).is_ok())
        })
    });
    installation.publish(&first);
    let secret = installation.admin.get("Secret", SECRET);
    assert_eq!(secret["type"], "kubernetes.io/tls");
    consistently(2 * SECOND, "the Secret rests", || installation.admin.get("Secret", SECRET) == secret);
}

#[test]
fn a_deleted_or_damaged_secret_comes_back_the_same_even_across_an_outage() {
    let installation = Installation::new();
    let replica = installation.start("a.example", Lifetimes::default());
    let bundle = eventually("a bundle", || replica.bundle());
    let data = || installation.admin.try_get("Secret", SECRET).map(|secret| secret["data"].clone());
    let original = data();

    installation.admin.delete("Secret", SECRET);
    eventually("the Secret is back", || data() == original);
    installation.admin.patch("Secret", SECRET, &json!({"data": {"ca.key": null, "tls.crt": "AAAA"}}));
    eventually("the Secret is repaired", || data() == original);

    replica.set_reachable(false);
    installation.admin.delete("Secret", SECRET);
    consistently(SECOND, "it serves on", || {
        data().is_none() && handshake(&replica.serving, &bundle, "a.example").is_ok()
    });
    replica.set_reachable(true);
    eventually("the Secret is back after the outage", || data() == original);
    assert_eq!(replica.bundle(), Some(bundle));
}

#[test]
fn someone_elses_certificate_is_left_alone() {
    let key = rcgen::generate_simple_self_signed(["a.example".to_string()]).unwrap();
    for (annotations, data) in [
        (json!({}), json!({"tls.crt": key.cert.pem(), "tls.key": key.signing_key.serialize_pem()})),
        (json!({"cert-manager.io/certificate-name": "hook"}), json!({})),
    ] {
        let installation = Installation::new();
        let metadata = json!({"name": SECRET, "annotations": annotations});
        let secret = installation
            .admin
            .create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
        assert!(matches!(installation.start("a.example", Lifetimes::default()).error(), Error::ForeignSecret(_)));
        assert_eq!(installation.admin.get("Secret", SECRET), secret);
    }
}

/// The first CA is due after 38 s, which leaves a busy machine 22 s for the switch.
#[test]
fn every_replica_is_trusted_throughout_a_ca_rotation() {
    let installation = Installation::new();
    let short = Lifetimes { ca: 60 * SECOND, leaf: 60 * SECOND, settle: SECOND, grace: 6 * SECOND };
    let first = installation.start("a.example", short);
    let old = eventually("a bundle", || first.bundle());
    installation.publish(&old);
    let replicas = [first, installation.start("a.example", short), installation.start("a.example", short)];
    eventually("all serve", || replicas.iter().all(|replica| replica.bundle().is_some()));
    let [first, second, lagging] = &replicas;
    let sample = |published: &str| {
        for replica in &replicas {
            handshake(&replica.serving, published, "a.example").unwrap();
        }
    };
    let serves_old = |replica: &harness::Replica| replica.serving.is_signed_by(old.as_bytes());

    let both = eventually("the next CA joins the bundle", || {
        sample(&old);
        first.bundle().filter(|bundle| *bundle != old)
    });
    assert!(both.contains(&old));
    consistently(2 * SECOND, "nothing switches while only the old CA is published", || replicas.iter().all(serves_old));

    lagging.set_reachable(false);
    installation.publish(&both);
    eventually("two replicas switch", || {
        sample(&both);
        !serves_old(first) && !serves_old(second)
    });
    assert!(serves_old(lagging));
    handshake(&lagging.serving, &first.bundle().unwrap(), "a.example").unwrap();
    lagging.set_reachable(true);
    eventually("the third catches up", || {
        sample(&both);
        !serves_old(lagging)
    });

    let new = eventually("the old CA leaves the bundle", || {
        let bundle = first.bundle().unwrap();
        sample(&bundle);
        installation.publish(&bundle);
        Some(bundle).filter(|bundle| !bundle.contains(&old))
    });
    assert_eq!(new, both.replace(&old, ""));
}
