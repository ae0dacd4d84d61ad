//! Runs a workflow.

mod ask;
mod flow;
mod interleave;
mod operators;
mod programs;
mod request;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use roundpen_sdk::Result;

use crate::graph::{Graph, Node, Shape, Step};
use crate::host::Host;
use crate::operator::Operator;
use crate::settings::Settings;
use crate::task::Task;
pub use flow::{Check, Flow};
use flow::{Effect, Input};
pub use programs::COMPILE;

/// The cache key of a step. The number distinguishes identical branches of a parallel block.
type Key = (Operator, Option<String>, Input, usize);

/// Runs the workflows of one episode, and keeps the results of their steps.
pub struct Runner<H> {
    pub host: H,
    pub settings: Settings,
    pub task: Task,
    seed: u64,
    cache: RefCell<BTreeMap<Key, Effect>>,
    code_fuel: Cell<u64>,
    /// Those that code can import, once they have been looked up.
    packages: OnceCell<String>,
}

impl<H: Host> Runner<H> {
    pub fn new(host: H, settings: Settings, task: Task, seed: u64) -> Self {
        let (cache, code_fuel, packages) = Default::default();
        Self { host, settings, task, seed, cache, code_fuel, packages }
    }

    pub fn run(&self, graph: &Graph) -> Result<Flow> {
        graph.nodes.iter().try_fold(Flow::default(), |flow, node| self.node(flow, node))
    }

    fn node(&self, mut flow: Flow, node: &Node) -> Result<Flow> {
        match node.shape {
            Shape::Single | Shape::Parallel => self.run_parallel(flow, &node.steps),
            Shape::Loop(count) => {
                let mut steps = (0..count).flat_map(|_| node.steps.chunks(1));
                steps.try_fold(flow, |flow, step| self.run_parallel(flow, step))
            }
            Shape::Conditional => {
                flow = self.run_parallel(flow, &node.steps[..1])?;
                let branch =
                    if flow.input.check.as_ref().is_some_and(|check| check.passed) { 2 } else { 1 };
                match node.steps.get(branch..=branch) {
                    Some(step) => self.run_parallel(flow, step),
                    None => Ok(flow),
                }
            }
        }
    }

    fn run_parallel(&self, flow: Flow, steps: &[Step]) -> Result<Flow> {
        let mut keys: Vec<Key> = Vec::new();
        for step in steps {
            let prompt =
                step.prompt.clone().filter(|_| self.settings.use_custom_prompts_in_execution);
            let duplicates =
                keys.iter().filter(|key| key.0 == step.operator && key.1 == prompt).count();
            let input =
                if step.operator.is_planner() { Input::default() } else { flow.input.clone() };
            keys.push((step.operator, prompt, input, duplicates));
        }
        let effects = interleave::run_all(keys.into_iter().map(|key| self.step(key)))?;
        let effects = steps.iter().map(|step| step.operator).zip(effects).collect();
        Ok(flow.after(effects, &self.settings.wording))
    }

    async fn step(&self, key: Key) -> Result<Effect> {
        let known = self.cache.borrow().get(&key).cloned();
        if let Some(effect) = known {
            return Ok(effect);
        }
        let job =
            ask::StepRun { runner: self, operator: key.0, prompt: key.1.as_deref(), input: &key.2 };
        let effect = job.run().await?;
        self.cache.borrow_mut().insert(key, effect.clone());
        Ok(effect)
    }
}
