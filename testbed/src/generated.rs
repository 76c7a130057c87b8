//! Files that follow from the code. `make generate` writes them; otherwise drift is a failure.

use std::{env, fs};

use crate::paths::checkout_dir;

/// Fails unless the checkout's `file` holds `wanted`. With `PODSMITH_GENERATE` set, it writes the file first.
#[track_caller]
pub fn hold(file: &str, wanted: &str) {
    let path = checkout_dir().join(file);
    if env::var_os("PODSMITH_GENERATE").is_some() {
        fs::write(&path, wanted).expect("write a generated file");
    }
    let stored = fs::read_to_string(path).unwrap_or_default();
    let diff = similar::TextDiff::from_lines(stored.as_str(), wanted).unified_diff().to_string();
    assert!(stored == wanted, "{file} is out of date; run `make generate`\n{diff}");
}
