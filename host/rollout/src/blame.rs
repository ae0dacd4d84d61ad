//! Gives every failure its owner. The policy must never escape a bad reward by breaking its
//! grader, and never be blamed for an outage.

use std::fmt::Display;
use std::time::Duration;

use roundpen_core::{Diagnosis, Outcome, PolicyError};
use roundpen_sandbox::{Failure, Fault, Instance, Plugin, Route};

/// Why an episode is not scored.
#[derive(Clone, Debug)]
pub(crate) struct Setback {
    pub outcome: Outcome,
    pub limit: Option<&'static str>,
    pub why: String,
    pub diagnosis: Option<Diagnosis>,
    /// Where the plugin had sent its last request, after a reply.
    pub route: Option<Box<Route>>,
    /// The cause, if a call into a plugin failed.
    failure: Option<Box<Failure>>,
    remedy: Remedy,
}

/// What may help an episode that has `failed`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Remedy {
    Retry,
    /// Something outside was down.
    PauseAndRetry,
    /// The person who plays has left.
    None,
}

impl Setback {
    /// For a call that has seen nothing that the policy wrote.
    pub fn before_reply(plugin: &Plugin, failure: Failure) -> Self {
        let outcome = if matches!(failure, Failure::Fault(Fault::Task(_))) {
            Outcome::Ungradable
        } else {
            Outcome::Failed
        };
        Self::of_plugin(plugin, outcome, &failure)
    }

    /// For a call that has. Even a fault of the task counts against the policy here, since a reply
    /// could provoke it.
    pub fn after_reply(plugin: &Plugin, failure: Failure) -> Self {
        let outcome = match failure {
            Failure::Limit(_) | Failure::Fault(Fault::Limit(..)) => Outcome::Limit,
            Failure::Broke(_)
            | Failure::Fault(Fault::Settings(_) | Fault::Task(_) | Fault::Rejected(_)) => {
                Outcome::Rejected
            }
            Failure::Fault(Fault::Unavailable(_)) | Failure::Timeout(_) | Failure::Host(_) => {
                Outcome::Failed
            }
        };
        Self::of_plugin(plugin, outcome, &failure)
    }

    /// For a turn that the policy could not answer.
    pub fn of_policy(error: &PolicyError, has_replied: bool) -> Self {
        let outcome = match error {
            PolicyError::Failed(_)
            | PolicyError::NotFinite
            | PolicyError::Provoked(_)
            | PolicyError::Unavailable(_)
            | PolicyError::Stopped => Outcome::Failed,
            PolicyError::ContextFull { .. } | PolicyError::Refused(_) if has_replied => {
                Outcome::Rejected
            }
            PolicyError::ContextFull { .. } | PolicyError::Refused(_) => Outcome::Ungradable,
        };
        let remedy = match error {
            PolicyError::Stopped => Remedy::None,
            PolicyError::Unavailable(_) => Remedy::PauseAndRetry,
            _ => Remedy::Retry,
        };
        let diagnosis = matches!(error, PolicyError::NotFinite).then_some(Diagnosis::Diverged);
        Self { diagnosis, remedy, ..Self::new(outcome, format!("the policy: {error}")) }
    }

    pub fn new(outcome: Outcome, why: String) -> Self {
        Self {
            outcome,
            limit: None,
            why,
            diagnosis: None,
            route: None,
            failure: None,
            remedy: Remedy::Retry,
        }
    }

    pub fn ours(what: &str, error: &dyn Display) -> Self {
        Self::new(Outcome::Failed, format!("{what}: {error:#}"))
    }

    pub fn outage(fault: &Fault) -> Self {
        Self { remedy: Remedy::PauseAndRetry, ..Self::new(Outcome::Failed, fault.to_string()) }
    }

    pub fn with_last_request(self, instance: &Instance) -> Self {
        Self { route: instance.last_route().map(Box::new), ..self }
    }

    pub fn into_failure(self) -> Failure {
        self.failure.map_or(Failure::Host(self.why), |failure| *failure)
    }

    /// Whether something outside was down.
    pub fn is_outage(&self) -> bool {
        self.remedy == Remedy::PauseAndRetry
    }

    fn of_plugin(plugin: &Plugin, outcome: Outcome, failure: &Failure) -> Self {
        let limit = match failure {
            Failure::Limit(limit) => Some(limit.name()),
            Failure::Fault(Fault::Limit(name, _)) => Some(*name),
            _ => None,
        };
        let is_outage = matches!(failure, Failure::Fault(Fault::Unavailable(_)));
        let remedy = if is_outage { Remedy::PauseAndRetry } else { Remedy::Retry };
        Self {
            limit,
            remedy,
            failure: Some(failure.clone().into()),
            ..Self::new(outcome, format!("plugin `{}`: {failure}", plugin.name()))
        }
    }

    /// Whether to try again after `tried` retries of the `allowed`. Pauses first, if that may help.
    pub async fn retry(&self, tried: u32, allowed: u32) -> bool {
        let again =
            self.outcome == Outcome::Failed && self.remedy != Remedy::None && tried < allowed;
        if again && self.remedy == Remedy::PauseAndRetry {
            tokio::time::sleep(Duration::from_millis(100 << tried.min(8))).await;
        }
        again
    }
}
