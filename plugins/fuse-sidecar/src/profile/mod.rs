//! A validated profile, with the parts that are the same for every pod computed once.

mod parameter;
mod resources;

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::expansion::{Token, tokens};
use podsmith_api::json::text;
use podsmith_api::{Path, Refusal, closest_match, names, path};
use podsmith_fuse_layout::{DESCRIPTOR, HELPER, MOUNT_PATH, ROOT};
use regex::RegexSet;
use serde_json::{Map, Value, json};

pub use parameter::Parameter;
pub use resources::{Origin, Resources, Setting};

use crate::config::{FuseContainer, FuseInheritance, FuseProfile, MountWith, Readiness};

const DEFAULT_MOUNT_TIMEOUT: u32 = 120;
const OWN_VARIABLES: [&str; 3] = ["MOUNT_PATH", "MOUNT_READ_ONLY", "SECRET_PATH"];

pub struct Profile {
    namespaces: RegexSet,
    pub parameters: BTreeMap<String, Parameter>,
    /// Each key, and whether a Secret may lack it.
    pub secret_keys: Vec<(String, bool)>,
    pub secret_files: Vec<String>,
    /// The sidecar's fields that no pod changes.
    pub container: Map<String, Value>,
    /// The helper's flags that no pod changes.
    pub helper_flags: Vec<String>,
    /// The daemon's `$(MOUNT_PATH)`.
    pub mount_path: String,
    pub user: Option<u32>,
    pub inherit: FuseInheritance,
    pub env: Vec<Map<String, Value>>,
    pub volumes: Vec<Map<String, Value>>,
    pub mounts: Vec<Map<String, Value>>,
    pub pull_secrets: Vec<String>,
    pub resources: Resources,
    pub max_resources: resources::Amounts,
    /// Changes with each edit of the profile that changes its sidecars.
    pub digest: String,
}

impl Profile {
    pub fn new(config: FuseProfile) -> Result<Self, Refusal> {
        let mut parameters = BTreeMap::new();
        for (name, parameter) in &config.parameters {
            let parameter = Parameter::new(name, parameter).map_err(|r| r.under(&path!["parameters", name]))?;
            parameters.insert(name.clone(), parameter);
        }
        check_variables(&config, &parameters)?;
        check_volumes(&config)?;
        let timeout = config.mount_timeout_seconds.unwrap_or(DEFAULT_MOUNT_TIMEOUT);
        if !(1..=86_400).contains(&timeout) {
            return Err(Refusal::new(path!["mountTimeoutSeconds"], "is out of range", "write 1 to 86400"));
        }
        let mut helper_flags = vec![format!("--timeout={timeout}")];
        if config.readiness == Readiness::Stat {
            helper_flags.push("--no-listing".into());
        }
        let mut mount_path = MOUNT_PATH.to_owned();
        if config.mount_with == MountWith::Descriptor {
            helper_flags.push("--pass-descriptor".into());
            mount_path = format!("/dev/fd/{DESCRIPTOR}");
        }
        if config.container.run_as_user.is_some_and(|user| user == 0 || i32::try_from(user).is_err()) {
            let fix = format!("write 1 to {}; a sidecar never runs as root", i32::MAX);
            return Err(Refusal::new(path!["container", "runAsUser"], "is out of range", fix));
        }
        let resources = Resources::from_config(&config.container.resources)
            .map_err(|r| r.under(&path!["container", "resources"]))?;
        let required = config.secret_keys.into_iter().map(|key| (key, false));
        let profile = Self {
            namespaces: namespaces(&config.namespaces)?,
            parameters,
            secret_keys: required.chain(config.optional_secret_keys.into_iter().map(|key| (key, true))).collect(),
            secret_files: config.secret_files,
            container: fixed_fields(&config.container, timeout)?,
            helper_flags,
            mount_path,
            user: config.container.run_as_user,
            inherit: config.inherit,
            env: config.container.env,
            volumes: config.volumes,
            mounts: config.container.volume_mounts,
            pull_secrets: config.image_pull_secrets.into_iter().map(|secret| secret.name).collect(),
            max_resources: resources.maximums(&config.max_resources).map_err(|r| r.under(&path!["maxResources"]))?,
            resources,
            digest: String::new(),
        };
        Ok(Self { digest: profile.compute_digest(), ..profile })
    }

