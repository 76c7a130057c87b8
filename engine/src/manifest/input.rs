//! Finds and reads input files.

use std::io::Read;
use std::path::{Path as FilePath, PathBuf};

use super::InputError;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// What messages call standard input.
pub const STDIN: &str = "<stdin>";

/// The text of one file.
pub struct Input {
    /// The file's path, or [`STDIN`].
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &FilePath) -> Result<Self, InputError> {
        let (name, bytes) = if path.as_os_str() == "-" {
            let mut bytes = Vec::new();
            (STDIN.to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        Self::decode(&name, &bytes.map_err(|error| InputError::new(&name, error))?)
    }

    /// Decodes a file's content.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let text = podsmith_yaml::decode(bytes).map_err(|error| InputError::syntax(name, error))?;
        Ok(Self { name: name.to_owned(), text: text.into_owned() })
    }
}

/// The path itself, or the manifests in and below a folder.
pub(super) fn files_in(path: &FilePath) -> std::io::Result<Vec<PathBuf>> {
    if path.as_os_str() == "-" || !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            files.extend(files_in(&path)?);
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
        {
            files.push(path);
        }
    }
    Ok(files)
}
