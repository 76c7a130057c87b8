//! Log files, and showing their ends when a test fails.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread::{self, ThreadId};
use std::{fs, panic};

use parking_lot::Mutex;

const TAIL_LINES: usize = 40;

static SHOWN_ON_PANIC: Mutex<Vec<(ThreadId, PathBuf)>> = Mutex::new(Vec::new());

pub(crate) fn read(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(log: &Path) -> String {
    let text = read(log);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

/// Prints the end of `log` after a panic, for as long as the file exists. A hook, because a `static` is never dropped.
pub(crate) fn show_on_panic(log: &Path) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            earlier(info);
            show_tails();
        }));
    });
    SHOWN_ON_PANIC.lock().push((thread::current().id(), log.into()));
}

/// Shows the logs of the servers that this test started. If it started none it uses a shared one, so show them all.
fn show_tails() {
    let mut logs = SHOWN_ON_PANIC.lock();
    logs.retain(|(_, log)| log.exists());
    let current = thread::current().id();
    let has_own = logs.iter().any(|(starter, _)| *starter == current);
    for (_, log) in logs.iter().filter(|(starter, _)| !has_own || *starter == current) {
        eprintln!("---- the end of {} ----\n{}", log.display(), tail(log));
    }
}