    fn compute_digest(&self) -> String {
        let defaults: BTreeMap<_, _> = self.parameters.iter().map(|(name, it)| (name, &it.default)).collect();
        let container = json!([self.container, self.helper_flags, self.user, self.env, self.resources.to_json()]);
        let secrets = json!([self.secret_keys, self.secret_files, self.pull_secrets]);
        let rest = json!([defaults, self.inherit.env, self.inherit.volumes, self.volumes, self.mounts]);
        names::digest(&[&json!([container, secrets, rest]).to_string()])
    }

    /// Whether the sidecar shares this volume of the app's.
    pub fn inherits_volume(&self, name: &str) -> bool {
        let matches = |pattern: &String| pattern.strip_suffix('*').map_or(name == pattern, |it| name.starts_with(it));
        self.inherit.volumes.iter().any(matches)
    }

    pub fn allows(&self, namespace: &str) -> bool {
        self.namespaces.is_match(namespace)
    }
}

/// A string field of a profile's volume, mount or variable, or `""`.
pub fn string_field<'a>(entry: &'a Map<String, Value>, field: &str) -> &'a str {
    entry.get(field).map_or("", text)
}

fn namespaces(patterns: &[String]) -> Result<RegexSet, Refusal> {
    if patterns.is_empty() {
        let fix = "list the namespaces whose pods may use the profile";
        return Err(Refusal::new(path!["namespaces"], "is empty", fix));
    }
    if let Some(index) = patterns.iter().position(|pattern| !names::is_dns_label(&pattern.replace('*', "a"))) {
        let problem = format!("{:?} can match no namespace", patterns[index]);
        return Err(Refusal::new(path!["namespaces", index], problem, "write a name, with * for any text"));
    }
    RegexSet::new(patterns.iter().map(|pattern| format!("^{}$", pattern.replace('*', ".*"))))
        .map_err(|error| Refusal::new(path!["namespaces"], error.to_string(), "list fewer, with * for any text"))
}

