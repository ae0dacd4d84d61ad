//! The one thread of rank 0 that talks to the workers.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use roundpen_core::Ranks;
use tokio::sync::oneshot;

use super::message::{self, Message, Request, Response};

/// How often the workers are polled while a response is pending, and otherwise as a heartbeat.
const BUSY: Duration = Duration::from_millis(5);
const IDLE: Duration = Duration::from_secs(1);

/// Why the coordinator has ended, if a rank was lost.
pub(super) type Failure = Arc<OnceLock<String>>;

pub(super) enum Command {
    Request(usize, Request, oneshot::Sender<Response>),
    /// A collective operation, with the values that go in and come out.
    Collective(Message, Vec<f32>, oneshot::Sender<Vec<f32>>),
}

struct Coordinator {
    ranks: Box<dyn Ranks>,
    unsent: Vec<Vec<(u64, Request)>>,
    pending: HashMap<u64, oneshot::Sender<Response>>,
    last_id: u64,
}

pub(super) fn start(ranks: Box<dyn Ranks>, failure: Failure) -> Sender<Command> {
    let (commands, queue) = mpsc::channel();
    std::thread::spawn(move || {
        let unsent = (0..ranks.world_size()).map(|_| Vec::new()).collect();
        let mut coordinator = Coordinator { ranks, unsent, pending: HashMap::new(), last_id: 0 };
        if let Err(error) = coordinator.serve(&queue) {
            failure.get_or_init(|| format!("{error:#}"));
        }
    });
    commands
}

impl Coordinator {
    fn serve(&mut self, queue: &Receiver<Command>) -> Result<()> {
        loop {
            let first = match queue.recv_timeout(if self.pending.is_empty() { IDLE } else { BUSY })
            {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                found => found.ok(),
            };
            for command in first.into_iter().chain(queue.try_iter()) {
                match command {
                    Command::Request(rank, request, response) => {
                        self.last_id += 1;
                        self.pending.insert(self.last_id, response);
                        self.unsent[rank].push((self.last_id, request));
                    }
                    Command::Collective(message, mut values, done) => {
                        self.collective(&message, &mut values)?;
                        drop(done.send(values));
                        if matches!(message, Message::End) {
                            return Ok(());
                        }
                    }
                }
            }
            self.exchange()?;
        }
    }

    /// A collective call cannot time out, so the exchange before it makes sure that all are there.
    fn collective(&mut self, message: &Message, values: &mut [f32]) -> Result<()> {
        self.exchange()?;
        (1..self.ranks.world_size())
            .try_for_each(|rank| message::send(&*self.ranks, rank, message))?;
        match message {
            Message::Reduce => self.ranks.reduce(values),
            Message::Broadcast(_) => self.ranks.broadcast(values),
            Message::Requests(_) | Message::End => {}
        }
        Ok(())
    }

    fn exchange(&mut self) -> Result<()> {
        for (rank, unsent) in self.unsent.iter_mut().enumerate().skip(1) {
            message::send(&*self.ranks, rank, &Message::Requests(std::mem::take(unsent)))?;
        }
        for rank in 1..self.ranks.world_size() {
            for (id, response) in message::receive::<Vec<(u64, Response)>>(&*self.ranks, rank)? {
                // Nobody waits for the response to an episode that was cancelled.
                drop(self.pending.remove(&id).map(|waiting| waiting.send(response)));
            }
        }
        Ok(())
    }
}
