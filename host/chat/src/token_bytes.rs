//! For constrained decoding: the bytes of each token, and whether a reply starts with thinking.

use anyhow::Result;
use roundpen_core::Request;
use roundpen_core::piece::{byte_of_name, byte_of_symbol};
use roundpen_core::thinking::{THINK_END, THINK_START};
use serde_json::Value;

use crate::Chat;

impl Chat {
    /// The bytes of each token. Special tokens, end tokens and unused ids have none.
    pub fn token_bytes(&self) -> Result<Vec<Vec<u8>>> {
        let decoder = self.tokenizer.decoder()?;
        let byte_level = has_step(&decoder, "ByteLevel");
        let byte_fallback = has_step(&decoder, "ByteFallback");
        let bytes_of = |id: u32| -> Result<Vec<u8>> {
            let Some(name) = self.tokenizer.id_to_token(id) else { return Ok(Vec::new()) };
            if byte_level {
                let bytes: Option<Vec<u8>> = name.chars().map(byte_of_symbol).collect();
                return Ok(bytes.unwrap_or_else(|| name.into_bytes()));
            }
            match byte_of_name(&name) {
                Some(byte) if byte_fallback => Ok(vec![byte]),
                _ => Ok(self.tokenizer.decode_continuation(&[id])?.into_bytes()),
            }
        };
        let mut all =
            (0..self.tokenizer.size() as u32).map(bytes_of).collect::<Result<Vec<_>>>()?;
        for &id in self.tokenizer.special_ids().iter().chain(&self.end_tokens) {
            if let Some(bytes) = all.get_mut(id as usize) {
                bytes.clear();
            }
        }
        Ok(all)
    }

    /// Encodes a text, treating special tokens in it as plain text.
    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        self.tokenizer.encode(&self.tokenizer.escape_text(text))
    }

    /// As `decode`, but keeps the first space, which SentencePiece drops and a grammar counts.
    pub fn decode_exactly(&self, sampled: &[u32]) -> Result<String> {
        self.tokenizer.decode_continuation(self.without_end(sampled))
    }

    /// The id of [`THINK_END`], if that is a single token.
    pub fn think_end(&self) -> Option<u32> {
        self.tokenizer.id(THINK_END)
    }

    /// Whether `prompt` ends with an open thinking tag.
    pub fn opens_thinking(&self, request: &Request<'_>, prompt: &[u32]) -> Result<bool> {
        Ok(self.generation_prefix(request, prompt)?.trim_end().ends_with(THINK_START))
    }

    /// Whether the reply to `prompt` starts with thinking. Tags in the prompt take precedence over
    /// the turn's `thinking` setting, which counts only if the template passes it on to the model.
    pub fn will_think(&self, request: &Request<'_>, prompt: &[u32]) -> Result<bool> {
        let generation_prefix = self.generation_prefix(request, prompt)?;
        let sampling = request.sampling.for_turn(request.turn);
        let has_switch = self.template.as_ref().is_some_and(|it| it.has_thinking_switch);
        let is_asked = sampling.thinking == Some(true) && has_switch && !sampling.plain;
        let is_open = generation_prefix.rfind(THINK_START) > generation_prefix.rfind(THINK_END);
        Ok(is_open || is_asked && !generation_prefix.trim_end().ends_with(THINK_END))
    }

    /// The text just before the reply: after the last special token and the last message.
    fn generation_prefix(&self, request: &Request<'_>, prompt: &[u32]) -> Result<String> {
        let sampling = request.sampling.for_turn(request.turn);
        let tags = [self.tokenizer.id(THINK_START), self.think_end()];
        let is_boundary =
            |id: &u32| self.tokenizer.special_ids().contains(id) && !tags.contains(&Some(*id));
        let text = self.tokenizer.decode(prompt.rsplit(is_boundary).next().unwrap_or_default())?;
        // A message may mention the tags. Only what the template writes after it opens a block.
        let message = request.turn.messages.last().filter(|_| !sampling.plain).map(|it| it.text());
        let generation_prefix = message
            .as_deref()
            .filter(|message| message.contains(THINK_START))
            .and_then(|message| text.split_once(message.trim()))
            .map_or(text.as_str(), |(_, after)| after);
        Ok(generation_prefix.into())
    }
}

fn has_step(decoder: &Value, kind: &str) -> bool {
    let steps = decoder["decoders"].as_array();
    decoder["type"] == kind || steps.into_iter().flatten().any(|step| has_step(step, kind))
}
