//! `\boxed{}` and `\fbox{}`.

use std::ops::Range;

use memchr::memmem;

use super::hedge::joins;

const NAMES: [&str; 3] = [r"\boxed", r"\fbox", r"\framebox"];

pub struct Boxed {
    pub outer: Range<usize>,
    pub inner: Range<usize>,
    /// Which formula it stands in, if in any.
    pub formula: Option<usize>,
}

fn first_box(text: &str) -> Option<usize> {
    NAMES.iter().filter_map(|name| memmem::find(text.as_bytes(), name.as_bytes())).min()
}

pub fn has_box(text: &str) -> bool {
    first_box(text).is_some()
}

pub fn is_balanced(text: &str) -> bool {
    let bare = text.replace(r"\\", "").replace(r"\{", "").replace(r"\}", "");
    bare.matches('{').count() == bare.matches('}').count()
}

/// The last box, and the boxes that form one list with it.
pub fn last(text: &str) -> Option<Vec<Boxed>> {
    let mut boxes = boxes(text)?;
    let together = |pair: &[Boxed]| {
        (pair[0].formula.is_some() && pair[0].formula == pair[1].formula)
            || joins(&text[pair[0].outer.end..pair[1].outer.start])
    };
    let first = boxes.windows(2).rposition(|pair| !together(pair)).map_or(0, |at| at + 1);
    Some(boxes.split_off(first))
}

/// For each box: the text between it and the previous box, and its content.
pub fn contents<'a>(text: &'a str, boxes: &'a [Boxed]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let content = |found: &Boxed| &text[found.inner.clone()];
    let later = boxes.windows(2).filter(move |pair| content(&pair[0]) != content(&pair[1]));
    let gap = |pair: &[Boxed]| &text[pair[0].outer.end..pair[1].outer.start];
    let first = boxes.first().map(|first| ("", content(first)));
    first.into_iter().chain(later.map(move |pair| (gap(pair), content(&pair[1]))))
}

/// The outermost boxes that hold something. `None` if the last box is never closed.
fn boxes(text: &str) -> Option<Vec<Boxed>> {
    let bytes = text.as_bytes();
    let first = first_box(text)?;
    // A formula does not reach across a paragraph.
    let mut at = memmem::rfind(&bytes[..first], b"\n\n").unwrap_or(0);
    let mut boxes: Vec<Boxed> = Vec::new();
    // Each open box, with the depth of braces outside it.
    let mut open: Vec<(Boxed, usize)> = Vec::new();
    let (mut depth, mut formula, mut last_closed) = (0, None, 0);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match (byte, bytes.get(at)) {
            (b'\\', Some(b'b' | b'f')) => {
                let Some(name) = NAMES.iter().find(|name| text[start..].starts_with(**name)) else {
                    continue;
                };
                let rest = text[start + name.len()..].trim_start();
                at = text.len() - rest.len();
                if rest.starts_with('{') {
                    at += 1;
                    open.push((Boxed { outer: start..at, inner: at..at, formula }, depth));
                    depth += 1;
                } else if rest.is_empty() {
                    return None;
                } else if rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
                    // As in `\boxed 5`.
                    let end = at
                        + rest
                            .find(|c: char| !c.is_ascii_digit() && !"-.".contains(c))
                            .unwrap_or(rest.len());
                    boxes.push(Boxed { outer: start..end, inner: at..end, formula });
                    (at, last_closed) = (end, end);
                }
            }
            // In JSON, the backslash is doubled.
            (b'\\', Some(b'\\')) if text[at..].starts_with(NAMES[0]) => {}
            (b'\\', Some(next)) => {
                at += 1;
                match next {
                    b'(' | b'[' if open.is_empty() => formula = Some(start),
                    b')' | b']' if open.is_empty() => formula = None,
                    _ => {}
                }
            }
            (b'$', next) if open.is_empty() => {
                at += usize::from(next == Some(&b'$'));
                // Before a digit it is more often a price, and a wrong guess would join boxes that are far apart.
                let opens = formula.is_none() && !next.is_some_and(u8::is_ascii_digit);
                let is_close = start > 0
                    && !bytes[start - 1].is_ascii_whitespace()
                    && !b"(:".contains(&bytes[start - 1]);
                formula = (opens && !is_close).then_some(start);
            }
            (b'\n', Some(b'\n')) => formula = None,
            (b'{', _) => depth += 1,
            (b'}', _) => {
                depth = depth.saturating_sub(1);
                let Some((mut found, _)) = open.pop_if(|(_, outside)| *outside == depth) else {
                    continue;
                };
                (found.inner.end, found.outer.end, last_closed) = (start, at, at);
                while boxes.pop_if(|inside| inside.outer.start > found.outer.start).is_some() {}
                // An empty box, or one of dots, is the instruction quoted.
                if text[found.inner.clone()]
                    .contains(|c: char| !c.is_whitespace() && !".…".contains(c))
                {
                    boxes.push(found);
                }
            }
            _ => {}
        }
    }
    // A box that is left open right after or around the others may have held more guesses.
    let unfinished = open.last().is_some_and(|(found, _)| {
        let next = boxes.iter().find(|later| later.outer.start > found.outer.start);
        found.outer.start >= last_closed
            || next.is_none_or(|next| joins(&text[found.inner.start..next.outer.start]))
    });
    (!unfinished).then_some(boxes)
}
