//! Tokens as bytes, which is how a grammar sees them.

use anyhow::Result;
use roundpen_core::Request;
use roundpen_core::piece::{byte_of_name, byte_of_symbol};
use roundpen_core::thinking::{THINK_END, THINK_START};
use serde_json::Value;

use crate::Chat;

impl Chat {
    /// What each token adds to a text. Control tokens, end tokens and unused ids add nothing.
    pub fn token_bytes(&self) -> Result<Vec<Vec<u8>>> {
        let decoder = self.vocabulary.decoder()?;
        let (byte_level, byte_fallback) =
            (has_step(&decoder, "ByteLevel"), has_step(&decoder, "ByteFallback"));
        let spell = |id: u32| -> Result<Vec<u8>> {
            let Some(name) = self.vocabulary.name(id) else { return Ok(Vec::new()) };
            if byte_level {
                let bytes: Option<Vec<u8>> = name.chars().map(byte_of_symbol).collect();
                return Ok(bytes.unwrap_or_else(|| name.into_bytes()));
            }
            match byte_of_name(&name) {
                Some(byte) if byte_fallback => Ok(vec![byte]),
                _ => Ok(self.vocabulary.decode_inside(&[id])?.into_bytes()),
            }
        };
        let mut all = (0..self.vocabulary.size() as u32).map(spell).collect::<Result<Vec<_>>>()?;
        for &id in self.vocabulary.control_ids().iter().chain(&self.end_tokens) {
            if let Some(bytes) = all.get_mut(id as usize) {
                bytes.clear();
            }
        }
        Ok(all)
    }

    /// The ids of a text in which control tokens are text too.
    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        self.vocabulary.encode(&self.vocabulary.guard_text(text))
    }

    /// As `decode`, but keeps the first space, which SentencePiece drops and a grammar counts.
    pub fn decode_exactly(&self, sampled: &[u32]) -> Result<String> {
        self.vocabulary.decode_inside(self.without_end(sampled))
    }

    /// The token that is all of [`THINK_END`], if there is one.
    pub fn think_end(&self) -> Option<u32> {
        self.vocabulary.id(THINK_END)
    }

    /// Whether `prompt` ends inside thinking that it has opened.
    pub fn opens_thinking(&self, request: &Request<'_>, prompt: &[u32]) -> Result<bool> {
        Ok(self.opening(request, prompt)?.trim_end().ends_with(THINK_START))
    }

    /// Whether the reply to `prompt` begins with thinking. What the prompt has opened or closed
    /// counts before the turn's switch.
    pub fn will_think(&self, request: &Request<'_>, prompt: &[u32]) -> Result<bool> {
        let opening = self.opening(request, prompt)?;
        let is_asked = request.sampling.for_turn(request.turn).thinking == Some(true);
        let is_open = opening.rfind(THINK_START) > opening.rfind(THINK_END);
        Ok(is_open || is_asked && !opening.trim_end().ends_with(THINK_END))
    }

    /// What stands before the reply, after the last control token and the last message.
    fn opening(&self, request: &Request<'_>, prompt: &[u32]) -> Result<String> {
        let sampling = request.sampling.for_turn(request.turn);
        let tags = [self.vocabulary.id(THINK_START), self.think_end()];
        let is_border =
            |id: &u32| self.vocabulary.control_ids().contains(id) && !tags.contains(&Some(*id));
        let text = self.vocabulary.decode(prompt.rsplit(is_border).next().unwrap_or_default())?;
        // A message may speak of the tags. Only what the template writes after it opens a block.
        let message = request.turn.messages.last().filter(|_| !sampling.plain).map(|it| it.text());
        let opening = message
            .as_deref()
            .filter(|message| message.contains(THINK_START))
            .and_then(|message| text.split_once(message.trim()))
            .map_or(text.as_str(), |(_, after)| after);
        Ok(opening.into())
    }
}

fn has_step(decoder: &Value, kind: &str) -> bool {
    let steps = decoder["decoders"].as_array();
    decoder["type"] == kind || steps.into_iter().flatten().any(|step| has_step(step, kind))
}
