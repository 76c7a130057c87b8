//! The service broker in `testbed/broker`, which is built on PyPI's `openbrokerapi`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::http::{self, Protocol};
use crate::paths::{checkout_dir, path_from_script};
use crate::ports::{free_port, retry_on_collision};
use crate::process::{Process, Scratch, wait_until_up};

/// A service broker on loopback, killed on drop. It takes the user `podsmith` with its password, or that as a token.
pub struct Broker {
    url: String,
    password: String,
    client: Client,
    process: Process,
    _folder: Scratch,
}

impl Broker {
    /// Starts one that serves HTTP.
    pub fn start() -> Self {
        Self::start_with(Scratch::create, "http")
    }

    /// Starts one that serves HTTPS, and returns the certificate of its authority too.
    pub fn start_with_tls() -> (Self, String) {
        let signed = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("make a certificate");
        let folder = || {
            let folder = Scratch::create();
            folder.write("tls.crt", signed.cert.pem());
            folder.write("tls.key", signed.signing_key.serialize_pem());
            folder
        };
        (Self::start_with(folder, "https"), signed.cert.pem())
    }

    fn start_with(folder: impl Fn() -> Scratch, scheme: &str) -> Self {
        static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| path_from_script("scripts/python-env", &[]));
        retry_on_collision(|| {
            let (folder, port) = (folder(), free_port());
            let password = format!("s3cret-{:x}", fastrand::u64(..));
            let mut command = Command::new(&*PYTHON);
            command.arg(checkout_dir().join("testbed/broker/broker.py")).arg(format!("--port={port}"));
            command.env("BROKER_PASSWORD", &password).current_dir(folder.path());
            if scheme == "https" {
                command.args(["--tls", "tls.crt", "tls.key"]);
            }
            let process = Process::spawn(&mut command, &folder.path().join("broker.log"));
            let (url, client) = (format!("{scheme}://127.0.0.1:{port}"), http::insecure_client(Protocol::Http1));
            let broker = Self { url, password, client, process, _folder: folder };
            wait_until_up("the broker answers", &[&broker.process], || broker.try_state().map(drop)).map(|()| broker)
        })
    }

    /// Its address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its password. That, and each password that it hands out, starts with `s3cret`.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// A Secret with its basic credentials.
    pub fn secret(&self, name: &str) -> Value {
        let data = json!({"username": "podsmith", "password": self.password});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
    }

    /// Its `instances`, each with `id`, `context`, `parameters` and `bindings`, and the contexts of all that it has
    /// ever `provisioned`.
    #[track_caller]
    pub fn state(&self) -> Value {
        self.try_state().expect("the broker's state")
    }

    fn try_state(&self) -> Result<Value, String> {
        let response = self.client.get(format!("{}/state", self.url)).send();
        response.and_then(|response| response.json()).map_err(|error| http::describe(&error))
    }
}
