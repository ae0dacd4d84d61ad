//! Weighted fair queuing of cores: each priority level gets three times the share of the next in use.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use roundpen_core::Locked;
use tokio::sync::oneshot;

pub(super) const LEVELS: usize = 7;
const SHARE_RATIO: u32 = 3;

pub(super) struct RunQueue(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    free: usize,
    tickets: [usize; LEVELS],
    waiting: [VecDeque<oneshot::Sender<()>>; LEVELS],
    /// Each level's virtual time: its CPU time divided by its weight. The lowest runs next.
    virtual_time: [Duration; LEVELS],
    /// The virtual time of the level that ran last. An idle level restarts from here.
    now: Duration,
}

impl Queues {
    fn join(&mut self, level: usize) -> oneshot::Receiver<()> {
        let (wake, woken) = oneshot::channel();
        self.virtual_time[level] = self.virtual_time[level].max(self.now);
        self.waiting[level].push_back(wake);
        self.dispatch();
        woken
    }

    fn dispatch(&mut self) {
        while self.free > 0 {
            let levels = (0..LEVELS).filter(|&level| !self.waiting[level].is_empty());
            let Some(level) = levels.min_by_key(|&level| self.virtual_time[level]) else { return };
            self.now = self.now.max(self.virtual_time[level]);
            if self.waiting[level].pop_front().is_some_and(|wake| wake.send(()).is_ok()) {
                self.free -= 1;
            }
        }
    }
}

impl RunQueue {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new(Queues { free: count, ..Queues::default() }))
    }

    /// Adds a program to a level. It holds no core before its first [`Ticket::next_slice`].
    pub fn enqueue(&self, level: usize) -> Ticket<'_> {
        self.0.locked().tickets[level] += 1;
        Ticket { cores: self, level, has_core: false, woken: None }
    }
}

/// One program's entry in the run queue.
pub(super) struct Ticket<'a> {
    cores: &'a RunQueue,
    level: usize,
    has_core: bool,
    woken: Option<oneshot::Receiver<()>>,
}

impl Ticket<'_> {
    /// Releases the core that it has used for `spent`, and waits for its next time slice.
    pub async fn next_slice(&mut self, spent: Duration) {
        let woken = {
            let (mut queues, level) = (self.cores.0.locked(), self.level);
            let ahead = queues.tickets[..level].iter().filter(|&&tickets| tickets > 0).count();
            queues.virtual_time[level] += spent * SHARE_RATIO.pow(ahead as u32);
            queues.free += usize::from(std::mem::take(&mut self.has_core));
            self.woken.insert(queues.join(level))
        };
        self.has_core = woken.await.is_ok();
        self.woken = None;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut queues = self.cores.0.locked();
        queues.tickets[self.level] -= 1;
        let was_woken = self.woken.take().is_some_and(|mut woken| woken.try_recv().is_ok());
        queues.free += usize::from(self.has_core || was_woken);
        queues.dispatch();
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
        let (cores, left) = (RunQueue::new(1), Cell::new(1300));
        let play = async |level| {
            let (mut ticket, mut turns) = (cores.enqueue(level), 0);
            loop {
                ticket.next_slice(Duration::from_millis(1)).await;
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
    fn a_core_is_freed_if_its_woken_ticket_is_dropped() {
        let cores = RunQueue::new(1);
        let (mut first, mut second) = (cores.enqueue(0), cores.enqueue(0));
        assert!(first.next_slice(Duration::ZERO).now_or_never().is_some());
        assert!(second.next_slice(Duration::ZERO).now_or_never().is_none());
        drop((first, second));
        assert_eq!(cores.0.locked().free, 1);
    }
}
