//! Binds the user `podsmith` to the roles that the chart gives for a test's config.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use parking_lot::Mutex;
use podsmith_api::json::{items, text};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Api, Refusal, accepted};
use crate::chart::render_chart;
use crate::command::Output;
use crate::namespace::PODSMITH_NAMESPACE;
use crate::wait::eventually;

pub(crate) struct ChartRbac {
    admin: Api,
    user: Api,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The chart's values; `null` until a podsmith starts.
    values: Value,
    /// Whether podsmith reads its config from a file, so that the ConfigMap means nothing.
    has_file: bool,
    /// Verbs and resources.
    withheld: Vec<(String, String)>,
    /// Roles and their bindings, as applied.
    granted: Vec<Value>,
}

impl ChartRbac {
    pub fn new(admin: Api, user: Api) -> Self {
        Self { admin, user, state: Mutex::default() }
    }

    /// Grants what a podsmith needs that is about to start with these arguments.
    pub fn grant_for_start(&self, binary: &Path, args: &[String]) {
        let stored = |name| {
            let config_map = self.admin.within(PODSMITH_NAMESPACE).try_get("ConfigMap", name)?;
            config_map["data"]["config.yaml"].as_str().map(str::to_owned)
        };
        let file = flag(args, "--config").map(|file| fs::read_to_string(file).unwrap_or_default());
        let mut state = self.state.lock();
        state.has_file = file.is_some();
        let mut candidates = [file, stored("podsmith"), stored("podsmith-last-good")].into_iter().flatten();
        state.values = json!({"configFile": candidates.find(|config| is_valid(binary, config)).unwrap_or_default()});
        if flag(args, "--tls-cert-file").is_some() {
            state.values["certificates"] = json!({"source": "secret", "secret": {"name": "own"}});
        }
        self.grant(&mut state);
    }

    /// Grants what an edited config needs. After an invalid edit podsmith keeps its old config, so nothing changes.
    pub fn grant_for_config(&self, binary: &Path, config: &str) {
        let mut state = self.state.lock();
        if !state.has_file && is_valid(binary, config) {
            state.values["configFile"] = json!(config);
            self.grant(&mut state);
        }
    }

    pub fn withhold(&self, permissions: &[(&str, &str)]) {
        let mut state = self.state.lock();
        state.withheld = permissions.iter().map(|&(verb, resource)| (verb.into(), resource.into())).collect();
        if !state.values.is_null() {
            self.grant(&mut state);
        }
    }

    fn grant(&self, state: &mut State) {
        let rendered = render_chart(&state.values, &["--show-only=templates/rbac.yaml"]);
        let mut objects = rendered.unwrap_or_else(|error| panic!("the chart refuses a valid config: {error}"));
        objects.retain(|object| object["kind"] != "ServiceAccount");
        for object in &mut objects {
            if let Some(rules) = object["rules"].as_array() {
                object["rules"] = rules.iter().filter_map(|rule| without(rule, &state.withheld)).collect();
            } else {
                object["subjects"] = json!([{"kind": "User", "name": "podsmith"}]);
            }
        }
        objects.retain(|object| self.apply(object));
        let paths: BTreeSet<_> = objects.iter().map(|object| self.admin.path_of(object)).collect();
        for path in state.granted.iter().map(|old| self.admin.path_of(old)).filter(|path| !paths.contains(path)) {
            // Its namespace may be gone.
            self.admin.request(Method::DELETE, &path, None).ok();
        }
        let before = std::mem::replace(&mut state.granted, objects);
        self.wait_until_effective(&before, &state.granted);
    }

    /// Applies a role or binding, and first creates its namespace if need be. Returns false if that is being deleted.
    fn apply(&self, object: &Value) -> bool {
        let reply = match self.admin.try_server_side_apply(object) {
            Err(Refusal { code: Some(404), .. }) => {
                self.admin.namespace_named(text(&object["metadata"]["namespace"])).try_server_side_apply(object)
            }
            Err(refusal) if refusal.message.contains("being terminated") => return false,
            reply => reply,
        };
        accepted(reply, format_args!("apply {object}"));
        true
    }

    /// Waits for the API server's authorizer, which reads roles from a cache.
    fn wait_until_effective(&self, before: &[Value], now: &[Value]) {
        let namespaces = before.iter().chain(now).filter_map(|object| object["metadata"]["namespace"].as_str());
        for namespace in namespaces.collect::<BTreeSet<_>>() {
            let (before, now) = (rules_in(namespace, before), rules_in(namespace, now));
            let review = json!({"spec": {"namespace": namespace}});
            eventually(&format!("podsmith has the chart's permissions in {namespace}"), || {
                let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
                let answer = accepted(self.user.request(Method::POST, path, Some(&review)), format_args!("ask {path}"));
                let held = items(&answer["status"]["resourceRules"]);
                let is_effective = before.iter().chain(&now).all(|rule| held.contains(rule) == now.contains(rule));
                if is_effective { Ok(()) } else { Err(answer["status"].to_string()) }
            });
        }
    }
}

fn rules_in<'a>(namespace: &str, objects: &'a [Value]) -> Vec<&'a Value> {
    let applies = |object: &&Value| object["metadata"]["namespace"].as_str().is_none_or(|only| only == namespace);
    objects.iter().filter(applies).flat_map(|object| items(&object["rules"])).collect()
}

/// The rule without the withheld verbs, or `None` if no verb is left. Each of podsmith's rules names one resource.
fn without(rule: &Value, withheld: &[(String, String)]) -> Option<Value> {
    let is_kept = |verb: &&Value| !withheld.iter().any(|(v, resource)| *verb == v && rule["resources"][0] == *resource);
    let mut kept = rule.clone();
    kept["verbs"] = items(&rule["verbs"]).iter().filter(is_kept).cloned().collect();
    (!items(&kept["verbs"]).is_empty()).then_some(kept)
}

fn is_valid(binary: &Path, config: &str) -> bool {
    Output::of(Command::new(binary).args(["check", "-"]), config).status.success()
}

/// The value of `--name VALUE` or `--name=VALUE`.
fn flag<'a>(args: &'a [String], name: &str) -> Option<&'a str> {
    let separate = args.iter().skip_while(|arg| *arg != name).nth(1).map(String::as_str);
    separate.or_else(|| args.iter().find_map(|arg| arg.strip_prefix(name)?.strip_prefix('=')))
}
