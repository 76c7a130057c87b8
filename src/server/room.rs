//! A limit that turns out the most idle holder and not the newcomer, so that slow clients cannot keep others out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Grows with each arrival and each use.
type Rank = u64;

pub struct Room {
    capacity: usize,
    seats: Mutex<Seats>,
}

#[derive(Default)]
struct Seats {
    taken: BTreeMap<Rank, CancellationToken>,
    clock: u64,
}

/// A place in a [`Room`], given up on drop.
pub struct Seat {
    room: Arc<Room>,
    rank: Mutex<Rank>,
    lost: CancellationToken,
}

impl Room {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, seats: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>) -> Seat {
        let (mut seats, lost) = (self.seats.lock(), CancellationToken::new());
        if seats.taken.len() >= self.capacity {
            seats.turn_out_one();
        }
        let rank = seats.take(lost.clone());
        Seat { room: self.clone(), rank: Mutex::new(rank), lost }
    }

    pub fn turn_out_one(&self) {
        self.seats.lock().turn_out_one();
    }
}

impl Seats {
    fn take(&mut self, lost: CancellationToken) -> Rank {
        self.clock += 1;
        self.taken.insert(self.clock, lost);
        self.clock
    }

    fn turn_out_one(&mut self) {
        if let Some((_, lost)) = self.taken.pop_first() {
            lost.cancel();
        }
    }
}

impl Seat {
    /// Notes that its holder is at work.
    pub fn touch(&self) {
        let (mut rank, mut seats) = (self.rank.lock(), self.room.seats.lock());
        if let Some(lost) = seats.taken.remove(&rank) {
            *rank = seats.take(lost);
        }
    }

    /// Resolves once it has not been touched for one or two periods.
    pub async fn unused_for(&self, period: Duration) {
        let (mut seen, rank) = (None, || *self.rank.lock());
        while seen.replace(rank()) != Some(rank()) {
            tokio::time::sleep(period).await;
        }
    }

    /// Resolves when a newcomer takes it.
    pub async fn lost(&self) {
        self.lost.cancelled().await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.room.seats.lock().taken.remove(self.rank.get_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lost(seats: &[&Seat]) -> Vec<bool> {
        seats.iter().map(|seat| seat.lost.is_cancelled()).collect()
    }

    #[test]
    fn the_longest_idle_goes_and_never_a_newcomer() {
        let room = Room::new(3);
        let [a, b, c] = [(); 3].map(|()| room.enter());
        [&b, &a].into_iter().for_each(Seat::touch);
        let [d, e] = [(); 2].map(|()| room.enter());
        assert_eq!(lost(&[&a, &b, &c, &d, &e]), [false, true, true, false, false]);
    }

    #[tokio::test]
    async fn a_seat_goes_unused_only_once_the_touches_end() {
        let (seat, period) = (Room::new(1).enter(), Duration::from_millis(1));
        let mut unused = std::pin::pin!(seat.unused_for(period));
        for _ in 0..5 {
            seat.touch();
            tokio::time::sleep(period * 3).await;
            assert!(futures::poll!(&mut unused).is_pending());
        }
        tokio::time::timeout(Duration::from_secs(60), unused).await.expect("it resolves");
    }

    #[test]
    fn a_seat_that_is_given_up_is_free() {
        let room = Room::new(2);
        let a = room.enter();
        drop(room.enter());
        let c = room.enter();
        assert_eq!(lost(&[&a, &c]), [false, false]);
    }
}
