//! What follows a backslash.

use super::{Lexer, Token, names};

impl<'a> Lexer<'a> {
    /// The content of the braces that come next, which hold no others.
    fn plain_argument(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        let argument = if self.eat("{") { self.take_while(|c| c != '}') } else { return "" };
        self.eat("}");
        argument.trim()
    }

    pub(super) fn command(&mut self) {
        let name = self.take_while(|c| c.is_ascii_alphabetic());
        match name {
            "" => self.escape(),
            "begin" => {
                let environment = self.plain_argument().trim_end_matches('*');
                if environment == "array" {
                    self.plain_argument();
                }
                self.aligns = environment.starts_with("align");
                self.environments += 1;
                self.tokens.push(Token::Begin(environment.into()));
            }
            "end" => {
                self.plain_argument();
                self.environments = self.environments.saturating_sub(1);
                self.tokens.push(Token::End);
            }
            "quad" | "qquad" if self.separates_equations() => self.mark(','),
            "cent" | "textcent" => self.tokens.push(Token::Word("cent".into())),
            "left" | "right" => drop(self.eat(".")),
            "hspace" | "phantom" | "color" | "textcolor" | "tag" => drop(self.plain_argument()),
            "frac" | "dfrac" | "tfrac" | "cfrac" | "nicefrac" | "sfrac" | "binom" | "dbinom"
            | "tbinom" => {
                self.tokens.push(Token::Command(
                    if name.ends_with("frac") { "frac" } else { "binom" }.into(),
                ));
                // As in `\frac12`.
                for _ in 0..2 {
                    self.rest = self.rest.trim_start();
                    if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
                        self.insert(&format!("{{{}}}", &self.rest[..1]));
                        self.rest = &self.rest[1..];
                    }
                }
            }
            _ if names::TEXT.contains(&name) => {
                self.rest = self.rest.trim_start();
                // As a script or an argument, text is one group.
                let grouped = matches!(self.tokens.last(), Some(Token::Mark('_' | '^')));
                if !grouped && self.eat("{") {
                    self.open_brace(true);
                }
            }
            _ if names::STYLES.contains(&name) => {}
            _ => match (names::mark(name), name.strip_prefix("quad")) {
                (Some(mark), _) => self.mark(mark),
                // A space was lost, as in `\quadx`.
                (None, Some(rest)) if rest.len() == 1 => self.insert(rest),
                _ => self.tokens.push(Token::Command(names::usual(name).into())),
            },
        }
    }

    /// Whether a space stands between two equations, as in `x = 3 \quad y = 1`.
    fn separates_equations(&self) -> bool {
        let name = self.rest.trim_start().strip_prefix(|c: char| c.is_ascii_alphabetic());
        matches!(self.tokens.last(), Some(Token::Number(_) | Token::Mark('}' | ')')))
            && name.is_some_and(|rest| rest.trim_start().starts_with('='))
    }

    /// A backslash before something that is no letter.
    fn escape(&mut self) {
        let Some(next) = self.rest.chars().next() else { return };
        let doubled = self.environments == 0
            && self.rest.strip_prefix('\\').is_some_and(|rest| {
                rest.starts_with(|c: char| !c.is_whitespace() && !c.is_ascii_digit())
            });
        if doubled {
            return;
        }
        self.rest = &self.rest[next.len_utf8()..];
        match next {
            '\\' if self.environments == 0 => self.mark(','),
            '\\' => {
                let gap = self.rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
                if let Some((_, rest)) = gap.filter(|(gap, _)| {
                    ["pt", "ex", "em", "mm"].iter().any(|unit| gap.ends_with(unit))
                }) {
                    self.rest = rest;
                }
                self.mark('⏎');
            }
            '{' => self.mark('⦃'),
            '}' => self.mark('⦄'),
            ',' | ';' | ':' | '!' | '(' | ')' | '[' | ']' => {}
            _ if next.is_whitespace() => {}
            _ => self.mark(next),
        }
    }
}
