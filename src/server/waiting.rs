//! Limits the reviews that wait for a live read, in number and in time. Only those can pile up.

use std::task::Poll;
use std::time::Instant;

use tokio::sync::Semaphore;

/// An API server allows 600 requests at once by default.
const MOST: usize = 2048;

pub struct Waiting(Semaphore);

impl Default for Waiting {
    fn default() -> Self {
        Self(Semaphore::new(MOST))
    }
}

impl Waiting {
    /// Runs a review to its end, or says why not. Only one that has to wait takes a place and a timer.
    pub async fn see_out<T>(&self, review: impl Future<Output = T>, deadline: Instant) -> Result<T, &'static str> {
        let mut review = std::pin::pin!(review);
        if let Poll::Ready(end) = futures::poll!(&mut review) {
            return Ok(end);
        }
        let _place = self.0.try_acquire().map_err(|_| "too many reviews are waiting for the API server")?;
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
        let reading = || Box::pin(waiting.see_out(pending::<()>(), later));
        let mut held: Vec<_> = (0..2048).map(|_| reading()).collect();
        assert!(held.iter_mut().all(|review| review.now_or_never().is_none()));

        assert_eq!(reading().now_or_never(), Some(Err("too many reviews are waiting for the API server")));
        assert_eq!(waiting.see_out(ready(7), later).now_or_never(), Some(Ok(7)));
        held.pop();
        assert_eq!(reading().now_or_never(), None);
    }
}
