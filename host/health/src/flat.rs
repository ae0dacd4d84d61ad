//! No group gives a gradient.

use std::collections::VecDeque;

use crate::line::Line;
use crate::{Evidence, Kind, Warning, step};

/// So many of the last steps are judged together.
const WINDOW: usize = 3;
const METRIC: &str = "frac_reward_zero_std";
const BY_RULES: [&str; 3] = ["dropped/too-short", "dropped/incomplete-group", "dropped/cut-off"];

#[derive(Default)]
pub(crate) struct Flatness {
    recent: VecDeque<Step>,
    pub ever_had_gradient: bool,
}

struct Step {
    number: u64,
    is_flat: bool,
    share_at_ceiling: f64,
}

impl Flatness {
    pub fn observe(&mut self, line: Line<'_>) -> Option<Warning> {
        let had_gradient = line.get(METRIC)? < 1.0;
        // Where plugins break or rules drop the episodes, equal rewards are not the cause.
        let dropped: f64 = BY_RULES.iter().map(|name| line.count(name)).sum();
        let has_other_cause = step::unscored(line).is_some() || 2.0 * dropped > line.episodes();
        self.ever_had_gradient |= had_gradient;
        self.recent.push_back(Step {
            number: line.step,
            is_flat: !had_gradient && !has_other_cause,
            share_at_ceiling: line.get("frac_reward_max").unwrap_or(line.count("correct")),
        });
        if self.recent.len() > WINDOW {
            self.recent.pop_front();
        }
        if !self.recent.iter().all(|step| step.is_flat) {
            return None;
        }
        let at_ceiling: f64 = self.recent.iter().map(|step| step.share_at_ceiling).sum();
        let remedy = match 2.0 * at_ceiling > self.recent.len() as f64 {
            // A model that has learned its task gives no gradient either, and that is no fault.
            true if self.ever_had_gradient => return None,
            true => "the model already solves these tasks, so use harder ones",
            false => {
                "use easier tasks or partial credit, or raise `train.group_size` or `sampling.temperature`"
            }
        };
        let finding = "no group gives a gradient, since all episodes of each got the same reward";
        let episodes = Evidence::trained("the episodes of these groups", line.step);
        let episodes = Evidence { from: self.recent[0].number, ..episodes };
        Some(Warning::new(Kind::NoGradient, METRIC, finding.into(), remedy, episodes))
    }
}
