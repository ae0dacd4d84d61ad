//! Attributes each failure to the policy, the task or the infrastructure. The policy must never
//! escape a bad reward by breaking its grader, and never be blamed for an outage.

use std::fmt::Display;
use std::time::Duration;

use roundpen_core::{Diagnosis, Outcome, PolicyError};
use roundpen_sandbox::{Failure, Fault, Instance, Plugin, Route};

/// Why an episode is not scored.
#[derive(Clone, Debug)]
pub(crate) struct EpisodeError {
    pub outcome: Outcome,
    pub limit: Option<&'static str>,
    pub why: String,
    pub diagnosis: Option<Diagnosis>,
    /// The route of the plugin's last request to a service, if it failed after a reply.
    pub route: Option<Box<Route>>,
    /// The cause, if a call into a plugin failed.
    failure: Option<Box<Failure>>,
    retry: Retry,
}

/// Whether and when an episode that has `failed` is retried.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Retry {
    Immediately,
    /// An external service or model was down.
    AfterBackoff,
    /// The external policy has disconnected.
    Never,
}

impl EpisodeError {
    /// For a plugin call before the first reply, which the policy cannot have caused.
    pub fn before_reply(plugin: &Plugin, failure: Failure) -> Self {
        let outcome = if matches!(failure, Failure::Fault(Fault::Task(_))) {
            Outcome::Ungradable
        } else {
            Outcome::Failed
        };
        Self::from_plugin(plugin, outcome, failure)
    }

    /// For a plugin call after a reply. Even a `task` fault counts against the policy here, since
    /// the reply could have provoked it.
    pub fn after_reply(plugin: &Plugin, instance: &Instance, failure: Failure) -> Self {
        let outcome = match failure {
            Failure::Limit(_) | Failure::Fault(Fault::Limit(..)) => Outcome::Limit,
            Failure::Crashed(_)
            | Failure::Fault(Fault::Settings(_) | Fault::Task(_) | Fault::Rejected(_)) => {
                Outcome::Rejected
            }
            Failure::Fault(Fault::Unavailable(_)) | Failure::Timeout(_) | Failure::Host(_) => {
                Outcome::Failed
            }
        };
        // A plugin that crashes on a service's error page has met an outage.
        let status = instance.outage_status().filter(|_| outcome == Outcome::Rejected);
        let route = instance.last_route().map(Box::new);
        let mut error = Self { route, ..Self::from_plugin(plugin, outcome, failure) };
        if let Some(status) = status {
            (error.outcome, error.retry) = (Outcome::Failed, Retry::AfterBackoff);
            error.why += &format!("; a service had answered {status}");
        }
        error
    }

    /// For a turn that the policy could not answer.
    pub fn from_policy(error: &PolicyError, has_replied: bool) -> Self {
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
        let retry = match error {
            PolicyError::Stopped => Retry::Never,
            PolicyError::Unavailable(_) => Retry::AfterBackoff,
            _ => Retry::Immediately,
        };
        let diagnosis = matches!(error, PolicyError::NotFinite).then_some(Diagnosis::Diverged);
        Self { diagnosis, retry, ..Self::new(outcome, format!("the policy: {error}")) }
    }

    pub fn new(outcome: Outcome, why: String) -> Self {
        Self {
            outcome,
            limit: None,
            why,
            diagnosis: None,
            route: None,
            failure: None,
            retry: Retry::Immediately,
        }
    }

    pub fn internal(what: &str, error: &dyn Display) -> Self {
        Self::new(Outcome::Failed, format!("{what}: {error:#}"))
    }

    pub fn outage(fault: &Fault) -> Self {
        Self { retry: Retry::AfterBackoff, ..Self::new(Outcome::Failed, fault.to_string()) }
    }

    pub fn into_failure(self) -> Failure {
        self.failure.map_or(Failure::Host(self.why), |failure| *failure)
    }

    /// Whether an external service or model was down.
    pub fn is_outage(&self) -> bool {
        self.retry == Retry::AfterBackoff
    }

    fn from_plugin(plugin: &Plugin, outcome: Outcome, failure: Failure) -> Self {
        let limit = match failure {
            Failure::Limit(limit) => Some(limit.name()),
            Failure::Fault(Fault::Limit(name, _)) => Some(name),
            _ => None,
        };
        let is_outage = matches!(failure, Failure::Fault(Fault::Unavailable(_)));
        let retry = if is_outage { Retry::AfterBackoff } else { Retry::Immediately };
        let why = format!("plugin `{}`: {failure}", plugin.name());
        Self { limit, retry, failure: Some(failure.into()), ..Self::new(outcome, why) }
    }

    /// Whether to retry, after `tried` of the `allowed` retries. For an outage it first sleeps,
    /// with exponential backoff.
    pub async fn retry(&self, tried: u32, allowed: u32) -> bool {
        let again =
            self.outcome == Outcome::Failed && self.retry != Retry::Never && tried < allowed;
        if again && self.retry == Retry::AfterBackoff {
            tokio::time::sleep(Duration::from_millis(100 << tried.min(8))).await;
        }
        again
    }
}
