//! Builds the daemon's command, with its environment and Secret files.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use podsmith_fuse_layout::{HELPER, SECRET_PATH, SECRET_SOURCE, VARIABLE_PREFIX};

use super::{FUSERMOUNT_NAMES, environment, tmp_path};

/// Prepares the files that the profile's command needs, and returns that command.
pub fn command(argv: &[OsString]) -> Result<Command> {
    let [program, args @ ..] = argv else { bail!("the profile has no command") };
    copy_secret_files().context("cannot copy the Secret's files")?;
    let mut command = Command::new(program);
    command.args(args).env("PATH", path_with_fusermount().context("cannot put fusermount on the PATH")?);
    let text = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    let variables: Vec<_> = env::vars_os().filter_map(text).collect();
    let copies = variables.iter().map(|(name, _)| name.as_str()).filter(|name| name.starts_with(VARIABLE_PREFIX));
    for name in copies.chain(environment::service_links(&variables)) {
        command.env_remove(name);
    }
    Ok(command)
}

/// Returns a `PATH` with podsmith's `fusermount` first, for an image that has its own in an unusual directory.
fn path_with_fusermount() -> Result<OsString> {
    let dir = tmp_path("bin");
    recreate(&dir)?;
    FUSERMOUNT_NAMES.iter().try_for_each(|name| symlink(HELPER, dir.join(name)))?;
    let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    Ok(env::join_paths([dir].into_iter().chain(env::split_paths(&inherited)))?)
}

/// Copies the Secret's files with mode 0600. The originals belong to root and are world-readable, and ssh refuses such
/// a key.
fn copy_secret_files() -> io::Result<()> {
    if !Path::new(SECRET_SOURCE).exists() {
        return Ok(());
    }
    recreate(Path::new(SECRET_PATH))?;
    for entry in fs::read_dir(SECRET_SOURCE)? {
        let entry = entry?;
        if entry.path().is_file() {
            let copy = Path::new(SECRET_PATH).join(entry.file_name());
            let mut copy = fs::File::options().write(true).create_new(true).mode(0o600).open(copy)?;
            copy.write_all(&fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

fn recreate(dir: &Path) -> io::Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    fs::create_dir(dir)
}
