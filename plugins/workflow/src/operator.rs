//! The twelve operators, and the parts that they play.

use std::fmt;

use roundpen_template::Text;
use serde::{Deserialize, Serialize};

use crate::wording as w;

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
    pub fn purpose(self) -> &'static Text {
        match self {
            Plan => w::PLAN_PURPOSE,
            Decompose => w::DECOMPOSE_PURPOSE,
            Custom => w::CUSTOM_PURPOSE,
            AnswerGenerate => w::ANSWER_GENERATE_PURPOSE,
            Programmer => w::PROGRAMMER_PURPOSE,
            Test => w::TEST_PURPOSE,
            Review => w::REVIEW_PURPOSE,
            Verify => w::VERIFY_PURPOSE,
            Revise => w::REVISE_PURPOSE,
            ScEnsemble => w::SC_ENSEMBLE_PURPOSE,
            Aggregate => w::AGGREGATE_PURPOSE,
            Format => w::FORMAT_PURPOSE,
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
