//! The plugin's section of the config, and its checks.

use std::collections::BTreeMap;

use podsmith_api::{LabelSelector, Path, Refusal, names, path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::containers::{ContainerSettings, Variable};
use crate::executor::Executor;
use crate::split::Split;

/// Picks a pod's runtime class from a named executor.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// The executors, by name. The label `podsmith.dev/executor` selects one.
    executors: BTreeMap<String, ExecutorConfig>,
}

/// The RuntimeClass and container settings that pods get.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct ExecutorConfig {
    /// The RuntimeClass that every pod gets. Set either this or `runtimeClasses`.
    runtime_class_name: Option<String>,
    /// Several RuntimeClasses, among which pods are split by weight.
    runtime_classes: Vec<WeightedClass>,
    /// Namespaces whose pods get this executor without a label. An empty selector matches all.
    namespace_selector: Option<LabelSelector>,
    /// Whether the executor overrides a pod's own executor label and variables, and refuses other classes.
    enforce: bool,
    /// With `enforce`, other RuntimeClasses that a pod may name in `runtimeClassName`.
    allow: Vec<String>,
    /// The command to set on a container that has none.
    command: Vec<String>,
    /// Environment variables to add to the container.
    env: Vec<EnvVar>,
    /// A Secret in the pod's namespace whose key `ca-certificates.crt` becomes the container's CA bundle.
    ca_cert_secret: Option<String>,
    /// OpenTelemetry endpoints, with the same keys as in a SpinAppExecutor.
    otel: Otel,
}

/// A RuntimeClass and its weight.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WeightedClass {
    /// The RuntimeClass.
    name: String,
    /// Its share of the pods, relative to the other weights. With 0 it is never picked.
    #[serde(default = "one")]
    weight: u32,
}

/// An environment variable, as in a container.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct EnvVar {
    /// Its name.
    name: String,
    /// Its value, in which Kubernetes expands `$(NAME)`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    value: String,
    /// Where its value comes from, in place of `value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    value_from: Option<EnvSource>,
}

