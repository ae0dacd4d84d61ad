//! What one instance may ask outside the sandbox, and the record of what it has asked.

use std::sync::Arc;

use roundpen_core::{Calls, difference, seed};
use roundpen_remote::Services;
use serde_json::Value;

use crate::llm::Started;
use crate::{Failure, Fault, Grants, Leases, Models};

/// The models and services of a run.
#[derive(Default)]
pub struct Outside {
    /// For the `llm` import.
    pub models: Models,
    /// For the `http` import.
    pub services: Services,
}

/// Those that one plugin may reach.
#[derive(Default)]
pub(crate) struct Access {
    pub outside: Arc<Outside>,
    pub grants: Grants,
    /// The models of its manifest. Without a grant, they are the default model.
    pub wanted_models: Vec<String>,
}

pub(crate) struct Caller {
    pub access: Arc<Access>,
    pub seed: u64,
    /// Stands for the instance in the trace.
    pub by: String,
    pub started: Vec<Option<Started>>,
    pub sent: u32,
    /// The wall time of its requests and pauses.
    pub waited: std::time::Duration,
    pub leases: Leases,
    pub answered: Calls,
    /// If set, nothing outside is asked.
    pub earlier: Option<Arc<Calls>>,
}

impl Caller {
    pub fn new(access: Arc<Access>, seed: u64) -> Self {
        Self {
            access,
            seed,
            by: String::new(),
            started: Vec::new(),
            sent: 0,
            waited: std::time::Duration::ZERO,
            leases: Leases::default(),
            answered: Calls::default(),
            earlier: None,
        }
    }

    /// Forgets all calls and leases, and so gives the whole budget again.
    pub fn renew(&mut self) {
        *self = Self::new(self.access.clone(), seed::derive(self.seed, "renewed", &[]));
    }
}

/// The answer that a call had in the run, if it is still the same call. Each is a name and a request.
pub(crate) fn recall<T: Clone>(
    number: u32,
    (name, request): (&str, &Value),
    earlier: Option<((&str, &Value), &T)>,
) -> Result<T, Failure> {
    let what = match earlier {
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
