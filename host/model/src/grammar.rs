//! Constrained decoding, on llguidance: grammars, compiled for one vocabulary.

mod guide;
mod mask;
mod vocabulary;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Error, Result, anyhow, bail};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use roundpen_chat::Chat;
use roundpen_core::{Constraint, Grammar, Locked, fix_spacing};

pub(crate) use guide::{Allowed, Guide};
pub(crate) use mask::masked;
use vocabulary::Vocabulary;

/// The number of compiled grammars to cache. An environment may send a new one each turn.
const MAX_CACHED: usize = 64;

/// Initialised by the first caller, while the others wait.
type Lazy<T> = OnceLock<Result<T, String>>;

pub(crate) struct Grammars {
    chat: Arc<Chat>,
    vocabulary: usize,
    compiler: Lazy<Compiler>,
    /// Most recently used first. Keyed by text: schemas that differ only in property order compare
    /// equal as values, but allow different replies.
    compiled: Mutex<VecDeque<(String, Arc<Lazy<Matcher>>)>>,
}

struct Compiler {
    vocabulary: Arc<Vocabulary>,
    factory: ParserFactory,
}

impl Grammars {
    /// `vocabulary` is the number of logits, which may be above the tokenizer's size.
    pub fn new(chat: Arc<Chat>, vocabulary: usize) -> Self {
        Self { chat, vocabulary, compiler: Lazy::new(), compiled: Mutex::default() }
    }

    /// A guide at the start of a reply.
    pub fn guide(&self, constraint: &Constraint) -> Result<Guide> {
        let compiler = once(&self.compiler, || Compiler::new(&self.chat, self.vocabulary))?;
        let entry = self.entry(serde_json::to_string(&constraint.grammar)?);
        let matcher = once(&entry, || {
            let grammar = &constraint.grammar;
            grammar
                .compile_with(|| compiler.compile(grammar))
                .context("the grammar does not compile")
        })?;
        // A shallow clone shares a lexer, whose limits would then depend on the other replies.
        Ok(Guide::new(compiler.vocabulary.clone(), matcher.deep_clone(), constraint.after_thinking))
    }

    fn entry(&self, key: String) -> Arc<Lazy<Matcher>> {
        let mut compiled = self.compiled.locked();
        let known = compiled.iter().position(|(other, _)| *other == key);
        let entry = known.and_then(|at| compiled.remove(at)).unwrap_or_default().1;
        compiled.push_front((key, entry.clone()));
        compiled.truncate(MAX_CACHED);
        entry
    }
}

fn once<T>(cell: &Lazy<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let made = cell.get_or_init(|| make().map_err(|error| format!("{error:#}")));
    made.as_ref().map_err(|reason| anyhow!("{reason}"))
}

impl Compiler {
    fn new(chat: &Arc<Chat>, vocabulary: usize) -> Result<Self> {
        let vocabulary = Arc::new(Vocabulary::new(chat.clone(), vocabulary)?);
        let mut factory = ParserFactory::new_simple(&(vocabulary.clone() as TokEnv))?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self { vocabulary, factory })
    }

    fn compile(&self, grammar: &Grammar) -> Result<Matcher> {
        let source = match grammar {
            Grammar::Regex(regex) => TopLevelGrammar::from_regex(regex),
            Grammar::JsonSchema(schema) => TopLevelGrammar::from_json_schema(fix_spacing(schema)),
            Grammar::Lark(lark) => TopLevelGrammar::from_lark(lark.to_string()),
        };
        let mut matcher = Matcher::new(Ok(self.factory.create_parser(source).map_err(reason)?));
        // A warning means that part of the grammar is not enforced.
        if let Some(warning) = matcher.grammar_warnings().first() {
            bail!("{warning}");
        }
        Guide::new(self.vocabulary.clone(), matcher.deep_clone(), false).allowed()?;
        Ok(matcher)
    }
}

/// Strips the developer details from an llguidance error.
fn reason(error: Error) -> Error {
    let text = format!("{error:#}").replace("<non-verbose/>", "");
    // The vocabulary has no control tokens, which llguidance does not expect.
    if text.contains("missing special token prefix") {
        return anyhow!(
            "it names a control token, which no reply may hold; put `<…>` in quotes to mean text"
        );
    }
    anyhow!("{}", text.split("<backtrace>").next().unwrap_or_default().trim_end())
}
