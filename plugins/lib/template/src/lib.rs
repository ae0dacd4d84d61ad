//! `{name}` is a placeholder and `{{name}}` is the text `{name}`. Any other brace is text, so LaTeX
//! and JSON need no escaping. What fills a placeholder is never read as a template.

mod wording;

use roundpen_row::Row;
use roundpen_sdk::{Fault, Result};

pub use wording::{Text, Texts, Wording};

/// The built-in's own placeholders, with their text.
pub type Values<'a> = [(&'a str, &'a str)];

enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// The names in `template`, in order.
pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).into_iter().filter_map(|piece| match piece {
        Piece::Placeholder(name) => Some(name),
        Piece::Text(_) => None,
    })
}

/// Refuses a placeholder that is not `known`. For `check_settings`, before [`fill`] is used.
pub fn check(setting: &str, template: &str, known: &[&str]) -> Result<()> {
    let Some(name) = placeholders(template).find(|name| !known.contains(name)) else {
        return Ok(());
    };
    let known: Vec<_> = known.iter().map(|name| format!("{{{name}}}")).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(Fault::Settings(format!(
        "`{setting}` has no placeholder {{{name}}} (it has {known}); write {{{{{name}}}}} for plain braces"
    )))
}

/// Fills in `values`. Any other placeholder stays as it is.
pub fn fill(template: &str, values: &Values<'_>) -> String {
    fill_pieces(&pieces(template), values)
}

/// The filled texts before, between and after the uses of `marker`, which stands for something
/// that is no text.
pub fn fill_around(template: &str, marker: &str, values: &Values<'_>) -> Vec<String> {
    let is_marker = |piece: &Piece<'_>| matches!(piece, Piece::Placeholder(it) if *it == marker);
    pieces(template).split(is_marker).map(|pieces| fill_pieces(pieces, values)).collect()
}

fn fill_pieces(pieces: &[Piece<'_>], values: &Values<'_>) -> String {
    let text = |piece: &Piece<'_>| match *piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Placeholder(name) => lookup(values, name).unwrap_or_else(|| format!("{{{name}}}")),
    };
    pieces.iter().map(text).collect()
}

/// Fills in `values`, and the row's columns for the other placeholders.
pub fn fill_from_row(
    setting: &str,
    template: &str,
    values: &Values<'_>,
    row: &Row,
) -> Result<String> {
    let column = |name: &str| {
        row.get(name).map(|cell| cell.text().to_string()).ok_or_else(|| {
            let remedy = format!(
                "name one in the setting `{setting}`, or write {{{{{name}}}}} for plain braces"
            );
            row.lacks(&format!("the column `{name}`"), &remedy)
        })
    };
    let text = |piece| match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Placeholder(name) => lookup(values, name).map_or_else(|| column(name), Ok),
    };
    pieces(template).into_iter().map(text).collect()
}

fn lookup(values: &Values<'_>, name: &str) -> Option<String> {
    values.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
}

fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(brace) = rest.find('{') {
        pieces.push(Piece::Text(&rest[..brace]));
        rest = &rest[brace..];
        let (piece, length) = if let Some(name) = enclosed(rest, "{{", "}}") {
            (Piece::Text(&rest[1..name.len() + 3]), name.len() + 4)
        } else if let Some(name) = enclosed(rest, "{", "}").filter(|name| !name.is_empty()) {
            (Piece::Placeholder(name), name.len() + 2)
        } else {
            (Piece::Text("{"), 1)
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    pieces.push(Piece::Text(rest));
    pieces
}

/// The name, perhaps empty, that stands between `open` and `close` at the start of `text`.
fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let inner = text.strip_prefix(open)?;
    let end = inner.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'))?;
    let name = &inner[..end];
    let is_name = name.chars().next().is_none_or(|first| first.is_alphabetic() || first == '_');
    (is_name && inner[end..].starts_with(close)).then_some(name)
}
