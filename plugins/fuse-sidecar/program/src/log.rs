//! Logging to standard error.

/// As `eprintln!`, but a full or closed log does not end the process.
macro_rules! log {
    ($($argument:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "podsmith: {}", format_args!($($argument)*));
    }};
}

pub(crate) use log;
