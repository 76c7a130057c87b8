//! What an executor adds to containers: a command, variables, a CA bundle, or Spin itself.

use std::cell::OnceCell;
use std::collections::HashSet;

use podsmith_api::json::items;
use podsmith_api::keys::CONTAINERS;
use podsmith_api::{Container, Patch, Pod, PodRequest, Refusal, Reply, Result, path};
use serde_json::{Value, json};

use crate::CLASS;

pub(crate) const SPIN_LISTEN_VARIABLE: &str = "SPIN_HTTP_LISTEN_ADDR";
pub(crate) const SPIN_LISTEN_ADDRESS: &str = "0.0.0.0:80";
/// A Spin app's image has no entry point, and containerd requires one.
pub(crate) const SPIN_SHIM_COMMAND: &str = "/";
const SPIN_UP: [&str; 2] = ["up", "--listen"];
const SPIN_RUNTIME_CONFIG: &str = "/runtime-config.toml";

const CA_VOLUME: &str = "spin-ca";
const CA_KEY: &str = "ca-certificates.crt";
const CA_PATH: &str = "/etc/ssl/certs/ca-certificates.crt";

/// An executor's settings for containers.
#[derive(Debug, Default)]
pub(crate) struct ContainerSettings {
    pub command: Vec<String>,
    pub env: Vec<Variable>,
    pub ca_secret: Option<String>,
    /// An image with the Spin runtime. It replaces the container's image, which it runs as a Spin app.
    pub spin_image: Option<String>,
}

/// An entry of a container's `env`.
#[derive(Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub entry: Value,
}

impl Variable {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), entry: json!({"name": name, "value": value}) }
    }

    /// One variable for each endpoint that an `otel` section sets.
    pub fn otel(section: &Value) -> Vec<Self> {
        let variable = |signal: &str| {
            let key = format!("exporter_otlp_{signal}endpoint");
            let endpoint = section[&key].as_str().filter(|endpoint| !endpoint.is_empty())?;
            Some(Self::new(&format!("OTEL_{}", key.to_uppercase()), endpoint))
        };
        ["", "traces_", "metrics_", "logs_"].into_iter().filter_map(variable).collect()
    }
}

impl ContainerSettings {
    /// With `enforce`, the variables and the CA bundle go to every app container, and replace the container's own.
    pub fn apply(&self, enforce: bool, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        let pod = request.pod;
        let (mut targets, ca_volume) = (self.targets(request)?, OnceCell::new());
        targets.sort_unstable();
        for container in pod.all_containers() {
            let is_target = targets.binary_search(&container.name()).is_ok();
            if is_target {
                self.set_command(container, &mut reply.patch)?;
            }
            if is_target || (enforce && !container.is_init()) {
                self.set_variables(container, enforce, &mut reply.patch);
                self.mount_ca(pod, container, enforce, &ca_volume, &mut reply.patch);
            }
        }
        Ok(())
    }

    fn targets<'a>(&self, request: &PodRequest<'a>) -> Result<Vec<&'a str>> {
        let pod = request.pod;
        if pod.get(&CONTAINERS).is_none() {
            // With nothing to add, skip finding the first container, which may cost a read of the owner.
            if self.command.is_empty() && self.env.is_empty() && self.ca_secret.is_none() {
                return Ok(Vec::new());
            }
            // On reinvocation, another webhook may have inserted a proxy as the first container. A bare pod has no
            // template that identifies the app, so stop if any container has the settings already.
            let called_before = pod.get(&CLASS).is_some() || self.spin_image.is_some();
            if called_before && pod.containers().any(|it| self.is_applied_to(it)) && request.owner()?.is_none() {
                return Ok(Vec::new());
            }
        }
        request.chosen_containers()
    }

    fn is_applied_to(&self, container: Container<'_>) -> bool {
        let has = |variable: &Variable| container.env().iter().any(|entry| entry["name"] == *variable.name);
        (self.command.is_empty() || !list_field(container, "command").is_empty())
            && self.env.iter().all(has)
            && (self.ca_secret.is_none() || has_mount_at(container, CA_PATH))
            && self.spin_image.as_ref().is_none_or(|image| runs_spin(container, image))
    }

    fn set_command(&self, container: Container<'_>, patch: &mut Patch) -> Result<()> {
        match &self.spin_image {
            Some(image) if !runs_spin(container, image) => run_in_spin(container, image, patch)?,
            None if !self.command.is_empty() && list_field(container, "command").is_empty() => {
                patch.set(container.path().child("command"), self.command.as_slice());
            }
            _ => {}
        }
        Ok(())
    }

    fn set_variables(&self, container: Container<'_>, enforce: bool, patch: &mut Patch) {
        for Variable { name, entry } in &self.env {
            let env = container.path().child("env");
            // If a name appears several times, Kubernetes uses the last entry.
            match container.env().iter().rposition(|own| own["name"] == **name) {
                None => patch.add(env, "name", entry.clone()),
                Some(index) if enforce => patch.set(env.child(index), entry.clone()),
                Some(_) => {}
            }
        }
    }

    fn mount_ca(
        &self,
        pod: Pod<'_>,
        container: Container<'_>,
        enforce: bool,
        volume: &OnceCell<String>,
        patch: &mut Patch,
    ) {
        let Some(secret) = self.ca_secret.as_ref().filter(|_| enforce || !has_mount_at(container, CA_PATH)) else {
            return;
        };
        let name = volume.get_or_init(|| {
            let source = json!({"secretName": secret, "optional": true, "items": [{"key": CA_KEY, "path": CA_KEY}]});
            let name = ca_volume_name(pod, &source);
            patch.add(path!["spec", "volumes"], "name", json!({"name": name, "secret": source}));
            name
        });
        let mount = json!({"name": name, "mountPath": CA_PATH, "subPath": CA_KEY, "readOnly": true});
        patch.put(container.path().child("volumeMounts"), "mountPath", mount);
    }
}

