//! Tells words and units from products of variables.

use super::names::{self, FUNCTIONS};
use super::{Lexer, Token};

pub const NUMBER_WORDS: &str = "one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty \
    seventy eighty ninety";

/// Short words that no one writes as a product of variables.
const SHORT_WORDS: &[&str] = &[
    "no", "is", "of", "to", "if", "cm", "mm", "km", "kg", "ft", "lb", "lbs", "oz", "ml", "mL",
    "yd", "hr", "hrs", "mph", "sq", "per", "the", "for", "not", "day", "deg", "rad", "yes", "odd",
    "all", "any", "men", "USD",
];

/// The power of ten that a word such as "million" stands for.
pub fn multiplier(word: &str) -> Option<i32> {
    let names = [
        ("hundred", 2),
        ("thousand", 3),
        ("million", 6),
        ("billion", 9),
        ("trillion", 12),
        ("万", 4),
        ("亿", 8),
    ];
    let word = word.strip_suffix('s').unwrap_or(word);
    names.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|&(_, power)| power)
}

/// Whether bare letters are a word, where `xyz` and `abcd` are products.
pub fn is_word(letters: &str) -> bool {
    let tail = &letters.as_bytes()[1..];
    if tail.len() < 3 {
        return SHORT_WORDS.contains(&letters);
    }
    let has_vowel = |text: &str| text.contains(['a', 'e', 'i', 'o', 'u', 'A', 'E', 'I', 'O', 'U']);
    let is_run = letters.as_bytes().windows(2).all(|pair| pair[1] == pair[0] + 1);
    let is_product = is_run
        || (letters.as_bytes().is_sorted()
            && !has_vowel(letters.strip_prefix('a').unwrap_or(letters)));
    tail.iter().all(u8::is_ascii_lowercase) && has_vowel(letters) && !is_product
}

impl Lexer<'_> {
    pub(super) fn letters(&mut self) {
        let letters = self.take_while(|c| c.is_ascii_alphabetic());
        let after_number = matches!(self.tokens.last(), Some(Token::Number(_)));
        let is_function = |name| FUNCTIONS.contains(&name) || name == "sqrt";
        let argument_follows = !self.rest.trim_start().is_empty()
            && !self.rest.trim_start().starts_with(['}', '.', ',']);
        let name = names::usual(letters);
        match letters.to_ascii_lowercase().as_str() {
            "and" => self.mark('∧'),
            "or" => self.mark('∨'),
            "pr" | "var" | "cov"
                if letters.starts_with(char::is_uppercase)
                    && self.rest.trim_start_matches('}').starts_with(['(', '[']) =>
            {
                self.tokens.push(Token::Command(letters.into()));
            }
            "per"
                if !self.rest.starts_with(" centi")
                    && !self.rest.starts_with(" centu")
                    && self.eat(" cent") =>
            {
                self.mark('%')
            }
            "percent" | "percentage" | "pct" => self.mark('%'),
            "inf" | "infinity" | "infty" => self.tokens.push(Token::Command("infty".into())),
            "pi" => self.tokens.push(Token::Command("pi".into())),
            "np" | "math" if self.rest.len() > 1 && self.eat(".") => {}
            half @ ("a" | "p") if after_number && (self.eat(".m") || self.eat(".M")) => {
                self.tokens.push(Token::Word(format!("{half}m")));
            }
            "am" | "pm"
                if after_number && self.tokens.iter().rev().nth(1) == Some(&Token::Mark(':')) =>
            {
                self.tokens.push(Token::Word(letters.to_ascii_lowercase()));
            }
            "m" | "s" | "g"
                if self.text_depth > 0
                    && matches!(&self.tokens[..], [_, .., Token::Command(name)] if name == "mu") =>
            {
                self.tokens.pop();
                self.tokens.push(Token::Word(format!("micro{letters}")));
            }
            _ if is_function(name) && argument_follows => {
                self.tokens.push(Token::Command(name.into()))
            }
            _ if letters.strip_suffix('x').is_some_and(is_function) => {
                self.insert(&format!(r"\{} x", &letters[..letters.len() - 1]));
            }
            _ if self.is_one_word(letters) => self.tokens.push(Token::Word(letters.into())),
            _ => self.tokens.extend(letters.chars().map(Token::Letter)),
        }
    }

    fn is_one_word(&self, letters: &str) -> bool {
        let last = self.tokens.last();
        if self.text_depth == 0 {
            let is_unit = match letters {
                "min" | "sec" => last.is_some(),
                "in" => matches!(last, Some(Token::Number(_))),
                "C" | "F" => matches!(
                    self.tokens[..],
                    [.., Token::Mark('°')] | [.., Token::Mark('°'), Token::Mark('}')]
                ),
                _ => false,
            };
            return is_unit || is_word(letters);
        }
        // In text, a letter after a value is a unit if it can be one. `\mathrm{e}` and `\mathrm{i}` never are.
        let follows_value = matches!(
            last,
            Some(
                Token::Number(_)
                    | Token::Word(_)
                    | Token::Command(_)
                    | Token::Mark('}' | ')' | '°')
            )
        ) || matches!(self.tokens[..], [.., Token::Word(_), Token::Mark('*')]);
        letters.len() > 1 || (follows_value && "mgshlLNJKVWACFT".contains(letters))
    }
}
