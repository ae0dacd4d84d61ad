//! Times of day, of which one at least has "a.m." or "p.m.".

use crate::lex::Token;

struct Time {
    hour: u8,
    minute: u8,
    is_afternoon: Option<bool>,
}

fn read(tokens: &[Token], words_after: &str) -> Option<Time> {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Number(part) | Token::Word(part) => text.push_str(part),
            Token::Mark('.' | '{' | '}') => {}
            Token::Letter(part) | Token::Mark(part) => text.push(*part),
            _ => return None,
        }
    }
    let text = text.to_ascii_lowercase();
    let (digits, own) = text.split_at(text.find(['a', 'p']).unwrap_or(text.len()));
    // The words after an answer end at the first point, as that of "p.m.".
    let after = words_after.trim().trim_start_matches(r"\text{").trim_start().to_ascii_lowercase();
    let outer = after.split([' ', '}']).next().filter(|it| it.len() == 2 || *it == after);
    let is_afternoon = match (own, outer) {
        ("am", _) | ("", Some("am" | "a")) => Some(false),
        ("pm", _) | ("", Some("pm" | "p")) => Some(true),
        ("", _) => None,
        _ => return None,
    };
    let (hour, minute) = digits.split_once(':').or(is_afternoon.map(|_| (digits, "00")))?;
    let time = Time { hour: hour.parse().ok()?, minute: minute.parse().ok()?, is_afternoon };
    (minute.len() == 2 && time.hour < 24 && time.minute < 60).then_some(time)
}

/// `None` unless they are to be compared as times of day.
pub fn same(gold: &[Token], answer: &[Token], words_after: &str) -> Option<bool> {
    let gold = read(gold, "")?;
    let Some(answer) = read(answer, words_after) else {
        // Otherwise 8:35 would be compared as a ratio.
        return (gold.is_afternoon.is_some()
            && gold.minute > 0
            && !answer.contains(&Token::Mark(':')))
        .then_some(false);
    };
    gold.is_afternoon.or(answer.is_afternoon)?;
    let half = |time: &Time| {
        time.is_afternoon.or((time.hour == 0 || time.hour > 12).then_some(time.hour > 12))
    };
    let halves_agree = half(&gold).zip(half(&answer)).is_none_or(|(a, b)| a == b);
    Some(halves_agree && (gold.hour % 12, gold.minute) == (answer.hour % 12, answer.minute))
}
