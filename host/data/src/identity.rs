//! What tells tasks apart: an id for people, and a fingerprint of the problem that they pose.

use sha2::{Digest, Sha256};

use crate::columns::{Columns, items, same_name, text};

const IDS: [&str; 2] = ["task_id", "id"];
/// The first of these that a row has is taken as its problem.
pub(crate) const PROMPTS: [&str; 9] = [
    "question",
    "problem",
    "prompt",
    "messages",
    "conversations",
    "instruction",
    "query",
    "text",
    "input",
];
/// One question is another problem if these differ.
const QUALIFIERS: [&str; 8] =
    ["input", "text", "context", "passage", "choices", "options", "image", "images"];

pub(crate) fn id(row: &Columns<'_>) -> Option<String> {
    IDS.iter().find_map(|name| {
        let value = row.get(name)?;
        let is_number = value.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let id = if is_number { value.into() } else { text(value)?.trim().to_owned() };
        (!id.is_empty()).then_some(id)
    })
}

/// Equal for rows that pose the same problem, whatever their ids, answers, spacing and letter case,
/// and whether it is a text or a chat. Rows without a usual prompt column are compared whole.
pub(crate) fn fingerprint(row: &Columns<'_>) -> u64 {
    let mut letters = Vec::new();
    let filled = |name: &&str| row.get(name).filter(|value| *value != "\"\"");
    if let Some(prompt) = PROMPTS.iter().find_map(filled) {
        let qualifiers = QUALIFIERS.iter().filter_map(filled).filter(|value| *value != prompt);
        [prompt].into_iter().chain(qualifiers).for_each(|value| add(&mut letters, value));
    } else {
        let mut columns: Vec<_> = row.0.iter().collect();
        let is_id = |name: &str| IDS.iter().any(|id| same_name(name, id));
        if !columns.iter().all(|(name, _)| is_id(name)) {
            columns.retain(|(name, _)| !is_id(name));
        }
        columns.sort();
        for (_, value) in columns {
            add(&mut letters, value);
            letters.push(0);
        }
    }
    hash(&letters)
}

fn add(letters: &mut Vec<u8>, value: &str) {
    if let Some(items) = items(value) {
        return items.into_iter().for_each(|item| add(letters, item));
    }
    if let Some(message) = Columns::parse(value)
        && let Some(role) = message.get("role").or_else(|| message.get("from"))
    {
        let content = message.get("content").or_else(|| message.get("value"));
        let from_user = ["\"user\"", "\"human\""].iter().any(|user| same_name(role, user));
        return content.filter(|_| from_user).into_iter().for_each(|content| add(letters, content));
    }
    let text = text(value).unwrap_or(value.into());
    let printed = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    letters.extend(printed.map(|byte| byte.to_ascii_lowercase()));
}

/// It decides which rows are held out, so it must never change.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    let digest = Sha256::digest(bytes);
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(row: &str) -> u64 {
        fingerprint(&Columns::parse(row).unwrap())
    }

    #[test]
    fn one_problem_has_one_fingerprint_in_any_layout() {
        let chat = r#"{"prompt": [{"role": "system", "content": "Hi"}, {"role": "user", "content": "1+1?"}]}"#;
        for row in [chat, r#"{"id": 3, "Problem": "1 + 1?\n", "context": null, "answer": 2}"#] {
            assert_eq!(print(row), print(r#"{"question": "1+1?"}"#));
        }
        assert_eq!(print(r#"{"a": 1, "b": 2, "id": 0}"#), print(r#"{"b": "2", "a": 1}"#));
    }

    #[test]
    fn the_same_question_about_another_text_is_another_problem() {
        assert_ne!(
            print(r#"{"question": "Who?", "context": "Ann"}"#),
            print(r#"{"question": "Who?", "context": "Bob"}"#)
        );
        assert_ne!(print(r#"{"a": 1, "b": 23}"#), print(r#"{"a": 12, "b": 3}"#));
    }
}
