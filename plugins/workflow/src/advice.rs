//! What the policy is advised to do after a run. Nothing enforces it.

use std::fmt;

use crate::graph::Graph;
use crate::operator::Operator::{self, *};
use crate::run::Flow;
use crate::task::Kind;

const MAX_ANSWER_CHARS: usize = 50;

pub struct Advice {
    /// What to add, in the DSL. `None` is to finish.
    pub add: Option<String>,
    reason: &'static str,
}

fn add(operator: Operator, reason: &'static str) -> Advice {
    Advice { add: Some(operator.to_string()), reason }
}

pub fn advise(graph: &Graph, flow: &Flow, kind: Kind) -> Advice {
    let programs = matches!(kind, Kind::Math | Kind::Code);
    let failed = flow.input.check.as_ref().filter(|check| !check.passed);
    let last = flow.last.unwrap_or(Plan);
    let finish = |reason| Advice { add: None, reason };
    if flow.error.is_some() {
        add(if programs { Programmer } else { Revise }, "The last step failed.")
    } else if kind == Kind::Code && failed.is_some_and(|check| check.by == Test) {
        Advice { add: Some("Test ? Programmer : done".into()), reason: "The tests failed." }
    } else if last.is_planner() || !graph.operators().any(Operator::is_solver) {
        add(if programs { Programmer } else { Custom }, "Nothing solves the problem yet.")
    } else if flow.input.outputs.len() > 1 {
        add(
            if kind == Kind::Math { ScEnsemble } else { Aggregate },
            "The parallel results are not merged.",
        )
    } else if last == Format {
        let is_bare =
            !flow.text().contains('\n') && flow.text().chars().count() <= MAX_ANSWER_CHARS;
        match is_bare || flow.input.code.is_some() {
            true => finish("The answer is ready."),
            false => add(Revise, "The answer is still too long."),
        }
    } else if !last.is_checker() {
        let checker = match kind {
            Kind::Math => Verify,
            Kind::Code => Test,
            _ => Review,
        };
        add(checker, "The solution is not checked.")
    } else if failed.is_some_and(|check| check.by == Verify && !check.corrects) {
        add(Revise, "Verify failed, and has no confident correction.")
    } else if graph.operators().any(|operator| operator == Format) {
        finish("The answer is checked and formatted.")
    } else {
        add(Format, "The solution is checked.")
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let next = self.add.as_ref().map_or("FINISH".into(), |what| format!("ADD:{what}"));
        write!(
            f,
            "[BLOCK_FINISH]={}\n[NEXT]={next}\n[REASON]={}",
            u8::from(self.add.is_some()),
            self.reason
        )
    }
}
