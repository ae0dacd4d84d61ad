//! Eval falls by more than its noise, while the reward of training holds or rises.

use std::collections::BTreeMap;
use std::fmt;

use crate::line::Line;
use crate::{Evidence, Kind, Order, Warning};

/// By so many standard errors the second evaluation must fall. Later ones must fall further.
const EVAL_ERRORS: f64 = 2.5;
const REWARD_ERRORS: f64 = 2.0;
/// As a share of the earlier figure. On a large set, even a fall that matters to nobody is beyond noise.
const LEAST_FALL: f64 = 0.05;
/// The reward at an evaluation is the mean over at most so many steps on a side.
const MAX_REACH: u64 = 10;

#[derive(Default)]
pub(crate) struct Trends {
    rewards: BTreeMap<u64, f64>,
    /// The best so far and the number of evaluations, by the full name of the metric.
    best: BTreeMap<String, (Score, f64)>,
}

#[derive(Clone, Copy)]
struct Score {
    step: u64,
    mean: f64,
    /// The square of its standard error.
    variance: f64,
}

/// The mean reward of some steps.
struct Level {
    mean: f64,
    from: u64,
    to: u64,
}

impl fmt::Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.3} in steps {}–{}", self.mean, self.from, self.to)
    }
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
        let (best, count) = self.best.entry(metric.clone()).or_insert((now, 0.0));
        *count += 1.0;
        if now.mean > best.mean {
            *best = now;
        }
        // Each evaluation can differ by chance from any before it. The odds of each such pair are
        // divided so that those of a whole run, however long, stay about 1 in 100.
        let (best, divisor) = (*best, (*count * (*count - 1.0).powi(2) / 2.0).max(1.0));
        let errors = (EVAL_ERRORS.powi(2) + 2.0 * divisor.ln()).sqrt();
        let noise = errors * (best.variance + now.variance).sqrt();
        if best.mean - now.mean <= noise.max(LEAST_FALL * best.mean.abs()) {
            return None;
        }
        let [before, after] = self.unfallen_reward(best.step, now.step)?;
        let paid = Evidence::trained("the best-paid episodes of training", now.step);
        let mut evidence = vec![Evidence { from: after.from, sort: Some(Order::Best), ..paid }];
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
                "reward {} while eval falls: `{metric}` went from {:.3} at step {} to {:.3} at step {}, and the mean `reward` from {before} to {after}",
                if after.mean > before.mean + 5e-4 { "rises" } else { "holds" },
                best.mean,
                best.step,
                now.mean,
                now.step
            ),
            remedy: "the model may be gaming a reward or overfitting, so read the best-paid episodes, try `roundpen audit`, or use more tasks",
            metrics: vec!["reward".into(), metric],
            evidence,
        })
    }

    /// The training reward around one evaluation and before a later one, unless it clearly fell.
    fn unfallen_reward(&self, first: u64, last: u64) -> Option<[Level; 2]> {
        let reach = (last.saturating_sub(first) / 2).min(MAX_REACH);
        if reach == 0 {
            return None;
        }
        let between = |from: u64, to: u64| {
            let (steps, rewards): (Vec<u64>, Vec<f64>) = self.rewards.range(from..=to).unzip();
            Some((
                Level { mean: mean(&rewards), from: *steps.first()?, to: *steps.last()? },
                rewards,
            ))
        };
        let (before, early) = between((first + 1).saturating_sub(reach), first + reach)?;
        let (after, late) = between(last - reach + 1, last)?;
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
        let slack = (REWARD_ERRORS * error).max(LEAST_FALL * before.mean.abs());
        (before.mean - after.mean <= slack).then_some([before, after])
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
