//! `{name}` stands for a column and `{{name}}` for the text `{name}`. Any other brace is text, so
//! LaTeX and JSON need no escaping.

use roundpen_row::Row;
use roundpen_sdk::Result;

enum Piece<'a> {
    Text(&'a str),
    Column(&'a str),
}

pub fn has_placeholder(template: &str) -> bool {
    pieces(template).iter().any(|piece| matches!(piece, Piece::Column(_)))
}

pub fn fill(template: &str, row: &Row) -> Result<String> {
    let mut filled = String::new();
    for piece in pieces(template) {
        match piece {
            Piece::Text(text) => filled.push_str(text),
            Piece::Column(name) => match row.get(name) {
                Some(cell) => filled.push_str(&cell.text()),
                None => {
                    let remedy = format!(
                        "name one in the setting `template`, or write {{{{{name}}}}} for plain braces"
                    );
                    return Err(row.lacks(&format!("the column `{name}`"), &remedy));
                }
            },
        }
    }
    Ok(filled)
}

fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(brace) = rest.find('{') {
        pieces.push(Piece::Text(&rest[..brace]));
        rest = &rest[brace..];
        let (piece, length) = if let Some(name) = enclosed(rest, "{{", "}}") {
            (Piece::Text(&rest[1..name.len() + 3]), name.len() + 4)
        } else if let Some(name) = enclosed(rest, "{", "}").filter(|name| !name.is_empty()) {
            (Piece::Column(name), name.len() + 2)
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
