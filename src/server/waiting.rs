//! Limits the reviews that wait for a live read, in number, memory and time. Only those can pile up.

use std::task::Poll;
use std::time::Instant;

use podsmith_engine::admission::review::parsed_bytes;
use tokio::sync::Semaphore;

/// An API server allows 600 requests at once by default.
const MAX_REVIEWS: usize = 2048;
/// A small body can take a hundred times its size once parsed, so a limit on their number is not enough.
const MAX_BYTES: usize = 128 << 20;

pub struct WaitingReviews {
    reviews: Semaphore,
    bytes: Semaphore,
}

impl Default for WaitingReviews {
    fn default() -> Self {
        Self { reviews: Semaphore::new(MAX_REVIEWS), bytes: Semaphore::new(MAX_BYTES) }
    }
}

impl WaitingReviews {
    /// Runs the review of `body` to its end, or returns why it gave up. Only a review that has to wait takes a permit
    /// and a timer.
    pub async fn run<T>(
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
        let _review = self.reviews.try_acquire().map_err(full)?;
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
    async fn once_2048_wait_the_next_is_rejected_and_one_that_needs_no_read_is_not() {
        let (waiting, later) = (WaitingReviews::default(), Instant::now() + Duration::from_secs(3600));
        let reading = || Box::pin(waiting.run(pending::<()>(), b"{}", later));
        let mut held: Vec<_> = (0..2048).map(|_| reading()).collect();
        assert!(held.iter_mut().all(|review| review.now_or_never().is_none()));

        assert_eq!(reading().now_or_never(), Some(Err("too many reviews are waiting for the API server")));
        assert_eq!(waiting.run(ready(7), b"{}", later).now_or_never(), Some(Ok(7)));
        held.pop();
        assert_eq!(reading().now_or_never(), None);
    }

    #[tokio::test]
    async fn dense_reviews_are_rejected_sooner_and_leave_room_for_a_small_one() {
        let (waiting, later) = (WaitingReviews::default(), Instant::now() + Duration::from_secs(3600));
        let dense = format!("[{}]", [r#"{"a":1}"#; 8000].join(","));
        let reading = |body| Box::pin(waiting.run(pending::<()>(), body, later));
        let mut held: Vec<_> = (0..100).map(|_| reading(dense.as_bytes())).collect();
        held.retain_mut(|review| review.now_or_never().is_none());

        assert_eq!(held.len(), 22);
        assert_eq!(reading(b"{}").now_or_never(), None);
    }
}
