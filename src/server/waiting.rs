//! Limits the reviews that wait for a live read, in number, memory and time. Only those can pile up.

use std::task::Poll;
use std::time::Instant;

use tokio::sync::Semaphore;

use crate::admission::review::parsed_bytes;

/// An API server allows 600 requests at once by default.
const MOST: usize = 2048;
/// A small body can take a hundred times its size once parsed, so a limit on their number is not enough.
const MOST_BYTES: usize = 128 << 20;

pub struct Waiting {
    places: Semaphore,
    bytes: Semaphore,
}

impl Default for Waiting {
    fn default() -> Self {
        Self { places: Semaphore::new(MOST), bytes: Semaphore::new(MOST_BYTES) }
    }
}

impl Waiting {
    /// Runs the review of `body` to its end, or says why not. Only one that has to wait takes a place and a timer.
    pub async fn see_out<T>(
        &self,
        review: impl Future<Output = T>,
        body: &[u8],
        deadline: Instant,
    ) -> Result<T, &'static str> {
        let mut review = std::pin::pin!(review);
        if let Poll::Ready(end) = futures::poll!(&mut review) {
            return Ok(end);
        }
        let full = |_| "too many reviews are waiting for the API server";
        let _place = self.places.try_acquire().map_err(full)?;
        let _bytes = self.bytes.try_acquire_many(parsed_bytes(body).try_into().unwrap_or(u32::MAX)).map_err(full)?;
        tokio::time::timeout_at(deadline.into(), review).await.map_err(|_| "the API server was too slow to read from")
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn once_2048_wait_the_next_is_turned_away_and_one_that_needs_no_read_is_not() {
        let (waiting, later) = (Waiting::default(), Instant::now() + Duration::from_secs(3600));
        let reading = || Box::pin(waiting.see_out(pending::<()>(), b"{}", later));
        let mut held: Vec<_> = (0..2048).map(|_| reading()).collect();
        assert!(held.iter_mut().all(|review| review.now_or_never().is_none()));

        assert_eq!(reading().now_or_never(), Some(Err("too many reviews are waiting for the API server")));
        assert_eq!(waiting.see_out(ready(7), b"{}", later).now_or_never(), Some(Ok(7)));
        held.pop();
        assert_eq!(reading().now_or_never(), None);
    }

    #[tokio::test]
    async fn dense_reviews_are_turned_away_sooner_and_leave_room_for_a_small_one() {
        let (waiting, later) = (Waiting::default(), Instant::now() + Duration::from_secs(3600));
        let dense = format!("[{}]", [r#"{"a":1}"#; 8000].join(","));
        let reading = |body| Box::pin(waiting.see_out(pending::<()>(), body, later));
        let mut held: Vec<_> = (0..100).map(|_| reading(dense.as_bytes())).collect();
        held.retain_mut(|review| review.now_or_never().is_none());

        assert_eq!(held.len(), 22);
        assert_eq!(reading(b"{}").now_or_never(), None);
    }
}