// Serialized with the API server's defaults filled in, so that the variable is unchanged on reinvocation.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes' names")]
enum EnvSource {
    /// A field of the pod.
    FieldRef {
        #[serde(default = "v1")]
        api_version: String,
        field_path: String,
    },
    /// A request or limit of the container.
    ResourceFieldRef {
        resource: String,
        #[serde(default = "unit_divisor")]
        divisor: String,
    },
    /// A key of a ConfigMap in the pod's namespace.
    ConfigMapKeyRef(KeyRef),
    /// A key of a Secret in the pod's namespace.
    SecretKeyRef(KeyRef),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KeyRef {
    name: String,
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    optional: Option<bool>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Otel {
    /// Sets `OTEL_EXPORTER_OTLP_ENDPOINT`.
    exporter_otlp_endpoint: String,
    /// Sets `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT`.
    exporter_otlp_traces_endpoint: String,
    /// Sets `OTEL_EXPORTER_OTLP_METRICS_ENDPOINT`.
    exporter_otlp_metrics_endpoint: String,
    /// Sets `OTEL_EXPORTER_OTLP_LOGS_ENDPOINT`.
    exporter_otlp_logs_endpoint: String,
}

fn one() -> u32 {
    1
}

fn v1() -> String {
    "v1".to_owned()
}

fn unit_divisor() -> String {
    "1".to_owned()
}

impl Config {
    /// The executors, in order of name.
    pub(crate) fn into_executors(self) -> Result<Vec<Executor>, Refusal> {
        let build = |(name, config): (String, ExecutorConfig)| {
            let field = path!["executors", &name];
            config.into_executor(name).map_err(|refusal| refusal.under(&field))
        };
        self.executors.into_iter().map(build).collect()
    }
}

impl ExecutorConfig {
    fn into_executor(self, name: String) -> Result<Executor, Refusal> {
        if name.is_empty() || !names::is_label_value(&name) {
            let fix = "use 1 to 63 letters, digits, '-', '_' or '.'";
            return Err(Refusal::new(path![], "an executor's name has to be a label's value", fix));
        }
        if let Some(selector) = &self.namespace_selector {
            selector.validate().map_err(|refusal| refusal.under(&path!["namespaceSelector"]))?;
        }
        if !self.enforce && !self.allow.is_empty() {
            let problem = "without enforce, this has no effect, because a pod may name any class";
            return Err(Refusal::new(path!["allow"], problem, "set enforce: true, or remove allow"));
        }
        for (index, class) in self.allow.iter().enumerate() {
            check_name(class, "RuntimeClass", path!["allow", index])?;
        }
        if let Some(secret) = &self.ca_cert_secret {
            check_name(secret, "Secret", path!["caCertSecret"])?;
        }
        let (classes, env) = (self.classes()?, self.variables()?);
        Ok(Executor {
            name,
            classes,
            container_settings: ContainerSettings {
                command: self.command,
                env,
                ca_secret: self.ca_cert_secret,
                spin_image: None,
            },
            namespaces: self.namespace_selector,
            enforce: self.enforce,
            allow: self.allow,
        })
    }

    fn classes(&self) -> Result<Split, Refusal> {
        let weighted = self.runtime_classes.as_slice();
        match (&self.runtime_class_name, weighted) {
            (None, []) => Err(Refusal::new(path![], "names no class", "add runtimeClassName or runtimeClasses")),
            (Some(class), []) => {
                check_name(class, "RuntimeClass", path!["runtimeClassName"])?;
                Ok(Split::single(class))
            }
            (Some(_), _) => {
                Err(Refusal::new(path!["runtimeClasses"], "runtimeClassName is set too", "keep one of the two"))
            }
            (None, _) => {
                for (index, class) in weighted.iter().enumerate() {
                    let field = path!["runtimeClasses", index, "name"];
                    if weighted[..index].iter().any(|earlier| earlier.name == class.name) {
                        return Err(Refusal::new(field, format!("{:?} is listed twice", class.name), "keep one entry"));
                    }
                    check_name(&class.name, "RuntimeClass", field)?;
                }
                if weighted.iter().all(|class| class.weight == 0) {
                    return Err(Refusal::new(path!["runtimeClasses"], "every weight is 0", "raise at least one"));
                }
                Ok(Split::new(weighted.iter().map(|class| (class.name.as_str(), class.weight))))
            }
        }
    }

    fn variables(&self) -> Result<Vec<Variable>, Refusal> {
        let otel = Variable::otel(&json!(self.otel));
        let mut variables: Vec<Variable> = Vec::new();
        for (index, variable) in self.env.iter().enumerate() {
            let name = &variable.name;
            let refuse =
                |field: &'static str, problem, fix| Err(Refusal::new(path!["env", index, field], problem, fix));
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'=') {
                return refuse("name", format!("{name:?} cannot name a variable"), "use letters, digits and '_'");
            }
            if variables.iter().chain(&otel).any(|other| other.name == *name) {
                return refuse("name", format!("{name} is set twice"), "set it once, in env or in otel");
            }
            if !variable.value.is_empty() && variable.value_from.is_some() {
                return refuse("valueFrom", "value is set too".to_owned(), "keep one of the two");
            }
            variables.push(Variable { name: name.clone(), entry: json!(variable) });
        }
        variables.extend(otel);
        Ok(variables)
    }
}

fn check_name(name: &str, kind: &str, field: Path) -> Result<(), Refusal> {
    if names::is_dns_subdomain(name) {
        return Ok(());
    }
    Err(Refusal::new(field, format!("{name:?} cannot name a {kind}"), "use lower-case letters, digits, '-' and '.'"))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn load(name: &str, executor: &Value) -> Result<Vec<Executor>, Refusal> {
        podsmith_api::decode::<Config>(&json!({"executors": {name: executor}}))?.into_executors()
    }

    #[test]
    fn errors_name_their_field() {
        let with_class = |mut rest: Value| {
            rest["runtimeClassName"] = json!("a");
            rest
        };
        let variable = |variable: Value| with_class(json!({"env": [variable]}));
        let rows = [
            (json!({}), ": names no class"),
            (json!({"runtimeClass": "a"}), ".runtimeClass: unknown key \"runtimeClass\"; did you mean"),
            (json!({"runtimeClassName": "A"}), ".runtimeClassName: \"A\" cannot name a RuntimeClass"),
            (with_class(json!({"runtimeClasses": [{"name": "b"}]})), ".runtimeClasses: runtimeClassName is set too"),
            (json!({"runtimeClasses": [{"name": ""}]}), ".runtimeClasses[0].name: \"\" cannot name"),
            (json!({"runtimeClasses": [{"name": "a"}, {"name": "a"}]}), ".runtimeClasses[1].name: \"a\" is listed"),
            (json!({"runtimeClasses": [{"name": "a", "weight": 0}]}), ".runtimeClasses: every weight is 0"),
            (json!({"runtimeClasses": [{"name": "a", "weight": -1}]}), ".runtimeClasses[0].weight: found"),
            (with_class(json!({"allow": ["b"]})), ".allow: without enforce"),
            (with_class(json!({"enforce": true, "allow": ["b c"]})), ".allow[0]: \"b c\" cannot name"),
            (with_class(json!({"caCertSecret": ""})), ".caCertSecret: \"\" cannot name a Secret"),
            (with_class(json!({"namespaceSelector": {"matchLabels": {"a b": "c"}}})), ".namespaceSelector.matchLabels"),
            (with_class(json!({"otel": {"endpoint": "x"}})), ".otel.endpoint: unknown key"),
            (variable(json!({"name": "A=B"})), ".env[0].name: \"A=B\" cannot name a variable"),
            (variable(json!({"name": "A", "value": 1})), ".env[0].value: found the integer 1; write a string"),
            (variable(json!({"name": "A", "valueFrom": {"secretRef": {}}})), ".env[0].valueFrom: unknown value"),
            (
                variable(json!({"name": "A", "value": "b", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})),
                ".env[0].valueFrom: value is set too",
            ),
            (with_class(json!({"env": [{"name": "A"}, {"name": "A"}]})), ".env[1].name: A is set twice"),
            (
                with_class(
                    json!({"env": [{"name": "OTEL_EXPORTER_OTLP_ENDPOINT"}], "otel": {"exporter_otlp_endpoint": "x"}}),
                ),
                ".env[0].name: OTEL_EXPORTER_OTLP_ENDPOINT is set twice",
            ),
        ];
        for (executor, expected) in rows {
            let message = load("x", &executor).unwrap_err().to_string();
            assert!(message.starts_with(&format!("executors.x{expected}")), "{executor} gave: {message}");
        }
    }

    #[test]
    fn an_executor_name_has_to_be_a_label_value() {
        for name in ["", "a/b", &"a".repeat(64)] {
            let refusal = load(name, &json!({"runtimeClassName": "a"})).unwrap_err();
            assert_eq!(refusal.problem, "an executor's name has to be a label's value");
        }
    }
}
