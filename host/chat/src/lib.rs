//! From messages to token ids and back, with a model's own tokenizer and chat template.

mod conversation;
mod python_json;
mod template;
mod vocabulary;

use std::path::Path;

use anyhow::{Context, Result};
use roundpen_core::text;
use serde_json::{Map, Value};

pub use conversation::Prompt;
use template::Template;
use vocabulary::Vocabulary;

/// The files of a model's folder that are read if they are there, beside `tokenizer.json`.
pub const OPTIONAL_FILES: [&str; 4] = [
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
];

/// A model's tokenizer and chat template.
pub struct Chat {
    vocabulary: Vocabulary,
    template: Template,
    end_tokens: Vec<u32>,
}

impl Chat {
    /// Reads them from a model's folder. `template` is a Jinja file to use instead of the model's
    /// own, and `variables` are passed to the template.
    pub fn load(
        folder: &Path,
        template: Option<&Path>,
        variables: &Map<String, Value>,
    ) -> Result<Self> {
        let optional = |name: &str| -> Result<Value> {
            let path = folder.join(name);
            if path.exists() { text::read_json(&path) } else { Ok(Value::Null) }
        };
        let vocabulary = Vocabulary::load(&folder.join("tokenizer.json"))?;
        let config = optional("tokenizer_config.json")?;
        let mut globals = named_tokens(&optional("special_tokens_map.json")?);
        globals.extend(named_tokens(&config));

        let mut end_tokens: Vec<u32> = Vec::new();
        end_tokens.extend(
            globals.get("eos_token").and_then(Value::as_str).and_then(|token| vocabulary.id(token)),
        );
        for file in ["generation_config.json", "config.json"] {
            let ids = &optional(file)?["eos_token_id"];
            let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
            end_tokens.extend(ids.iter().filter_map(Value::as_u64).map(|id| id as u32));
        }

        globals.extend(variables.clone());
        let own_file = folder.join("chat_template.jinja");
        let (origin, source) = match template.or(own_file.exists().then_some(own_file.as_path())) {
            Some(path) => (path.into(), text::read(path)?),
            None => (folder.join("tokenizer_config.json"), embedded_template(&config).with_context(|| {
                format!("{} has no chat template; use an instruct model, or set `model.chat_template` to a Jinja file", folder.display())
            })?),
        };
        let template = Template::new(&source, globals)
            .with_context(|| format!("the chat template in {}", origin.display()))?;
        let mut chat = Self { vocabulary, template, end_tokens };
        // Some models list only the end of a document, and their turns end with another token.
        chat.end_tokens.extend(chat.end_of_turn());
        Ok(chat)
    }

    /// The tokens that end a reply.
    pub fn end_tokens(&self) -> &[u32] {
        &self.end_tokens
    }

    /// One more than the largest token id.
    pub fn vocabulary_size(&self) -> usize {
        self.vocabulary.size()
    }

    /// The ids of a reply that no model has sampled, with the token that ends a turn.
    pub fn encode_reply(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = self.vocabulary.encode(text)?;
        ids.extend(self.end_of_turn().or(self.end_tokens.first().copied()));
        Ok(ids)
    }

    /// The text of a reply, without the token that ended it. Other control tokens are spelled out,
    /// so that rewards see all that the policy wrote.
    pub fn decode(&self, sampled: &[u32]) -> Result<String> {
        match sampled {
            [text @ .., last] if self.end_tokens.contains(last) => self.vocabulary.decode(text),
            _ => self.vocabulary.decode(sampled),
        }
    }
}

/// `bos_token` and its like, which templates use by name.
fn named_tokens(config: &Value) -> Map<String, Value> {
    let entries =
        config.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("_token"));
    let texts = entries.filter_map(|(key, token)| {
        Some((key.clone(), token.as_str().or(token["content"].as_str())?.into()))
    });
    texts.collect()
}

fn embedded_template(config: &Value) -> Option<String> {
    let template = match &config["chat_template"] {
        Value::Array(named) => &named.iter().find(|entry| entry["name"] == "default")?["template"],
        single => single,
    };
    template.as_str().map(String::from)
}
