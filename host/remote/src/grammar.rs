//! Grammars for servers. These ignore the fields that they do not know, so replies are checked.

use std::sync::LazyLock;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, InferenceCapabilities};
use llguidance::{Matcher, ParserFactory, TokenParser, regex_to_lark};
use roundpen_core::{Grammar, fix_spacing, schema};
use serde_json::Value;

/// Parsers for which each byte is a token.
static BYTEWISE: LazyLock<Option<ParserFactory>> = LazyLock::new(|| {
    let bytes = ApproximateTokEnv::single_byte_env();
    let mut factory = ParserFactory::new(&bytes, InferenceCapabilities::default(), &[]).ok()?;
    factory.quiet().limits_mut().verbose_errors = false;
    Some(factory)
});

/// Fails if a regex or a Lark grammar does not compile, whatever the model. A server may know more
/// of JSON Schema than llguidance does.
pub fn check_grammar(grammar: &Grammar) -> anyhow::Result<()> {
    match parser(grammar).map_err(|error| format!("{error:#}")) {
        Err(why) if !why.contains("special token") => {
            anyhow::bail!(
                "the grammar does not compile: {}",
                why.replace("<non-verbose/>", "").trim_end()
            )
        }
        _ => Ok(()),
    }
}

/// The grammar as the trainer compiles it, in llguidance's dialect of Lark.
pub(crate) fn to_lark(grammar: &Grammar) -> String {
    match grammar {
        Grammar::JsonSchema(schema) => format!("start: %json {}", fix_spacing(schema)),
        Grammar::Regex(regex) => format!("start: /{}/", regex_to_lark(regex, "")),
        Grammar::Lark(lark) => lark.to_string(),
    }
}

fn parser(grammar: &Grammar) -> anyhow::Result<Option<TokenParser>> {
    if let Grammar::JsonSchema(_) = grammar {
        return Ok(None);
    }
    let source = TopLevelGrammar::from_lark(to_lark(grammar));
    BYTEWISE
        .as_ref()
        .map(|factory| grammar.compile_with(|| factory.create_parser(source)))
        .transpose()
}

/// Whether `text` is known to violate the grammar. Unless `is_complete`, a valid prefix passes.
pub(crate) fn violates(grammar: &Grammar, text: &str, is_complete: bool) -> bool {
    // llguidance would enforce one spacing and key order, and servers differ in those.
    if let Grammar::JsonSchema(wanted) = grammar {
        return match serde_json::from_str::<Value>(text) {
            Ok(value) => is_complete && schema::check(wanted, &value, "the reply").is_err(),
            Err(error) => is_complete || !error.is_eof(),
        };
    }
    let Ok(Some(parser)) = parser(grammar) else { return false };
    let matcher = Matcher::new(Ok(parser));
    // A server that splits off thinking leaves blank lines, and one that was cut off may leave half
    // a character.
    let text = if is_complete { text } else { text.trim_end_matches(char::REPLACEMENT_CHARACTER) };
    [text, text.trim_start()]
        .iter()
        .all(|text| accepts(matcher.clone(), text, is_complete) == Some(false))
}

/// Returns `None` if the matcher fails.
fn accepts(mut matcher: Matcher, text: &str, is_complete: bool) -> Option<bool> {
    let bytes: Vec<u32> = text.bytes().map(u32::from).collect();
    let taken = matcher.try_consume_tokens(&bytes).ok()?;
    Some(taken == bytes.len() && (!is_complete || matcher.is_accepting().ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_whole_replies_and_starts_from_free_text() {
        let schema = json!({"type": "object", "required": ["a"]});
        for (grammar, whole, start) in [
            (Grammar::Regex("é/[0-9]{2}".into()), "é/42", "é/4"),
            (Grammar::Regex("a[0-9]+".into()), "\n\na42", "a"),
            (Grammar::Lark("start: \"(\" start? \")\"".into()), "(())", "(()"),
            (Grammar::JsonSchema(schema.into()), "{ \"b\": 1, \"a\": 2 }", "{\"b"),
        ] {
            assert!(!violates(&grammar, whole, true), "{whole}");
            assert!(!violates(&grammar, start, false), "{start}");
            assert!(violates(&grammar, start, true), "{start}");
            assert!(violates(&grammar, &format!("{whole}!"), true), "{whole}");
            assert!(violates(&grammar, "Sure", false), "{whole}");
            assert!(violates(&grammar, "{}", true), "{whole}");
        }
    }

    #[test]
    fn a_grammar_with_special_tokens_is_not_judged() {
        let grammar = Grammar::Lark("start: <think> \"a\"".into());
        assert!(check_grammar(&grammar).is_ok() && !violates(&grammar, "b", true));
    }

    #[test]
    fn a_broken_grammar_is_an_error_without_a_model() {
        assert!(check_grammar(&Grammar::Regex("(".into())).is_err());
        assert!(check_grammar(&Grammar::Lark("start: nope".into())).is_err());
    }
}
