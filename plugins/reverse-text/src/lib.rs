//! The policy gets a text, and must give it back reversed.

mod generate;
mod grade;
mod prompt;
mod settings;
mod task;

use roundpen_row::Row;
use roundpen_sdk::{
    Context, Environment, Grade, Result, Reward, Rollout, Split, Tasks, Turn, json,
};

use generate::{Generator, Pool};
use settings::Settings;
use task::Task;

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
    type Task = Row;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);

    fn check_settings(settings: &Settings) -> Result<()> {
        prompt::check(settings)?;
        Generator::new(settings).map(drop)
    }

    fn check_task(settings: &Settings, row: &Row) -> Result<()> {
        let task = Task::read(row)?;
        prompt::message(settings, &task, row)?;
        if settings.check_targets { task.check_reversal() } else { Ok(()) }
    }

    fn reset(settings: Settings, context: Context<Row>) -> Result<(Self, Turn)> {
        Ok((Self, prompt::first_turn(&settings, &context.task)?))
    }
}

impl Reward for ReverseText {
    type Settings = Settings;
    type Task = Row;

    const SCORE_CHECKS_TASK: bool = true;

    fn check_settings(settings: &Settings) -> Result<()> {
        prompt::check(settings)
    }

    fn check_task(_: &Settings, row: &Row) -> Result<()> {
        task::target(row).map(drop)
    }

    fn score(settings: &Settings, rollout: &Rollout<Row>) -> Result<Grade> {
        let target = prompt::right_reply(settings, &task::target(rollout.task())?);
        let (reply, target) = (rollout.last_answer(), target.trim());
        let has_thought = rollout.turns.last().is_some_and(|(_, reply)| reply.thinking().is_some());
        let answer = (has_thought || !settings.use_thinking).then(|| reply.trim());
        let mut grade = Grade::correct(answer == Some(target));
        if settings.partial_credit {
            grade.value = grade::partial_credit(settings.unit, answer.unwrap_or_default(), target);
        }
        Ok(grade.with_detail(json!({"answer": answer, "target": target})))
    }
}

roundpen_sdk::export!(environment: ReverseText, tasks: ReverseText, reward: ReverseText);

#[cfg(test)]
mod tests {
    use roundpen_sdk::{Measure, Message, Value, serde_json};

    use super::*;
    use crate::settings::Unit;

    fn row(row: Value) -> Row {
        serde_json::from_str(&row.to_string()).unwrap()
    }

    fn task(target: &str) -> Row {
        row(json!({"text": "abc", "target": target}))
    }

    fn shown(settings: Settings, task: Value) -> Vec<String> {
        let (_, turn) = ReverseText::reset(settings, Context::new(row(task))).unwrap();
        turn.messages
            .iter()
            .map(|message| format!("{}: {}", message.role, message.text()))
            .collect()
    }

    #[test]
    fn a_chats_instruction_goes_into_the_user_message() {
        let (system, user) = (
            json!({"role": "system", "content": " Reverse it.\n"}),
            json!({"role": "user", "content": "abc"}),
        );
        let completion = json!({"role": "assistant", "content": "cba"});
        let full = json!({"prompt": [7, system, user], "completion": [completion]});
        assert_eq!(shown(Settings::default(), full), ["user: Reverse it.\n\nabc"]);
        let bare = json!({"prompt": [user], "completion": completion});
        assert_eq!(shown(Settings::default(), bare.clone()), ["user: abc"]);
        let thinking = Settings { use_thinking: true, ..Settings::default() };
        let system = format!("system: {}", prompt::INVITE_THINKING.default);
        assert_eq!(shown(thinking, bare), [&system, "user: abc"]);
    }

    #[test]
    fn rows_without_a_text_or_its_reversal_are_left_out() {
        let is_kept = |settings: &Settings, task| {
            <ReverseText as Environment>::check_task(settings, &row(task)).is_ok()
        };
        let usual = Settings::default();
        for (text, target) in [
            ("ab c", "c ba"),
            ("ab c", "c ab"),
            ("e\u{301}x", "xe\u{301}"),
            ("abc", "<reversed_text>cba</reversed_text>"),
        ] {
            assert!(is_kept(&usual, json!({"text": text, "target": target})), "{target}");
        }
        for (text, target) in [("abc", "cab"), (" ", "a"), ("a", "")] {
            assert!(!is_kept(&usual, json!({"text": text, "target": target})), "{target}");
        }
        assert!(!is_kept(
            &usual,
            json!({"prompt": {"role": "user", "content": "abc"}, "target": "cba"})
        ));
        assert!(is_kept(
            &Settings { check_targets: false, ..usual },
            json!({"text": "abc", "target": "cab"})
        ));
    }

    #[test]
    fn thinking_mode_pays_no_reply_that_skips_it() {
        let settings = Settings { use_thinking: true, partial_credit: true, ..Settings::default() };
        let pay = |message| {
            let mut rollout = Rollout::of_reply(task("cba"), "");
            rollout.turns[0].1.message = message;
            ReverseText::score(&settings, &rollout).unwrap().value
        };
        let thought = Message::with_thinking;
        let replies = [thought("hm", "cba"), Message::assistant("cba"), thought("cba", "")];
        assert_eq!(replies.map(pay), [1.0, 0.0, 0.0]);
    }

    #[test]
    fn only_the_exact_text_is_right() {
        let table = [(" cba\n", 1.0), ("Cba", 0.0), ("cba.", 0.0), ("", 0.0)];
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
