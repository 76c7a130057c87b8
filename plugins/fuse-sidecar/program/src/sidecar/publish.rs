//! Checks a new mount, opens each view's sub-path in it, and has the node plugin mount those for the app.
//!
//! No other code of the helper sends the daemon requests. It runs in a child process because a FUSE request cannot be
//! interrupted, and a container whose first process waits on one cannot be stopped.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use podsmith_fuse_layout::{MOUNT_PATH, Segment};
use rustix::fs::{Mode, OFlags, ResolveFlags, fstat, mkdirat, open, openat2};
use rustix::io::Errno;

use super::{VolumeArgs, client};
use crate::protocol::Request;

pub fn publish(volume: &VolumeArgs) -> Result<()> {
    fs::metadata(MOUNT_PATH).context("the mount does not answer")?;
    if !volume.no_listing {
        let first = fs::read_dir(MOUNT_PATH).and_then(|mut entries| entries.next().transpose());
        first.context("the mount cannot be listed")?;
    }
    let root = open(MOUNT_PATH, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    rustix::process::umask(Mode::empty());
    let mut opened = Vec::new();
    for view in &volume.views {
        let sub_path = expand(&view.sub_path, |name| env::var(name).ok()).context("a subPathExpr cannot be used")?;
        let file = open_sub_path(&root, &sub_path, !volume.read_only);
        opened.push((&view.name, file.with_context(|| format!("subPath {sub_path:?} cannot be used"))?));
    }
    opened.push((&volume.name, root));

    let namespace = fs::File::open("/proc/self/ns/mnt").context("cannot open the mount namespace")?;
    for (view, file) in opened {
        let request = Request::Publish { view: view.clone() };
        client::call_until_answered(&request, &[file.as_fd(), namespace.as_fd()], client::sleep)?;
    }
    Ok(())
}

fn expand(segments: &[Segment], variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut sub_path = String::new();
    for segment in segments {
        match segment {
            Segment::Text(text) => sub_path += text,
            Segment::Variable { name, from } => {
                let value = from.iter().find_map(|copy| variable(copy)).filter(|value| !value.is_empty());
                sub_path += &value.with_context(|| format!("the variable {name} is empty or not set"))?;
            }
        }
    }
    let stays_inside =
        Path::new(&sub_path).components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    ensure!(stays_inside, "it is absolute or contains ..");
    Ok(sub_path)
}

/// Opens a sub-path, and makes missing folders as the kubelet does. No symbolic link is followed out of the volume.
fn open_sub_path(root: &OwnedFd, sub_path: &str, create: bool) -> Result<OwnedFd> {
    let inside = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS | ResolveFlags::NO_XDEV;
    let open = |path: &Path| openat2(root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), inside);
    let mut path = PathBuf::from(".");
    let mut found = rustix::io::dup(root)?;
    for step in Path::new(sub_path) {
        path.push(step);
        let next = match open(&path) {
            // Another pod may be making the same folder.
            Err(Errno::NOENT) if create => match mkdirat(&found, step, Mode::from_raw_mode(fstat(root)?.st_mode)) {
                Ok(()) | Err(Errno::EXIST) => open(&path),
                Err(error) => Err(error),
            },
            other => other,
        };
        found = next.map_err(|error| match error {
            Errno::NOENT if !create => anyhow!("it does not exist, and the volume is read-only"),
            Errno::XDEV => anyhow!("a symbolic link leads out of the volume"),
            Errno::NOSYS => anyhow!("a sub-path needs Linux 5.6 or later"),
            other => other.into(),
        })?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_cannot_widen_the_sub_path() {
        let from = vec!["UNSET".into(), "COPY".into()];
        let segments = [Segment::Variable { name: "TENANT".into(), from }, Segment::Text("/logs".into())];
        let rows = [("a", Some("a/logs")), ("a..b", Some("a..b/logs")), ("", None), ("a/..", None), ("/etc", None)];
        for (value, expected) in rows {
            let expanded = expand(&segments, |name| (name == "COPY").then(|| value.into()));
            assert_eq!(expanded.ok().as_deref(), expected, "{value:?}");
        }
    }
}
