//! Actions that are written as calls, such as `CLICK(x=0.35, y=0.42)`.

use crate::action::{Action, Direction, Point, Verb};

/// Parses the arguments after a verb, and returns how many bytes they take. The string of a
/// malformed call is consumed too, so that it is not searched for actions.
pub fn read(verb: Verb, text: &str) -> (Option<Action>, usize) {
    let mut reader = Reader { rest: text };
    let action = reader.call(verb);
    let taken = &text[..text.len() - reader.rest.len()];
    // A quote that was not escaped has ended the string too early.
    if let (None, Some(quote @ ('"' | '\''))) = (&action, taken.chars().last()) {
        let line = reader.rest.lines().next().unwrap_or_default();
        reader.rest = &reader.rest[line.rfind(&format!("{quote})")).unwrap_or(0)..];
    }
    (action, text.len() - reader.rest.len())
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn call(&mut self, verb: Verb) -> Option<Action> {
        let is_bare = matches!(verb, Verb::Wait | Verb::Done);
        if is_bare {
            self.space();
        }
        self.take("(")?;
        let action = match verb {
            Verb::Click => Action::Click(self.point()?),
            Verb::DoubleClick => Action::DoubleClick(self.point()?),
            Verb::RightClick => Action::RightClick(self.point()?),
            Verb::Type => {
                self.take("text=")?;
                Action::Type { text: self.string()?, at: self.place()? }
            }
            Verb::Key => {
                self.take("key=");
                Action::Key { key: self.string().filter(|key| !key.is_empty())? }
            }
            Verb::Scroll => {
                self.take("direction=");
                Action::Scroll { direction: Direction::named(&self.string()?)?, at: self.place()? }
            }
            Verb::Wait => Action::Wait,
            Verb::Done => Action::Done,
        };
        if is_bare {
            self.space();
        }
        self.take(")").map(|()| action)
    }

    fn take(&mut self, word: &str) -> Option<()> {
        let (start, rest) = self.rest.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then(|| self.rest = rest)
    }

    fn space(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn comma(&mut self) -> Option<()> {
        self.take(",").map(|()| self.space())
    }

    /// The point that may follow a string. The outer `None` is a broken one.
    fn place(&mut self) -> Option<Option<Point>> {
        self.comma().map_or(Some(None), |()| self.point().map(Some))
    }

    fn point(&mut self) -> Option<Point> {
        let x = self.fraction("x=")?;
        self.comma()?;
        Some(Point { x, y: self.fraction("y=")? })
    }

    fn fraction(&mut self, name: &str) -> Option<f64> {
        self.take(name)?;
        let digits = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number: f64 = self.rest[..self.rest.len() - rest.len()].parse().ok()?;
        self.rest = rest;
        Some(if number > 0.0 { number.min(1.0) } else { 0.0 })
    }

    /// Any other backslash stays, as a Windows path needs.
    fn string(&mut self) -> Option<String> {
        let quote = self.rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        let (mut letters, mut text) = (self.rest[1..].chars(), String::new());
        while let Some(letter) = letters.next() {
            if letter == quote {
                self.rest = letters.as_str();
                return Some(text);
            }
            let is_escape = letter == '\\' && letters.as_str().starts_with(['\\', '"', '\'']);
            text.extend(if is_escape { letters.next() } else { Some(letter) });
        }
        self.rest = self.rest.find('\n').map_or("", |end| &self.rest[end..]);
        None
    }
}
