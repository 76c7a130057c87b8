//! Reads requests' bodies, within limits on each one and on all of them together.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT};
use http::request::Parts;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::room::Room;
use super::routes::Rejection;
use crate::admission::review::parsed_bytes;

/// An object is at most 3 MiB, and an update carries two.
const LARGEST: usize = 8 << 20;
/// Ten times a usual review. Up to this size, a body is never refused for the sake of others.
const SMALL: usize = 64 << 10;
/// What larger bodies may hold between them.
const LARGE_TOTAL: usize = 64 << 20;
/// What they may take once parsed. The check of a workload holds up to five such copies. A larger one goes alone.
const LARGE_PARSED: u32 = 32 << 20;
const MOST_ARRIVING: usize = 1024;

pub struct Bodies {
    arriving: Arc<Room>,
    large_bytes: Semaphore,
    large_parsed: Semaphore,
}

/// A large body's part of a budget, to hold until it is answered.
pub type Share<'a> = Option<SemaphorePermit<'a>>;

impl Default for Bodies {
    fn default() -> Self {
        Self {
            arriving: Room::new(MOST_ARRIVING),
            large_bytes: Semaphore::new(LARGE_TOTAL),
            large_parsed: Semaphore::new(LARGE_PARSED as usize),
        }
    }
}

impl Bodies {
    pub async fn read(&self, head: &Parts, mut body: Body, deadline: Instant) -> Result<(Bytes, Share<'_>), Rejection> {
        let read = self.in_time(self.collect(head, &mut body), deadline).await;
        let is_still_coming = matches!(&read, Err(Rejection(status, _)) if *status != StatusCode::REQUEST_TIMEOUT);
        if is_still_coming && !head.headers.contains_key(EXPECT) {
            discard(body).await;
        }
        read
    }

    /// Large bodies take turns.
    pub async fn turn_to_parse(&self, body: &[u8], deadline: Instant) -> Result<Share<'_>, Rejection> {
        if body.len() <= SMALL {
            return Ok(None);
        }
        let size = u32::try_from(parsed_bytes(body)).unwrap_or(u32::MAX).min(LARGE_PARSED);
        let turn = tokio::time::timeout_at(deadline.into(), self.large_parsed.acquire_many(size)).await;
        let busy = |_| Rejection(StatusCode::TOO_MANY_REQUESTS, "too many large bodies are waiting; try again".into());
        turn.map(Result::ok).map_err(busy)
    }

    /// Only a body that keeps podsmith waiting takes a seat and a timer.
    async fn in_time<T>(
        &self,
        reading: impl Future<Output = Result<T, Rejection>>,
        deadline: Instant,
    ) -> Result<T, Rejection> {
        let mut reading = std::pin::pin!(reading);
        if let Poll::Ready(read) = futures::poll!(&mut reading) {
            return read;
        }
        let (seat, late) = (self.arriving.enter(), |cause| Err(Rejection(StatusCode::REQUEST_TIMEOUT, cause)));
        tokio::select! {
            biased;
            read = reading => read,
            () = seat.lost() => late(format!("the body was the slowest of {MOST_ARRIVING} that were arriving")),
            () = tokio::time::sleep_until(deadline.into()) => late("the body did not arrive in time".into()),
        }
    }

    async fn collect(&self, head: &Parts, body: &mut Body) -> Result<(Bytes, Share<'_>), Rejection> {
        let stated_length = check_headers(head)?;
        let (mut bytes, mut share) = (BytesMut::new(), None);
        while let Some(frame) = body.frame().await {
            let broke = |error| Rejection(StatusCode::BAD_REQUEST, format!("the body broke off: {error}"));
            let Ok(chunk) = frame.map_err(broke)?.into_data() else { continue };
            self.make_room(bytes.len() + chunk.len(), &mut share)?;
            // Most reviews come in one piece, which needs no copy.
            if bytes.is_empty() && stated_length == Some(chunk.len()) {
                return Ok((chunk, share));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes.freeze(), share))
    }

    /// Bytes count as they arrive, so that a stated length alone reserves nothing.
    fn make_room<'a>(&'a self, length: usize, share: &mut Share<'a>) -> Result<(), Rejection> {
        if length <= SMALL {
            return Ok(());
        }
        let held = share.as_ref().map_or(0, SemaphorePermit::num_permits);
        let more = u32::try_from(length - held).ok().filter(|_| length <= LARGEST).ok_or_else(too_large)?;
        let mut more = self.large_bytes.try_acquire_many(more).map_err(|_| {
            let cause = format!("large bodies already take up their {} MiB; try again", LARGE_TOTAL >> 20);
            Rejection(StatusCode::TOO_MANY_REQUESTS, cause)
        })?;
        share.take().into_iter().for_each(|held| more.merge(held));
        *share = Some(more);
        Ok(())
    }
}

/// Returns the stated length.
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
        Some(length) if length > LARGEST => Err(too_large()),
        length => Ok(length),
    }
}

fn too_large() -> Rejection {
    Rejection(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is too large; the limit is {} MiB", LARGEST >> 20))
}

/// A client that is cut off while it sends sees a broken connection, and not the reason.
async fn discard(mut body: Body) {
    let to_the_end = async { while let Some(Ok(_)) = body.frame().await {} };
    tokio::time::timeout(Duration::from_millis(500), to_the_end).await.ok();
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn large_bodies_take_turns_by_what_they_cost_once_parsed_and_small_ones_never_wait() {
        let (bodies, later) = (Bodies::default(), Instant::now() + Duration::from_secs(3600));
        let turn = |body: &str| bodies.turn_to_parse(body.as_bytes(), later).now_or_never().and_then(Result::ok);
        let dense = format!("[{}]", vec![r#"{"a":1}"#; 30_000].join(","));
        let text = format!("{:?}", "a".repeat(dense.len()));

        let first = turn(&dense).expect("a turn");
        assert!(turn(&dense).is_none());
        assert!(turn(&text).is_some() && turn("{}").is_some());
        drop(first);
        assert!(turn(&dense).is_some());
    }
}
