//! The mounts of this process. Reading them sends no FUSE daemon a request, as `stat` on a mount point would.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The fields of a line of `/proc/self/mountinfo` that podsmith reads.
#[derive(Debug, PartialEq)]
pub struct Mount {
    /// `major:minor`
    pub device: String,
    pub path: PathBuf,
    pub no_exec: bool,
    pub source: String,
}

pub struct MountTable(Vec<Mount>);

impl MountTable {
    /// Only podsmith's own mounts, all of which have a source that starts with its name.
    pub fn read() -> Result<Self> {
        let text = fs::read("/proc/self/mountinfo").context("cannot read the mount table")?;
        Ok(Self(String::from_utf8_lossy(&text).lines().filter_map(parse).collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mounts that are stacked on a path, in no particular order.
    pub fn at<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Mount> {
        self.0.iter().filter(move |mount| mount.path == path)
    }

    pub fn is_mounted(&self, path: &Path) -> bool {
        self.at(path).next().is_some()
    }
}

fn parse(line: &str) -> Option<Mount> {
    let (mount, file_system) = line.split_once(" - ")?;
    let source = file_system.split(' ').nth(1).filter(|source| source.starts_with("podsmith-"))?;
    let [_, _, device, _, path, options, ..] = mount.split(' ').collect::<Vec<_>>()[..] else { return None };
    let no_exec = options.split(',').any(|option| option == "noexec");
    Some(Mount { device: device.into(), path: path.into(), no_exec, source: source.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sub_path_cannot_pass_for_other_fields() {
        // The kernel escapes the spaces in a bind mount's root, which a pod chooses.
        let line = r"91 80 0:61 /a\040-\040b /pods/x/mount rw,noexec shared:7 - fuse.s3fs podsmith-fuse rw,user_id=1";
        let expected = Mount {
            device: "0:61".into(),
            path: "/pods/x/mount".into(),
            no_exec: true,
            source: "podsmith-fuse".into(),
        };
        assert_eq!(parse(line), Some(expected));
        assert_eq!(parse("22 1 8:1 / / rw shared:1 - ext4 /dev/vda rw"), None);
    }
}
