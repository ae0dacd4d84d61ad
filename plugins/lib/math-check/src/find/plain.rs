//! The text beside a box, as words.

use crate::lex::TEXT;

/// Whether the text after a `$` is an amount with cents, and no formula.
fn is_price(text: &str) -> bool {
    let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let cents = text[..length].trim_end_matches('.').split_once('.');
    cents.is_some_and(|(_, cents)| cents.len() == 2)
        && !text[length..].trim_start().starts_with(['$', '\\'])
}

/// Text that may start or end inside a formula, without the marks of formulas and of `\text{}`.
pub fn plain(text: &str) -> String {
    let (mut plain, mut rest, mut in_text) = (String::with_capacity(text.len()), text, false);
    while let Some(at) = rest.find(['\\', '$', '}']) {
        plain.push_str(&rest[..at]);
        let (mark, next) = rest[at..].split_at(1);
        let name = &next[..next.bytes().take_while(u8::is_ascii_alphabetic).count()];
        let (written, skipped) = match (mark, name) {
            ("$", _) => (if is_price(next) { " $" } else { " " }, 0),
            ("}", _) => (if std::mem::take(&mut in_text) { " " } else { "}" }, 0),
            (_, "") if next.starts_with('%') => ("%", 1),
            (_, "") if next.strip_prefix('$').is_some_and(is_price) => (" $", 1),
            (_, "") if next.starts_with(['(', ')', '[', ']', '$', ',', ';', '!', ' ']) => (" ", 1),
            (_, "quad" | "qquad" | "displaystyle") => (" ", name.len()),
            (_, "lor" | "vee") => (" or ", 3),
            _ if TEXT.contains(&name) && next[name.len()..].starts_with('{') => {
                in_text = true;
                (" ", name.len() + 1)
            }
            _ => (mark, 0),
        };
        if written != " " || !plain.ends_with(' ') {
            plain.push_str(written);
        }
        rest = &next[skipped..];
        if plain.ends_with(' ') {
            rest = rest.trim_start_matches(' ');
        }
    }
    plain + rest
}
