//! The first turn of a run as the model saw it, since a wrong template or picture fails silently.

use anyhow::Result;
use roundpen_chat::Chat;
use roundpen_core::{Group, Part, Sampling};
use serde_json::{Value, json};

const PROMPT_CHARS: usize = 2000;
const REPLY_CHARS: usize = 500;

/// Nothing, if no episode got a reply. `sampling` is the run's.
pub(crate) fn first_turn(
    groups: &[Group],
    sampling: &Sampling,
    chat: &Chat,
) -> Result<Option<Value>> {
    let mut episodes =
        groups.iter().flat_map(|group| group.episodes.iter().map(move |it| (group, it)));
    let Some((group, episode, exchange)) =
        episodes.find_map(|(group, it)| Some((group, it, it.exchanges.first()?)))
    else {
        return Ok(None);
    };
    let (turn, completion) = (&exchange.turn, &exchange.completion);
    let prompt = completion.tokens.as_ref().map_or(&[][..], |tokens| &tokens.prompt);
    let images =
        turn.messages.iter().flat_map(|message| &message.content).filter_map(|part| match part {
            Part::Image { bytes, .. } => Some(roundpen_chat::describe_image(bytes)),
            _ => None,
        });
    // Thousands of image tokens would push the text out of the excerpt.
    let shown = completion.tokens.iter().flat_map(|tokens| &tokens.images);
    let mut brief = prompt.to_vec();
    for span in shown.flat_map(|image| &image.spans).rev() {
        brief.drain(span.start + 1..span.end);
    }
    let start = |text: String, chars| text.chars().take(chars).collect::<String>();
    Ok(Some(json!({
        "format": crate::run_file::FORMAT,
        "env": group.env,
        "task_id": episode.context.task.id,
        "messages": turn.messages,
        "prompt": start(chat.decode(&brief)?, PROMPT_CHARS),
        "images": images.collect::<Result<Vec<_>>>()?,
        "sampling": sampling.for_turn(turn),
        "reply": start(completion.message.text(), REPLY_CHARS),
        "prompt_tokens": prompt.len(),
        "reply_tokens": completion.token_count,
    })))
}
