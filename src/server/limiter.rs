//! When full, this limiter evicts the client that has been idle longest, so that slow clients cannot lock others out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A logical clock, which advances with each new permit and each use of one.
type LastUse = u64;

pub struct EvictingLimiter {
    capacity: usize,
    holders: Mutex<Holders>,
}

#[derive(Default)]
struct Holders {
    by_last_use: BTreeMap<LastUse, CancellationToken>,
    clock: u64,
}

/// A slot of an [`EvictingLimiter`], given up on drop.
pub struct Permit {
    limiter: Arc<EvictingLimiter>,
    last_use: Mutex<LastUse>,
    evicted: CancellationToken,
}

impl EvictingLimiter {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, holders: Mutex::default() })
    }

    pub fn acquire(self: &Arc<Self>) -> Permit {
        let (mut holders, evicted) = (self.holders.lock(), CancellationToken::new());
        if holders.by_last_use.len() >= self.capacity {
            holders.evict_one();
        }
        let last_use = holders.insert(evicted.clone());
        Permit { limiter: self.clone(), last_use: Mutex::new(last_use), evicted }
    }

    pub fn evict_one(&self) {
        self.holders.lock().evict_one();
    }
}

impl Holders {
    fn insert(&mut self, evicted: CancellationToken) -> LastUse {
        self.clock += 1;
        self.by_last_use.insert(self.clock, evicted);
        self.clock
    }

    fn evict_one(&mut self) {
        if let Some((_, evicted)) = self.by_last_use.pop_first() {
            evicted.cancel();
        }
    }
}

impl Permit {
    /// Marks the permit as just used.
    pub fn touch(&self) {
        let (mut last_use, mut holders) = (self.last_use.lock(), self.limiter.holders.lock());
        if let Some(evicted) = holders.by_last_use.remove(&last_use) {
            *last_use = holders.insert(evicted);
        }
    }

    /// Resolves once it has not been touched for one or two periods.
    pub async fn unused_for(&self, period: Duration) {
        let (mut seen, last_use) = (None, || *self.last_use.lock());
        while seen.replace(last_use()) != Some(last_use()) {
            tokio::time::sleep(period).await;
        }
    }

    /// Resolves when it is evicted.
    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.limiter.holders.lock().by_last_use.remove(self.last_use.get_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted(holders: &[&Permit]) -> Vec<bool> {
        holders.iter().map(|permit| permit.evicted.is_cancelled()).collect()
    }

    #[test]
    fn the_longest_idle_is_evicted_and_never_a_new_client() {
        let limiter = EvictingLimiter::new(3);
        let [a, b, c] = [(); 3].map(|()| limiter.acquire());
        [&b, &a].into_iter().for_each(Permit::touch);
        let [d, e] = [(); 2].map(|()| limiter.acquire());
        assert_eq!(evicted(&[&a, &b, &c, &d, &e]), [false, true, true, false, false]);
    }

    #[tokio::test]
    async fn a_permit_goes_unused_only_once_the_touches_end() {
        let (permit, period) = (EvictingLimiter::new(1).acquire(), Duration::from_millis(1));
        let mut unused = std::pin::pin!(permit.unused_for(period));
        for _ in 0..5 {
            permit.touch();
            tokio::time::sleep(period * 3).await;
            assert!(futures::poll!(&mut unused).is_pending());
        }
        tokio::time::timeout(Duration::from_secs(60), unused).await.expect("it resolves");
    }

    #[test]
    fn a_permit_that_is_given_up_is_free() {
        let limiter = EvictingLimiter::new(2);
        let a = limiter.acquire();
        drop(limiter.acquire());
        let c = limiter.acquire();
        assert_eq!(evicted(&[&a, &c]), [false, false]);
    }
}
