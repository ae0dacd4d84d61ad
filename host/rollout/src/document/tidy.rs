//! Mends what copying and habit do to a run file, where only one thing can be meant.

use toml::{Table, Value};

const FENCE: &str = "```";
/// How texts and comments begin, and how they end.
const STRETCHES: [(&str, &str); 5] =
    [("\"\"\"", "\"\"\""), ("'''", "'''"), ("\"", "\""), ("'", "'"), ("#", "\n")];

/// Drops the fence of a code block, and makes the spaces outside texts plain. No line moves.
pub(super) fn text(written: &str) -> String {
    let (mut tidied, mut rest) = (String::with_capacity(written.len()), written);
    let mut starts_line = true;
    while let Some(c) = rest.chars().next() {
        let stretch = STRETCHES.iter().find(|(open, _)| rest.starts_with(open));
        let (length, replacement) = match stretch {
            Some(&(open, close)) => (open.len() + through(&rest[open.len()..], close), None),
            None if starts_line && rest.starts_with(FENCE) => {
                (rest.find('\n').unwrap_or(rest.len()), Some(""))
            }
            None if matches!(c, '\u{200b}' | '\u{feff}') => (c.len_utf8(), Some("")),
            None if c.is_whitespace() && !c.is_ascii() => (c.len_utf8(), Some(" ")),
            None => (c.len_utf8(), None),
        };
        let piece = replacement.unwrap_or(&rest[..length]);
        starts_line = piece.ends_with('\n') || (starts_line && piece.trim().is_empty());
        tidied.push_str(piece);
        rest = &rest[length..];
    }
    tidied
}

/// The length of `rest` up to the end of the first `close` that is not escaped.
fn through(rest: &str, close: &str) -> usize {
    let (bytes, mut at) = (rest.as_bytes(), 0);
    while at < bytes.len() && !bytes[at..].starts_with(close.as_bytes()) {
        at += if bytes[at] == b'\\' && close.starts_with('"') { 2 } else { 1 };
    }
    // A text of several lines may end in quotes of its own.
    while close.len() > 1 && bytes.get(at + 1..).is_some_and(|it| it.starts_with(close.as_bytes()))
    {
        at += 1;
    }
    (at + close.len()).min(rest.len())
}

/// Replaces the text at `keys` by the number or boolean that it spells, and gives whether it did.
pub(super) fn unquote(table: &mut Table, keys: &[String]) -> bool {
    let Some((first, below)) = keys.split_first() else { return false };
    let found = table.get_mut(first).and_then(|top| {
        below.iter().try_fold(top, |value, key| match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            _ => value.get_mut(key),
        })
    });
    let spelled = found.as_ref().and_then(|it| it.as_str()?.trim().to_lowercase().parse().ok());
    let is_plain = |it: &Value| it.is_integer() || it.is_float() || it.is_bool();
    found.zip(spelled.filter(is_plain)).map(|(value, spelled)| *value = spelled).is_some()
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn texts_and_comments_keep_their_spaces_and_fences() {
        let kept =
            "a = \"\\\"~\" # it's~\nb = '\\'\nc = \"\"\"\n```~\"\"\"\"\nd = '''~\n```\n'''\n";
        let written = format!("\n```toml\n{kept}~e~=~'~'\n```").replace('~', "\u{a0}");
        assert_eq!(text(&written), format!("\n\n{kept} e = '~'\n").replace('~', "\u{a0}"));
    }
}
