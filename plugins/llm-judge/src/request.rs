//! What the judge is shown.

use roundpen_row::{Cell, Row};
use roundpen_sdk::{Message, Reply, Result, Rollout};
use roundpen_verdict::{JudgeInput, truncate_middle};

use crate::settings::{Settings, Show};

const PROMPTS: [&str; 7] =
    ["prompt", "messages", "question", "problem", "instruction", "input", "text"];

pub struct JudgeRequest {
    pub text: String,
    pub input: JudgeInput,
    /// The judge sees only the ends of the response.
    pub abridged: bool,
}

pub fn reference(settings: &Settings, row: &Row) -> Result<Option<String>> {
    let read = |name: &String| {
        let lacks =
            || row.lacks(&format!("the reference `{name}`"), "fill it in, or change `reference`");
        row.first(&[name]).map(|(_, cell)| cell.text()).ok_or_else(lacks)
    };
    settings.reference.as_ref().map(read).transpose()
}

/// `None` if the policy gave no response.
pub fn write(settings: &Settings, rollout: &Rollout<Row>) -> Result<Option<JudgeRequest>> {
    let reference = reference(settings, rollout.task())?;
    let whole = rollout.turns.last().map(|(_, reply)| said(reply)).unwrap_or_default();
    let earlier = if settings.show == Show::Transcript { rollout.turns.len() } else { 0 };
    if whole.is_empty() && earlier <= 1 {
        return Ok(None);
    }
    let response = truncate_middle(&whole, settings.max_chars);
    let conversation = conversation(settings, rollout);
    let texts = conversation.iter().map(|(_, text)| text.as_str()).chain([response.as_str()]);
    let input = JudgeInput::new(texts, settings.verdicts());

    let rubric = rollout.task().first(&["rubric"]).map(|(_, cell)| lines(cell));
    let mut parts = vec![
        "Grade an assistant's response by this rubric.".into(),
        format!("Rubric:\n{}", rubric.as_deref().unwrap_or(&settings.rubric).trim()),
    ];
    if !conversation.is_empty() {
        parts.push("The conversation before the response:".into());
        parts.extend(conversation.iter().map(|(role, text)| input.fence(role, text)));
    }
    if let Some(reference) = reference {
        let reference = input.fence("reference", &truncate_middle(&reference, settings.max_chars));
        parts.push(format!("A reference answer, which the assistant did not see:\n{reference}"));
    }
    parts.push(format!("The response:\n{}", input.fence("response", &response)));
    parts.push(format!("Give your reasons briefly. {}", input.instructions()));
    Ok(Some(JudgeRequest { text: parts.join("\n\n"), input, abridged: response != whole }))
}

fn lines(cell: &Cell) -> String {
    let items = cell.items().filter(|_| !cell.is_string());
    items.map_or_else(
        || cell.text(),
        |items| items.iter().map(Cell::text).collect::<Vec<_>>().join("\n"),
    )
}

/// Thinking is not graded, so that it is not trained to please the judge.
fn said(reply: &Reply) -> String {
    reply.answer().trim().into()
}

/// Roles and texts, within `max_chars` together.
fn conversation(settings: &Settings, rollout: &Rollout<Row>) -> Vec<(String, String)> {
    let shown = match settings.show {
        Show::Reply => return Vec::new(),
        Show::Prompt => rollout.turns.len().min(1),
        Show::Transcript => rollout.turns.len(),
    };
    let mut messages = Vec::new();
    for (at, (turn, reply)) in rollout.turns[..shown].iter().enumerate() {
        messages.extend(turn.messages.iter().cloned());
        messages.extend((at + 1 < shown).then(|| Message::assistant(said(reply))));
    }
    // A saved completion has no turn before it.
    if messages.is_empty() {
        let column = rollout.task().first(&PROMPTS);
        messages = column.and_then(|(_, cell)| cell.prompt().ok()).unwrap_or_default();
    }
    let texts: Vec<_> = messages.iter().map(Message::text).collect();
    let most = longest_allowed(texts.iter().map(|text| text.chars().count()), settings.max_chars);
    messages
        .into_iter()
        .zip(texts)
        .map(|(message, text)| (message.role, truncate_middle(&text, most)))
        .collect()
}

/// The longest texts are cut first, so that one huge message cannot push out the others.
fn longest_allowed(lengths: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut lengths: Vec<_> = lengths.collect();
    lengths.sort_unstable();
    for (at, &length) in lengths.iter().enumerate() {
        let share = budget / (lengths.len() - at);
        if length > share {
            return share;
        }
        budget -= length;
    }
    usize::MAX
}
