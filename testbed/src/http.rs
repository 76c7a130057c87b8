//! HTTP clients for servers on loopback.

use std::error::Error;
use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder};

/// The HTTP version that a client speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP/1.1.
    Http1,
    /// HTTP/2.
    Http2,
}

pub(crate) fn client_builder() -> ClientBuilder {
    // This fails only when a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Client::builder().no_proxy().timeout(Duration::from_secs(90))
}

/// A client that accepts any certificate, because a podsmith with no cluster signs its own.
pub(crate) fn insecure_client(protocol: Protocol) -> Client {
    let builder = client_builder().tls_danger_accept_invalid_certs(true);
    let builder = match protocol {
        Protocol::Http1 => builder.http1_only(),
        Protocol::Http2 => builder.http2_prior_knowledge(),
    };
    builder.build().expect("build an HTTP client")
}

/// An error with its causes, which reqwest leaves out of its own message.
pub(crate) fn describe(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", describe(cause)),
        None => error.to_string(),
    }
}
