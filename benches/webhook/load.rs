//! Puts load on a server with h2load, and reads what its process used.

use std::fs;
use std::path::Path;
use std::process::Command;

use podsmith_testbed::{Podsmith, Protocol};

pub struct Target {
    pub url: String,
    pub pid: u32,
}

impl Target {
    /// At the path that the API server uses for this webhook of the registration.
    pub fn of(podsmith: &Podsmith, webhook_id: &str) -> Self {
        Self { url: format!("{}/mutate/{webhook_id}?timeout=10s", podsmith.url()), pid: podsmith.pid() }
    }

    /// Posts the body for a second, 32 at a time, and returns the server's CPU microseconds for each request.
    pub fn cpu_per_request(&self, protocol: Protocol, body: &Path) -> f64 {
        let flags: &[_] = if protocol == Protocol::Http1 { &["--h1", "-c32"] } else { &["-c1", "-m32"] };
        let mut h2load = Command::new("h2load");
        h2load.args(flags).args(["-D1", "-H", "content-type: application/json", "-d"]).arg(body).arg(&self.url);
        let before = self.cpu_nanoseconds();
        let output = h2load.output().expect("h2load is needed; Debian and Ubuntu have it in nghttp2-client");
        let spent = self.cpu_nanoseconds() - before;

        let report = String::from_utf8_lossy(&output.stdout);
        let answered = report.lines().find_map(|line| {
            line.strip_prefix("status codes: ")?.strip_suffix(" 2xx, 0 3xx, 0 4xx, 0 5xx")?.parse::<f64>().ok()
        });
        spent / 1000.0 / answered.filter(|count| *count > 0.0).unwrap_or_else(|| panic!("{}: {report}", self.url))
    }

    fn cpu_nanoseconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).expect("a running process").flatten();
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        stats.filter_map(|stat| stat.split(' ').next()?.parse::<f64>().ok()).sum()
    }
}
