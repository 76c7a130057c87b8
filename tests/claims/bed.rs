//! The two clusters that the tests share: one whose podsmith keeps running, and one whose podsmith is killed.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::{Mutex, MutexGuard};
use podsmith_testbed::{
    Broker, ControlPlane, Namespace, Options, Output, PODSMITH_NAMESPACE, Podsmith, checkout_dir, yaml,
};
use serde_json::{Value, json};

use crate::proxy::BrokerProxy;

pub const BINARY: &str = env!("CARGO_BIN_EXE_podsmith");

pub struct Bed {
    pub cluster: ControlPlane,
    pub podsmith: Podsmith,
    pub broker: Broker,
    pub proxy: BrokerProxy,
    config: String,
}

/// A broker that serves HTTPS and has no proxy in front, with its CA certificate.
pub static SECURE: LazyLock<(Broker, String)> = LazyLock::new(Broker::start_with_tls);

/// Most claims go in `apps`, under names of their own. In `shop`, `main` is the only broker, as in the docs.
pub static BED: LazyLock<Bed> = LazyLock::new(|| {
    let bed = Bed::start(|proxy| {
        let proxied = |name, namespace, changes| {
            with(
                json!({"url": proxy.url(name), "credentialsSecret": "broker-auth", "namespaces": [namespace]}),
                changes,
            )
        };
        let secure = json!({"url": SECURE.0.url(), "credentialsSecret": "token", "namespaces": ["apps"]});
        json!({"claims": {
            "namespaces": ["apps", "doomed", "other", "shop"],
            "rotationGraceSeconds": 2,
            "brokers": {
                "brief": proxied("brief", "apps", json!({"maxPollingSeconds": 1})),
                "hung": proxied("hung", "other", json!({})),
                "impatient": proxied("impatient", "apps", json!({"timeoutSeconds": 2})),
                "locked": proxied("locked", "apps", json!({"credentialsSecret": "wrong-auth"})),
                "narrow": proxied("narrow", "apps", json!({"plans": ["postgres/small"]})),
                "odd": proxied("odd", "apps", json!({})),
                "rotatable": proxied("rotatable", "apps", json!({})),
                "secure": with(secure.clone(), json!({"caSecret": "authority"})),
                "untrusted": secure,
            },
        }})
    });
    let own_namespace = bed.cluster.within(PODSMITH_NAMESPACE);
    own_namespace.create(&secret("token", json!({"token": format!("{}\n", SECURE.0.password())})));
    own_namespace.create(&secret("authority", json!({"ca.crt": SECURE.1})));
    own_namespace.create(&secret("wrong-auth", json!({"username": "podsmith", "password": "s3cret-wrong"})));
    bed
});

/// Locks the cluster on which a test may kill podsmith.
pub fn exclusive() -> (&'static Bed, MutexGuard<'static, ()>) {
    static LOCK: Mutex<()> = Mutex::new(());
    static RESTARTABLE: LazyLock<Bed> = LazyLock::new(|| {
        // With fewer watches and rights to check, it restarts sooner.
        let off = json!({"enabled": false});
        let claims = json!({"namespaces": ["apps", "doomed"], "rotationGraceSeconds": 0});
        Bed::start(|_| json!({"claims": claims, "instances": off, "pod-group": off, "runtime-class": off}))
    });
    let guard = LOCK.lock();
    RESTARTABLE.podsmith.restart();
    (&RESTARTABLE, guard)
}

impl Bed {
    /// `plugins` is merged into the docs' config.
    fn start(plugins: impl FnOnce(&BrokerProxy) -> Value) -> Self {
        let (cluster, broker) = (ControlPlane::start(), Broker::start());
        let proxy = BrokerProxy::start(broker.url());
        let mut config = with(yaml(&example("config.yaml")), json!({"plugins": plugins(&proxy)}));
        config["plugins"]["claims"]["brokers"]["main"]["url"] = json!(proxy.url("main"));
        let config = config.to_string();

        cluster.namespace_named(PODSMITH_NAMESPACE).create(&broker.secret("broker-auth"));
        let options = Options::new().config(&config).env("PODSMITH_LOG_LEVEL", "trace");
        Self { podsmith: Podsmith::start(BINARY, &cluster, options), cluster, broker, proxy, config }
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        self.cluster.namespace_named(name)
    }

    /// Gives podsmith its Roles again, as `helm upgrade` does.
    pub fn upgrade(&self) {
        self.podsmith.set_config(&self.config);
    }

    /// Runs a command of podsmith's as the administrator.
    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(Command::new(BINARY).args(args).arg("--kubeconfig").arg(self.cluster.kubeconfig()), "")
    }

    /// The line of `podsmith status` that has this text, or else an empty one.
    pub fn status_line(&self, text: &str) -> String {
        let status = self.run(&["status", "--all"]).stdout;
        assert_says(&status, &["claims"]);
        status.lines().find(|line| line.contains(text)).unwrap_or_default().to_owned()
    }

    /// Asserts that no log line or object shows a password. Every password in the tests starts with `s3cret`.
    #[track_caller]
    pub fn assert_no_credentials_shown(&self) {
        let header = BASE64_STANDARD.encode(format!("podsmith:{}", self.broker.password()));
        let mut texts: Vec<_> = self.podsmith.logs().lines().map(str::to_owned).collect();
        for kind in ["ConfigMap", "Event", "Pod", "Lease"] {
            texts.extend(self.cluster.list(kind, "").iter().map(Value::to_string));
        }
        for secret in ["s3cret", &BASE64_STANDARD.encode("s3cret"), &header] {
            assert_eq!(texts.iter().find(|text| text.contains(secret)), None);
        }
    }
}

pub fn example(file: &str) -> String {
    fs::read_to_string(checkout_dir().join("manifests/examples/claims").join(file)).expect("an example")
}

/// `object`, after a JSON merge patch.
pub fn with(mut object: Value, changes: Value) -> Value {
    json_patch::merge(&mut object, &changes);
    object
}

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

pub fn pod(name: &str, claims: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": {"podsmith.dev/claims": claims}},
        "spec": {"automountServiceAccountToken": false, "containers": [{"name": "app", "image": "app"}]},
    })
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
