//! A model on a server as a policy. Each failure is assigned to the prompt or to the server.

use std::time::Duration;

use anyhow::{Result, bail};
use roundpen_core::config::suggest;
use roundpen_core::{Completion, Finish, Outage, Policy, PolicyError, Request, Sampling};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api_error::ContextOverflow;
use crate::endpoint::{Endpoint, RequestError};
use crate::models::ServedModel;
use crate::reply::Ending;
use crate::request::{RejectedFields, RequestBody};
use crate::retry::RequestQueue;
use crate::{ServerConfig, grammar, reply, request};

/// For requests that take a healthy server no time.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// A request is blamed once it has failed after this many successful probes, which a flaky server
/// seldom causes.
const PROBE_ROUNDS: usize = 4;

/// A model on an OpenAI-compatible server. All its users share one request queue.
pub struct Server {
    config: ServerConfig,
    endpoint: Endpoint,
    queue: RequestQueue,
    rejected: RejectedFields,
    served: tokio::sync::OnceCell<ServedModel>,
    /// The route and body of the last request that was answered.
    last_answered: tokio::sync::Mutex<Option<(&'static str, Value)>>,
}

impl Server {
    /// Checks the settings and reads the key, without using the network.
    pub fn new(config: &ServerConfig) -> Result<Self> {
        config.check_ranges()?;
        Ok(Self {
            config: config.clone(),
            endpoint: Endpoint::new(config)?,
            queue: RequestQueue::new(config.concurrency()),
            rejected: RejectedFields::default(),
            served: tokio::sync::OnceCell::new(),
            last_answered: Default::default(),
        })
    }

    /// The model, if it is known, and the address.
    pub fn describe(&self) -> String {
        let found = self.served.get().and_then(|served| served.model.as_deref());
        match self.config.model.as_deref().or(found) {
            Some(model) => format!("{} at {}", self.endpoint.quote(model), self.endpoint.base),
            None => self.endpoint.base.to_string(),
        }
    }

    /// Finds a wrong key or model before a run. A server that cannot be reached is an [`Outage`].
    pub async fn check(&self) -> Result<()> {
        let failed = |failure: RequestError| match failure {
            RequestError::Transient { .. } => {
                Outage(self.error_message(&format!("{}; start it, or check `url`", failure.why())))
                    .into()
            }
            _ => anyhow::anyhow!(self.error_message(failure.why())),
        };
        let retries = self.config.retries().min(2);
        let ServedModel { model, listed, .. } =
            self.served(retries, Instant::now()).await.map_err(failed)?;
        let Some(model) = model.as_ref().filter(|it| !listed.is_empty() && !listed.contains(it))
        else {
            return Ok(());
        };
        // Services with many models also take aliases and deployments that they do not list.
        if listed.len() > 1 {
            let body = json!({"model": model, "messages": [{"role": "user"}], "max_tokens": 1});
            let body = request::as_control(&body);
            match self.post_queued("chat/completions", &body, retries, Instant::now()).await {
                Ok(_) => return Ok(()),
                Err(RequestError::BadRequest { api_error, .. })
                    if api_error.mentions("max_tokens") =>
                {
                    return Ok(());
                }
                Err(failure @ RequestError::Transient { .. }) => return Err(failed(failure)),
                Err(_) => {}
            }
        }
        let remedy = self.endpoint.quote(&suggest(model, listed.iter().map(String::as_str)));
        bail!(self.error_message(&format!("has no model `{model}`; {remedy}")))
    }

    async fn served(&self, retries: u32, queued_at: Instant) -> Result<&ServedModel, RequestError> {
        let find = async || {
            let list = self.queue.run(retries, queued_at, || self.list_models()).await?;
            ServedModel::choose(self.config.model.as_deref(), &list)
                .map_err(|why| RequestError::Fatal { why, status: None })
        };
        self.served.get_or_try_init(find).await
    }

