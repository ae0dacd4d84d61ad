//! The models and services outside the sandbox, and the record of an instance's calls to them.

use std::sync::Arc;

use roundpen_core::{Calls, difference, seed};
use roundpen_remote::Services;
use serde_json::Value;

use crate::llm::PendingCall;
use crate::{Failure, Fault, Grants, Leases, Models};

/// The models and services of a run.
#[derive(Default)]
pub struct Backends {
    /// For the `llm` import.
    pub models: Models,
    /// For the `http` import.
    pub services: Services,
}

/// The backends that one plugin is granted.
#[derive(Default)]
pub(crate) struct GrantedBackends {
    pub backends: Arc<Backends>,
    pub grants: Grants,
    /// The models of its manifest. Without a grant, they are the default model.
    pub wanted_models: Vec<String>,
}

#[derive(Default)]
pub(crate) struct BackendCalls {
    pub access: Arc<GrantedBackends>,
    pub seed: u64,
    /// Names the instance in the trace.
    pub by: String,
    pub started: Vec<Option<PendingCall>>,
    pub sent: u32,
    /// The wall time of its requests and pauses.
    pub waited: std::time::Duration,
    pub leases: Leases,
    pub finished: Calls,
    /// Set in a replay: responses come from here, and nothing is sent.
    pub recorded: Option<Arc<Calls>>,
}

impl BackendCalls {
    pub fn new(access: Arc<GrantedBackends>, seed: u64) -> Self {
        Self { access, seed, ..Self::default() }
    }

    /// Forgets all calls and leases, which resets their limits.
    pub fn reset_limits(&mut self) {
        *self = Self::new(self.access.clone(), seed::derive(self.seed, "renewed", &[]));
    }
}

/// The recorded response, if the call's target and request still match the recorded ones.
pub(crate) fn replay_call<T: Clone>(
    number: u32,
    (name, request): (&str, &Value),
    recorded: Option<((&str, &Value), &T)>,
) -> Result<T, Failure> {
    let what = match recorded {
        Some(((other, _), _)) if other != name => format!("it went to `{other}`"),
        Some(((_, then), answer)) => match difference("the request", then, request) {
            Some(what) => what,
            None => return Ok(answer.clone()),
        },
        None => "it was not made".into(),
    };
    Err(Fault::Unavailable(format!("call {number}, of `{name}`, is not as in the run: {what}"))
        .into())
}
