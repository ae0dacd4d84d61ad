//! Decodes token ids. Only the vocabulary of `tokenizer.json` is read: a whole tokenizer would take
//! more memory than all the rest of the viewer.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufReader, Read};

use roundpen_core::piece::{byte_of_name, byte_of_symbol};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

pub(crate) struct TokenDecoder {
    names: HashMap<u32, Box<str>>,
    /// Added tokens, which decode to their names as they are.
    added: HashMap<u32, Box<str>>,
    is_byte_level: bool,
}

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    decoder: Value,
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: Box<str>,
}

#[derive(Deserialize)]
struct TokenizerModel {
    #[serde(deserialize_with = "names_by_id")]
    vocab: HashMap<u32, Box<str>>,
}

impl TokenDecoder {
    pub fn read(file: impl Read) -> serde_json::Result<Self> {
        let TokenizerFile { added_tokens, decoder, model } =
            serde_json::from_reader(BufReader::new(file))?;
        let mut steps = decoder["decoders"].as_array().into_iter().flatten().chain([&decoder]);
        Ok(Self {
            names: model.vocab,
            added: added_tokens.into_iter().map(|token| (token.id, token.content)).collect(),
            is_byte_level: steps.any(|step| step["type"] == "ByteLevel"),
        })
    }

    /// The text of each token. A character that several tokens share goes to the last of them.
    pub fn decode_each(&self, ids: &[u32]) -> Vec<String> {
        let mut pending = Vec::new();
        let decode_next = |(index, &id): (usize, &u32)| {
            pending.extend(self.bytes(id));
            let last = pending.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
            let is_unfinished = str::from_utf8(last).is_err_and(|it| it.error_len().is_none());
            let held = if is_unfinished && index + 1 < ids.len() { last.len() } else { 0 };
            let ready: Vec<_> = pending.drain(..pending.len() - held).collect();
            String::from_utf8_lossy(&ready).into_owned()
        };
        ids.iter().enumerate().map(decode_next).collect()
    }

    fn bytes(&self, id: u32) -> Vec<u8> {
        match (self.added.get(&id), self.names.get(&id)) {
            (Some(name), _) => name.as_bytes().into(),
            (None, Some(name)) if self.is_byte_level => {
                let bytes: Option<_> = name.chars().map(byte_of_symbol).collect();
                bytes.unwrap_or_else(|| name.as_bytes().into())
            }
            (None, Some(name)) => match byte_of_name(name) {
                Some(byte) => vec![byte],
                None => name.replace('▁', " ").into(),
            },
            (None, None) => format!("[{id}]").into(),
        }
    }
}

/// BPE maps names to ids, and Unigram lists names with their scores.
fn names_by_id<'de, D: Deserializer<'de>>(from: D) -> Result<HashMap<u32, Box<str>>, D::Error> {
    struct Names(HashMap<u32, Box<str>>);

    impl<'de> Visitor<'de> for Names {
        type Value = HashMap<u32, Box<str>>;

        fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
            to.write_str("a vocabulary")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            while let Some((name, id)) = map.next_entry()? {
                self.0.insert(id, name);
            }
            Ok(self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self::Value, A::Error> {
            while let Some((name, IgnoredAny)) = list.next_element()? {
                self.0.insert(self.0.len() as u32, name);
            }
            Ok(self.0)
        }
    }

    from.deserialize_any(Names(HashMap::new()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decode_each(file: Value, ids: &[u32]) -> Vec<String> {
        TokenDecoder::read(file.to_string().as_bytes()).unwrap().decode_each(ids)
    }

    #[test]
    fn a_character_in_two_tokens_is_shown_whole() {
        let file = json!({
            "added_tokens": [{"id": 3, "content": "<|é|>"}],
            "decoder": {"type": "ByteLevel"},
            "model": {"vocab": {"ĠaÃ": 0, "©": 1, "Ċ": 2}},
        });
        assert_eq!(
            decode_each(file, &[0, 1, 2, 3, 9, 0]),
            [" a", "é", "\n", "<|é|>", "[9]", " a\u{fffd}"]
        );
    }

    #[test]
    fn sentencepiece_has_spaces_and_bytes() {
        let file = json!({"model": {"vocab": [["▁a", -1.0], ["<0x0A>", 0.0]]}});
        assert_eq!(decode_each(file, &[0, 1]), [" a", "\n"]);
    }
}
