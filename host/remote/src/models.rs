//! Chooses the model, and detects the backend, from a server's `/models`.

use roundpen_core::text::excerpt;
use serde_json::Value;

/// The model that requests name, and the server behind it.
pub(crate) struct ServedModel {
    /// Absent if neither the run file nor the server names one.
    pub model: Option<String>,
    /// The names that the server lists, if it has a list.
    pub listed: Vec<String>,
    pub backend: Backend,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Backend {
    LlamaCpp,
    Vllm,
    Sglang,
    DeepSeek,
    Other,
}

impl Backend {
    /// Fields that turn off this backend's default top-k, min-p and penalty. Other backends reject
    /// them.
    pub fn neutral_sampling(self) -> &'static [(&'static str, i8)] {
        match self {
            Self::LlamaCpp => &[("top_k", 0), ("min_p", 0), ("repeat_penalty", 1)],
            Self::Vllm => &[("top_k", 0), ("min_p", 0), ("repetition_penalty", 1)],
            Self::Sglang => &[("top_k", -1), ("min_p", 0), ("repetition_penalty", 1)],
            Self::DeepSeek | Self::Other => &[],
        }
    }
}

impl ServedModel {
    /// `list` is the response of `/models`. The error continues "the server at …".
    pub fn choose(wanted: Option<&str>, list: &Value) -> Result<Self, String> {
        let entries = list.get("data").unwrap_or(list).as_array().map_or(&[][..], Vec::as_slice);
        let listed: Vec<String> =
            entries.iter().filter_map(|entry| Some(entry["id"].as_str()?.into())).collect();
        let entry = entries.iter().find(|entry| entry["id"].as_str() == wanted).or(entries.first());
        let backend = match entry.and_then(|entry| entry["owned_by"].as_str()) {
            Some("llamacpp") => Backend::LlamaCpp,
            Some("vllm") => Backend::Vllm,
            Some("sglang") => Backend::Sglang,
            Some("deepseek") => Backend::DeepSeek,
            _ => Backend::Other,
        };
        if wanted.is_none() && listed.len() > 1 {
            let names = excerpt(&listed.join("`, `"), 400);
            return Err(format!("has {} models; name one of `{names}`", listed.len()));
        }
        let model = wanted.map(String::from).or(listed.first().cloned());
        Ok(Self { model, listed, backend })
    }
}
