//! A warning, and the episodes behind it.

use serde::Serialize;

/// What a warning is about. [`WarningKind::title`] says it in words.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum WarningKind {
    NoGradient,
    CutOff,
    Unscored,
    UnscoredInEval,
    SamplerGap,
    Unfilled,
    TooShort,
    SkippedUpdate,
    SkippedSequences,
    EvalFalls,
}

impl WarningKind {
    /// Its name in the manual.
    pub fn title(self) -> &'static str {
        match self {
            Self::NoGradient => "no group gives a gradient",
            Self::CutOff => "most replies are cut off",
            Self::Unscored => "many episodes are not scored",
            Self::UnscoredInEval => "many episodes of an eval set are not scored",
            Self::SamplerGap => "sampler and trainer disagree",
            Self::Unfilled => "refilling reached its cap",
            Self::TooShort => "many episodes are too short",
            Self::SkippedUpdate => "an update was skipped",
            Self::SkippedSequences => "sequences were skipped",
            Self::EvalFalls => "reward holds or rises while eval falls",
        }
    }
}

/// A sign of trouble at one step.
#[derive(Clone, Debug, Serialize)]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// The step that triggered it.
    pub step: u64,
    /// The eval set that it is about, if any.
    pub set: Option<String>,
    /// What was observed, with the numbers.
    pub finding: String,
    /// What to do about it.
    pub remedy: &'static str,
    /// The metrics that show it.
    pub metrics: Vec<String>,
    /// The episodes to read.
    pub evidence: Vec<Evidence>,
}

/// A filter that selects episodes. The field names are those of the viewer's filters.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Evidence {
    /// Describes the episodes to the user.
    pub label: &'static str,
    /// The first step.
    pub from: u64,
    /// The last step.
    pub to: u64,
    /// `train`, or an eval set.
    pub split: String,
    /// An outcome, or `error` for all that ended with one.
    pub outcome: Option<&'static str>,
    /// Why training left them out.
    pub dropped: Option<&'static str>,
    /// `length` for those with a reply that was cut off.
    pub finish: Option<&'static str>,
    /// Which to read first.
    pub sort: Option<SortBy>,
}

/// An order of episodes.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SortBy {
    /// The highest reward first.
    Best,
    /// The lowest reward first.
    Worst,
    /// The most sampled tokens first.
    Longest,
}

impl Evidence {
    pub(crate) fn trained(label: &'static str, step: u64) -> Self {
        Self { label, from: step, to: step, split: "train".into(), ..Self::default() }
    }
}

impl Warning {
    /// A warning about a training step, based on one metric.
    pub(crate) fn new(
        kind: WarningKind,
        metric: &str,
        finding: String,
        remedy: &'static str,
        evidence: Evidence,
    ) -> Self {
        let (step, metrics) = (evidence.to, vec![metric.into()]);
        Self { kind, step, set: None, finding, remedy, metrics, evidence: vec![evidence] }
    }
}
