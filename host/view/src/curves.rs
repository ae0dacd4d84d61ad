//! A run's metrics as curves, and the warnings that they trigger.

use std::collections::BTreeMap;

use roundpen_health::{HealthMonitor, Metrics, Warning};
use serde::Serialize;
use serde_json::Value;

use crate::FORMAT;
use crate::tail::LineSink;

const DROPPED: &str = "dropped/";
const EVAL_STEP: &str = "eval/step";

#[derive(Default)]
pub(crate) struct Curves {
    pub by_name: BTreeMap<String, Curve>,
    pub last_step: Option<u64>,
    pub warnings: Vec<RecurringWarning>,
    /// Lines that are damaged, or of a later format.
    pub unreadable: usize,
    monitor: HealthMonitor,
}

/// Sorted by step, with one value for each.
#[derive(Default, Serialize)]
pub(crate) struct Curve {
    steps: Vec<u64>,
    values: Vec<f64>,
}

/// The first and last occurrence of a warning, and all its steps.
#[derive(Serialize)]
pub(crate) struct RecurringWarning {
    title: &'static str,
    steps: Vec<u64>,
    first: Warning,
    last: Warning,
}

impl LineSink for Curves {
    fn add(&mut self, _: u64, line: &mut [u8]) {
        let Some((step, metrics)) = parse(line) else {
            self.unreadable += 1;
            return;
        };
        // A background eval is logged on a later line than its step.
        let eval_step = metrics.get(EVAL_STEP).and_then(Value::as_u64).unwrap_or(step);
        // A training step omits the `dropped/` metrics that are zero.
        if metrics.contains_key("groups/played") {
            let later = self.by_name.range_mut(DROPPED.to_owned()..);
            later
                .take_while(|(name, _)| name.starts_with(DROPPED))
                .for_each(|(_, it)| it.set(step, 0.0));
        }
        for (name, value) in &metrics {
            let is_curve = !matches!(&**name, "step" | "format" | EVAL_STEP);
            let is_of_eval = name.starts_with("eval/") || name == "time/eval";
            if let (true, Some(value)) = (is_curve, value.as_f64()) {
                let curve = self.by_name.entry(name.clone()).or_default();
                curve.set(if is_of_eval { eval_step } else { step }, value);
            }
        }
        self.last_step = self.last_step.max(Some(step));
        for warning in self.monitor.observe(step, &metrics) {
            self.record(warning);
        }
    }
}

fn parse(line: &[u8]) -> Option<(u64, Metrics)> {
    let metrics: Metrics = serde_json::from_slice(line).ok()?;
    let is_known = metrics.get("format").and_then(Value::as_u64).is_none_or(|it| it <= FORMAT);
    // JavaScript has no larger exact integer, and sums of steps must not overflow.
    let step = metrics.get("step")?.as_u64().filter(|&step| is_known && step < 1 << 53)?;
    Some((step, metrics))
}

impl Curves {
    fn record(&mut self, warning: Warning) {
        let is_same = |it: &Warning| it.kind == warning.kind && it.set == warning.set;
        match self.warnings.iter_mut().find(|known| is_same(&known.first)) {
            Some(known) => {
                known.steps.push(warning.step);
                known.last = warning;
            }
            None => self.warnings.push(RecurringWarning {
                title: warning.kind.title(),
                steps: vec![warning.step],
                first: warning.clone(),
                last: warning,
            }),
        }
    }
}

impl Curve {
    fn set(&mut self, step: u64, value: f64) {
        match self.steps.binary_search(&step) {
            Ok(at) => self.values[at] = value,
            Err(at) => {
                self.steps.insert(at, step);
                self.values.insert(at, value);
            }
        }
    }
}
