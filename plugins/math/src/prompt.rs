//! What the policy is shown.

use roundpen_row::{Cell, Row};
use roundpen_sdk::{Message, Result, Turn};

use crate::settings::{Extract, Format, Settings};

const COLUMNS: [&str; 6] = ["problem", "question", "prompt", "messages", "input", "query"];

const PREAMBLE: &str = "This is a conversation in which a User asks and an Assistant solves. The Assistant reasons first, \
    and then answers. Its reasoning stands in think tags and its answer in answer tags, like this: \
    <think> reasoning </think> <answer> answer </answer>.";
const ASK_FOR_TAGS: &str = r"Put your answer between <answer> and </answer>. The final result is read from \boxed{} there.";
const ASK_FOR_BOX: &str = r"Reason step by step, and put your final answer in \boxed{}.";
const STOPS: [&str; 4] = ["User:", "Human:", "Assistant:", "</answer>"];

fn column(row: &Row) -> Option<&Cell> {
    row.first(&COLUMNS).map(|(_, cell)| cell)
}

fn last_text(messages: &[Message]) -> String {
    messages.last().map(Message::text).unwrap_or_default()
}

/// The problem's own text. Grading needs none, so it may be empty.
pub fn problem(row: &Row) -> String {
    match column(row) {
        Some(cell) if cell.chat().is_some() => last_text(&cell.prompt().unwrap_or_default()),
        cell => cell.map(Cell::text).unwrap_or_default(),
    }
}

pub fn first_turn(settings: &Settings, row: &Row) -> Result<Turn> {
    let cell = column(row).ok_or_else(|| {
        row.lacks(
            "a problem under `problem`, `question` or `prompt`",
            "map its column with `data.fields`",
        )
    })?;
    let mut messages = cell.prompt()?;
    let wants_tags = settings.format == Format::Transcript || settings.extract == Extract::Tags;
    let usual = if wants_tags { ASK_FOR_TAGS } else { ASK_FOR_BOX };
    if settings.format == Format::Transcript {
        let asked =
            paragraphs(settings.instruction.as_deref().unwrap_or(usual), &last_text(&messages));
        let preamble = settings.system.as_deref().unwrap_or(PREAMBLE);
        let mut turn = Turn::user(format!("{preamble}\nUser: {asked}\nAssistant: <think>"));
        (turn.plain, turn.stop) = (true, STOPS.map(String::from).into());
        return Ok(turn);
    }
    // A chat, as verl's files hold, brings its own instruction.
    let needs_usual = wants_tags || cell.chat().is_none();
    if let Some(instruction) = settings.instruction.as_deref().or(needs_usual.then_some(usual))
        && let Some(last) = messages.last_mut()
    {
        last.content = Message::user(paragraphs(&last.text(), instruction)).content;
    }
    row.add_system(&mut messages, settings.system.as_deref());
    let mut turn = Turn::new(messages);
    turn.thinking = settings.use_thinking.then_some(true);
    Ok(turn)
}

fn paragraphs(first: &str, second: &str) -> String {
    format!("{}\n\n{}", first.trim(), second.trim()).trim().into()
}
