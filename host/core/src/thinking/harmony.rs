//! The channels of gpt-oss: `analysis` is thinking, `final` the answer, and a message with a
//! recipient a tool call.

use super::Parts;

const CHANNEL: &str = "<|channel|>";
const ENDS: [&str; 3] = ["<|end|>", "<|call|>", "<|return|>"];

/// Returns `None` for a reply in another format.
pub(super) fn split(text: &str) -> Option<Parts> {
    let text = text.trim_start();
    let opens = [CHANNEL, "<|start|>", "to="].iter().any(|it| text.starts_with(it));
    if !opens || !text.contains(CHANNEL) {
        return split_without_tokens(text);
    }
    let (mut parts, mut thoughts) = (Parts { is_unfinished: true, ..Parts::default() }, Vec::new());
    let messages =
        text.split(ENDS[0]).flat_map(|it| it.split(ENDS[1])).flat_map(|it| it.split(ENDS[2]));
    for (header, body) in messages.filter_map(|message| message.split_once("<|message|>")) {
        let word_after = |mark| header.split_once(mark)?.1.split([' ', '<']).next();
        match (word_after("to="), word_after(CHANNEL)) {
            (Some(recipient), _) => {
                let name = recipient.strip_prefix("functions.").unwrap_or(recipient);
                parts.calls.push((name.into(), body.into()));
            }
            (None, Some("final" | "commentary")) => parts.answer = body.into(),
            (None, _) => {
                thoughts.push(body.trim());
                continue;
            }
        }
        parts.is_unfinished = false;
    }
    Some(Parts { thinking: thoughts.join("\n"), ..parts })
}

/// Trainers that decode without control tokens leave `analysis…assistantfinal…`.
fn split_without_tokens(text: &str) -> Option<Parts> {
    let rest = text.strip_prefix("analysis")?;
    let (thinking, answer) = match rest.split_once("assistantfinal") {
        Some((thinking, answer)) => (thinking, Some(answer)),
        None if rest.starts_with(char::is_uppercase) => (rest, None),
        None => return None,
    };
    let (thinking, is_unfinished) = (thinking.trim().into(), answer.is_none());
    Some(Parts {
        thinking,
        answer: answer.unwrap_or_default().into(),
        is_unfinished,
        calls: Vec::new(),
    })
}
