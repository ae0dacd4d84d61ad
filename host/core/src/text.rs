//! Decodes text files, whatever their byte order mark and line endings.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use encoding_rs::UTF_8;

/// Decodes UTF-8, or UTF-16 with a byte order mark. Drops the mark, and replaces invalid bytes.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// As [`decode_lossy`], but the error is the line of the first invalid byte.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let (text, _, is_invalid) = UTF_8.decode(bytes);
    let valid = || text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    if is_invalid { Err(line_at(valid().as_bytes())) } else { Ok(text) }
}

/// Reads and [decodes](decode) a file.
pub fn read(path: &Path) -> Result<String> {
    let shown = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    let invalid =
        |line| anyhow!("{shown}, line {line}: this is not UTF-8 text; save the file as UTF-8");
    Ok(decode(&bytes).map_err(invalid)?.into_owned())
}

/// Reads a file that holds one JSON value.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read(path)?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .with_context(|| format!("{} is not valid", path.display()))
}

/// The non-blank lines, trimmed and numbered from 1. LF, CRLF and CR all end a line.
pub fn non_blank_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(trim_line)).filter(|(_, line)| !line.is_empty())
}

/// Trims [blanks](is_blank) from both ends.
pub fn trim_line(line: &str) -> &str {
    line.trim_matches(is_blank)
}

/// Whitespace, a zero-width space, a DOS end-of-file mark, or a byte order mark, which `cat` leaves
/// in the middle of the files that it joins.
pub fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{1a}' | '\u{feff}')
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

/// The number of the line that `before` ends in.
pub fn line_at(before: &[u8]) -> usize {
    1 + before.iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_as_the_same_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read_back = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            read(file.path())
        };
        let units = || "\u{feff}é\n🙂".encode_utf16();
        let files = [
            "\u{feff}é\n🙂".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in files {
            assert_eq!(read_back(&bytes).unwrap(), "é\n🙂");
        }
        assert!(read_back(b"a\nb\xe9").unwrap_err().to_string().contains("line 2: "));
    }

    #[test]
    fn lines_keep_their_numbers_under_any_ending() {
        for text in ["a\n\n b\n", "a\r\n\r\nb\r\n", "a\r\rb"] {
            assert_eq!(non_blank_lines(text).collect::<Vec<_>>(), [(1, "a"), (3, "b")]);
        }
    }

    #[test]
    fn excerpts_hold_no_escape_sequence() {
        assert_eq!(excerpt("\x1b[2Jabc", 5), "\\u{1b}[2Ja…");
    }
}
