//! What a server's list of models tells.

use roundpen_core::text::excerpt;
use serde_json::Value;

/// What a server is asked for.
pub(crate) struct Served {
    /// Absent if neither the run file nor the server names one.
    pub model: Option<String>,
    /// The names that the server lists, if it has a list.
    pub listed: Vec<String>,
    pub software: Software,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Software {
    LlamaCpp,
    Vllm,
    Other,
}

impl Software {
    /// These servers narrow sampling unless they are told not to, and others refuse the fields.
    pub fn neutral_sampling(self) -> &'static [(&'static str, u8)] {
        match self {
            Self::LlamaCpp => &[("top_k", 0), ("min_p", 0), ("repeat_penalty", 1)],
            Self::Vllm => &[("top_k", 0), ("min_p", 0), ("repetition_penalty", 1)],
            Self::Other => &[],
        }
    }
}

impl Served {
    /// `list` is the answer of `/models`. The error goes on from "the server at …".
    pub fn choose(wanted: Option<&str>, list: &Value) -> Result<Self, String> {
        let entries = list.get("data").unwrap_or(list).as_array().map_or(&[][..], Vec::as_slice);
        let listed: Vec<String> =
            entries.iter().filter_map(|entry| Some(entry["id"].as_str()?.into())).collect();
        let software = match entries.first().and_then(|entry| entry["owned_by"].as_str()) {
            Some("llamacpp") => Software::LlamaCpp,
            Some("vllm") => Software::Vllm,
            _ => Software::Other,
        };
        if wanted.is_none() && listed.len() > 1 {
            let names = excerpt(&listed.join("`, `"), 400);
            return Err(format!("has {} models; name one of `{names}`", listed.len()));
        }
        let model = wanted.map(String::from).or(listed.first().cloned());
        Ok(Self { model, listed, software })
    }
}
