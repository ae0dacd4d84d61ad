//! Gives every failure its owner. The policy must never escape a bad reward by breaking its
//! grader, and never be blamed for an outage.

use std::fmt::Display;
use std::time::Duration;

use roundpen_core::{Outcome, PolicyError};
use roundpen_sandbox::{Failure, Fault, Plugin};

/// Why an episode is not scored.
#[derive(Clone, Debug)]
pub(crate) struct Setback {
    pub outcome: Outcome,
    pub limit: Option<&'static str>,
    pub why: String,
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
            Failure::Limit(_) | Failure::Fault(Fault::Limit(_)) => Outcome::Limit,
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
            PolicyError::Failed(_) | PolicyError::Unavailable(_) | PolicyError::Stopped => {
                Outcome::Failed
            }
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
        Self { outcome, limit: None, why: format!("the policy: {error}"), remedy }
    }

    pub fn ours(what: &str, error: &dyn Display) -> Self {
        Self {
            outcome: Outcome::Failed,
            limit: None,
            why: format!("{what}: {error:#}"),
            remedy: Remedy::Retry,
        }
    }

    pub fn outage(fault: &Fault) -> Self {
        Self {
            outcome: Outcome::Failed,
            limit: None,
            why: fault.to_string(),
            remedy: Remedy::PauseAndRetry,
        }
    }

    /// Whether something outside was down.
    pub fn is_outage(&self) -> bool {
        self.remedy == Remedy::PauseAndRetry
    }

    fn of_plugin(plugin: &Plugin, outcome: Outcome, failure: &Failure) -> Self {
        Self {
            outcome,
            limit: match failure {
                Failure::Limit(limit) => Some(limit.name()),
                // These come back through the plugin. An interpreter notices the first two itself.
                Failure::Fault(Fault::Limit(why)) => ["memory", "stack", "llm_calls"]
                    .into_iter()
                    .find(|name| why.split_once(": ").is_some_and(|(start, _)| start == *name))
                    .or(Some("code")),
                _ => None,
            },
            why: format!("plugin `{}`: {failure}", plugin.name()),
            remedy: if matches!(failure, Failure::Fault(Fault::Unavailable(_))) {
                Remedy::PauseAndRetry
            } else {
                Remedy::Retry
            },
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
