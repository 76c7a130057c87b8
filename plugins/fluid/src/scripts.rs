//! The two check scripts, and the ConfigMaps that bring them into a pod.

use podsmith_api::names;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const APP_CONFIG_MAP: &str = "check-fluid-mount-ready";
const SIDECAR_SUFFIX: &str = "-default-check-mount";

/// A script that containers run from a ConfigMap.
pub struct Script {
    /// Its key in the ConfigMap, and its name in a container's root folder.
    pub file: &'static str,
    /// The name of its volume, unless the pod already uses that name.
    pub volume: &'static str,
    pub text: &'static str,
    /// The SHA-256 of every trusted version: each that podsmith has released, then each of Fluid's from v1.0.0 to
    /// commit a826600a4. Labels and annotations cannot be trusted instead, since they survive an edit of the script.
    digests: &'static [&'static str],
}

/// For the application's containers.
pub static APP: Script = Script {
    file: "check-fluid-mount-ready.sh",
    volume: APP_CONFIG_MAP,
    text: include_str!("../scripts/check-fluid-mount-ready.sh"),
    digests: &[
        "451e97920032a9189fefde0a3c85aeb5b5a2e8b8f33cacb893988bfc67b2fcfd",
        "5d113da608f22a4d0fc9a0887cdec73bb5bb1a22f21f3033d8f52312f2c14590",
        "d3202d80dfdcee96e924997a363bb9e52480821e70c3b5dbbbf8c9261121d583",
    ],
};

/// For the fuse sidecar.
pub static SIDECAR: Script = Script {
    file: "check-mount.sh",
    volume: "default-check-mount",
    text: include_str!("../scripts/check-mount.sh"),
    digests: &[
        "c5be781faaf19b6afedf6b9df29898f86d6e61e61326845ced460d073cbe87fb",
        "b68f7a91a95c1b18812717d14b527d20d1ebf6b1799d495811a034287c241aeb",
        "a798cf18f1561ba320ab6932aa1026ca5447a94bda1695b98fa3ef3f1e241be5",
        "3e78aa02626be091c6de066d2fa0fa52f6d0d24be37d437c6c8605599f0cbe4a",
        "6e29c5fa58f5f344a90294a4b16f8dd91e5b0e403602156381e54ecf9af523c1",
    ],
};

impl Script {
    /// The script that a ConfigMap of this name is for.
    pub fn of_config_map(name: &str) -> Option<&'static Self> {
        if name == APP_CONFIG_MAP { Some(&APP) } else { name.ends_with(SIDECAR_SUFFIX).then_some(&SIDECAR) }
    }

    pub fn is_trusted(&self, text: &str) -> bool {
        self.digests.contains(&format!("{:x}", Sha256::digest(text)).as_str())
    }

    pub fn mount(&self, volume: &str) -> Value {
        json!({"name": volume, "mountPath": format!("/{}", self.file), "subPath": self.file, "readOnly": true})
    }

    /// A postStart hook that runs the script. An empty argument leaves only its leading space, as in Fluid's command.
    pub fn hook(&self, arguments: &[&str]) -> Value {
        let mut command = format!("time /{}", self.file);
        for argument in arguments {
            command.push(' ');
            push_quoted(&mut command, argument);
        }
        bash_hook(command)
    }
}

pub fn sidecar_config_map(mount_type: &str) -> String {
    let name = mount_type.to_lowercase() + SIDECAR_SUFFIX;
    if names::is_dns_subdomain(&name) { name } else { names::derived(mount_type, &[mount_type]) + SIDECAR_SUFFIX }
}

pub fn volume(name: &str, config_map: &str) -> Value {
    json!({"name": name, "configMap": {"name": config_map, "defaultMode": 0o755}})
}

pub fn bash_hook(command: String) -> Value {
    let command = Value::from_iter([Value::from("bash"), "-c".into(), command.into()]);
    Value::from_iter([("exec", Value::from_iter([("command", command)]))])
}

/// Quotes a word only if bash needs that, so that ordinary commands are identical to Fluid's.
fn push_quoted(command: &mut String, word: &str) {
    if word.chars().all(|c| c.is_alphanumeric() || "/._-:,=+@%".contains(c)) {
        command.push_str(word);
    } else {
        command.extend(["'", &word.replace('\'', r"'\''"), "'"]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_script_has_its_digest_listed() {
        for script in [&APP, &SIDECAR] {
            assert!(script.is_trusted(script.text), "{}: add {:x}", script.file, Sha256::digest(script.text));
            assert!(!script.is_trusted(&format!("{}\n", script.text)));
        }
    }

    #[test]
    fn any_mount_type_gives_a_valid_config_map_name() {
        assert_eq!(sidecar_config_map("JuiceFS"), "juicefs-default-check-mount");
        for mount_type in ["fuse.my_fs", "a b", ".", &"x".repeat(300)] {
            let name = sidecar_config_map(mount_type);
            assert!(names::is_dns_subdomain(&name) && Script::of_config_map(&name).is_some(), "{name}");
        }
    }
}