    /// The response of `/models`, or null if the server has no list for us.
    async fn list_models(&self) -> Result<Value, RequestError> {
        let listed = self.endpoint.send("models", None, self.probe_timeout()).await;
        listed.or_else(|failure| match failure.status() {
            // A key may be good for replies and not for the list.
            Some(403) if self.endpoint.key.is_some() => Ok(Value::Null),
            Some(404 | 405 | 500 | 501) => Ok(Value::Null),
            _ if matches!(failure, RequestError::BadRequest { .. }) => Ok(Value::Null),
            _ => Err(failure),
        })
    }

    /// One attempt at a completion.
    async fn post(
        &self,
        route: &str,
        body: &Value,
        timeout: Duration,
    ) -> Result<Value, RequestError> {
        let response = match self.endpoint.send(route, Some(body), timeout).await {
            Err(RequestError::BadRequest { api_error, .. }) if api_error.is_budget_spent() => {
                reply::cut_off_before_text(body)
            }
            sent => sent?,
        };
        let ending = reply::ending(&response);
        if !matches!(ending, Ending::Broken | Ending::Overloaded) {
            return Ok(response);
        }
        let why = match response["choices"][0]["finish_reason"].as_str() {
            Some(reason) => format!(
                "answers without a whole reply (its `finish_reason` is `{}`)",
                self.endpoint.quote(reason)
            ),
            None => {
                format!("answers without a reply ({})", self.endpoint.quote(&response.to_string()))
            }
        };
        Err(RequestError::transient(why, ending == Ending::Broken))
    }

    /// The same through the queue, with retries.
    async fn post_queued(
        &self,
        route: &str,
        body: &Value,
        retries: u32,
        queued_at: Instant,
    ) -> Result<Value, RequestError> {
        let send = || self.post(route, body, self.config.timeout());
        let is_up = || async move {
            let probed = self.post(route, &request::as_probe(body), self.probe_timeout()).await;
            !matches!(probed, Err(RequestError::Transient { .. }))
        };
        self.queue.run_probing(retries, queued_at, send, is_up).await
    }

    /// Returns a response of at most `budget` tokens, or the overflow if the context is too small.
    async fn complete(
        &self,
        draft: &RequestBody,
        budget: usize,
        queued_at: Instant,
    ) -> Result<Result<Value, ContextOverflow>, PolicyError> {
        let (route, retries) = (draft.route, self.config.retries());
        loop {
            let body = draft.body(budget, &self.rejected);
            let (why, api_error) = match self.post_queued(route, &body, retries, queued_at).await {
                Ok(response) => {
                    *self.last_answered.lock().await = Some((route, body));
                    return Ok(Ok(response));
                }
                Err(RequestError::BadRequest { why, api_error }) => (why, api_error),
                Err(failure) if failure.is_server_error() => {
                    return self.retry_between_probes(route, &body, failure).await.map(Ok);
                }
                Err(failure) => return Err(self.unavailable(failure.why())),
            };
            if let Some(overflow) = api_error.overflow() {
                return Ok(Err(overflow));
            }
            // The error may quote the prompt, so a control request decides whose fault it is.
            let control = match api_error.is_content_filter() {
                true => Ok(Value::Null),
                false => {
                    self.post_queued(route, &request::as_control(&body), retries, queued_at).await
                }
            };
            match control {
                Ok(_) => return Err(PolicyError::Refused(self.error_message(&why))),
                Err(RequestError::BadRequest { why, api_error }) => {
                    self.rejected.learn(&api_error, &body);
                    if draft.body(budget, &self.rejected) == body {
                        return Err(self.unavailable(&format!(
                            "{why}, whatever the prompt; check the model's name, the sampling settings and `body`"
                        )));
                    }
                }
                Err(failure) => return Err(self.unavailable(failure.why())),
            }
        }
    }

