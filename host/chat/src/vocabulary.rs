//! The tokenizer, and the guard that keeps control tokens in a message from acting as such.

use std::path::Path;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Error, Result, anyhow};
use serde_json::Value;
use tokenizers::Tokenizer;

/// Put inside a control token's text to break it up while the template runs. It is a Unicode
/// noncharacter; where a text does hold one, it is doubled.
const BREAK: char = '\u{fdd0}';

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// The same tokenizer, reading control tokens as text. Few runs ever need it.
    literal: OnceLock<Tokenizer>,
    controls: AhoCorasick,
    control_ids: Vec<u32>,
    /// Finds overlapping control tokens too.
    all_controls: AhoCorasick,
}

impl Vocabulary {
    pub fn load(path: &Path) -> Result<Self> {
        let unreadable = |error| anyhow!("{} is not a tokenizer: {error}", path.display());
        let mut tokenizer =
            Tokenizer::from_bytes(roundpen_core::text::read(path)?).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        let added = tokenizer.get_added_tokens_decoder();
        let (control_ids, texts): (Vec<u32>, Vec<&str>) = added
            .iter()
            .filter(|(_, token)| token.special)
            .map(|(id, token)| (*id, token.content.as_str()))
            .unzip();
        Ok(Self {
            controls: AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&texts)?,
            all_controls: AhoCorasick::new(&texts)?,
            control_ids,
            tokenizer,
            literal: OnceLock::new(),
        })
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.tokenizer.token_to_id(token)
    }

    pub fn name(&self, id: u32) -> Option<String> {
        self.tokenizer.id_to_token(id)
    }

    pub fn control_ids(&self) -> &[u32] {
        &self.control_ids
    }

    /// The decoder, as in `tokenizer.json`.
    pub fn decoder(&self) -> Result<Value> {
        Ok(serde_json::to_value(self.tokenizer.get_decoder())?)
    }

    pub fn size(&self) -> usize {
        let last_added = self.tokenizer.get_added_tokens_decoder().into_keys().max();
        self.tokenizer.get_vocab_size(false).max(last_added.map_or(0, |id| id as usize + 1))
    }

    /// What the tokenizer puts before any text, such as Llama's BOS.
    pub fn opening(&self) -> Vec<u32> {
        let Ok(encoded) = self.tokenizer.encode("a", true) else { return Vec::new() };
        let added = encoded.get_special_tokens_mask().iter().take_while(|&&added| added == 1);
        encoded.get_ids()[..added.count()].to_vec()
    }

    /// The control token that `text` starts with.
    pub fn leading_control(&self, text: &str) -> Option<u32> {
        self.controls
            .find(text)
            .filter(|found| found.start() == 0)
            .map(|found| self.control_ids[found.pattern()])
    }

    /// Breaks up the control tokens in every string of `value`.
    pub fn guard(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.guard_text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.guard(item)).collect(),
            Value::Object(fields) => Value::Object(
                fields
                    .into_iter()
                    .map(|(key, field)| (self.guard_text(&key), self.guard(field)))
                    .collect(),
            ),
            other => other,
        }
    }

    pub fn guard_text(&self, text: &str) -> String {
        let starts: std::collections::HashSet<_> =
            self.all_controls.find_overlapping_iter(text).map(|found| found.start()).collect();
        let mut guarded = String::with_capacity(text.len());
        for (at, c) in text.char_indices() {
            guarded.push(c);
            if c == BREAK || starts.contains(&at) {
                guarded.push(BREAK);
            }
        }
        guarded
    }

    /// Encodes what the template made of guarded messages: only its own control tokens count.
    pub fn encode(&self, rendered: &str) -> Result<Vec<u32>> {
        let ids = |tokenizer: &Tokenizer, text: &str| -> Result<Vec<u32>> {
            Ok(tokenizer.encode_fast(text, false).map_err(Error::from_boxed)?.get_ids().to_vec())
        };
        if !rendered.contains(BREAK) {
            return ids(&self.tokenizer, rendered);
        }
        let literal = self.literal.get_or_init(|| {
            let mut tokenizer = self.tokenizer.clone();
            tokenizer.set_encode_special_tokens(true);
            tokenizer
        });
        let mut encoded = Vec::new();
        let mut from = 0;
        for control in self.controls.find_iter(rendered) {
            encoded.extend(ids(literal, &unguard(&rendered[from..control.start()]))?);
            encoded.push(self.control_ids[control.pattern()]);
            from = control.end();
        }
        encoded.extend(ids(literal, &unguard(&rendered[from..]))?);
        Ok(encoded)
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.tokenizer.decode(ids, false).map_err(Error::from_boxed)
    }

    /// What `ids` add to a text that has begun. A decoder may treat the first token otherwise.
    pub fn decode_inside(&self, ids: &[u32]) -> Result<String> {
        let Some(lead) = self.id("a") else { return self.decode(ids) };
        let text = self.decode(&[&[lead], ids].concat())?;
        Ok(text.strip_prefix('a').unwrap_or(&text).into())
    }
}

fn unguard(guarded: &str) -> String {
    let mut text = String::with_capacity(guarded.len());
    let mut chars = guarded.chars().peekable();
    while let Some(c) = chars.next() {
        if c != BREAK || chars.next_if_eq(&BREAK).is_some() {
            text.push(c);
        }
    }
    text
}
