//! A model on a server, and who answers for each way that a call can fail.

use std::time::Duration;

use anyhow::{Result, bail};
use roundpen_core::config::suggest;
use roundpen_core::{Completion, Finish, Outage, Policy, PolicyError, Request, Sampling};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::complaint::Overflow;
use crate::endpoint::{Endpoint, Fault};
use crate::gate::{Errand, Gate};
use crate::models::Served;
use crate::request::{Dialect, Draft};
use crate::{ServerConfig, grammar, reply, request};

/// For requests that take a healthy server no time.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// So many harmless requests must pass between the failures of one. A flaky server seldom does that.
const CONTROLS: usize = 4;

/// A model on an OpenAI-compatible server. All who share it share its queue.
pub struct Server {
    config: ServerConfig,
    endpoint: Endpoint,
    gate: Gate,
    dialect: Dialect,
    served: tokio::sync::OnceCell<Served>,
}

impl Server {
    /// Checks the settings and reads the key, without using the network.
    pub fn new(config: &ServerConfig) -> Result<Self> {
        config.check_ranges()?;
        Ok(Self {
            config: config.clone(),
            endpoint: Endpoint::new(config)?,
            gate: Gate::new(config.concurrency()),
            dialect: Dialect::default(),
            served: tokio::sync::OnceCell::new(),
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
        let failed = |fault: Fault| match fault {
            Fault::Passing { .. } => {
                Outage(self.says(&format!("{}; start it, or check `url`", fault.why()))).into()
            }
            _ => anyhow::anyhow!(self.says(fault.why())),
        };
        let retries = self.config.retries().min(2);
        let Served { model, listed, .. } =
            self.served(retries, Instant::now()).await.map_err(failed)?;
        let Some(model) = model.as_ref().filter(|it| !listed.is_empty() && !listed.contains(it))
        else {
            return Ok(());
        };
        // Services with many models also take aliases and deployments that they do not list.
        if listed.len() > 1 {
            let body = json!({"model": model, "messages": [{"role": "user"}], "max_tokens": 1});
            let body = request::harmless(&body);
            let ask = Ask { server: self, route: "chat/completions", body: &body };
            match self.gate.run(&ask, retries, Instant::now()).await {
                Ok(_) => return Ok(()),
                Err(Fault::Objection { complaint, .. }) if complaint.names("max_tokens") => {
                    return Ok(());
                }
                Err(fault @ Fault::Passing { .. }) => return Err(failed(fault)),
                Err(_) => {}
            }
        }
        let remedy = self.endpoint.quote(&suggest(model, listed.iter().map(String::as_str)));
        bail!(self.says(&format!("has no model `{model}`; {remedy}")))
    }

    async fn served(&self, retries: u32, came: Instant) -> Result<&Served, Fault> {
        let find = async || {
            let list = self.gate.run(&List(self), retries, came).await?;
            Served::choose(self.config.model.as_deref(), &list)
                .map_err(|why| Fault::Lasting { why, status: None })
        };
        self.served.get_or_try_init(find).await
    }

    /// A reply within `budget`, or the lengths that leave no room for that.
    async fn ask(
        &self,
        draft: &Draft,
        budget: usize,
        came: Instant,
    ) -> Result<Result<Value, Overflow>, PolicyError> {
        let send = async |body: &Value| {
            let ask = Ask { server: self, route: draft.route, body };
            self.gate.run(&ask, self.config.retries(), came).await
        };
        loop {
            let body = draft.body(budget, &self.dialect);
            let (why, complaint) = match send(&body).await {
                Ok(answer) => return Ok(Ok(answer)),
                Err(Fault::Objection { why, complaint }) => (why, complaint),
                Err(fault) if fault.may_be_provoked() => {
                    return self.retry_beside_control(draft.route, &body, fault).await.map(Ok);
                }
                Err(fault) => return Err(self.unavailable(fault.why())),
            };
            if let Some(overflow) = complaint.overflow() {
                return Ok(Err(overflow));
            }
            // The wording cannot be trusted to say whose fault it is: it may quote the prompt.
            let control = match complaint.is_filter() {
                true => Ok(Value::Null),
                false => send(&request::harmless(&body)).await,
            };
            match control {
                Ok(_) => return Err(PolicyError::Refused(self.says(&why))),
                Err(Fault::Objection { complaint, .. })
                    if self.dialect.learn(&complaint, &body) => {}
                Err(Fault::Objection { why, .. }) => {
                    return Err(self.unavailable(&format!(
                        "{why}, whatever the prompt; check the model's name, the sampling settings and `body`"
                    )));
                }
                Err(fault) => return Err(self.unavailable(fault.why())),
            }
        }
    }

    /// A request that fails each time, right after a harmless one has passed, is to blame itself.
    async fn retry_beside_control(
        &self,
        route: &str,
        body: &Value,
        fault: Fault,
    ) -> Result<Value, PolicyError> {
        let (control, timeout) = (request::brief(body), self.config.timeout());
        let ask = Ask { server: self, route, body };
        let _place = self.gate.place().await;
        for _ in 0..CONTROLS {
            if ask.send(&control, self.probe_timeout()).await.is_err() {
                return Err(self.unavailable(fault.why()));
            }
            self.gate.answered();
            match ask.send(body, timeout).await {
                Ok(answer) => return Ok(answer),
                Err(again) if again.may_be_provoked() => {}
                Err(other) => return Err(self.unavailable(other.why())),
            }
        }
        Err(PolicyError::Provoked(
            self.says(&format!("{} for this text, and not for others", fault.why())),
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
            Some(grammar) if !calls_tools && grammar::is_broken(grammar, &text, whole) => {
                Err(self.unavailable(&format!(
                    "does not hold replies to the grammar (it wrote `{}`); use a server that does, such as vLLM, or \
                     remove `grammar`",
                    self.endpoint.quote(&text)
                )))
            }
            _ => Ok(()),
        }
    }

    fn says(&self, why: &str) -> String {
        format!("the server at {} {why}", self.endpoint.base)
    }

    fn unavailable(&self, why: &str) -> PolicyError {
        PolicyError::Unavailable(self.says(why))
    }

    fn probe_timeout(&self) -> Duration {
        self.config.timeout().min(PROBE_TIMEOUT)
    }
}

#[async_trait::async_trait]
impl Policy for Server {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let came = Instant::now();
        let sampling = request.sampling.for_turn(request.turn);
        let served = self.served(self.config.retries(), came).await;
        let served = served.map_err(|fault| self.unavailable(fault.why()))?;
        let draft = Draft::new(&request, &sampling, served, &self.config)?;
        let most = sampling.max_total_tokens.map_or(usize::MAX, |most| most.get());
        let mut budget = sampling.max_new_tokens.get().min(most);
        // Only the server can count the prompt, so the budget shrinks once it has.
        loop {
            let Overflow { tokens, limit, exact } = match self.ask(&draft, budget, came).await? {
                Ok(answer) if reply::is_filtered(&answer) => {
                    return Err(PolicyError::Refused(self.says("filtered the reply out")));
                }
                Ok(answer) => {
                    let completion = reply::completion(&answer, &sampling);
                    let tokens = completion.prompt_tokens;
                    if tokens + completion.token_count.clamp(1, budget) <= most {
                        return self.check_grammar(&completion, &sampling).map(|()| completion);
                    }
                    Overflow { tokens, limit: most, exact: true }
                }
                Err(overflow) => overflow,
            };
            let room = if tokens == 0 { 0 } else { limit.saturating_sub(tokens) };
            budget = if exact && room < budget { room } else { room.min(budget / 2) };
            if budget == 0 {
                return Err(PolicyError::ContextFull { tokens, limit });
            }
        }
    }
}

/// Asks for a reply.
struct Ask<'a> {
    server: &'a Server,
    route: &'a str,
    body: &'a Value,
}

impl Ask<'_> {
    async fn send(&self, body: &Value, timeout: Duration) -> Result<Value, Fault> {
        let endpoint = &self.server.endpoint;
        match endpoint.send(self.route, Some(body), timeout).await? {
            answer if reply::is_whole(&answer) => Ok(answer),
            answer => Err(Fault::broken(format!(
                "answers without a reply ({})",
                endpoint.quote(&answer.to_string())
            ))),
        }
    }
}