fn fixed_fields(container: &FuseContainer, timeout: u32) -> Result<Map<String, Value>, Refusal> {
    if container.image.trim().is_empty() {
        return Err(Refusal::new(path!["container", "image"], "is empty", "name the daemon's image"));
    }
    if container.command.first().is_none_or(String::is_empty) {
        return Err(Refusal::new(path!["container", "command"], "is empty", "write what mounts on $(MOUNT_PATH)"));
    }
    // The probe waits for the mount, and the helper gives up first, with a better message than the kubelet's.
    let exec = json!({"command": [HELPER, "probe"]});
    let probe = json!({"exec": exec, "periodSeconds": 1, "timeoutSeconds": 60, "failureThreshold": timeout + 60});
    let fields = [
        ("image", Some(json!(container.image))),
        ("imagePullPolicy", container.image_pull_policy.as_ref().map(|policy| json!(format!("{policy:?}")))),
        ("args", Some(json!([&["--".to_owned()], container.command.as_slice(), &container.args].concat()))),
        ("workingDir", container.working_dir.as_ref().map(|folder| json!(folder))),
        ("restartPolicy", Some(json!("Always"))),
        ("startupProbe", Some(probe)),
        // libfuse runs `fusermount` only after it has opened /dev/fuse and failed to mount. Any writable file will do,
        // and this one needs no volume. It stays empty, so the end of the log is the termination message.
        ("terminationMessagePath", Some(json!("/dev/fuse"))),
        ("terminationMessagePolicy", Some(json!("FallbackToLogsOnError"))),
    ];
    Ok(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
}

fn check_variables(config: &FuseProfile, parameters: &BTreeMap<String, Parameter>) -> Result<(), Refusal> {
    let mut defined = BTreeSet::from(OWN_VARIABLES);
    let env = &config.container.env;
    let from_parameters = parameters.iter().map(|(name, parameter)| (path!["parameters", name], &*parameter.variable));
    let from_env =
        env.iter().enumerate().map(|(i, entry)| (path!["container", "env", i, "name"], string_field(entry, "name")));
    let from_secret = [("secretKeys", &config.secret_keys), ("optionalSecretKeys", &config.optional_secret_keys)]
        .into_iter()
        .flat_map(|(list, keys)| keys.iter().enumerate().map(move |(index, key)| (path![list, index], key.as_str())));
    let inherited = config.inherit.env.iter().enumerate().map(|(i, name)| (path!["inherit", "env", i], name.as_str()));
    for (field, name) in from_parameters.chain(from_secret).chain(from_env).chain(inherited) {
        check_key(&field, name)?;
        if !defined.insert(name) {
            return Err(Refusal::new(field, format!("the variable {name} is already set"), "choose another name"));
        }
    }
    for (index, key) in config.secret_files.iter().enumerate() {
        check_key(&path!["secretFiles", index], key)?;
    }

    let words = [("command", &config.container.command), ("args", &config.container.args)]
        .into_iter()
        .flat_map(|(list, words)| words.iter().enumerate().map(move |(i, word)| (path![list, i], word.as_str())));
    let values =
        env.iter().enumerate().map(|(index, entry)| (path!["env", index, "value"], string_field(entry, "value")));
    for (field, value) in words.chain(values) {
        for token in tokens(value) {
            // Only podsmith's prefixes are checked, since any other `$(...)` may be a shell's command substitution.
            if let Token::Reference(name) = token
                && (name.starts_with("PARAM_") || name.starts_with("MOUNT_"))
                && !defined.contains(name)
            {
                let fix = closest_match(name, defined.iter().copied())
                    .map_or("declare it under parameters".into(), |known| format!("did you mean $({known})?"));
                return Err(Refusal::new(field, format!("$({name}) is not set"), fix).under(&path!["container"]));
            }
        }
    }
    Ok(())
}

fn check_key(field: &Path, name: &str) -> Result<(), Refusal> {
    if podsmith_api::names::is_data_key(name) {
        return Ok(());
    }
    Err(Refusal::new(field.clone(), format!("{name:?} is not a valid name"), "use letters, digits, -, _ and ."))
}

fn is_volume_pattern(pattern: &str) -> bool {
    pattern != "*"
        && names::is_dns_label(&pattern.strip_suffix('*').map_or(pattern.into(), |prefix| format!("{prefix}a")))
}

fn check_volumes(config: &FuseProfile) -> Result<(), Refusal> {
    let mut declared = BTreeSet::new();
    for (index, volume) in config.volumes.iter().enumerate() {
        let name = string_field(volume, "name");
        if !names::is_dns_label(name) || !declared.insert(name) {
            let fix = "give each volume its own name of lower-case letters, digits and -";
            return Err(Refusal::new(path!["volumes", index, "name"], format!("{name:?} cannot be used"), fix));
        }
        if volume.get("csi").is_some_and(|csi| csi["driver"] == crate::DRIVER) {
            return Err(Refusal::new(path!["volumes", index, "csi"], "is itself a FUSE volume", "use another kind"));
        }
    }
    if let Some(index) = config.inherit.volumes.iter().position(|name| !is_volume_pattern(name)) {
        let problem = format!("{:?} is not a volume's name", config.inherit.volumes[index]);
        return Err(Refusal::new(path!["inherit", "volumes", index], problem, "use a-z, 0-9 and -, and * only last"));
    }
    for (index, mount) in config.container.volume_mounts.iter().enumerate() {
        let field = path!["container", "volumeMounts", index];
        let (name, at) = (string_field(mount, "name"), string_field(mount, "mountPath"));
        if !declared.contains(name) {
            let problem = format!("the profile has no volume {name:?}");
            return Err(Refusal::new(field.child("name"), problem, "add it under the profile's volumes"));
        }
        if !at.starts_with('/') || std::path::Path::new(at).starts_with(ROOT) {
            let fix = format!("write an absolute path outside {ROOT}");
            return Err(Refusal::new(field.child("mountPath"), format!("{at:?} cannot be used"), fix));
        }
    }
    Ok(())
}
