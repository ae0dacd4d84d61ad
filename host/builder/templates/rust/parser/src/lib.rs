use roundpen_sdk::{Parser, Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The name of the tag.
    tag: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tag: "answer".into() }
    }
}

struct Tagged;

impl Parser for Tagged {
    type Settings = Settings;
    type Action = Value;

    const PARSE_ANSWER: bool = true;

    fn parse(Settings { tag }: &Settings, text: &str) -> Result<Value, String> {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        match text.rsplit_once(&close).and_then(|(before, _)| before.rsplit_once(&open)) {
            Some((_, answer)) => Ok(json!({"answer": answer.trim()})),
            None => Err(format!("Put your answer between {open} and {close}.")),
        }
    }
}

roundpen_sdk::export_parser!(Tagged);

#[test]
fn the_last_answer_counts() {
    let parse = |text| Tagged::parse(&Settings::default(), text);
    assert_eq!(parse("<answer>1</answer> or <answer>2</answer>"), Ok(json!({"answer": "2"})));
    assert!(parse("2").unwrap_err().contains("<answer>"));
}
