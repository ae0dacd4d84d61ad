//! The twelve operators, and the parts that they play.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Operator {
    Plan,
    Decompose,
    Custom,
    AnswerGenerate,
    Programmer,
    Test,
    Review,
    Verify,
    Revise,
    ScEnsemble,
    Aggregate,
    Format,
}

use Operator::*;

impl Operator {
    pub const ALL: [Self; 12] = [
        Plan,
        Decompose,
        Custom,
        AnswerGenerate,
        Programmer,
        Test,
        Review,
        Verify,
        Revise,
        ScEnsemble,
        Aggregate,
        Format,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operator| operator.to_string() == name)
    }

    /// It sees the problem alone, and so drops all that came before it.
    pub fn is_planner(self) -> bool {
        matches!(self, Plan | Decompose)
    }

    pub fn is_solver(self) -> bool {
        matches!(self, Custom | Programmer | AnswerGenerate | Aggregate | Revise)
    }

    pub fn is_checker(self) -> bool {
        matches!(self, Verify | Test | Review)
    }

    pub fn is_merger(self) -> bool {
        matches!(self, ScEnsemble | Aggregate)
    }

    /// As the policy is told it.
    pub fn purpose(self) -> &'static str {
        match self {
            Plan => "makes a strategy from the problem alone",
            Decompose => "splits the problem into 2 to 5 sub-problems",
            Custom => "does whatever its prompt says",
            AnswerGenerate => "reasons, and gives a minimal answer",
            Programmer => "writes Python and runs it",
            Test => "runs the tests on the code, and repairs it",
            Review => "looks for errors in the solution",
            Verify => "solves the problem again, and compares",
            Revise => "fixes the solution, given the last check's feedback",
            ScEnsemble => "picks the most consistent result of a parallel block",
            Aggregate => "chooses among the results of a parallel block",
            Format => "extracts the bare final answer",
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
