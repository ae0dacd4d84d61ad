//! The one thread of rank 0 that talks to the others.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use roundpen_core::Ranks;
use tokio::sync::oneshot;

use super::letters::{self, Answer, Letter, Request};

/// How often the others are asked for answers, and while none is due, whether they live.
const BUSY: Duration = Duration::from_millis(5);
const IDLE: Duration = Duration::from_secs(1);

/// Why the link has ended, if a rank was lost.
pub(super) type Lost = Arc<OnceLock<String>>;

pub(super) enum Errand {
    Ask(usize, Request, oneshot::Sender<Answer>),
    /// What all ranks do at once, with the values that go in and come out.
    Together(Letter, Vec<f32>, oneshot::Sender<Vec<f32>>),
}

struct Link {
    ranks: Box<dyn Ranks>,
    unsent: Vec<Vec<(u64, Request)>>,
    due: HashMap<u64, oneshot::Sender<Answer>>,
    asked: u64,
}

pub(super) fn start(ranks: Box<dyn Ranks>, lost: Lost) -> Sender<Errand> {
    let (errands, queue) = mpsc::channel();
    std::thread::spawn(move || {
        let unsent = (0..ranks.world_size()).map(|_| Vec::new()).collect();
        let mut link = Link { ranks, unsent, due: HashMap::new(), asked: 0 };
        if let Err(error) = link.serve(&queue) {
            lost.get_or_init(|| format!("{error:#}"));
        }
    });
    errands
}

impl Link {
    fn serve(&mut self, queue: &Receiver<Errand>) -> Result<()> {
        loop {
            let first = match queue.recv_timeout(if self.due.is_empty() { IDLE } else { BUSY }) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                found => found.ok(),
            };
            for errand in first.into_iter().chain(queue.try_iter()) {
                match errand {
                    Errand::Ask(rank, request, answer) => {
                        self.asked += 1;
                        self.due.insert(self.asked, answer);
                        self.unsent[rank].push((self.asked, request));
                    }
                    Errand::Together(letter, mut values, done) => {
                        self.join_in(&letter, &mut values)?;
                        drop(done.send(values));
                        if matches!(letter, Letter::End) {
                            return Ok(());
                        }
                    }
                }
            }
            self.exchange()?;
        }
    }

    /// A collective call cannot time out, so the exchange before it makes sure that all are there.
    fn join_in(&mut self, letter: &Letter, values: &mut [f32]) -> Result<()> {
        self.exchange()?;
        (1..self.ranks.world_size())
            .try_for_each(|rank| letters::send(&*self.ranks, rank, letter))?;
        match letter {
            Letter::Sum => self.ranks.reduce(values),
            Letter::Spread(_) => self.ranks.broadcast(values),
            Letter::Requests(_) | Letter::End => {}
        }
        Ok(())
    }

    fn exchange(&mut self) -> Result<()> {
        for (rank, unsent) in self.unsent.iter_mut().enumerate().skip(1) {
            letters::send(&*self.ranks, rank, &Letter::Requests(std::mem::take(unsent)))?;
        }
        for rank in 1..self.ranks.world_size() {
            for (number, answer) in letters::receive::<Vec<(u64, Answer)>>(&*self.ranks, rank)? {
                // Nobody waits for the answer to an episode that was given up.
                drop(self.due.remove(&number).map(|waiting| waiting.send(answer)));
            }
        }
        Ok(())
    }
}
