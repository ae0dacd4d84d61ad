//! Detects LaTeX whose backslashes were not doubled, so that JSON read them as escapes.

use crate::RowError;
use crate::columns::Columns;

/// Commands that start like an escape, and whose remainder would not start a line of ordinary text.
const UNAMBIGUOUS: &str = "backslash because begin beta bf big bigcap bigcup bigg biggl biggr \
    bigl bigr binom bmatrix bmod boldsymbol bot boxed bullet bar fbox flat forall frac nabla notin \
    rangle rbrace rceil rfloor rho right rightarrow rightleftharpoons rvert textbf textit \
    textrm textstyle texttt therefore theta tilde times triangle";
/// The remainder of these may be a variable in code, so they count only inside a formula.
const AMBIGUOUS: &str = "ne neg neq ngeq nleq nmid not nu rm tan tanh tau tbinom text tfrac to top";

/// Python also reads `\a` and `\v` as escapes: each control character's code, with its commands.
const PY_ESCAPES: [(&str, &str); 2] = [
    ("u0007", "aleph alpha angle approx arccos arcsin arctan ast"),
    ("u000b", "varepsilon varnothing varphi vartheta vdots vec vee vert"),
];

/// Rejects a row whose task has such a command. A model's completion is graded as it is.
pub(crate) fn check(row: &Columns<'_>) -> Result<(), RowError> {
    let is_trace = row.get("sequences").is_some();
    // Compared by value, since `fields` may have copied it from another column.
    let completion = row.get("completion");
    let mut columns = row.0.iter().filter(|(_, value)| !is_trace && Some(&**value) != completion);
    let Some(command) = columns.find_map(|(_, value)| first_command(value)) else {
        return Ok(());
    };
    Err(RowError::incomplete(format!(
        "`\\{command}` looks like LaTeX, but is read as a control character and `{}`; \
         in JSON and in the code that wrote the file, double each backslash, as in `\\\\{command}`",
        &command[1..]
    )))
}

fn first_command(json: &str) -> Option<&str> {
    let is_in = |list: &str, word: &str| {
        list.contains(word) && list.split(' ').any(|command| command == word)
    };
    let (mut escaped, mut ambiguous, mut has_doubled) = (None, None, false);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if escaped == Some(at) {
            has_doubled = true;
            continue;
        }
        escaped = Some(at + 1);
        let rest = &json[at + 1..];
        let (word, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
        if let Some((code, commands)) = PY_ESCAPES.iter().find(|(code, _)| rest.starts_with(code)) {
            let damaged = commands.split(' ').find(|it| rest[code.len()..].starts_with(&it[1..]));
            if damaged.is_some() {
                return damaged;
            }
        }
        if word.len() < 2 {
            continue;
        }
        let takes_braces = matches!(word, "text" | "tfrac" | "tbinom") && after.starts_with('{');
        // A line seldom ends in a space.
        let is_relation = matches!(word, "neq" | "ngeq" | "nleq")
            && json[..at].ends_with(' ')
            && !after.trim_start().starts_with('=');
        if is_in(UNAMBIGUOUS, word) || takes_braces || is_relation {
            return Some(word);
        }
        if ambiguous.is_none() && is_in(AMBIGUOUS, word) && is_in_formula(&json[..at], after) {
            ambiguous = Some(word);
        }
    }
    // Whoever doubled one backslash will have doubled them all.
    ambiguous.filter(|_| !has_doubled)
}

/// Whether a `$` opens shortly before, and another closes shortly after, on what looks like one line.
fn is_in_formula(before: &str, after: &str) -> bool {
    const WINDOW: usize = 80;

    let is_text = |byte: &u8| !b"\"\\".contains(byte);
    let opened = before.bytes().rev().take(WINDOW).take_while(is_text).filter(|&it| it == b'$');
    let closes = after.bytes().take(WINDOW).take_while(is_text).position(|it| it == b'$');
    // In a price or a shell variable, a digit or a name follows the `$`.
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
            (r#""\u0007lpha""#, "alpha"),
            (r#""a\n\right)""#, "right"),
            (r#""5 \text{ cm}""#, "text"),
            (r#""\tfrac{1}{2}""#, "tfrac"),
            (r#""x \neq 2""#, "neq"),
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
