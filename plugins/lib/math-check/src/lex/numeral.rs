//! Numbers, with their separators, exponents and repeating digits.

use super::{Lexer, Notation, TEXT, Token};

/// What can only stand inside a number.
const SEPARATORS: [&str; 9] =
    [r",\!", "{,}", "{, }", " {, }", r"\,", r"\ ", "\u{a0}", "\u{202f}", " "];

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

impl<'a> Lexer<'a> {
    pub(super) fn number(&mut self) {
        let mut number = self.take_while(|c| c.is_ascii_digit()).to_owned();
        let is_script = matches!(self.tokens.last(), Some(Token::Mark('^' | '_')));
        if (1..=3).contains(&number.len()) && !number.starts_with('0') && !is_script {
            self.thousands(&mut number);
        }
        let is_decimal_comma = |rest: &str| {
            let digits = leading_digits(rest);
            number == "0" && self.tokens.is_empty() && digits.len() == 3 && digits == rest
        };
        let fraction = (self.rest.strip_prefix('.').filter(|rest| !rest.starts_with('.')))
            .or_else(|| {
                let braced = ["{,}", "{.}"].iter().find_map(|mark| self.rest.strip_prefix(mark));
                braced.filter(|rest| !leading_digits(rest).is_empty())
            })
            .or_else(|| {
                self.rest
                    .strip_prefix(',')
                    .filter(|rest| self.notation == Notation::Usual && is_decimal_comma(rest))
            });
        if let Some(rest) = fraction {
            self.rest = rest;
            let (digits, period) = (self.take_while(|c| c.is_ascii_digit()), self.period());
            if !digits.is_empty() || !period.is_empty() {
                number =
                    format!("{}.{digits}{period}", if number.is_empty() { "0" } else { &number });
            }
        }
        self.exponent(&mut number);
        self.ordinal(&number);
        self.tokens.push(Token::Number(number));
        self.in_run =
            self.rest.strip_prefix(',').is_some_and(|rest| !leading_digits(rest).is_empty());
    }

    fn thousands(&mut self, number: &mut String) {
        while let Some(rest) =
            SEPARATORS.iter().find_map(|separator| self.rest.strip_prefix(separator))
            && let rest = rest.trim_start()
            && leading_digits(rest).len() == 3
        {
            number.push_str(&rest[..3]);
            self.rest = &rest[3..];
        }
        // All of a run such as `27,54,108` is a list, if any of it is.
        let run = &self.rest
            [..self.rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b',').count()];
        let run = run.trim_end_matches(',');
        let groups = || run.split(',').skip(1);
        if self.in_run || run.is_empty() || groups().any(|group| group.len() != 3) {
            return;
        }
        let separates =
            self.notation == Notation::Other || (self.brackets > 0 && !self.spaced_commas);
        if !separates || groups().any(|group| group.starts_with('0')) {
            number.extend(groups());
            self.rest = &self.rest[run.len()..];
        }
    }

    /// The `(3)` of `0.\overline{3}`.
    fn period(&mut self) -> String {
        let Some(rest) =
            [r"\overline", r"\bar", r"\dot"].iter().find_map(|name| self.rest.strip_prefix(name))
        else {
            return String::new();
        };
        let digits = rest.trim_start_matches([' ', '{']);
        let period = leading_digits(digits);
        if period.is_empty() {
            return String::new();
        }
        self.rest = &digits[period.len()..];
        if rest.trim_start().starts_with('{') {
            self.eat("}");
        }
        format!("({period})")
    }

    /// Skips the ordinal suffix of `18th` or `18^{\text{th}}`.
    fn ordinal(&mut self, number: &str) {
        let ending = match number.as_bytes() {
            [.., b'1', _] => "th",
            [.., b'1'] => "st",
            [.., b'2'] => "nd",
            [.., b'3'] => "rd",
            _ => "th",
        };
        let (mut rest, mut braces) = (self.rest.strip_prefix(['^', '-']).unwrap_or(self.rest), 0);
        for _ in 0..4 {
            if let Some(inner) = rest.strip_prefix('{') {
                (rest, braces) = (inner.trim_start(), braces + 1);
            } else if let Some(command) = rest.strip_prefix('\\') {
                rest = command.trim_start_matches(|c: char| c.is_ascii_alphabetic());
                let name = &command[..command.len() - rest.len()];
                if !TEXT.contains(&name) && !matches!(name, "rm" | "textsuperscript") {
                    return;
                }
                rest = rest.trim_start();
            }
        }
        // `2-nd` may be a difference.
        if (self.rest.starts_with('-') && ending != "th") || number.contains('.') {
            return;
        }
        let after = rest.strip_prefix(ending).filter(|rest| !rest.starts_with(char::is_alphabetic));
        let close = |rest: &'a str, _| rest.trim_start().strip_prefix('}');
        self.rest = after.and_then(|rest| (0..braces).try_fold(rest, close)).unwrap_or(self.rest);
    }

    fn exponent(&mut self, number: &mut String) {
        let Some(rest) = self.rest.strip_prefix(['e', 'E']) else { return };
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        let digits = leading_digits(unsigned);
        let is_euler = self.notation == Notation::Other && unsigned.len() < rest.len();
        if !digits.is_empty() && !is_euler {
            *number += &format!("e{}{digits}", if rest.starts_with('-') { "-" } else { "" });
            self.rest = &unsigned[digits.len()..];
        }
    }
}
