//! Multiple choice: finds the one option that a reply settles on.

mod hedge;
mod statement;
mod token;

use roundpen_reply::{Reply, last_bytes};

use crate::find::MAX_BYTES;
use statement::{Reading, Statement};
use token::{Kind, Token};

/// One option of a question.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// Such as `B`.
    pub label: String,
    /// Empty if the options only stand in the question.
    pub text: String,
}

/// The index of the option that a reply states last, unless it offers another or takes it back.
pub fn choose(reply: &Reply, choices: &[Choice]) -> Option<usize> {
    let said = reply.said()?;
    let text = last_bytes(&said, MAX_BYTES);
    let tokens = token::read(text, choices);
    let reading = Reading { text, tokens: &tokens, choices };
    let last = |word| tokens.iter().rposition(|token| token.word == word);
    if last(r"\boxed{") > last("}") {
        return None;
    }
    let is_tagged = !reply.tagged(text).is_empty();
    let close = last("</answer>").filter(|&at| reply.cut_off || Some(at) > last("<answer>"));
    let end = close.filter(|_| is_tagged).unwrap_or(tokens.len());
    let start = tokens[..end].iter().rposition(|token| is_tagged && token.is("<answer>"));
    let range = start.unwrap_or(0)..end;
    let statement = (reading.cued(range.clone()).next())
        .or_else(|| reading.praised(range))
        .or_else(|| reading.uncued(text.len() == said.len()).filter(|_| !is_tagged))?;
    // The budget may have cut "B or C" to "B".
    let is_whole = |token: &Token| matches!(token.kind, Kind::LineBreak | Kind::Close);
    let is_broken = reply.cut_off && !tokens[statement.span.end..].iter().any(is_whole);
    let stands =
        !is_broken && !reading.is_unsettled(&statement) && !reading.is_one_of_several(&statement);
    stands.then_some(statement.option)
}

/// The same, for a finished reply of which nothing else is known.
pub fn chosen(answer: &str, choices: &[Choice]) -> Option<usize> {
    choose(&Reply::new(answer), choices)
}

impl Reading<'_> {
    /// An option at the start of the last line or sentence, or else of the reply, or at its very end.
    fn uncued(&self, has_start: bool) -> Option<Statement> {
        let tokens = self.tokens;
        let last = tokens.iter().rposition(Token::is_word_or_option)?;
        let after =
            |ends: fn(&Token) -> bool| tokens[..last].iter().rposition(ends).map_or(0, |at| at + 1);
        let opening = |start: usize| {
            let (option, end) = self.opening(start, false).filter(|_| start > 0 || has_start)?;
            Some(Statement { span: start..end, option })
        };
        let line = after(|it| it.kind == Kind::LineBreak);
        let first = tokens.iter().position(|it| it.kind != Kind::LineBreak)?;
        let sentence = after(Token::ends_sentence);
        let statement = [line, sentence, first].into_iter().find_map(opening);
        let statement = statement.or_else(|| self.closing(sentence..last + 1))?;
        // A list that goes through the options chooses none by its first item or its last.
        let mut items = tokens.split(|it| it.kind == Kind::LineBreak).filter_map(|line| {
            let mut line = line.iter().skip_while(|it| it.kind == Kind::Mark);
            let option = line.next().filter(|it| it.is_label())?.option();
            let next = line.next();
            next.is_none_or(|it| it.kind != Kind::Word).then_some((option, next.is_none()))
        });
        let is_lone = !tokens[statement.span.end..].iter().any(Token::is_word_or_option)
            && !tokens[statement.span.start].is("- •");
        let is_listed = items
            .any(|(option, is_bare)| option != Some(statement.option) && (is_bare || !is_lone));
        // As in "Hm. A. B." and "- Rome\n- Paris", but not after the item "D. Carbon".
        let earlier = tokens[..statement.span.start].split(Token::ends_sentence).rev();
        let mut earlier = earlier.filter(|it| it.iter().any(Token::is_word_or_option)).map(|it| {
            let mut said = it.iter().filter(|it| it.is_word_or_option());
            said.next()?.option().filter(|_| said.next().is_none())
        });
        let guess = earlier.next().flatten().filter(|&it| it != statement.option);
        let follows_guess = guess.is_some() && earlier.next().flatten() != guess;
        (!is_listed && !follows_guess).then_some(statement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choices(texts: [&str; 4]) -> Vec<Choice> {
        ('A'..)
            .zip(texts)
            .map(|(label, text)| Choice { label: label.into(), text: text.into() })
            .collect()
    }

    #[test]
    fn an_option_is_named_by_its_label_or_its_text() {
        let choices = choices(["Greece", "France", "A dog", "Both A and B"]);
        for answer in [
            "B",
            "(b)",
            "**B.**",
            "Option B",
            "B) France",
            "B - France",
            "It is France.",
            "B, because it is west",
            "Therefore, option B is correct.",
            "So the best option is (B).",
            "B, not A.",
            "B. A country in the west.",
        ] {
            assert_eq!(chosen(answer, &choices), Some(1), "{answer:?}");
        }
        assert_eq!(
            (chosen("A dog", &choices), chosen("D. Both A and B", &choices)),
            (Some(2), Some(3))
        );
        for answer in [
            "",
            "E",
            "B or C",
            "B, C",
            "b, a or c",
            "A B C D",
            "BC",
            "B) Greece",
            "A cat",
            "not B",
            "B. Or Greece",
            "B. Isn’t it?",
            "Cuba",
            "B. Wait, no, Greece.",
            "B. A might be too.",
            "So option B is not correct.",
            "So option B or C is correct.",
        ] {
            assert_eq!(chosen(answer, &choices), None, "{answer:?}");
        }
    }

    #[test]
    fn numbers_keep_their_signs_and_points() {
        let choices = choices(["-1", "1", "1.5", "20"]);
        let found = ["-1", "1", "1.5", "15", "-20", "A. -1", "B. -1"]
            .map(|answer| chosen(answer, &choices));
        assert_eq!(found, [Some(0), Some(1), Some(2), None, None, Some(0), None]);
    }
}
