use roundpen_sdk::{NoSettings, Observer, Result, Value, log};

/// One value lasts for the whole run.
struct Counter {
    episodes: u32,
}

impl Observer for Counter {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self> {
        Ok(Self { episodes: 0 })
    }

    fn after_episode(&mut self, _trace: &Value) -> Result<()> {
        self.episodes += 1;
        Ok(())
    }

    fn after_step(&mut self, event: &Value) -> Result<()> {
        log::info(format!("step {}: {} episodes so far", event["step"], self.episodes));
        log::metric("episodes", f64::from(self.episodes));
        Ok(())
    }
}

roundpen_sdk::export_observer!(Counter);

#[test]
fn episodes_are_counted() {
    let mut counter = Counter::new(NoSettings {}).unwrap();
    counter.after_episode(&Value::Null).unwrap();
    assert_eq!(counter.episodes, 1);
}
