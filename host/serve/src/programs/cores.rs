//! Shares the cores among the levels of programs, so that each gets three times the share of the next one in use.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

pub(super) const LEVELS: usize = 7;
const SHARE_RATIO: u32 = 3;

pub(super) struct Cores(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    free: usize,
    seats: [usize; LEVELS],
    waiting: [VecDeque<oneshot::Sender<()>>; LEVELS],
    /// The time that each level has had, divided by its share. The least goes next.
    served: [Duration; LEVELS],
    /// That of the level which went last. A level that was idle goes on from here.
    now: Duration,
}

impl Queues {
    fn join(&mut self, level: usize) -> oneshot::Receiver<()> {
        let (call, called) = oneshot::channel();
        self.served[level] = self.served[level].max(self.now);
        self.waiting[level].push_back(call);
        self.hand_out();
        called
    }

    fn hand_out(&mut self) {
        while self.free > 0 {
            let levels = (0..LEVELS).filter(|&level| !self.waiting[level].is_empty());
            let Some(level) = levels.min_by_key(|&level| self.served[level]) else { return };
            self.now = self.now.max(self.served[level]);
            if self.waiting[level].pop_front().is_some_and(|call| call.send(()).is_ok()) {
                self.free -= 1;
            }
        }
    }
}

impl Cores {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new(Queues { free: count, ..Queues::default() }))
    }

    /// It holds no core before its first [`Seat::take_turn`].
    pub fn seat(&self, level: usize) -> Seat<'_> {
        self.lock().seats[level] += 1;
        Seat { cores: self, level, has_core: false, called: None }
    }

    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One program's claim on a core.
pub(super) struct Seat<'a> {
    cores: &'a Cores,
    level: usize,
    has_core: bool,
    called: Option<oneshot::Receiver<()>>,
}

impl Seat<'_> {
    /// Gives back the core that it has had for `spent`, and waits for one.
    pub async fn take_turn(&mut self, spent: Duration) {
        let called = {
            let (mut queues, level) = (self.cores.lock(), self.level);
            let ahead = queues.seats[..level].iter().filter(|&&seats| seats > 0).count();
            queues.served[level] += spent * SHARE_RATIO.pow(ahead as u32);
            queues.free += usize::from(std::mem::take(&mut self.has_core));
            self.called.insert(queues.join(level))
        };
        self.has_core = called.await.is_ok();
        self.called = None;
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut queues = self.cores.lock();
        queues.seats[self.level] -= 1;
        let was_called = self.called.take().is_some_and(|mut called| called.try_recv().is_ok());
        queues.free += usize::from(self.has_core || was_called);
        queues.hand_out();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn each_level_gets_three_times_the_next_and_none_starves() {
        let (cores, left) = (Cores::new(1), Cell::new(1300));
        let play = async |level| {
            let (mut seat, mut turns) = (cores.seat(level), 0);
            loop {
                seat.take_turn(Duration::from_millis(1)).await;
                let Some(rest) = u32::checked_sub(left.get(), 1) else { return turns };
                left.set(rest);
                turns += 1;
                tokio::task::yield_now().await;
            }
        };
        let turns = join_all([0, 2, 6].map(play)).await;
        for (found, wanted) in turns.into_iter().zip([900, 300, 100]) {
            assert!(u32::abs_diff(found, wanted) <= 5, "{found} turns, not {wanted}");
        }
    }

    #[test]
    fn a_core_is_not_lost_with_a_seat_that_was_called_but_never_took_it() {
        let cores = Cores::new(1);
        let (mut first, mut second) = (cores.seat(0), cores.seat(0));
        assert!(first.take_turn(Duration::ZERO).now_or_never().is_some());
        assert!(second.take_turn(Duration::ZERO).now_or_never().is_none());
        drop((first, second));
        assert_eq!(cores.lock().free, 1);
    }
}
