//! Finds the one answer that a reply gives.

use roundpen_reply::{Reply, last_bytes};

/// How much of the end of a reply is searched.
pub(crate) const MAX_BYTES: usize = 1 << 16;

/// The last `<answer>`, else the last box, else what follows the last answer
/// label, else the last line.
pub fn find(reply: &Reply) -> Option<String> {
    let said = reply.said()?;
    let (whole, said) = (said.len(), last_bytes(&said, MAX_BYTES));
    let answer = match reply.tagged(said).pop() {
        Some(tagged) => boxed(tagged).unwrap_or_else(|| tagged.into()),
        None => boxed(said).or_else(|| {
            let line = labelled(said).unwrap_or_else(|| last_line(unexplained(said)));
            // The budget may have cut "1990" to "19", and we may have cut the start.
            let is_broken = reply.cut_off && said.ends_with(line) && !line.ends_with('\n');
            (!is_broken && (whole == said.len() || line.len() < said.len())).then(|| line.into())
        })?,
    };
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}

fn boxed(text: &str) -> Option<String> {
    let (_, rest) = text.rsplit_once(r"\boxed{")?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    });
    // A box that is never closed holds nothing.
    let inner = &rest[..end.unwrap_or(0)];
    Some(
        [r"\textbf{", r"\mathrm{", r"\text{", "}"]
            .iter()
            .fold(inner.replace(r"\ ", " "), |text, markup| text.replace(markup, "")),
    )
}

/// The line after the last "Answer:" or "the answer is".
fn labelled(text: &str) -> Option<&str> {
    let lower = text.to_ascii_lowercase();
    let start = lower.rmatch_indices("answer").find_map(|(at, name)| {
        let after = lower[at + name.len()..].trim_start_matches(['*', '"', ' ']);
        let is_heading = lower[..at].ends_with("final ") || lower[..at].ends_with("# ");
        let rest = (after.strip_prefix(':'))
            .or_else(|| {
                after.strip_prefix("is").filter(|rest| !rest.starts_with(char::is_alphabetic))
            })
            .or_else(|| (is_heading && after.starts_with(['\r', '\n'])).then_some(after))?;
        Some(lower.len() - rest.len())
    })?;
    let rest = text[start..].trim_start_matches(|c: char| c.is_whitespace() || ":*".contains(c));
    let mut lines = rest.split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let more: usize = lines.take_while(|line| is_item(first) && is_item(line)).map(str::len).sum();
    Some(&rest[..first.len() + more])
}

/// A text without the explanation that follows its only other line.
fn unexplained(text: &str) -> &str {
    let is_explained = |(_, rest): &(&str, &str)| {
        rest.trim_start_matches(|c: char| c.is_whitespace() || c == '*').starts_with("Explanation")
    };
    text.trim_start().split_once('\n').filter(is_explained).map_or(text, |(first, _)| first)
}

/// If the reply ends in a list, the whole list is returned, so that its last guess cannot score
/// alone.
fn last_line(text: &str) -> &str {
    let is_filled = |line: &&str| !line.trim().trim_matches('`').is_empty();
    let mut lines = text.split_inclusive('\n').rev().filter(is_filled);
    let Some(last) = lines.next() else { return "" };
    let first = lines.take_while(|line| is_item(last) && is_item(line)).last().unwrap_or(last);
    let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    &text[offset(first)..offset(last) + last.len()]
}

/// Whether a line starts with a bullet, a number or an option's letter.
fn is_item(line: &str) -> bool {
    let Some((mark, _)) = line.trim().split_once(' ') else { return false };
    let name = mark.trim_start_matches('(').strip_suffix(['.', ')']);
    matches!(mark, "-" | "*" | "•")
        || name.is_some_and(|name| name.len() == 1 || name.parse::<u8>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_come_before_labels_and_labels_before_the_last_line() {
        let table = [
            ("<answer>Rome</answer> no, <ANSWER> Paris </ANSWER>\nAnswer: Oslo", Some("Paris")),
            ("Answer: Rome\n**Final Answer:** Paris\nI hope that helps.", Some("Paris")),
            ("## Final answer\n\nParis\n\nBye.", Some("Paris")),
            ("So the answer is Paris.", Some("Paris.")),
            (r"It is \boxed{\text{Paris}}, then.", Some("Paris")),
            ("The answer isn't hard.\r\nParis\r\n\r\n", Some("Paris")),
            ("Hm.\n- Rome\n- Paris", Some("- Rome\n- Paris")),
            ("Answer:\n1. Paris\n2. Rome\nBye.", Some("1. Paris\n2. Rome")),
            (r"Paris \boxed{Par", None),
            ("<answer></answer>Paris", None),
            (" \n", None),
        ];
        for (reply, answer) in table {
            assert_eq!(find(&Reply::new(reply)).as_deref(), answer, "{reply:?}");
        }
    }

    #[test]
    fn a_line_that_was_cut_off_is_no_answer() {
        let cut = |text| find(&Reply { cut_off: true, ..Reply::new(text) });
        assert_eq!((cut("Answer: 19"), cut("19")), (None, None));
        assert_eq!(cut("Answer: 1990\nThat is wh").unwrap(), "1990");
    }
}
