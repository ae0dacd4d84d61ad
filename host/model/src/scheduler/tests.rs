use roundpen_core::{Constraint, Grammar, Sampling};

use super::*;
use crate::ModelFiles;
use crate::inputs::{Images, Symbol};
use crate::reply::ReplyRequest;

type Answer = oneshot::Receiver<Result<Reply, PolicyError>>;

/// A scheduler that is stepped by hand, with a cache of 2,048 slots.
struct ManualScheduler<'a>(&'a ModelFiles, Scheduler<'a>);

impl ManualScheduler<'_> {
    fn run(test: impl FnOnce(&mut ManualScheduler<'_>)) {
        let (_folder, files) = crate::tests::model("256KiB");
        let decoder = Decoder::load(&files, 0).unwrap();
        test(&mut ManualScheduler(&files, Scheduler::new(&decoder, files.config.kv_cache)));
    }

    fn request(&mut self, prompt: Vec<Symbol>, regex: &str, budget: usize) -> Answer {
        let constraint =
            Constraint { grammar: Grammar::Regex(regex.into()), after_thinking: false };
        let guide = self.0.grammars.guide(&constraint).unwrap();
        let images = Images::default();
        let request =
            ReplyRequest { prompt, images, budget, sampling: Sampling::default(), seed: 0 };
        let reply = Reply::new(self.0.chat.clone(), request, Some(guide)).unwrap();
        let (answer, answered) = oneshot::channel();
        self.1.waiting.push_back(Command::Sample(Box::new(QueuedReply {
            reply,
            adapted: false,
            answer,
        })));
        answered
    }

    /// A reply that takes one pass for each token of its budget.
    fn endless(&mut self, budget: usize) -> Answer {
        self.request(vec![1], "[bc]{9000}", budget)
    }

    /// The number of passes until the answer arrives, if at most 20.
    fn passes_until(&mut self, answer: &mut Answer) -> Option<usize> {
        (1..=20).find(|_| {
            self.1.admit();
            self.1.step();
            answer.try_recv().is_ok()
        })
    }
}

#[test]
fn a_short_reply_overtakes_a_long_one_but_not_one_that_waits_for_room() {
    ManualScheduler::run(|bench| {
        let mut long = bench.endless(2000);
        assert_eq!(bench.passes_until(&mut long), None);
        let mut short = bench.endless(3);
        assert_eq!(bench.passes_until(&mut short), Some(3));

        let (waiting, mut behind) = (bench.endless(2000), bench.endless(1));
        assert_eq!(bench.passes_until(&mut behind), None);
        drop(long);
        assert_eq!(bench.passes_until(&mut behind), Some(2));
        drop(waiting);
        bench.1.step();
        assert!(bench.1.running.is_empty());
    });
}

#[test]
fn cached_and_forced_tokens_take_no_pass_of_their_own() {
    ManualScheduler::run(|bench| {
        for passes in [3, 2] {
            let mut answer = bench.request(vec![3; 1500], "c{30}[bc]c{30}[bc]c{30}", 100);
            assert_eq!(bench.passes_until(&mut answer), Some(passes));
        }
    });
}
