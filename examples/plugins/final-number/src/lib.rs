use roundpen_sdk::{Fault, Grade, NoSettings, Result, Reward, Rollout, Value, json};

/// The one column that this reward reads: a number, or a text that ends with one.
#[derive(serde::Deserialize)]
struct Row {
    answer: Value,
}

impl Row {
    fn expected(&self) -> Result<f64> {
        let number = self.answer.as_f64().or_else(|| last_number(self.answer.as_str()?));
        number.ok_or_else(|| Fault::Task("`answer` holds no number".into()))
    }
}

struct FinalNumber;

impl Reward for FinalNumber {
    type Settings = NoSettings;
    type Task = Row;

    fn check_task(_: &NoSettings, row: &Row) -> Result<()> {
        row.expected().map(drop)
    }

    fn score(_: &NoSettings, rollout: &Rollout<Row>) -> Result<Grade> {
        let (given, expected) = (last_number(&rollout.last_answer()), rollout.task().expected()?);
        Ok(Grade::correct(given == Some(expected))
            .with_detail(json!({"given": given, "expected": expected})))
    }
}

roundpen_sdk::export_reward!(FinalNumber);

fn last_number(text: &str) -> Option<f64> {
    let mut pieces = text.rsplit(|c: char| !c.is_ascii_digit() && !"-.,".contains(c));
    pieces.find_map(|piece| piece.replace(',', "").trim_end_matches(['.', '-']).parse().ok())
}

#[test]
fn only_the_last_number_counts() {
    let score = |reply| {
        let rollout = Rollout::of_reply(Row { answer: "600 * 2 = 1200\n#### 1,200".into() }, reply);
        FinalNumber::score(&NoSettings {}, &rollout).unwrap().value
    };
    assert_eq!([score("So it is $1,200.00."), score("1200 or 7"), score("")], [1.0, 0.0, 0.0]);
}
