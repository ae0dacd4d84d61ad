//! Which episodes are wanted, and in what order.

use serde::Deserialize;

use super::text::{Search, SearchScope};
use super::{EpisodeEntry, Hit};

/// An absent field matches everything.
#[derive(Default, Deserialize)]
pub(crate) struct TraceFilter {
    from: Option<u64>,
    to: Option<u64>,
    /// `train`, an eval set, or `eval` for all of those.
    split: Option<String>,
    env: Option<String>,
    source: Option<String>,
    pub task_id: Option<String>,
    group: Option<u32>,
    sample: Option<u32>,
    /// An outcome, or `error` for all that ended with one.
    outcome: Option<String>,
    /// A reason, `any`, or `none` for the episodes that were trained on.
    dropped: Option<String>,
    finish: Option<FinishFilter>,
    /// Bounds of the reward.
    min: Option<f64>,
    max: Option<f64>,
    text: Option<String>,
    #[serde(default, rename = "in")]
    scope: SearchScope,
    #[serde(default)]
    sort: SortOrder,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum FinishFilter {
    Stop,
    Length,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SortOrder {
    #[default]
    Oldest,
    Newest,
    Best,
    Worst,
    Advantage,
    Longest,
}

impl TraceFilter {
    pub(super) fn has_step(&self, step: u64) -> bool {
        (self.from.unwrap_or(0)..=self.to.unwrap_or(u64::MAX)).contains(&step)
    }

    /// Whether it names one group.
    pub fn selects_one_group(&self) -> bool {
        self.from.is_some() && self.from == self.to && self.split.is_some() && self.group.is_some()
    }

    /// Checks every field except `text`.
    pub(super) fn matches(&self, entry: &EpisodeEntry) -> bool {
        let is =
            |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|it| it == found);
        let has_outcome = match self.outcome.as_deref() {
            Some("error") => entry.error.is_some(),
            _ => is(&self.outcome, &entry.outcome),
        };
        let matches_dropped = match self.dropped.as_deref() {
            None => true,
            Some("any") => entry.dropped.is_some(),
            Some("none") => entry.dropped.is_none() && entry.advantage.is_some(),
            why => entry.dropped.as_deref() == why,
        };
        let is_in_split = match self.split.as_deref() {
            // A group number is unique only within one set, which may itself be called `eval`.
            Some("eval") if self.group.is_none() => &*entry.split != "train",
            _ => is(&self.split, &entry.split),
        };
        has_outcome
            && self.has_step(entry.step)
            && matches_dropped
            && is_in_split
            && is(&self.env, &entry.env)
            && is(&self.source, entry.source.as_deref().unwrap_or_default())
            && is(&self.task_id, &entry.task_id)
            && self.group.is_none_or(|it| it == entry.group)
            && self.sample.is_none_or(|it| it == entry.sample)
            && self.finish.is_none_or(|it| (it == FinishFilter::Length) == entry.is_cut_off)
            && self.min.is_none_or(|min| entry.reward.is_some_and(|it| it >= min))
            && self.max.is_none_or(|max| entry.reward.is_some_and(|it| it <= max))
    }

    pub(super) fn search(&self) -> Option<Search> {
        self.text.as_deref().filter(|text| !text.is_empty()).map(|it| Search::new(it, self.scope))
    }

    /// Ties stay in the order of play. Episodes without the sort key come last.
    pub fn sort(&self, hits: &mut [Hit]) {
        let sort_key: fn(&EpisodeEntry) -> Option<f64> = match self.sort {
            SortOrder::Oldest => return,
            SortOrder::Newest => |it| Some(it.step as f64),
            SortOrder::Best => |it| it.reward,
            SortOrder::Worst => |it| it.reward.map(|reward| -reward),
            SortOrder::Advantage => |it| it.advantage,
            SortOrder::Longest => |it| Some(it.tokens.into()),
        };
        let of = |hit: &Hit| sort_key(&hit.entry).unwrap_or(f64::NEG_INFINITY);
        hits.sort_by(|one, other| of(other).total_cmp(&of(one)));
    }
}
