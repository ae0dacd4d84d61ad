//! The policy gets a text, and must give it back reversed.

mod generate;
mod grade;
mod settings;

use roundpen_sdk::{
    Context, Environment, Fault, Grade, Message, Result, Reward, Rollout, Split, Tasks, Turn, json,
};
use serde::{Deserialize, Serialize};

use generate::{Generator, Pool};
use settings::Settings;

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Task {
    text: String,
    /// The grader compares with this, and never reverses anything itself.
    target: String,
}

impl Task {
    fn check(&self) -> Result<()> {
        if self.text.trim().is_empty() || self.target.trim().is_empty() {
            return Err(Fault::Task("`text` and `target` must not be empty".into()));
        }
        Ok(())
    }
}

struct ReverseText;

impl Tasks for ReverseText {
    type Settings = Settings;
    type Task = Task;

    fn count(settings: &Settings, split: Split) -> Result<Option<u64>> {
        Ok((split == Split::Eval).then_some(settings.test_set_size.into()))
    }

    fn get(settings: &Settings, split: Split, index: u64) -> Result<Task> {
        let pool = if split == Split::Train { Pool::Train } else { Pool::Eval };
        Ok(Generator::new(settings)?.task(pool, index))
    }
}

impl Environment for ReverseText {
    type Settings = Settings;
    type Task = Task;

    fn check_settings(settings: &Settings) -> Result<()> {
        Generator::new(settings).map(drop)
    }

    fn check_task(_: &Settings, task: &Task) -> Result<()> {
        task.check()
    }

    fn reset(settings: Settings, context: Context<Task>) -> Result<(Self, Turn)> {
        let generator = Generator::new(&settings)?;
        let ask = |task: &Task| Message::user(format!("{} {}", settings.instruction(), task.text));
        let examples =
            (0..settings.examples).map(|index| generator.task(Pool::Example, index.into()));
        let worked =
            examples.flat_map(|example| [ask(&example), Message::assistant(example.target)]);
        Ok((Self, Turn::new(worked.chain([ask(&context.task)]))))
    }
}

impl Reward for ReverseText {
    type Settings = Settings;
    type Task = Task;

    fn check_task(_: &Settings, task: &Task) -> Result<()> {
        task.check()
    }

    fn score(settings: &Settings, rollout: &Rollout<Task>) -> Result<Grade> {
        let reply = rollout.last_reply();
        let (answer, target) = (grade::answer(&reply), rollout.task().target.trim());
        let mut grade = Grade::correct(answer == target);
        if settings.partial_credit {
            grade.value = grade::partial_credit(settings.unit, answer, target);
        }
        Ok(grade.with_detail(json!({"answer": answer, "target": target})))
    }
}

roundpen_sdk::export!(environment: ReverseText, tasks: ReverseText, reward: ReverseText);

#[cfg(test)]
mod tests {
    use roundpen_sdk::Measure;

    use super::*;
    use crate::settings::Unit;

    fn task(target: &str) -> Task {
        Task { text: "abc".into(), target: target.into() }
    }

    #[test]
    fn only_the_exact_text_after_the_first_thinking_is_right() {
        let table = [
            (" cba\n", 1.0),
            ("<think>hm</THINK>\ncba", 1.0),
            ("<think>cba", 0.0),
            ("a</think>b</think>cba", 0.0),
            ("Cba", 0.0),
            ("cba.", 0.0),
            ("", 0.0),
        ];
        for (reply, value) in table {
            let grade =
                ReverseText::score(&Settings::default(), &Rollout::of_reply(task("cba"), reply));
            assert_eq!(grade.unwrap().value, value, "{reply:?}");
        }
    }

    #[test]
    fn partial_credit_leaves_the_metric_exact() {
        let settings = Settings { unit: Unit::Word, partial_credit: true, ..Settings::default() };
        let grade =
            ReverseText::score(&settings, &Rollout::of_reply(task("c b a"), "c b x y")).unwrap();
        assert_eq!((grade.value, &grade.metrics[0].1), (0.5, &Measure::Mean(0.0)));
    }

    #[test]
    fn worked_examples_come_before_the_task() {
        let settings = Settings { examples: 2, ..Settings::default() };
        let (_, turn) = ReverseText::reset(settings, Context::new(task("cba"))).unwrap();
        let roles: Vec<_> = turn.messages.iter().map(|message| message.role.as_str()).collect();
        assert_eq!(roles, ["user", "assistant", "user", "assistant", "user"]);
        assert!(
            turn.messages[0]
                .text()
                .ends_with(&turn.messages[1].text().chars().rev().collect::<String>())
        );
        assert!(turn.messages[4].text().ends_with(": abc"));
    }
}
