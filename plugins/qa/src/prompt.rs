//! What the policy is shown.

use roundpen_gold::{choices, passages, qa};
use roundpen_row::Row;
use roundpen_sdk::{Message, Result, Turn};

use crate::settings::Settings;

const ASK_FOR_WORDS: &str =
    "Give your answer, in as few words as you can, between <answer> and </answer>.";
const ASK_FOR_LABEL: &str = "Give the label of the right option between <answer> and </answer>.";
const MAY_ABSTAIN: &str = r#"If there is no answer, give "unanswerable"."#;

pub fn first_turn(settings: &Settings, row: &Row) -> Result<Turn> {
    let cell = qa::question_cell(row).ok_or_else(|| {
        row.lacks(
            "a question under `question`, `problem` or `prompt`",
            "map its column with `data.fields`",
        )
    })?;
    let mut messages = cell.prompt()?;
    let choices = choices::read(row, settings.multiple_choice)?.map(|options| options.choices);
    // A chat, as verl's files hold, brings its own instruction.
    let usual = match (&choices, settings.keep_unanswerable) {
        _ if cell.chat().is_some() => String::new(),
        (Some(_), _) => ASK_FOR_LABEL.into(),
        (None, true) => format!("{ASK_FOR_WORDS} {MAY_ABSTAIN}"),
        (None, false) => ASK_FOR_WORDS.into(),
    };
    let shown = choices.iter().flatten().filter(|choice| !choice.text.is_empty());
    let options: Vec<_> =
        shown.map(|choice| format!("{}. {}", choice.label, choice.text)).collect();
    let context = row.first(&["context", "passage"]).filter(|_| settings.context);
    if let Some(last) = messages.last_mut() {
        let parts = [
            context.map(|(_, cell)| passages(cell)).unwrap_or_default(),
            last.text(),
            options.join("\n"),
            settings.instruction.clone().unwrap_or(usual),
        ];
        let parts: Vec<_> =
            parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
        last.content = Message::user(parts.join("\n\n")).content;
    }
    row.add_system(&mut messages, settings.system.as_deref());
    let mut turn = Turn::new(messages);
    turn.thinking = settings.use_thinking.then_some(true);
    Ok(turn)
}
