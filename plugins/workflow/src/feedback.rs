//! What the policy is told about its last reply.

use crate::advice::Advice;
use crate::graph::Graph;
use crate::text::{clip, join, one_line};

const MAX_CHARS: usize = 800;
const RESULT_CHARS: usize = 300;
const ERROR_CHARS: usize = 500;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Status {
    Success,
    Failed,
    Pending,
}

pub struct Feedback {
    pub status: Status,
    pub message: String,
    pub advice: Option<Advice>,
    /// What the run gave, or why it failed.
    pub outcome: Option<Result<String, String>>,
    /// The verdict on the result, with the checker's name.
    pub check: Option<String>,
    pub hint: Option<String>,
}

pub fn statistics(graph: &Graph) -> String {
    let mut operators: Vec<_> = graph.operators().collect();
    operators.sort_unstable();
    let counts =
        operators.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0]));
    match operators.len() {
        0 => "0 operators".into(),
        total => format!("{total} in all ({})", join(counts, ", ")),
    }
}

impl Feedback {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            advice: None,
            outcome: None,
            check: None,
            hint: None,
        }
    }

    /// Fields that the turn also shows elsewhere come last, so that truncation removes them first.
    pub fn render(&self, graph: &Graph, round: &str) -> String {
        let outcome = self.outcome.as_ref().map(|outcome| match outcome {
            Ok(result) => ("Result", clip(result, RESULT_CHARS)),
            Err(error) => ("Error", clip(error, ERROR_CHARS)),
        });
        let fields = [
            Some(("Status", format!("{:?}", self.status))),
            Some(("Message", self.message.clone())),
            outcome,
            self.check.as_ref().map(|check| ("Check", clip(check, RESULT_CHARS / 2))),
            self.hint.clone().map(|hint| ("Hint", hint)),
            Some(("Round", round.into())),
            Some(("Current DSL", graph.to_string())),
            Some(("Workflow Nodes", graph.listing())),
            Some(("Statistics", statistics(graph))),
        ];
        // On one line and without our tag, the executor's text cannot pose as feedback.
        let lines = fields.into_iter().flatten().map(|(label, value)| {
            format!("[{label}]: {}", escape_feedback_tags(&one_line(&value)))
        });
        let lines = self
            .advice
            .iter()
            .map(Advice::to_string)
            .chain(lines.filter(|line| !has_action_tag(line)));
        format!("<feedback>\n{}\n</feedback>", clip(&join(lines, "\n"), MAX_CHARS))
    }

    /// At most one short line.
    pub fn brief(&self) -> Option<String> {
        match (&self.advice, self.status) {
            (Some(advice), _) => {
                Some(format!("Advice: {}", advice.add.as_deref().unwrap_or("finish")))
            }
            (None, Status::Failed) => {
                Some(format!("Refused: {}", clip(&one_line(&self.message), 80)))
            }
            (None, _) => None,
        }
    }
}

fn escape_feedback_tags(text: &str) -> String {
    let mut text = text.to_owned();
    for (at, _) in text.to_ascii_lowercase().match_indices("feedback>") {
        let bracket = at + "feedback".len();
        text.replace_range(bracket..=bracket, ")");
    }
    text
}

/// The policy would copy such a line.
fn has_action_tag(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["<action>", "</action>", "[action]", "[/action]"].iter().any(|tag| line.contains(tag))
}
