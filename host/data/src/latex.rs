//! Finds LaTeX whose backslashes were not doubled, so that JSON took them for escapes.

use crate::Place;

/// Commands that begin like an escape, and whose rest begins no line or cell of ordinary text.
const PLAIN: &str = "backslash because begin beta bf big bigcap bigcup bigg biggl biggr bigl bigr \
    binom bmatrix bmod boldsymbol bot boxed bullet bar fbox flat forall frac nabla notin \
    rangle rbrace rceil rfloor rho right rightarrow rightleftharpoons rvert textbf textit \
    textrm textstyle texttt therefore theta tilde times triangle";
/// The rest of these may be a variable in code, so they count only in a formula.
const DOUBTFUL: &str = "ne neg neq ngeq nleq nmid not nu rm tan tanh tau tbinom text tfrac to top";

/// The rows that have such a command.
#[derive(Default)]
pub(crate) struct Undoubled {
    count: u64,
    first: Option<(Place, String)>,
}

impl Undoubled {
    pub fn look(&mut self, place: &Place, json: &str) {
        if let Some(command) = first_command(json) {
            tracing::debug!("{place}: `\\{command}` is read as a control character");
            self.count += 1;
            self.first.get_or_insert_with(|| (place.clone(), command.into()));
        }
    }

    /// Warns of those seen since the last report.
    pub fn report(&mut self) {
        let Self { count, first: Some((place, command)) } = std::mem::take(self) else { return };
        let others = match count - 1 {
            0 => String::new(),
            more => format!(" ({more} more rows are like it; --verbose lists them)"),
        };
        tracing::warn!(
            "{place}: `\\{command}` looks like LaTeX, but is read as a control character and `{}`; \
             in JSON and in the code that wrote the file, double each backslash, as in `\\\\{command}`{others}",
            &command[1..]
        );
    }
}

fn first_command(json: &str) -> Option<&str> {
    let is_in = |list: &str, word: &str| {
        list.contains(word) && list.split(' ').any(|command| command == word)
    };
    let (mut escaped, mut doubtful, mut has_doubled) = (None, None, false);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if escaped == Some(at) {
            has_doubled = true;
            continue;
        }
        escaped = Some(at + 1);
        let rest = &json[at + 1..];
        let (word, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
        if word.len() < 2 {
            continue;
        }
        if is_in(PLAIN, word) || (word == "text" && after.starts_with('{')) {
            return Some(word);
        }
        if doubtful.is_none() && is_in(DOUBTFUL, word) && is_in_formula(&json[..at], after) {
            doubtful = Some(word);
        }
    }
    // Whoever doubled one backslash will have doubled them all.
    doubtful.filter(|_| !has_doubled)
}

/// Whether a `$` opens shortly before, and another closes shortly after, on what looks like one line.
fn is_in_formula(before: &str, after: &str) -> bool {
    const REACH: usize = 80;

    let is_text = |byte: &u8| !b"\"\\".contains(byte);
    let opened = before.bytes().rev().take(REACH).take_while(is_text).filter(|&it| it == b'$');
    let closes = after.bytes().take(REACH).take_while(is_text).position(|it| it == b'$');
    // In prices and in a shell, a digit or a name follows the sign.
    let is_end =
        |at: usize| !after[at + 1..].starts_with(|c: char| c.is_alphanumeric() || c == '{');
    opened.count() % 2 == 1 && closes.is_some_and(is_end) && !after.trim_start().starts_with('=')
}

#[cfg(test)]
mod tests {
    use super::first_command;

    #[test]
    fn commands_are_found_under_each_escape() {
        for (json, command) in [
            (r#""\frac12""#, "frac"),
            (r#""\\\boxed{1}""#, "boxed"),
            (r#""2\times3""#, "times"),
            (r#""a\n\right)""#, "right"),
            (r#""5 \text{ cm}""#, "text"),
            (r#""$a$ and $x \neq 0$.""#, "neq"),
        ] {
            assert_eq!(first_command(json), Some(command));
        }
    }

    #[test]
    fn lines_tabs_and_doubled_backslashes_are_not() {
        for json in [
            r#""\\frac12 \\\\\\times""#,
            r#""one\ntwo\tthree\r\nfour\fChapter\n""#,
            r#""def f():\n\text = 1\neq = 2\nu = 3\n\tan apple\nothing""#,
            r#""pay $5\ne costs $3""#,
            r#""$a$\ne is $b$""#,
            r#""$\\pi +\ne$""#,
        ] {
            assert_eq!(first_command(json), None, "{json}");
        }
    }
}
