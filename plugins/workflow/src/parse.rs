//! From a reply to an action.

use std::collections::BTreeSet;

use crate::action::{Action, Fields, Parsed};
use crate::markup::Markup;
use crate::operator::Operator;
use crate::text::{join, words};
use crate::wording::{self as w, Wording};

/// Sentences that are nothing but one of these.
const BARE_FINISH: [&str; 4] = ["finish", "finished", "done", "complete"];
const FINISH: [&str; 14] = [
    "workflow is complete",
    "workflow is now complete",
    "workflow is finished",
    "workflow is done",
    "workflow is ready",
    "i am done",
    "i m done",
    "i am finished",
    "i will finish",
    "i ll finish",
    "let s finish",
    "ready to finish",
    "time to finish",
    "finish the workflow",
];
/// With one of these, a sentence is no clear statement. The `t` is that of "isn't".
const DOUBTS: [&str; 14] = [
    "not",
    "t",
    "cannot",
    "never",
    "if",
    "when",
    "once",
    "before",
    "after",
    "until",
    "then",
    "to finish the",
    "whether",
    "later",
];

pub fn parse(text: &str, wording: &Wording) -> Parsed<Action> {
    let markup = Markup::read(text);
    if text.trim().is_empty() {
        return Err(wording.get(w::ONLY_THINKING));
    }
    let mut actions = (0..markup.elements.len()).filter(|&at| markup.elements[at].name == "action");
    let Some(first) = actions.next() else {
        if markup.leaves_open("action") {
            return Err(wording.get(w::UNCLOSED_ACTION));
        }
        return from_prose(text, wording);
    };
    let (all, next) = (&markup.elements, actions.next().unwrap_or(markup.elements.len()));
    // Once it has its operator, a structure that prose mentions is not part of the action.
    let mut later = (first..next).skip_while(|&at| all[at].name != "operator");
    let end = later.find(|&at| all[at].name == "structure" && markup.follows_prose(at));
    let read = |earlier: usize| {
        let elements = all[first..end.unwrap_or(next)].iter().chain(&all[..earlier]);
        Fields(elements.map(|element| (element.name, element.content)).collect(), wording).action()
    };
    // Arguments may precede the action tag. If prose separates them from it, they are only a
    // fallback.
    if first == 0 || markup.follows_prose(first) {
        read(0).or_else(|_| read(first))
    } else {
        read(first)
    }
}

/// Whether an answer has an action tag.
pub fn has_action(text: &str) -> bool {
    Markup::read(text).first("action").is_some()
}

fn from_prose(text: &str, wording: &Wording) -> Parsed<Action> {
    let names = Operator::ALL.map(|operator| operator.to_string());
    let is_operator = |word: &&str| names.iter().any(|name| name == word);
    let from_last = text.split_inclusive(['.', '!', '?', '\n']).rev();
    let mut after_operators = from_last.take_while(|it| !words(it).any(|word| is_operator(&word)));
    if after_operators.any(states_finish) {
        return Ok(Action::Finish { answer: None });
    }
    let named: BTreeSet<_> = words(text).filter(is_operator).collect();
    match Vec::from_iter(named)[..] {
        [name] => Fields(vec![("action", "add"), ("operator", name)], wording).action(),
        _ => Err(wording.get(w::NO_ACTION)),
    }
}

fn states_finish(sentence: &str) -> bool {
    let plain = format!(" {} ", join(words(sentence), " ").to_lowercase());
    let has = |phrase: &&str| plain.contains(&format!(" {phrase} "));
    !sentence.ends_with('?')
        && (BARE_FINISH.contains(&plain.trim())
            || (FINISH.iter().any(has) && !DOUBTS.iter().any(has)))
}
