//! One math problem, whose answer is compared with the gold answer by value.

mod prompt;
mod settings;

use roundpen_gold::math as gold;
use roundpen_math_check::{Answer, Reply, Verdict};
use roundpen_row::Row;
use roundpen_sdk::{Context, Environment, Fault, Grade, Result, Reward, Rollout, Turn, json};

use settings::{Extract, Settings};

struct Math;

impl Environment for Math {
    type Settings = Settings;
    type Task = Row;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);

    fn check_settings(settings: &Settings) -> Result<()> {
        prompt::check(settings)
    }

    fn check_task(settings: &Settings, row: &Row) -> Result<()> {
        prompt::first_turn(settings, row).map(drop)
    }

    fn reset(settings: Settings, context: Context<Row>) -> Result<(Self, Turn)> {
        Ok((Self, prompt::first_turn(&settings, &context.task)?))
    }
}

impl Reward for Math {
    type Settings = Settings;
    type Task = Row;

    const SCORE_CHECKS_TASK: bool = true;

    fn check_settings(settings: &Settings) -> Result<()> {
        if settings.wrong_reward < 1.0 {
            return Ok(());
        }
        Err(Fault::Settings("`wrong_reward` must be below 1, which a right answer earns".into()))
    }

    fn check_task(_: &Settings, row: &Row) -> Result<()> {
        gold::read(row).map(drop)
    }

    fn range(settings: &Settings) -> (f64, f64) {
        (settings.wrong_reward, 1.0)
    }

    fn score(settings: &Settings, rollout: &Rollout<Row>) -> Result<Grade> {
        let problem = gold::problem(rollout.task());
        let gold = gold::read_for(rollout.task(), &problem)?;
        let last = rollout.turns.last().map(|(_, reply)| reply);
        let (cut_off, tokens) = last.map_or((false, 0), |reply| (reply.cut_off, reply.tokens));
        let reply = Reply {
            text: &rollout.last_answer(),
            cut_off,
            lacks_thinking: prompt::asks_for_thinking(settings)
                && last.is_none_or(|reply| reply.thinking().is_none()),
            question: &problem,
        };
        let answer = match settings.extract {
            Extract::Any => Answer::find(&reply),
            Extract::Boxed => Answer::boxed(&reply),
            Extract::Tags => Answer::tagged(&reply),
        };
        let verdict = answer.as_ref().map(|answer| gold.check(answer));
        let correct = verdict == Some(Verdict::Equal);
        let mut grade = Grade::new(if correct { 1.0 } else { settings.wrong_reward })
            .with_metric("correct", correct)
            .with_metric("answered", answer.is_some())
            .with_metric("over_budget", verdict == Some(Verdict::OverBudget));
        // A saved completion has no count, and the length of one that was cut off is the budget's.
        if tokens > 0 && (correct || !cut_off) {
            grade = grade.with_metric(
                if correct { "correct_tokens" } else { "wrong_tokens" },
                f64::from(tokens),
            );
        }
        let shown = answer.as_ref().map(|answer| excerpt(answer.text()));
        Ok(grade.with_detail(json!({"answer": shown, "gold": excerpt(gold.text())})))
    }
}

fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(500)]
}

roundpen_sdk::export!(environment: Math, reward: Math);
