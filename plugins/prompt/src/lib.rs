//! One turn on each row of the user's own data.

mod wording;

use roundpen_row::{Cell, Row};
use roundpen_sdk::{Context, Environment, Fault, Message, Result, Turn, Value};
use roundpen_template::{self as template, Wording, system};
use schemars::JsonSchema;
use serde::Deserialize;

use wording::{ALPACA, Texts};

/// Where the prompt is looked for when the settings name no column.
const USUAL_COLUMNS: [&str; 8] =
    ["prompt", "messages", "conversations", "question", "problem", "instruction", "input", "text"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The column that holds the text or the chat messages.
    column: Option<String>,
    /// The user message, with `{name}` for a column of the row.
    template: Option<String>,
    /// A system message for the rows that have none. An empty one sends none at all.
    system: Option<String>,
    /// The other fixed texts, by key.
    wording: Wording<Texts>,
}

struct Prompt;

impl Environment for Prompt {
    type Settings = Settings;
    type Task = Row;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);

    fn check_settings(settings: &Settings) -> Result<()> {
        if settings.template.is_some() && settings.column.is_some() {
            return Err(Fault::Settings(
                "`template` names its own columns; remove `column`".into(),
            ));
        }
        template::check_varies(settings.template.as_deref(), "question")?;
        settings.wording.check()
    }

    fn check_task(settings: &Settings, task: &Row) -> Result<()> {
        first_turn(settings, task).map(drop)
    }

    fn reset(settings: Settings, context: Context<Row>) -> Result<(Self, Turn)> {
        Ok((Self, first_turn(&settings, &context.task)?))
    }
}

roundpen_sdk::export_environment!(Prompt);

fn first_turn(settings: &Settings, row: &Row) -> Result<Turn> {
    let text = |name| row.first(&[name]).and_then(|(_, cell)| cell.string());
    let mut messages = match &settings.template {
        Some(text) => vec![Message::user(template::fill_from_row("template", text, &[], row)?)],
        None => match (prompt_of(settings, row)?, text("instruction"), text("input")) {
            // Alpaca's rows have the task in two columns.
            (prompt, Some(instruction), Some(input))
                if settings.column.is_none() && prompt.text() == instruction =>
            {
                let values = [("instruction", &*instruction), ("input", &input)];
                vec![Message::user(settings.wording.fill(ALPACA, &values))]
            }
            (prompt, ..) => prompt.prompt()?,
        },
    };
    system::add(&mut messages, row, settings.system.as_deref(), &settings.wording);
    let mut turn = Turn::new(messages);
    if let Some(Value::Array(tools)) = row.get("tools").map(Cell::value)
        && tools.iter().all(Value::is_object)
    {
        turn.tools = tools;
    }
    Ok(turn)
}

fn prompt_of<'a>(settings: &Settings, row: &'a Row) -> Result<&'a Cell> {
    let lacks = |wanted: &str| row.lacks(wanted, "name one in the setting `column`");
    match &settings.column {
        Some(name) => row.get(name).ok_or_else(|| lacks(&format!("the column `{name}`"))),
        None => USUAL_COLUMNS
            .iter()
            .find_map(|name| row.get(name))
            .ok_or_else(|| lacks("a column such as `prompt`, `messages` or `question`")),
    }
}

#[cfg(test)]
mod tests {
    use roundpen_sdk::json;
    use roundpen_sdk::serde_json::{self, from_value};

    use super::*;

    fn shown(settings: Value, row: impl ToString) -> Result<Vec<String>> {
        let turn = first_turn(
            &from_value(settings).unwrap(),
            &serde_json::from_str(&row.to_string()).unwrap(),
        )?;
        Ok(turn
            .messages
            .iter()
            .map(|message| format!("{}: {}", message.role, message.text()))
            .collect())
    }

    #[test]
    fn a_text_becomes_a_user_message_after_the_system_prompt() {
        let messages =
            shown(json!({"system": "Be brief."}), json!({"Question": "Why?", "answer": "So."}));
        assert_eq!(messages.unwrap(), ["system: Be brief.", "user: Why?"]);
    }

    #[test]
    fn a_chat_keeps_its_own_system_prompt_and_loses_its_answer() {
        let chat = json!([
            {"role": "System", "content": "Mine."},
            {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
            {"role": "assistant", "content": "The answer."},
        ]);
        let messages = shown(json!({"system": "Be brief."}), json!({"messages": chat}));
        assert_eq!(messages.unwrap(), ["system: Mine.", "user: Why?"]);
    }

    #[test]
    fn alpaca_rows_and_chats_stored_as_text_are_read_whole() {
        let row = json!({"system": "Mine.", "instruction": "Translate.", "input": "Hello"});
        assert_eq!(
            shown(json!({"system": "Other."}), row).unwrap(),
            ["system: Mine.", "user: Translate.\n\nHello"]
        );
        assert_eq!(
            shown(json!({}), json!({"messages": r#"[{"role": "user", "content": "Hi"}]"#}))
                .unwrap(),
            ["user: Hi"]
        );
        assert_eq!(shown(json!({}), json!({"prompt": "[1, 2]"})).unwrap(), ["user: [1, 2]"]);
    }

    #[test]
    fn a_template_keeps_numbers_as_they_were_written() {
        let row = r#"{"A": 123456789012345678901234567890, "b": [1.10]}"#;
        assert_eq!(
            shown(json!({"template": "{a} {b}"}), row).unwrap(),
            ["user: 123456789012345678901234567890 [1.10]"]
        );
    }

    #[test]
    fn sharegpt_rows_are_read() {
        let row = json!({"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]});
        assert_eq!(shown(json!({}), row).unwrap(), ["user: Hi"]);
    }

    #[test]
    fn a_template_fills_columns_once_and_leaves_other_braces() {
        let settings = json!({"template": r#"{q} ({n}) \boxed{} \boxed{{q}} {"a": {"b": 1}}"#});
        let messages = shown(settings, json!({"q": "{n}?", "n": 3}));
        assert_eq!(messages.unwrap(), [r#"user: {n}? (3) \boxed{} \boxed{q} {"a": {"b": 1}}"#]);
    }

    #[test]
    fn a_row_without_a_prompt_is_the_tasks_fault() {
        for row in [
            json!({"q": "Why?"}),
            json!({"prompt": " "}),
            json!({"prompt": []}),
            json!({"prompt": [1]}),
            json!({"prompt": [{"role": "usr", "content": "Hi"}]}),
            json!({"prompt": [{"role": "system", "content": "Hi"}]}),
        ] {
            assert!(matches!(shown(json!({}), row), Err(Fault::Task(_))));
        }
    }
}
