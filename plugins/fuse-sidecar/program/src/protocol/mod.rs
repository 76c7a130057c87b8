//! What a sidecar asks of the node plugin: one JSON request and one response on each connection.
//!
//! A request names no pod and no path. The socket that it arrives on says which volume it is about.
//!
//! A pod keeps the helper that it started with, so later node plugins have to accept these requests.

mod options;
pub(crate) mod socket;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use options::MountOptions;

/// The longest request or response, in bytes.
pub const MAX_MESSAGE: usize = 8192;

/// A request. A sidecar writes the options as text, and the node plugin reads them as [`MountOptions`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request<Options = MountOptions> {
    /// Mounts a new FUSE connection in the control volume, in place of any other. The response has its `/dev/fuse`.
    Mount {
        /// As a daemon gives them to `fusermount -o`.
        options: Options,
    },
    /// Ends the connection. Every view fails with "Transport endpoint is not connected" until it is published again.
    Unmount,
    /// Succeeds unless the daemon still has to answer a request from the kernel.
    CheckIdle,
    /// Mounts a file or folder of the connection on a view. With the request come an `O_PATH` descriptor of that file
    /// or folder, and a descriptor of the sidecar's mount namespace.
    Publish {
        /// The name of the view's volume. The node plugin only compares it with the names that the kubelet gave.
        view: String,
    },
}

/// `Err` has the cause, for the sidecar's log.
pub type Response = Result<(), String>;

impl Request {
    /// Reads what a pod sent.
    ///
    /// # Errors
    /// It is too long, is no request, or has a mount option that is not allowed.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() <= MAX_MESSAGE, "the request is longer than {MAX_MESSAGE} bytes");
        let request = serde_json::from_slice(bytes)?;
        if let Self::Publish { view } = &request {
            let is_name = !view.is_empty() && view.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            ensure!(is_name && view.len() <= 63, "the view is not a volume's name");
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_requests_of_running_sidecars_are_understood() {
        let parse = |text: &str| Request::parse(text.as_bytes()).unwrap();
        assert!(matches!(parse(r#"{"mount":{"options":"rw"}}"#), Request::Mount { .. }));
        assert!(matches!(parse(r#""unmount""#), Request::Unmount));
        assert!(matches!(parse(r#""checkIdle""#), Request::CheckIdle));
        assert!(matches!(parse(r#"{"publish":{"view":"data"}}"#), Request::Publish { view } if view == "data"));
    }

    #[test]
    fn anything_else_is_refused_with_the_cause() {
        let long = format!(r#"{{"mount":{{"options":"{}"}}}}"#, "rw,".repeat(MAX_MESSAGE));
        let rows = [
            (r#"{"publish":{"view":"../../other"}}"#, "not a volume's name"),
            (r#"{"publish":{"view":""}}"#, "not a volume's name"),
            (r#"{"mount":{"options":"fd=0"}}"#, r#"the mount option "fd" is not allowed"#),
            (r#""run""#, "unknown variant"),
            (&long, "longer than 8192 bytes"),
        ];
        for (text, words) in rows {
            let error = Request::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
