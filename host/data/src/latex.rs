//! Finds LaTeX whose backslashes were not doubled, so that JSON took them for escapes.

use crate::Flaw;
use crate::columns::Columns;

/// Commands that begin like an escape, and whose rest begins no line or cell of ordinary text.
const PLAIN: &str = "backslash because begin beta bf big bigcap bigcup bigg biggl biggr bigl bigr \
    binom bmatrix bmod boldsymbol bot boxed bullet bar fbox flat forall frac nabla notin \
    rangle rbrace rceil rfloor rho right rightarrow rightleftharpoons rvert textbf textit \
    textrm textstyle texttt therefore theta tilde times triangle";
/// The rest of these may be a variable in code, so they count only in a formula.
const DOUBTFUL: &str = "ne neg neq ngeq nleq nmid not nu rm tan tanh tau tbinom text tfrac to top";

/// Python also reads `\a` and `\v` as escapes. Each follows the code of its control character.
const OF_PYTHON: [(&str, &str); 2] = [
    ("u0007", "aleph alpha angle approx arccos arcsin arctan ast"),
    ("u000b", "varepsilon varnothing varphi vartheta vdots vec vee vert"),
];

/// Refuses a row whose task has such a command. What a model wrote is graded as it is.
pub(crate) fn check(row: &Columns<'_>) -> Result<(), Flaw> {
    let is_trace = row.get("sequences").is_some();
    // By its value, since `fields` may have copied it from another column.
    let completion = row.get("completion");
    let mut of_task = row.0.iter().filter(|(_, value)| !is_trace && Some(&**value) != completion);
    let Some(command) = of_task.find_map(|(_, value)| first_command(value)) else { return Ok(()) };
    Err(Flaw::incomplete(format!(
        "`\\{command}` looks like LaTeX, but is read as a control character and `{}`; \
         in JSON and in the code that wrote the file, double each backslash, as in `\\\\{command}`",
        &command[1..]
    )))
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
        if let Some((code, commands)) = OF_PYTHON.iter().find(|(code, _)| rest.starts_with(code)) {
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
        if is_in(PLAIN, word) || takes_braces || is_relation {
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
