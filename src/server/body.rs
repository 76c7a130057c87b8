//! Reads requests' bodies, within limits on each one and on all of them together.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT};
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use podsmith_engine::admission::review::parsed_bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::limiter::EvictingLimiter;
use super::response::Rejection;

/// An object is at most 3 MiB, and an update carries two.
const MAX_BODY: usize = 8 << 20;
/// Ten times the size of a typical review. A body up to this size counts against the shared budgets only if its
/// review is costly.
pub const MAX_SMALL_BODY: usize = 64 << 10;
/// The budget for the bytes of all larger bodies together.
const MAX_LARGE_BYTES: usize = 64 << 20;
/// The budget for those bodies once parsed; checking a workload holds up to five copies. A body that is larger than the
/// whole budget is handled alone.
const MAX_LARGE_PARSED_BYTES: u32 = 32 << 20;
const MAX_ARRIVING: usize = 1024;

pub struct BodyReader {
    arriving: Arc<EvictingLimiter>,
    large_bytes: Arc<Semaphore>,
    large_parsed: Arc<Semaphore>,
}

/// A large body's part of a budget, to hold until it is answered.
pub type BytesPermit = Option<OwnedSemaphorePermit>;

impl Default for BodyReader {
    fn default() -> Self {
        Self {
            arriving: EvictingLimiter::new(MAX_ARRIVING),
            large_bytes: Arc::new(Semaphore::new(MAX_LARGE_BYTES)),
            large_parsed: Arc::new(Semaphore::new(MAX_LARGE_PARSED_BYTES as usize)),
        }
    }
}

impl BodyReader {
    pub async fn read(
        &self,
        head: &Parts,
        mut body: Incoming,
        deadline: Instant,
    ) -> Result<(Bytes, BytesPermit), Rejection> {
        let read = self.with_deadline(self.collect(head, &mut body), deadline).await;
        let is_still_coming = matches!(&read, Err(Rejection(status, _)) if *status != StatusCode::REQUEST_TIMEOUT);
        if is_still_coming && !head.headers.contains_key(EXPECT) {
            discard(body).await;
        }
        read
    }

    /// Waits until a large or costly body fits into the memory budget for parsed bodies.
    pub async fn parse_permit(&self, body: &[u8], deadline: Instant) -> Result<BytesPermit, Rejection> {
        let size = u32::try_from(parsed_bytes(body)).unwrap_or(u32::MAX).min(MAX_LARGE_PARSED_BYTES);
        let permit = tokio::time::timeout_at(deadline.into(), self.large_parsed.clone().acquire_many_owned(size)).await;
        // The review may also have spent its time waiting for a thread.
        let in_time = permit.ok().filter(|_| Instant::now() < deadline);
        let busy = || Rejection(StatusCode::TOO_MANY_REQUESTS, "too many large bodies are waiting; try again".into());
        in_time.map(Result::ok).ok_or_else(busy)
    }

    /// Takes a permit and a timer only if the body has not fully arrived yet.
    async fn with_deadline<T>(
        &self,
        reading: impl Future<Output = Result<T, Rejection>>,
        deadline: Instant,
    ) -> Result<T, Rejection> {
        let mut reading = std::pin::pin!(reading);
        if let Poll::Ready(read) = futures::poll!(&mut reading) {
            return read;
        }
        let (permit, late) = (self.arriving.acquire(), |cause| Err(Rejection(StatusCode::REQUEST_TIMEOUT, cause)));
        tokio::select! {
            biased;
            read = reading => read,
            () = permit.evicted() => late(format!("{MAX_ARRIVING} bodies were arriving at once, and this one had taken longest")),
            () = tokio::time::sleep_until(deadline.into()) => late("the body did not arrive in time".into()),
        }
    }

    async fn collect(&self, head: &Parts, body: &mut Incoming) -> Result<(Bytes, BytesPermit), Rejection> {
        let content_length = check_headers(head)?;
        let (mut bytes, mut bytes_permit) = (BytesMut::new(), None);
        while let Some(frame) = body.frame().await {
            let broke = |error| Rejection(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"));
            let Ok(chunk) = frame.map_err(broke)?.into_data() else { continue };
            // Count bytes as they arrive, so that a client cannot use up the budget with a large Content-Length alone.
            if bytes.len() + chunk.len() > MAX_SMALL_BODY {
                self.reserve(bytes.len() + chunk.len(), &mut bytes_permit)?;
            }
            // Most reviews come in one piece, which needs no copy.
            if bytes.is_empty() && content_length == Some(chunk.len()) {
                return Ok((chunk, bytes_permit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes.freeze(), bytes_permit))
    }

    /// Grows a body's part of the budget for received bytes to `length`.
    pub fn reserve(&self, length: usize, bytes_permit: &mut BytesPermit) -> Result<(), Rejection> {
        let held = bytes_permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = u32::try_from(length - held).ok().filter(|_| length <= MAX_BODY).ok_or_else(too_large)?;
        let mut more = self.large_bytes.clone().try_acquire_many_owned(more).map_err(|_| {
            let cause = format!("large bodies already take up their {} MiB; try again", MAX_LARGE_BYTES >> 20);
            Rejection(StatusCode::TOO_MANY_REQUESTS, cause)
        })?;
        bytes_permit.take().into_iter().for_each(|held| more.merge(held));
        *bytes_permit = Some(more);
        Ok(())
    }
}

/// Returns the Content-Length.
fn check_headers(head: &Parts) -> Result<Option<usize>, Rejection> {
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let media_type = header(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default().trim();
    if !media_type.eq_ignore_ascii_case("application/json") {
        return Err(Rejection(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the Content-Type has to be application/json".into(),
        ));
    }
    match header(CONTENT_LENGTH).and_then(|length| length.parse().ok()) {
        Some(length) if length > MAX_BODY => Err(too_large()),
        length => Ok(length),
    }
}

fn too_large() -> Rejection {
    Rejection(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is too large; the limit is {} MiB", MAX_BODY >> 20))
}

/// Reads and drops the rest of a body. Otherwise the client would see a broken connection, and not the error.
async fn discard(mut body: Incoming) {
    let to_the_end = async { while let Some(Ok(_)) = body.frame().await {} };
    tokio::time::timeout(Duration::from_millis(500), to_the_end).await.ok();
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn large_bodies_wait_by_their_parsed_size_and_never_start_late() {
        let (bodies, later) = (BodyReader::default(), Instant::now() + Duration::from_secs(3600));
        let permit = |body: &str| bodies.parse_permit(body.as_bytes(), later).now_or_never().and_then(Result::ok);
        let dense = format!("[{}]", vec![r#"{"a":1}"#; 30_000].join(","));
        let text = format!("{:?}", "a".repeat(dense.len()));

        let first = permit(&dense).expect("a permit");
        assert!(permit(&dense).is_none());
        assert!(permit(&text).is_some() && permit("{}").is_some());
        drop(first);
        assert!(permit(&dense).is_some());
        assert!(matches!(bodies.parse_permit(b"{}", Instant::now()).await, Err(Rejection(status, _)) if status == 429));
    }
}
