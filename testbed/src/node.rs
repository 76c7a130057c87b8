//! The one-node cluster of `testbed/node/with-node`, for a program that runs inside that script.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::api::Api;
use crate::command::Output;
use crate::credentials::User;
use crate::logs;
use crate::namespace::PODSMITH_NAMESPACE;
use crate::ports::free_port;
use crate::process::Process;

/// A cluster in which pods really run. It derefs to the administrator's [`Api`].
pub struct Node {
    admin: Api,
    dir: PathBuf,
    host_ip: String,
}

impl Node {
    /// Finds the cluster that this program was started beside.
    pub fn attach() -> Self {
        let setting = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `make test-node`"));
        let dir = PathBuf::from(setting("NODE_DIR"));
        let read = |name| fs::read_to_string(dir.join(name)).expect("read a file of with-node");
        let token = read("tokens.csv").split(',').next().unwrap_or_default().into();
        let user = User { token, kubeconfig: dir.join("kubeconfig") };
        let admin = Api::connect(&setting("API_SERVER"), &read("certs/apiserver.crt"), user);
        Self { admin, host_ip: setting("HOST_IP"), dir }
    }

    /// The address at which pods reach a server that this program starts.
    pub fn host_ip(&self) -> &str {
        &self.host_ip
    }

    /// A folder for logs and other files, which is removed with the cluster.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Starts podsmith beside the cluster, as its administrator, on this config. It does not wait.
    pub fn serve(&self, binary: &str, config: &str) -> Process {
        let (file, log) = (self.dir().join("podsmith.yaml"), self.dir().join("podsmith.log"));
        std::fs::write(&file, config).expect("write the config");
        self.namespace_named(PODSMITH_NAMESPACE);
        let [address, ops] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let mut serve = Command::new(binary);
        serve.args([
            "serve",
            "--listen",
            &address,
            "--ops-listen",
            &ops,
            "--register-url",
            &format!("https://{address}"),
        ]);
        serve.arg("--kubeconfig").arg(self.kubeconfig()).arg("--config").arg(file);
        logs::show_on_panic(&log);
        Process::spawn(&mut serve, &log)
    }

    /// Runs a shell script as root on the node. Its standard error is part of its standard output.
    pub fn shell(&self, script: &str) -> Output {
        Output::of(Command::new("on-node").arg(script), "")
    }

    /// Makes an image from a folder, under each of the names.
    #[track_caller]
    pub fn load_image(&self, names: &[&str], root: &Path, entrypoint: Option<&str>) {
        Output::of(Command::new("load-image").arg(names.join(",")).arg(root).args(entrypoint), "").success();
    }
}

impl Deref for Node {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.admin
    }
}
