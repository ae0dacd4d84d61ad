//! Text files as people save them.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

/// Reads a text file in UTF-8 or, given its byte order mark, UTF-16. The mark is dropped.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(bytes).map_err(|line| {
        anyhow!("{}, line {line}: this is not UTF-8 text; save the file as UTF-8", path.display())
    })
}

/// Reads a file that holds one JSON value.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read(path)?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .with_context(|| format!("{} is not valid", path.display()))
}

/// The lines that hold anything, trimmed, with their numbers from 1. LF, CRLF and CR all end a line.
pub fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(trim_line)).filter(|(_, line)| !line.is_empty())
}

/// Also drops a byte order mark, which files joined with `cat` have in the middle.
pub fn trim_line(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'))
}

/// The start of `text`, for a message. Control characters are escaped, so it cannot drive a terminal.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut shown = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(max_chars) {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    if chars.next().is_some() {
        shown.push('…');
    }
    shown
}

/// The error is the line of the first byte that is not text.
fn decode(mut bytes: Vec<u8>) -> Result<String, usize> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            if bytes.starts_with("\u{feff}".as_bytes()) {
                bytes.drain(..3);
            }
            return String::from_utf8(bytes)
                .map_err(|error| line_at(&error.as_bytes()[..error.utf8_error().valid_up_to()]));
        }
    };
    let mut text = String::new();
    for c in char::decode_utf16(bytes[2..].as_chunks::<2>().0.iter().copied().map(unit)) {
        text.push(c.map_err(|_| line_at(text.as_bytes()))?);
    }
    Ok(text)
}

/// The number of the line that `before` ends in.
pub fn line_at(before: &[u8]) -> usize {
    1 + before.iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let units = || "\u{feff}é\n🙂".encode_utf16();
        let files = [
            "\u{feff}é\n🙂".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in files {
            assert_eq!(decode(bytes).as_deref(), Ok("é\n🙂"));
        }
        assert_eq!(decode(b"a\nb\xe9".to_vec()), Err(2));
    }

    #[test]
    fn lines_keep_their_numbers_under_any_ending() {
        for text in ["a\n\n b\n", "a\r\n\r\nb\r\n", "a\r\rb"] {
            assert_eq!(filled_lines(text).collect::<Vec<_>>(), [(1, "a"), (3, "b")]);
        }
    }

    #[test]
    fn excerpts_hold_no_escape_sequence() {
        assert_eq!(excerpt("\x1b[2Jabc", 5), "\\u{1b}[2Ja…");
    }
}
