//! One step's requests to the executor, and the fields of its replies.

use roundpen_sdk::llm::Sampling;
use roundpen_sdk::{Fault, Result};
use roundpen_template::{Text, Values};

use super::Runner;
use super::flow::{Check, Effect, Input, Output};
use super::interleave::yield_now;
use crate::host::{EXECUTOR, Host, is_cut_off};
use crate::operator::Operator;
use crate::text::chat;
use crate::wording::{self as w, Wording};

/// Why a step ended early.
pub enum StepError {
    /// The step's own error, after which the workflow goes on.
    Error(String),
    /// Unless it is the executor's refusal, it ends the episode.
    Fault(Fault),
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub type StepResult<T> = std::result::Result<T, StepError>;

pub struct StepRun<'a, H> {
    pub runner: &'a Runner<H>,
    pub operator: Operator,
    pub prompt: Option<&'a str>,
    pub input: &'a Input,
}

/// The executor's reply, without its thinking.
pub struct Answer {
    pub text: String,
    cut_off: bool,
}

impl Answer {
    /// The last element of that name, and whether it is closed.
    fn element(&self, name: &str) -> Option<(&str, bool)> {
        let lower = self.text.to_ascii_lowercase();
        let (open, close) = (format!("<{name}>"), format!("</{name}>"));
        let end = lower.rfind(&close);
        let start = lower[..end.unwrap_or(lower.len())].rfind(&open)? + open.len();
        let content = &self.text[start..end.unwrap_or(lower.len())];
        Some((content, end.is_some())).filter(|_| !content.trim().is_empty())
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.element(name).map(|(content, _)| content.trim())
    }

    /// A field that is one word, in lower case.
    pub fn word(&self, name: &str) -> String {
        self.field(name)
            .unwrap_or_default()
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase()
    }

    /// A missing verdict fails.
    pub fn passes(&self, name: &str) -> bool {
        matches!(self.word(name).as_str(), "true" | "yes" | "1")
    }
}

impl<H: Host> StepRun<'_, H> {
    pub async fn run(&self) -> Result<Effect> {
        let error = match self.work().await {
            Ok(effect) => return Ok(effect),
            Err(StepError::Fault(Fault::Rejected(why))) => {
                self.wording().fill(w::EXECUTOR_REFUSED, &[("why", &why)])
            }
            Err(StepError::Fault(fault)) => return Err(fault),
            Err(StepError::Error(error)) => error,
        };
        let by = self.operator;
        let check = by.is_checker().then(|| Check {
            by,
            passed: false,
            feedback: error.clone(),
            corrects: false,
        });
        // A step that only refines a solution does not lose it by failing.
        let starts_anew = by.is_planner()
            || matches!(by, Operator::Custom | Operator::AnswerGenerate | Operator::Programmer);
        Ok(Effect { output: None, keeps_input: !starts_anew, check, error: Some(error) })
    }

    pub fn wording(&self) -> &Wording {
        &self.runner.settings.wording
    }

    /// `own` has the values that only this operator's request has.
    pub async fn ask(&self, request: &Text, own: &Values<'_>) -> StepResult<Answer> {
        let Runner { host, settings, .. } = self.runner;
        let request = chat(&self.wording().get(w::EXECUTOR_SYSTEM), self.request(request, own));
        let mut sampling = Sampling::default();
        sampling.max_new_tokens = Some(settings.executor_tokens);
        let call = host.start(EXECUTOR, request, &sampling)?;
        yield_now().await;
        let reply = host.wait(call)?;
        let cut_off = is_cut_off(&reply);
        match Some(reply.answer()).filter(|said| !said.trim().is_empty()) {
            Some(said) => Ok(Answer {
                text: said.trim_end().trim_start_matches(['\r', '\n']).into(),
                cut_off,
            }),
            None => Err(StepError::Error(self.wording().get(w::EXECUTOR_EMPTY))),
        }
    }

    /// A field of a reply as this step's output. Without that field it is the whole reply.
    pub fn output(&self, answer: &Answer, field: Option<&str>) -> Output {
        let (text, is_closed) =
            field.and_then(|name| answer.element(name)).unwrap_or((&answer.text, false));
        let coding = self.runner.task.code().filter(|_| !self.operator.is_planner());
        let code = coding.and_then(|code| code.source_among_prose(text.trim()));
        Output { text: text.trim().into(), code, cut_off: answer.cut_off && !is_closed }
    }
}
