//! From text to tokens. What only affects the look of a formula is dropped here.

mod command;
mod names;
mod numeral;
mod words;

pub use names::{CURRENCIES, FUNCTIONS, GREEK, STYLES, TEXT};
pub use words::{NUMBER_WORDS, is_word, multiplier};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// Digits without separators, as in `1234.5`, `4.5e33` or `0.1(6)`.
    Number(String),
    Letter(char),
    Word(String),
    /// A command's usual name, without its backslash.
    Command(String),
    /// An operator or bracket. Each has one character, whichever way it was written.
    Mark(char),
    Begin(String),
    End,
}

/// How to read ambiguous notation.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Notation {
    /// `100,200` is one number, and `2e-1` is 0.2.
    Usual,
    /// They are two numbers, and twice Euler's number less one.
    Other,
}

struct Lexer<'a> {
    rest: &'a str,
    notation: Notation,
    tokens: Vec<Token>,
    /// For each open brace: whether it opened text, whose braces are not kept.
    braces: Vec<bool>,
    text_depth: usize,
    brackets: usize,
    environments: usize,
    /// In the last environment, `&` only aligns.
    aligns: bool,
    in_quotes: bool,
    /// The last number had a comma and a digit right after it.
    in_run: bool,
    /// Some comma has a space after it, so those without one need not separate items.
    spaced_commas: bool,
    /// The text has only one `$`, so it is a currency sign.
    lone_dollar: bool,
}

pub fn tokens(text: &str, notation: Notation) -> Vec<Token> {
    let narrow = (!text.is_ascii()).then(|| text.chars().map(names::plain).collect::<String>());
    let text = narrow.as_deref().unwrap_or(text);
    let single = text.contains(r"\\begin").then(|| text.replace(r"\\", r"\"));
    let text = single.as_deref().unwrap_or(text);
    let text = text.strip_prefix("**").and_then(|bold| bold.strip_suffix("**")).unwrap_or(text);
    let mut lexer = Lexer {
        rest: text,
        notation,
        tokens: Vec::new(),
        braces: Vec::new(),
        text_depth: 0,
        brackets: 0,
        environments: 0,
        aligns: false,
        in_quotes: false,
        in_run: false,
        spaced_commas: text.contains(", "),
        lone_dollar: text.bytes().filter(|byte| *byte == b'$').count() == 1,
    };
    while let Some(next) = lexer.rest.chars().next() {
        lexer.token(next);
    }
    let mut tokens = lexer.tokens;
    while tokens.pop_if(|last| matches!(last, Token::Mark('.' | ',' | ';'))).is_some() {}
    tokens
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn token(&mut self, next: char) {
        let after_point = self
            .rest
            .strip_prefix('.')
            .filter(|_| !matches!(self.tokens.last(), Some(Token::Number(_) | Token::Mark('.'))));
        if after_point.unwrap_or(self.rest).starts_with(|c: char| c.is_ascii_digit()) {
            return self.number();
        }
        if next.is_ascii_alphabetic() {
            return self.letters();
        }
        if let Some((_, mark)) = names::DIGRAPHS.iter().find(|(written, _)| self.eat(written)) {
            return self.mark(*mark);
        }
        self.rest = &self.rest[next.len_utf8()..];
        match next {
            '\\' => self.command(),
            // `5!=120` is a factorial, and `x != 5` is not.
            '!' if !matches!(self.tokens.last(), Some(Token::Number(_))) && self.eat("=") => {
                self.mark('≠')
            }
            '$' if self.lone_dollar && self.rest.starts_with(|c: char| c.is_ascii_digit()) => {
                self.mark('$')
            }
            '{' => self.open_brace(false),
            '}' if self.braces.pop() == Some(true) => self.text_depth -= 1,
            '\'' | '′'
                if !self.in_quotes
                    && matches!(self.tokens.last(), Some(Token::Letter(_) | Token::Mark('′'))) =>
            {
                self.mark('′')
            }
            '\'' => self.in_quotes = !self.in_quotes,
            _ if next.is_whitespace() || names::SILENT.contains(next) => {}
            _ if names::superscript(next).is_some() => {
                let more = self.take_while(|c| names::superscript(c).is_some());
                let raised: String =
                    [next].into_iter().chain(more.chars()).filter_map(names::superscript).collect();
                self.insert(&format!("^{{{raised}}}"));
            }
            _ => match names::spelled(next) {
                Some(latex) => self.insert(&latex),
                None if next.is_alphabetic() => {
                    let more = self.take_while(char::is_alphabetic);
                    match format!("{next}{more}").as_str() {
                        "或" | "或者" => self.mark('∨'),
                        "且" | "和" => self.mark('∧'),
                        word => self.tokens.push(Token::Word(word.into())),
                    }
                }
                None => self.mark(next),
            },
        }
    }

    fn insert(&mut self, latex: &str) {
        self.tokens.extend(tokens(latex, self.notation));
    }

    fn mark(&mut self, mark: char) {
        match mark {
            '(' | '[' | '⦃' | '⟨' => self.brackets += 1,
            ')' | ']' | '⦄' | '⟩' => self.brackets = self.brackets.saturating_sub(1),
            ',' if matches!(self.tokens.last(), Some(Token::Mark(',' | '∧' | '∨'))) => return,
            // As in "1, 2, and 3".
            '∧' | '∨' => {
                drop(self.tokens.pop_if(|last| matches!(last, Token::Mark(',' | ';'))))
            }
            '&' if self.environments == 0 || self.aligns => return,
            _ => {}
        }
        self.tokens.push(Token::Mark(mark));
    }

    fn open_brace(&mut self, text: bool) {
        self.braces.push(text);
        if text { self.text_depth += 1 } else { self.mark('{') }
    }
}
