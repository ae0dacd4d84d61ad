use roundpen_sdk::{Grade, Result, Reward, Rollout, Value};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Whether letter case is ignored.
    ignore_case: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ignore_case: true }
    }
}

/// A row that does not fit is left out, and never held against the policy.
#[derive(serde::Deserialize)]
struct Row {
    answer: Value,
}

struct Exact;

impl Reward for Exact {
    type Settings = Settings;
    type Task = Row;

    fn score(settings: &Settings, rollout: &Rollout<Row>) -> Result<Grade> {
        let plain = |text: &str| {
            if settings.ignore_case { text.trim().to_lowercase() } else { text.trim().into() }
        };
        let answer = &rollout.task().answer;
        let wanted = answer.as_str().map_or_else(|| answer.to_string(), plain);
        Ok(Grade::correct(plain(&rollout.last_answer()) == wanted))
    }
}

roundpen_sdk::export_reward!(Exact);

#[test]
fn only_the_answer_itself_is_paid() {
    let score = |reply| {
        let rollout = Rollout::of_reply(Row { answer: "Paris".into() }, reply);
        Exact::score(&Settings::default(), &rollout).unwrap().value
    };
    assert_eq!([score(" paris\n"), score("Paris or Rome")], [1.0, 0.0]);
}
