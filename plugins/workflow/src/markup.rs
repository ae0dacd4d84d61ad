//! The tags in what the policy wrote. The work is linear in the text, whatever it holds.

use std::ops::Range;

const NAMES: [&str; 12] = [
    "action",
    "operator",
    "operators",
    "structure",
    "condition",
    "true",
    "false",
    "count",
    "position",
    "target",
    "prompt",
    "answer",
];
/// Their content is free text, in which other tags and code fences stay as they are.
const VERBATIM: [&str; 2] = ["prompt", "answer"];

struct Tag {
    name: &'static str,
    closes: bool,
    place: Range<usize>,
}

pub struct Element<'a> {
    pub name: &'static str,
    pub content: &'a str,
    place: Range<usize>,
}

pub struct Markup<'a> {
    text: &'a str,
    /// In order.
    pub elements: Vec<Element<'a>>,
    /// Tags that are opened and never closed.
    unclosed: Vec<Tag>,
}

fn tags(text: &str) -> Vec<Tag> {
    let tag_at = |(start, _)| {
        let closes = text[start + 1..].starts_with('/');
        let from = start + 1 + usize::from(closes);
        let end = if text[start..].starts_with('<') { b'>' } else { b']' };
        let rest = &text.as_bytes()[from..];
        let name = NAMES.into_iter().find(|name| {
            rest.get(name.len()) == Some(&end)
                && rest[..name.len()].eq_ignore_ascii_case(name.as_bytes())
        })?;
        Some(Tag { name, closes, place: start..from + name.len() + 1 })
    };
    text.match_indices(['<', '[']).filter_map(tag_at).collect()
}

impl<'a> Markup<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut markup = Self { text, elements: Vec::new(), unclosed: Vec::new() };
        let tags = tags(text);
        let (mut rest, mut has_action) = (&tags[..], false);
        while let [tag, after @ ..] = rest {
            rest = after;
            let start = tag.place.start;
            if tag.closes {
                continue;
            }
            has_action |= tag.name == "action";
            let ends_it = |other: &Tag| match tag.name {
                // Some models put their whole reply into answer tags.
                "answer" if !has_action => true,
                name => other.name == name || !VERBATIM.contains(&name),
            };
            match after.iter().position(ends_it) {
                Some(at) if after[at].closes && after[at].name == tag.name => {
                    let content = &text[tag.place.end..after[at].place.start];
                    markup.elements.push(Element {
                        name: tag.name,
                        content,
                        place: start..after[at].place.end,
                    });
                    rest = &after[at + 1..];
                }
                _ => markup.unclosed.push(Tag { place: tag.place.clone(), ..*tag }),
            }
        }
        markup
    }

    pub fn first(&self, name: &str) -> Option<&'a str> {
        self.elements.iter().find(|element| element.name == name).map(|element| element.content)
    }

    /// Whether words stand between an element and the one before it.
    pub fn follows_prose(&self, at: usize) -> bool {
        let gap = self.elements[at - 1].place.end..self.elements[at].place.start;
        self.text[gap].contains(char::is_alphabetic)
    }

    pub fn leaves_open(&self, name: &str) -> bool {
        self.unclosed.iter().any(|tag| tag.name == name)
    }

    /// The text without these elements, and without such tags that are left open.
    pub fn without(&self, names: &[&str]) -> String {
        let elements = self.elements.iter().map(|element| (element.name, &element.place));
        let all = elements.chain(self.unclosed.iter().map(|tag| (tag.name, &tag.place)));
        let mut cuts: Vec<_> =
            all.filter(|(name, _)| names.contains(name)).map(|(_, cut)| cut).collect();
        cuts.sort_by_key(|cut| cut.start);
        let (mut kept, mut from) = (String::new(), 0);
        for cut in cuts {
            kept.push_str(&self.text[from..cut.start]);
            from = cut.end;
        }
        kept + &self.text[from..]
    }

    /// A reply that is meant as an operator's prompt.
    pub fn prompt(&self) -> String {
        let rest = || self.without(&["action", "operator", "prompt"]);
        self.first("prompt").map_or_else(rest, String::from).trim().into()
    }
}