/// The name of the volume that already holds this CA bundle, or else an unused name.
fn ca_volume_name(pod: Pod<'_>, source: &Value) -> String {
    let holds_bundle = |volume: &&Value| ["secretName", "items"].iter().all(|key| volume["secret"][key] == source[key]);
    if let Some(name) = pod.volumes().iter().find(holds_bundle).and_then(|volume| volume["name"].as_str()) {
        return name.to_owned();
    }
    let taken: HashSet<_> = pod.volumes().iter().filter_map(|it| it["name"].as_str()).collect();
    let numbered = (2..).map(|number| format!("{CA_VOLUME}-{number}"));
    std::iter::once(CA_VOLUME.to_owned()).chain(numbered).find(|name| !taken.contains(&**name)).unwrap_or_default()
}

/// Whether the container already runs Spin. The arguments count too, since another webhook may have changed the image
/// to a mirror.
fn runs_spin(container: Container<'_>, spin_image: &str) -> bool {
    container.json()["image"] == spin_image
        || list_field(container, "args").first_chunk::<2>().is_some_and(|it| *it == SPIN_UP)
}

fn run_in_spin(container: Container<'_>, spin_image: &str, patch: &mut Patch) -> Result<()> {
    let field = |name: &'static str| container.path().child(name);
    if list_field(container, "command").iter().any(|it| it != SPIN_SHIM_COMMAND) {
        let problem = "the executor runs this container's image as a Spin app, which has no command";
        let fix = format!("remove it, or name the app's container in {}", CONTAINERS.name);
        return Err(Refusal::new(field("command"), problem, fix).into());
    }
    let Some(app) = container.json()["image"].as_str().filter(|image| !image.is_empty()) else {
        return Err(Refusal::new(field("image"), "there is no app for Spin to run", "name the app's image").into());
    };
    let has_address = container.env().iter().any(|entry| entry["name"] == SPIN_LISTEN_VARIABLE);
    let address = if has_address { format!("$({SPIN_LISTEN_VARIABLE})") } else { SPIN_LISTEN_ADDRESS.to_owned() };
    // Kubernetes expands `$(NAME)` in arguments, though not in an image.
    let app = app.replace('$', "$$");
    let mut args: Vec<Value> = SPIN_UP.into_iter().chain([&*address, "-f", &app]).map(Value::from).collect();
    if has_mount_at(container, SPIN_RUNTIME_CONFIG) {
        args.extend(["--runtime-config-file", SPIN_RUNTIME_CONFIG].map(Value::from));
    }
    args.extend_from_slice(list_field(container, "args"));
    patch.set(field("image"), spin_image);
    patch.set(field("args"), args);
    patch.remove(field("command"));
    Ok(())
}

fn list_field<'a>(container: Container<'a>, field: &str) -> &'a [Value] {
    items(&container.json()[field])
}

fn has_mount_at(container: Container<'_>, path: &str) -> bool {
    container.mounts().iter().any(|mount| mount["mountPath"] == path)
}
