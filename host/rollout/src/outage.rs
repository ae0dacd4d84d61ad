//! Finds out whether a service was down, or the policy's replies made it fail. Only what repeats
//! with those replies, and not with others, is charged to the policy.

use roundpen_core::{Completion, Diagnosis, Episode, Exchange, Outcome, Sampling, ServiceAnswer};
use roundpen_sandbox::{Leases, Route};

use crate::episode::{Attempt, try_once};
use crate::script::Script;
use crate::turns::FILLERS;
use crate::{Env, Rewards, Usage};

/// So often, the replies must fail right after others have passed. A flaky service seldom does that.
const ROUNDS: usize = 3;

/// What is run again.
#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    Episode(&'a Env, &'a Sampling),
    Grading(&'a Rewards),
}

impl Attempt {
    /// Where the failing plugin had turned last, if it has reported an outage after a reply.
    fn failed_route(&self) -> Option<&Route> {
        self.result.as_ref().err().filter(|setback| setback.is_outage())?.route.as_deref()
    }

    pub fn is_suspect(&self) -> bool {
        self.failed_route().is_some() && self.episode.earlier_calls.is_none()
    }

    pub fn was_answered(&self) -> bool {
        let mut calls = self.episode.calls.services.iter();
        calls.any(|call| matches!(call.answer, ServiceAnswer::Response { .. }))
    }

    /// Whether it has given all the replies of `other`.
    pub fn repeats(&self, other: &Self) -> bool {
        let (own, others) = (&self.episode.exchanges, &other.episode.exchanges);
        own.len() >= others.len()
            && own.iter().zip(others).all(|(a, b)| a.completion.message == b.completion.message)
    }

    /// Charges its outage to the policy.
    pub fn provoked(mut self) -> Self {
        if let Some(setback) = self.result.as_mut().err().filter(|setback| setback.is_outage()) {
            setback.outcome = Outcome::Rejected;
            setback.why += "; these replies bring that about each time";
            self.episode.diagnosis = Some(Diagnosis::Provoked);
        }
        self
    }

    /// Whether it was graded, and had an answer from `route` after a reply.
    fn has_used(&self, route: &Route) -> bool {
        let mut calls = self.episode.calls.services.iter().skip(self.episode.opening_requests);
        let is_answer =
            |answer: &_| matches!(answer, &ServiceAnswer::Response { status: ..500, .. });
        self.result.is_ok()
            && calls.any(|call| is_answer(&call.answer) && Route::of(call) == *route)
    }
}

impl Stage<'_> {
    async fn run(self, original: &Episode, replies: Vec<Completion>) -> Attempt {
        let mut episode = Episode::new(original.context.clone());
        match self {
            Self::Episode(env, sampling) => {
                try_once(env, &Script::new(replies), sampling, episode, &[]).await.0
            }
            Self::Grading(rewards) => {
                let exchange =
                    |(it, completion): (&Exchange, _)| Exchange { completion, ..it.clone() };
                episode.exchanges = original.exchanges.iter().zip(replies).map(exchange).collect();
                episode.state = original.state.clone();
                let (leases, usage) = (&Leases::default(), &mut Usage::default());
                let result = rewards.add_up(&mut episode, leases, usage).await.map(Some);
                Attempt { episode, result, lost_machine: false }
            }
        }
    }

    /// Whether the route works for filler, in place of the last reply or of all.
    async fn works_for_others(self, suspect: &Episode, route: &Route) -> bool {
        let mut replies = Script::of(suspect).replies;
        replies.pop();
        let controls = [(!replies.is_empty()).then_some(replies), Some(Vec::new())];
        for mut replies in controls.into_iter().flatten() {
            replies.push(Completion::written(FILLERS[0]));
            if self.run(suspect, replies).await.has_used(route) {
                return true;
            }
        }
        false
    }
}

/// Gives nothing for an ordinary outage.
pub(crate) async fn diagnose(stage: Stage<'_>, suspect: &Attempt) -> Option<Diagnosis> {
    let (route, episode) = (suspect.failed_route()?, &suspect.episode);
    let replay = || stage.run(episode, Script::of(episode).replies);
    // Once more is enough, since each may cost a machine.
    if suspect.lost_machine {
        let again = replay().await;
        let is_untried = again.result.is_err() && !again.repeats(suspect);
        return (again.lost_machine.then_some(Diagnosis::Provoked))
            .or(is_untried.then_some(Diagnosis::Unresolved));
    }
    for _ in 0..ROUNDS {
        if !stage.works_for_others(episode, route).await
            || replay().await.failed_route() != Some(route)
        {
            return None;
        }
    }
    Some(Diagnosis::Provoked)
}

/// Diagnoses a last try, if a service has failed in it.
pub(crate) async fn settle(stage: Stage<'_>, mut attempt: Attempt) -> Attempt {
    if attempt.is_suspect() {
        match diagnose(stage, &attempt).await {
            Some(Diagnosis::Provoked) => return attempt.provoked(),
            found => attempt.episode.diagnosis = found,
        }
    }
    attempt
}