#[async_trait::async_trait]
impl Errand for Ask<'_> {
    async fn attempt(&self) -> Result<Value, Fault> {
        self.send(self.body, self.server.config.timeout()).await
    }

    async fn server_lives(&self) -> bool {
        let answer = self.send(&request::brief(self.body), self.server.probe_timeout()).await;
        !matches!(answer, Err(Fault::Passing { .. }))
    }
}

/// Asks for the list of models, which is null if the server has none for us.
struct List<'a>(&'a Server);

#[async_trait::async_trait]
impl Errand for List<'_> {
    async fn attempt(&self) -> Result<Value, Fault> {
        let endpoint = &self.0.endpoint;
        let fault = match endpoint.send("models", None, self.0.probe_timeout()).await {
            Ok(list) => return Ok(list),
            Err(fault) => fault,
        };
        let (Fault::Passing { status, .. } | Fault::Lasting { status, .. }) = &fault else {
            return Ok(Value::Null);
        };
        match status.map(|status| status.as_u16()) {
            // A key may be good for replies and not for the list.
            Some(403) if endpoint.key.is_some() => Ok(Value::Null),
            Some(404 | 405 | 500 | 501) => Ok(Value::Null),
            _ => Err(fault),
        }
    }

    async fn server_lives(&self) -> bool {
        false
    }
}
