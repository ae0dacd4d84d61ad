//! The vocabulary as llguidance needs it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use llguidance::toktrie::{SimpleVob, TokRxInfo, TokTrie, TokenizerEnv};
use roundpen_chat::Chat;

pub(super) struct Vocabulary {
    chat: Arc<Chat>,
    pub trie: TokTrie,
    /// The tokens that stand for text: no control token, end token or padding.
    pub text: SimpleVob,
    pub think_end: Option<u32>,
    /// Tokens with more bytes after a `>`, which could run past the closing think tag.
    pub overshooting: Vec<u32>,
}

impl Vocabulary {
    pub fn new(chat: Arc<Chat>, vocabulary: usize) -> Result<Self> {
        let mut words = chat.token_bytes()?;
        words.resize(vocabulary, Vec::new());
        let (mut text, mut overshooting) = (SimpleVob::alloc(vocabulary), Vec::new());
        for (token, word) in (0..).zip(&mut words) {
            // llguidance reserves this byte, which never occurs in UTF-8.
            if word.contains(&TokTrie::SPECIAL_TOKEN_MARKER) {
                word.clear();
            }
            if let Some((_, head)) = word.split_last() {
                text.allow_token(token);
                overshooting.extend(head.contains(&b'>').then_some(token));
            }
        }
        let mut ends = chat.end_tokens().to_vec();
        ends.retain(|&token| (token as usize) < vocabulary);
        ensure!(
            !ends.is_empty(),
            "a grammar needs a token that ends the reply; set `eos_token_id` in the model's generation_config.json"
        );
        let trie = TokTrie::from(&TokRxInfo::new(vocabulary as u32, ends[0]), &words)
            .with_eos_tokens(&ends);
        Ok(Self { think_end: chat.think_end(), chat, trie, text, overshooting })
    }

    /// The tokenizer's ids for `text`, if they decode to exactly that. `lead` is prepended to
    /// absorb the space that SentencePiece adds at the start of a text.
    fn encode_after(&self, lead: &str, text: &str) -> Option<Vec<u32>> {
        let mut ids = self.chat.encode_text(&[lead, text].concat()).ok()?;
        let (mut rest, mut first) = (text.as_bytes(), ids.len());
        while !rest.is_empty() {
            first = first.checked_sub(1)?;
            let word = Some(self.trie.token(ids[first])).filter(|word| !word.is_empty())?;
            rest = rest.strip_suffix(word)?;
        }
        Some(ids.split_off(first))
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// Forced text gets the tokenizer's own split, as long as that decodes to the same bytes.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            self.encode_after("", text)
                .or_else(|| self.encode_after("\n", text))
                .unwrap_or_else(|| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }
}
