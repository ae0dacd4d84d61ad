//! One step's requests to the executor, and the fields of its replies.

use roundpen_sdk::llm::Sampling;
use roundpen_sdk::{Fault, Result};

use super::Runner;
use super::flow::{Check, Effect, Input, Output};
use super::interleave::yield_now;
use crate::host::{EXECUTOR, Host};
use crate::operator::Operator;
use crate::text::{clip, join, paragraphs};

const CANDIDATE_CHARS: usize = 2000;

/// Why a step ended early.
pub enum StepError {
    /// The step's own error, after which the workflow goes on.
    Error(String),
    /// It ends the episode.
    Fault(Fault),
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Rejected(why) => Self::Error(format!("the executor refused the request: {why}")),
            other => Self::Fault(other),
        }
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

    /// Sends the job, the node's prompt, the problem, `material`, and the form of the reply.
    pub async fn ask(&self, job: &str, material: &str, form: &str) -> StepResult<Answer> {
        let Runner { host, settings, task, .. } = self.runner;
        let prompt =
            self.prompt.map(|prompt| format!("Instruction:\n{prompt}")).unwrap_or_default();
        let problem = format!("Problem:\n{}", task.problem());
        let mut sampling = Sampling::default();
        sampling.max_new_tokens = Some(settings.executor_tokens);
        let call =
            host.start(EXECUTOR, &paragraphs([job, &prompt, &problem, material, form]), &sampling)?;
        yield_now().await;
        let reply = host.wait(call)?;
        let cut_off = reply.extra.get("finish").is_some_and(|finish| finish == "length");
        match Some(reply.answer()).filter(|said| !said.trim().is_empty()) {
            Some(said) => Ok(Answer {
                text: said.trim_end().trim_start_matches(['\r', '\n']).into(),
                cut_off,
            }),
            None => Err(StepError::Error("the executor's reply is empty".into())),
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

    /// The previous output, as the executor is shown it.
    pub fn previous(&self) -> String {
        match (&self.input.outputs[..], &self.input.failure) {
            ([], None) => String::new(),
            ([], Some(why)) => format!("The previous step failed:\n{why}"),
            ([only], _) => format!("Output of the previous step:\n{}", only.text),
            _ => self.candidates(usize::MAX),
        }
    }

    /// The same, with the feedback of a check that it failed. Revise gets that of any check.
    pub fn previous_with_feedback(&self) -> String {
        let check = self
            .input
            .check
            .as_ref()
            .filter(|check| !check.passed || self.operator == Operator::Revise);
        let feedback =
            check.map(|check| format!("Feedback from {}:\n{}", check.by, check.feedback));
        paragraphs([self.previous().as_str(), feedback.as_deref().unwrap_or_default()])
    }

    pub fn short_candidates(&self) -> String {
        self.candidates(CANDIDATE_CHARS)
    }

    fn candidates(&self, most: usize) -> String {
        let lettered = ('A'..).zip(&self.input.outputs);
        join(
            lettered.map(|(letter, output)| {
                format!("Candidate {letter}:\n{}", clip(&output.text, most))
            }),
            "\n\n",
        )
    }
}
