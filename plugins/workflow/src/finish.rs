//! Why a workflow may not be finished yet.

use crate::operator::Operator;
use crate::settings::Settings;
use crate::task::{Kind, Task};
use crate::text::{join, words};
use crate::usage::UsedOperators;

const MAX_ANSWER_CHARS: usize = 60;
const STEP_WORDS: [&str; 5] = ["step", "steps", "firstly", "therefore", "finally"];

/// The first rule that the graph breaks.
pub fn graph_refusal(
    usage: &UsedOperators<'_>,
    task: &Task,
    settings: &Settings,
) -> Option<String> {
    let has = |wanted| usage.has(|operator| operator == wanted);
    let least = settings.least_operators();
    let why = if usage.graph.nodes.is_empty() {
        "The workflow is empty.".into()
    } else if usage.count() < least {
        format!("The workflow needs at least {least} operators, and has {}.", usage.count())
    } else if settings.require_structure && !usage.has_structure() {
        "The workflow needs a parallel block, a conditional or a loop.".into()
    } else if settings.require_checker && !usage.has(Operator::is_solver) {
        "The workflow needs a solver: Custom, Programmer, AnswerGenerate, Aggregate or Revise."
            .into()
    } else if settings.require_checker && !usage.has(Operator::is_checker) {
        "The workflow needs a checker: Verify, Test or Review.".into()
    } else if settings.require_checker && task.has_tests() && !has(Operator::Test) {
        "The task has tests, so the workflow needs Test.".into()
    } else if task.kind == Kind::Code && !has(Operator::Programmer) && !has(Operator::Test) {
        "A coding task needs Programmer or Test.".into()
    } else {
        return None;
    };
    let unused = join(usage.unused().map(|place| usage.graph.label(place)), ", ");
    Some(if unused.is_empty() {
        why
    } else {
        format!("{why} These have no effect, and do not count: {unused}.")
    })
}

/// The last rule, for a workflow without Format.
pub fn output_refusal(output: &str) -> Option<String> {
    let lower = output.to_lowercase();
    let has = |wanted: &str| words(&lower).any(|word| word == wanted);
    let is_steps = STEP_WORDS.into_iter().any(has)
        || (has("first") && has("then"))
        || lower.starts_with("1. ");
    (is_steps || output.contains('\n') || output.chars().count() > MAX_ANSWER_CHARS)
        .then(|| "The last output is not a bare answer. Add Format.".into())
}
