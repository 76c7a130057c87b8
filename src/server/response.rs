//! The HTTP responses of both ports.

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body_util::Full;

pub const TEXT: &str = "text/plain; charset=utf-8";

pub type Response = http::Response<Full<Bytes>>;

/// An HTTP error, and a line that says why. Such a request never reaches the chain.
pub struct Rejection(pub StatusCode, pub String);

pub fn ok(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl Rejection {
    /// A 405 has to name the allowed methods.
    pub fn into_response(self, allowed_methods: &'static str) -> Response {
        let Self(status, message) = self;
        let mut response = ok(TEXT, message + "\n");
        *response.status_mut() = status;
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed_methods));
        }
        response
    }
}
