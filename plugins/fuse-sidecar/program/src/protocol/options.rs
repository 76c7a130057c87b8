//! The allow-list of mount options.

use rustix::mount::MountFlags;
use serde::Deserialize;

/// An option, its flag, and whether it sets or clears that flag.
const FLAGS: [(&str, MountFlags, bool); 10] = [
    ("ro", MountFlags::RDONLY, true),
    ("rw", MountFlags::RDONLY, false),
    ("noexec", MountFlags::NOEXEC, true),
    ("exec", MountFlags::NOEXEC, false),
    ("sync", MountFlags::SYNCHRONOUS, true),
    ("async", MountFlags::SYNCHRONOUS, false),
    ("noatime", MountFlags::NOATIME, true),
    ("atime", MountFlags::NOATIME, false),
    ("nodiratime", MountFlags::NODIRATIME, true),
    ("dirsync", MountFlags::DIRSYNC, true),
];
/// Options that daemons pass and that change nothing: every mount is `nosuid,nodev,allow_other`, and has podsmith's name.
const IGNORED: [&str; 12] = [
    "nosuid",
    "suid",
    "nodev",
    "dev",
    "allow_other",
    "allow_root",
    "auto_unmount",
    "nonempty",
    "large_read",
    "relatime",
    "fsname",
    "user",
];

/// A daemon's mount options, reduced to values that are safe to give the kernel.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct MountOptions {
    flags: MountFlags,
    default_permissions: bool,
    max_read: Option<u32>,
    subtype: Option<String>,
}

impl TryFrom<String> for MountOptions {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        let mut options = Self { flags, default_permissions: false, max_read: None, subtype: None };
        // libfuse escapes a comma or a backslash in `fsname`, whose value is not used.
        let text = text.replace(r"\\", "_").replace(r"\,", "_");
        for option in text.split(',').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            if let Some((_, flag, is_set)) = FLAGS.iter().find(|(known, ..)| *known == option) {
                options.flags.set(*flag, *is_set);
            } else if option == "default_permissions" {
                options.default_permissions = true;
            } else if name == "max_read" {
                options.max_read = Some(value.parse().map_err(|_| "the mount option max_read is not a number")?);
            } else if name == "subtype" {
                // It is only a label, and libfuse takes it from the program's name, so an odd one is dropped.
                let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
                options.subtype = (is_plain && (1..=32).contains(&value.len())).then(|| value.into());
            } else if !IGNORED.contains(&name) {
                let name = &name[..name.floor_char_boundary(40)];
                return Err(format!("the mount option {name:?} is not allowed; remove it from the profile's command"));
            }
        }
        Ok(options)
    }
}

impl MountOptions {
    /// The flags of `mount(2)`.
    pub fn flags(&self) -> MountFlags {
        self.flags
    }

    /// The file system's type, such as `fuse.rclone`.
    pub fn file_system_type(&self) -> String {
        self.subtype.as_ref().map_or("fuse".into(), |subtype| format!("fuse.{subtype}"))
    }

    /// The FUSE options that follow the descriptor, the root's mode and the owner. `allow_other` is always among them,
    /// because the container runtime and the app are not the daemon's user.
    pub fn kernel_options(&self) -> String {
        let permissions = if self.default_permissions { ",default_permissions" } else { "" };
        let max_read = self.max_read.map(|bytes| format!(",max_read={bytes}")).unwrap_or_default();
        format!("allow_other{permissions}{max_read}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_daemons_pass_becomes_flags_a_type_and_options() {
        let (none, read_only) = (MountFlags::empty(), MountFlags::RDONLY);
        let rows = [
            ("", none, "fuse", "allow_other"),
            ("rw,nosuid,nodev,allow_other,subtype=s3fs", none, "fuse.s3fs", "allow_other"),
            (r"ro,fsname=:s3\,a=b:x\\,subtype=rclone", read_only, "fuse.rclone", "allow_other"),
            ("suid,dev,ro,rw,noexec", MountFlags::NOEXEC, "fuse", "allow_other"),
            ("default_permissions,max_read=131072", none, "fuse", "allow_other,default_permissions,max_read=131072"),
            ("subtype=a b", none, "fuse", "allow_other"),
        ];
        for (text, flags, file_system_type, kernel_options) in rows {
            let options = MountOptions::try_from(text.to_owned()).unwrap();
            assert_eq!(options.flags(), flags | MountFlags::NOSUID | MountFlags::NODEV, "{text}");
            assert_eq!([options.file_system_type(), options.kernel_options()], [file_system_type, kernel_options]);
        }
    }

    #[test]
    fn any_other_option_is_refused() {
        for text in ["bind", "remount", "blkdev", "user_id=0", "rootmode=20000", "context=x", "ro=1", "max_read=1 k"] {
            assert!(MountOptions::try_from(format!("rw,{text}")).is_err(), "{text}");
        }
    }
}
