//! The policy writes Python, and tests decide its reward.

use roundpen_code_check::{Row, Task, judge};
use roundpen_sdk::code::Options;
use roundpen_sdk::{
    Context, Environment, Fault, Grade, Message, Reply, Result, Reward, Rollout, Transition, Turn,
    Value, code, json,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

roundpen_defaults::with_defaults! {
    #[derive(Clone, Deserialize, JsonSchema, Serialize)]
    #[serde(default, deny_unknown_fields)]
    struct Settings {
        /// The time limit of a program, which becomes fuel.
        time: Value = "2s".into(),
        /// The memory limit of a program.
        memory: Value = "512MiB".into(),
        /// The limit on what a program prints.
        output: Value = "32MiB".into(),
        /// Pay the share of the tests that pass, and not only for passing all.
        partial_credit: bool = false,
        /// Floats within this of the expected value, absolutely or relatively, are right.
        tolerance: f64 = 0.0,
        /// Copy changed arguments back even if the call returns a value.
        copy_back: bool = false,
        /// How many replies the policy gets. After each but the last, it sees how the public tests went.
        turns: u32 = 1,
        /// How many of the first tests are public. The last never is.
        public_tests: u32 = 1,
        /// A system message.
        system: Option<String>,
    }
}

impl Settings {
    fn task(&self, row: &Row) -> Result<Task> {
        Task::read(row, self.tolerance, self.copy_back)
    }

    fn options(&self, seed: u64) -> Options {
        let mut options = Options::default();
        (options.time, options.memory, options.output) =
            (Some(self.time.clone()), Some(self.memory.clone()), Some(self.output.clone()));
        (options.seed, options.each) = (seed, self.partial_credit);
        options
    }

    fn check(&self) -> Result<()> {
        if self.turns == 0 || !(0.0..1.0).contains(&self.tolerance) {
            return Err(Fault::Settings(
                "`turns` must be at least 1, and `tolerance` at least 0 and below 1".into(),
            ));
        }
        // Limits that are too tight for an empty program would put every reply at the floor.
        match code::run("", b"", &self.options(0))?.limit {
            Some(limit) => Err(Fault::Settings(format!(
                "even an empty program meets the limit on {limit}; raise `time` or `memory`"
            ))),
            None => Ok(()),
        }
    }
}

struct CodeTests {
    settings: Settings,
    task: Task,
    seed: u64,
    replies: u32,
}

impl Environment for CodeTests {
    type Settings = Settings;
    type Task = Row;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);

    fn check_settings(settings: &Settings) -> Result<()> {
        settings.check()
    }

    fn check_task(settings: &Settings, row: &Row) -> Result<()> {
        let task = settings.task(row)?;
        task.messages(row, settings.public_tests)?;
        task.prepare(&settings.options(0))
    }

    fn reset(settings: Settings, context: Context<Row>) -> Result<(Self, Turn)> {
        let task = settings.task(&context.task)?;
        let system = settings.system.as_ref().map(Message::system);
        let turn = Turn::new(
            system.into_iter().chain(task.messages(&context.task, settings.public_tests)?),
        );
        Ok((Self { settings, task, seed: context.group_seed, replies: 0 }, turn))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        self.replies += 1;
        if self.replies >= self.settings.turns {
            return Ok(Transition::done());
        }
        let mut options = self.settings.options(self.seed);
        (options.each, options.public) = (false, Some(self.settings.public_tests));
        Ok(match judge(&self.task, &reply.answer(), &options)?.failure {
            Some(failure) => Transition::next(Turn::user(feedback(&failure))),
            None => Transition::done(),
        })
    }
}

fn feedback(failure: &code::Failure) -> String {
    let test =
        failure.test.as_ref().map_or(String::new(), |test| format!(" on this test:\n{test}"));
    format!(
        "Your code failed{test}\n\n{}\n\nReply with the whole corrected code in one Python code block.",
        failure.error
    )
}

impl Reward for CodeTests {
    type Settings = Settings;
    type Task = Row;
    const SCORE_CHECKS_TASK: bool = true;

    fn check_settings(settings: &Settings) -> Result<()> {
        settings.check()
    }

    fn check_task(settings: &Settings, row: &Row) -> Result<()> {
        settings.task(row)?.prepare(&settings.options(0))
    }

    fn score(settings: &Settings, rollout: &Rollout<Row>) -> Result<Grade> {
        let task = settings.task(rollout.task())?;
        let report =
            judge(&task, &rollout.last_answer(), &settings.options(rollout.context.group_seed))?;
        let count = |verdicts: &[bool]| verdicts.iter().filter(|&&passed| passed).count();
        let (passed, total) = (count(&report.verdicts), report.verdicts.len());
        let correct = total > 0 && passed == total;
        // Tests that the policy has seen earn no partial credit, since it could hard-code their
        // answers.
        let shown = if settings.turns > 1 || task.shows_tests() {
            settings.public_tests as usize
        } else {
            0
        };
        let hidden = &report.verdicts[shown.min(total.saturating_sub(1))..];
        let value = if settings.partial_credit {
            count(hidden) as f64 / hidden.len().max(1) as f64
        } else {
            correct.into()
        };

        if let (Some(limit), Some(failure), true) = (&report.limit, &report.failure, value == 0.0) {
            let test = failure
                .test
                .as_ref()
                .map_or(String::new(), |test| format!(", at or after the test {test}"));
            return Err(Fault::Limit(format!("the code met the limit on {limit}{test}")));
        }
        let mut detail = json!({"passed": passed, "total": total});
        if let Some(failure) = &report.failure {
            detail["failure"] = json!(failure);
        }
        if !report.missing_modules.is_empty() {
            detail["missing_modules"] = json!(report.missing_modules);
        }
        let mut grade = Grade::correct(correct)
            .with_metric("missing_import", !report.missing_modules.is_empty())
            .with_detail(detail);
        grade.value = value;
        Ok(grade)
    }
}

roundpen_sdk::export!(environment: CodeTests, reward: CodeTests);
