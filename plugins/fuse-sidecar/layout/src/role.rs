//! The four kinds of inline CSI volume that the webhook turns one FUSE volume into.

const ROLE: &str = "podsmith.dev/role";
const VOLUME: &str = "podsmith.dev/volume";
const PROFILE: &str = "podsmith.dev/profile";
const USER: &str = "podsmith.dev/user";

/// What the node plugin provides for a volume. It is written in `volumeAttributes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    /// What an app mounts: the file system, or a sub-path of it.
    View {
        /// The FUSE volume.
        volume: &'a str,
    },
    /// The folder through which a sidecar reaches the node plugin.
    Control {
        /// The FUSE volume.
        volume: &'a str,
        /// Its profile.
        profile: &'a str,
    },
    /// The helper, as a single file. It can then be mounted over `fusermount` with no `subPath`, which is slow.
    Helper,
    /// An `/etc/passwd` that knows the sidecar's user. ssh does not run without one.
    Passwd {
        /// The user's id.
        user: u32,
        /// The group's id.
        group: u32,
    },
}

impl<'a> Role<'a> {
    /// `None` for a volume as its author wrote it, and for attributes that podsmith would not write.
    pub fn from_attributes(attribute: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        // The name goes into the node's mount table.
        let is_name = |name: &&str| {
            (1..=63).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let volume = || attribute(VOLUME).filter(is_name);
        match attribute(ROLE)? {
            "view" => Some(Self::View { volume: volume()? }),
            "control" => Some(Self::Control { volume: volume()?, profile: attribute(PROFILE)? }),
            "helper" => Some(Self::Helper),
            "passwd" => {
                let (user, group) = attribute(USER)?.split_once(':')?;
                Some(Self::Passwd { user: user.parse().ok()?, group: group.parse().ok()? })
            }
            _ => None,
        }
    }

    /// The volume's `volumeAttributes`.
    pub fn to_attributes(self) -> serde_json::Value {
        match self {
            Self::View { volume } => serde_json::json!({ROLE: "view", VOLUME: volume}),
            Self::Control { volume, profile } => serde_json::json!({ROLE: "control", VOLUME: volume, PROFILE: profile}),
            Self::Helper => serde_json::json!({ROLE: "helper"}),
            Self::Passwd { user, group } => serde_json::json!({ROLE: "passwd", USER: format!("{user}:{group}")}),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_is_read_back_unless_it_holds_what_no_volume_is_named() {
        let rows = [
            (Role::View { volume: "data-1" }, true),
            (Role::Control { volume: "data", profile: "my s3" }, true),
            (Role::Helper, true),
            (Role::Passwd { user: 1000, group: 2000 }, true),
            (Role::View { volume: "" }, false),
            (Role::View { volume: "data:ro" }, false),
            (Role::Control { volume: "../data", profile: "s3" }, false),
        ];
        for (role, is_valid) in rows {
            let attributes = role.to_attributes();
            assert_eq!(Role::from_attributes(|key| attributes[key].as_str()), is_valid.then_some(role));
        }
    }
}
