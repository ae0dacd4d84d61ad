use roundpen_sdk::{NoSettings, Observer, Result, Value, log};

struct Herald;

impl Observer for Herald {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self> {
        Ok(Self)
    }

    fn model_loaded(&mut self, event: &Value) -> Result<()> {
        log::warn(&event["processor"]);
        Ok(())
    }
}

roundpen_sdk::export_observer!(Herald);
