//! One turn on each row of the user's own data.

mod messages;
mod template;

use std::collections::BTreeMap;

use roundpen_sdk::serde_json::value::RawValue;
use roundpen_sdk::{Context, Environment, Fault, Map, Message, Result, Turn, Value, serde_json};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Where the prompt is looked for when the settings name no column.
const USUAL_COLUMNS: [&str; 8] =
    ["prompt", "messages", "conversations", "question", "problem", "instruction", "input", "text"];

type Row = Map<String, Value>;

/// A row, and its columns as they were written: a template must not round a long number.
struct Task {
    row: Row,
    written: BTreeMap<String, Box<RawValue>>,
}

impl<'de> Deserialize<'de> for Task {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let written = BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?;
        let row = written.iter().map(|(name, json)| {
            Ok((name.clone(), serde_json::from_str(json.get()).map_err(D::Error::custom)?))
        });
        Ok(Self { row: row.collect::<std::result::Result<_, _>>()?, written })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The column that holds the text or the chat messages.
    column: Option<String>,
    /// The user message, with `{name}` for a column of the row.
    template: Option<String>,
    /// A system message for the rows that have none.
    system: Option<String>,
}

struct Prompt;

impl Environment for Prompt {
    type Settings = Settings;
    type Task = Task;

    fn check_settings(settings: &Settings) -> Result<()> {
        let fault = |why: &str| Err(Fault::Settings(why.into()));
        match (&settings.template, &settings.column) {
            (Some(_), Some(_)) => fault("`template` names its own columns; remove `column`"),
            (Some(text), None) if !template::has_placeholder(text) => fault(
                "`template` uses no column, so every task would be the same; add one, such as {question}",
            ),
            _ => Ok(()),
        }
    }

    fn check_task(settings: &Settings, task: &Task) -> Result<()> {
        first_turn(settings, task).map(drop)
    }

    fn reset(settings: Settings, context: Context<Task>) -> Result<(Self, Turn)> {
        Ok((Self, first_turn(&settings, &context.task)?))
    }
}

roundpen_sdk::export_environment!(Prompt);

fn first_turn(settings: &Settings, task: &Task) -> Result<Turn> {
    let row = &task.row;
    let text =
        |name| column(row, name).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let mut messages = match &settings.template {
        Some(text) => vec![Message::user(template::fill(text, task)?)],
        None => match (prompt_of(settings, row)?, text("input")) {
            // Alpaca's rows have the task in two columns.
            (Value::String(prompt), Some(input))
                if settings.column.is_none() && text("instruction") == Some(prompt) =>
            {
                vec![Message::user(format!("{prompt}\n\n{input}"))]
            }
            (prompt, _) => messages::read(prompt)?,
        },
    };
    if let Some(system) = text("system").or(settings.system.as_deref())
        && messages.iter().all(|message| message.role != "system")
    {
        messages.insert(0, Message::system(system));
    }
    let mut turn = Turn::new(messages);
    if let Some(Value::Array(tools)) = column(row, "tools")
        && tools.iter().all(Value::is_object)
    {
        turn.tools.clone_from(tools);
    }
    Ok(turn)
}

fn prompt_of<'a>(settings: &Settings, row: &'a Row) -> Result<&'a Value> {
    match &settings.column {
        Some(name) => column(row, name)
            .ok_or_else(|| missing(row, &format!("the column `{name}`"), "`column`")),
        None => USUAL_COLUMNS.iter().find_map(|name| column(row, name)).ok_or_else(|| {
            missing(row, "a column such as `prompt`, `messages` or `question`", "`column`")
        }),
    }
}

/// A column by its exact name, else in any letter case. Null counts as absent.
fn column<'a>(row: &'a Row, name: &str) -> Option<&'a Value> {
    let loosely = || {
        row.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    row.get(name).or_else(loosely).filter(|value| !value.is_null())
}

fn missing(row: &Row, wanted: &str, setting: &str) -> Fault {
    let names: Vec<_> =
        row.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name.as_str()).collect();
    Fault::Task(format!(
        "the row lacks {wanted}; it has `{}`: name one in the setting {setting}",
        names.join("`, `")
    ))
}

#[cfg(test)]
mod tests {
    use roundpen_sdk::json;
    use roundpen_sdk::serde_json::from_value;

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