    /// Alternates probes with the request. If only the request keeps failing, its text is the cause.
    /// An overloaded server may answer a small request, so the probe is a real one, or as large.
    async fn retry_between_probes(
        &self,
        route: &str,
        body: &Value,
        failure: RequestError,
    ) -> Result<Value, PolicyError> {
        let earlier = self.last_answered.lock().await.clone().filter(|it| it.0 == route);
        let control = earlier.map_or_else(|| request::as_control_of_same_size(body), |it| it.1);
        let timeout = self.config.timeout();
        let _permit = self.queue.acquire().await;
        for _ in 0..PROBE_ROUNDS {
            if self.post(route, &control, timeout).await.is_err() {
                return Err(self.unavailable(failure.why()));
            }
            self.queue.record_success();
            match self.post(route, body, timeout).await {
                Ok(response) => return Ok(response),
                Err(again) if again.is_server_error() => {}
                Err(other) => return Err(self.unavailable(other.why())),
            }
        }
        Err(PolicyError::Provoked(
            self.error_message(&format!("{} for this text, and not for others", failure.why())),
        ))
    }

    fn check_grammar(
        &self,
        completion: &Completion,
        sampling: &Sampling,
    ) -> Result<(), PolicyError> {
        let text = completion.message.text();
        // A server does not say whether a stop string ended the reply.
        let whole = completion.finish == Finish::Stop && sampling.stop.is_empty();
        let calls_tools = completion.message.extra.contains_key("tool_calls");
        match &sampling.grammar {
            Some(grammar) if !calls_tools && grammar::violates(grammar, &text, whole) => {
                Err(self.unavailable(&format!(
                    "does not hold replies to the grammar (it wrote `{}`); use a server that does, such as vLLM, or \
                     remove `grammar`",
                    self.endpoint.quote(&text)
                )))
            }
            _ => Ok(()),
        }
    }

    fn error_message(&self, why: &str) -> String {
        format!("the server at {} {why}", self.endpoint.base)
    }

    fn unavailable(&self, why: &str) -> PolicyError {
        PolicyError::Unavailable(self.error_message(why))
    }

    fn probe_timeout(&self) -> Duration {
        self.config.timeout().min(PROBE_TIMEOUT)
    }
}

#[async_trait::async_trait]
impl Policy for Server {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let queued_at = Instant::now();
        let sampling = request.sampling.for_turn(request.turn);
        let served = self.served(self.config.retries(), queued_at).await;
        let served = served.map_err(|failure| self.unavailable(failure.why()))?;
        let draft = RequestBody::new(&request, &sampling, served, &self.config)?;
        let most = sampling.max_total_tokens.map_or(usize::MAX, |most| most.get());
        let mut budget = sampling.max_new_tokens.get().min(most);
        let mut counted = None;
        // Only the server can count the prompt, so the budget shrinks once it has.
        loop {
            let completed = self.complete(&draft, budget, queued_at).await?;
            let ContextOverflow { tokens, limit, exact } = match completed {
                Ok(response) if reply::ending(&response) == Ending::Filtered => {
                    return Err(PolicyError::Refused(self.error_message("filtered the reply out")));
                }
                Ok(response) => {
                    let completion = reply::completion(&response, &sampling);
                    let tokens = completion.prompt_tokens;
                    if tokens + completion.token_count.clamp(1, budget) <= most {
                        return self.check_grammar(&completion, &sampling).map(|()| completion);
                    }
                    ContextOverflow { tokens, limit: most, exact: true }
                }
                Err(overflow) => overflow,
            };
            // A request for one token tells whether the prompt fits, and how long it is.
            if !exact && counted.is_none() && budget > 1 {
                match self.complete(&draft, 1, queued_at).await? {
                    Ok(response) => {
                        counted = Some(reply::completion(&response, &sampling).prompt_tokens)
                    }
                    Err(ContextOverflow { tokens, limit, .. }) => {
                        return Err(PolicyError::ContextFull { tokens, limit });
                    }
                }
            }
            let known = if exact { Some(tokens) } else { counted.filter(|&it| it > 0) };
            let room = known.filter(|_| limit > 0).map(|tokens| limit.saturating_sub(tokens));
            budget = room.filter(|&room| room < budget).unwrap_or(budget / 2);
            if budget == 0 {
                return Err(PolicyError::ContextFull { tokens, limit });
            }
        }
    }
}
