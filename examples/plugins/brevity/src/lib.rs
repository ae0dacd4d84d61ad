use roundpen_sdk::{Grade, Result, Reward, Rollout, Value};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// A reply of this many characters earns half.
    half_at: std::num::NonZeroU32,
}

struct Brevity;

impl Reward for Brevity {
    type Settings = Settings;
    type Task = Value;

    fn score(settings: &Settings, rollout: &Rollout<Value>) -> Result<Grade> {
        let length = rollout.last_reply().chars().count() as f64;
        let value = 0.5f64.powf(length / f64::from(settings.half_at.get()));
        Ok(Grade::new(value).with_metric("characters", length))
    }
}

roundpen_sdk::export_reward!(Brevity);

#[test]
fn a_reply_of_the_given_length_earns_half() {
    let settings = Settings { half_at: 4.try_into().unwrap() };
    let grade = Brevity::score(&settings, &Rollout::of_reply(Value::Null, "four"));
    assert_eq!(grade.unwrap().value, 0.5);
}
