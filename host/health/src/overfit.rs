//! Reward rises while eval falls. Both must move by more than their noise.

use std::collections::BTreeMap;

use crate::line::Line;
use crate::{Evidence, Kind, Order, Warning};

const STANDARD_ERRORS: f64 = 2.0;
/// As a share of the best score. On a large set, even a fall that matters to nobody is beyond noise.
const LEAST_FALL: f64 = 0.05;
/// The reward at an evaluation is the mean over at most so many steps on a side.
const MAX_REACH: u64 = 10;

#[derive(Default)]
pub(crate) struct Trends {
    rewards: BTreeMap<u64, f64>,
    /// The best so far, by the full name of the metric.
    best: BTreeMap<String, Score>,
}

#[derive(Clone, Copy)]
struct Score {
    step: u64,
    mean: f64,
    /// The square of its standard error.
    variance: f64,
}

struct Rise {
    before: f64,
    after: f64,
    /// The first of the steps that `after` is the mean of.
    from: u64,
}

impl Trends {
    /// Each set is judged by itself, since one that is forgotten can hide in the overall score.
    pub fn observe(&mut self, line: Line<'_>) -> Vec<Warning> {
        self.rewards.extend(line.get("reward").map(|reward| (line.step, reward)));
        let mut sets: Vec<_> = line.eval_sets().map(|(name, set)| (Some(name), set)).collect();
        if sets.is_empty() {
            sets.push((None, line.eval()));
        }
        let judge = |(name, set)| {
            let [correct, reward] = ["correct", "reward"].map(|it| self.judge(name, set, it));
            correct.or(reward)
        };
        sets.into_iter().filter_map(judge).collect()
    }

    fn judge(&mut self, name: Option<&str>, set: Line<'_>, score: &str) -> Option<Warning> {
        let variance =
            set.count(&format!("{score}_std")).powi(2) / set.count("graded_tasks").max(1.0);
        let (now, metric) =
            (Score { step: set.step, mean: set.get(score)?, variance }, set.full_name(score));
        let best = self.best.entry(metric.clone()).or_insert(now);
        if now.mean > best.mean {
            *best = now;
        }
        let best = *best;
        let noise = STANDARD_ERRORS * (best.variance + now.variance).sqrt();
        if best.mean - now.mean <= noise.max(LEAST_FALL * best.mean.abs()) {
            return None;
        }
        let Rise { before, after, from } = self.rise(best.step, now.step)?;
        let paid = Evidence::trained("the best-paid episodes of training", now.step);
        let mut evidence = vec![Evidence { from, sort: Some(Order::Best), ..paid }];
        evidence.extend(name.map(|name| Evidence {
            split: name.into(),
            sort: Some(Order::Worst),
            ..Evidence::trained("the worst episodes of the evaluation", now.step)
        }));
        Some(Warning {
            kind: Kind::EvalFalls,
            step: now.step,
            set: name.map(Into::into),
            finding: format!(
                "reward rises while eval falls: from step {} to {}, the smoothed `reward` went from {before:.3} to {after:.3}, and `{metric}` from {:.3} to {:.3}",
                best.step, now.step, best.mean, now.mean
            ),
            remedy: "the model may be gaming a reward or overfitting, so read the best-paid episodes, try `roundpen audit`, or use more tasks",
            metrics: vec!["reward".into(), metric],
            evidence,
        })
    }

    /// How the training reward rose between two evaluations, if it clearly did.
    fn rise(&self, first: u64, last: u64) -> Option<Rise> {
        let reach = (last.saturating_sub(first) / 2).min(MAX_REACH);
        if reach == 0 {
            return None;
        }
        let between = |from: u64, to: u64| -> Vec<f64> {
            self.rewards.range(from..=to).map(|(_, &reward)| reward).collect()
        };
        let (start, from) = ((first + 1).saturating_sub(reach), last - reach + 1);
        let (early, late) = (between(start, first + reach), between(from, last));
        if early.len() < 2 || late.len() < 2 {
            return None;
        }
        // Differences of neighbours measure a step's noise, and leave most of the trend out. The
        // largest may be the very step at which a trick was found.
        let pairs = early.windows(2).chain(late.windows(2));
        let mut jumps: Vec<_> = pairs.map(|it| (it[1] - it[0]).powi(2)).collect();
        jumps.sort_by(f64::total_cmp);
        let variance = mean(&jumps[..jumps.len() - 1]) / 2.0;
        let error = (variance / early.len() as f64 + variance / late.len() as f64).sqrt();
        let (before, after) = (mean(&early), mean(&late));
        let rounding = 1e-9 * before.abs();
        (after - before > STANDARD_ERRORS * error + rounding).then_some(Rise {
            before,
            after,
            from,
        })
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
