//! What plugins ask of granted models and services, as a trace keeps it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::blob;

/// A longer body is stored apart from its trace.
const LONGEST_INLINE: usize = 16 << 10;

/// The calls of an episode.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Calls {
    /// Those of models.
    #[serde(rename = "model_calls", skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<ModelCall>,
    /// Those of services.
    #[serde(rename = "service_calls", skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<ServiceCall>,
}

impl Calls {
    /// Adds later ones.
    pub fn extend(&mut self, later: Self) {
        self.models.extend(later.models);
        self.services.extend(later.services);
    }

    /// The bodies of answers that a trace names by digest.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = &[u8]> {
        self.services.iter().filter_map(|call| match &call.answer {
            ServiceAnswer::Response { body: body @ Body::Bytes(bytes), .. }
                if body.inline().is_none() =>
            {
                Some(&**bytes)
            }
            _ => None,
        })
    }

    /// Reads those bodies from a run's folder.
    pub fn load_bodies(&mut self, run: &Path) -> anyhow::Result<()> {
        for call in &mut self.services {
            if let ServiceAnswer::Response { body, .. } = &mut call.answer
                && let Body::Stored { sha256 } = body
            {
                *body = Body::Bytes(blob::load(run, sha256)?);
            }
        }
        Ok(())
    }
}

/// A call of a model that was answered.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ModelCall {
    /// `environment`, `parser`, or `reward/` and the reward's name.
    pub by: String,
    /// How many calls that instance had started before.
    pub number: u32,
    /// The name that the plugin asked for.
    pub model: String,
    /// The `messages` and the `sampling` that the plugin gave.
    pub request: Value,
    /// What came back.
    #[serde(flatten)]
    pub answer: ModelAnswer,
}

/// What a plugin gets from a model. An outage is none of these, since it ends the episode.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelAnswer {
    /// The model replied.
    Reply {
        /// What it wrote.
        text: String,
        /// The thinking that a server gave apart from the text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<String>,
        /// The prompt has opened the thinking.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        starts_thinking: bool,
        /// `stop` or `length`.
        finish: String,
        /// How many tokens it read.
        prompt_tokens: usize,
        /// How many it wrote.
        tokens: usize,
    },
    /// Why the model cannot be shown the request.
    Refusal(String),
}

/// A request to a service, and what became of it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ServiceCall {
    /// As of a [`ModelCall`].
    pub by: String,
    /// How many requests that instance had sent before.
    pub number: u32,
    /// The name that the plugin asked for.
    pub service: String,
    /// The [`ServiceRequest`].
    pub request: Value,
    /// What came back.
    #[serde(flatten)]
    pub answer: ServiceAnswer,
}

/// A request as a plugin sends it.
#[derive(Clone, Debug, Serialize)]
pub struct ServiceRequest {
    /// Such as `GET`.
    pub method: String,
    /// From the service's address on, with any query.
    pub path: String,
    /// Names and values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Body,
}

/// What a plugin gets from a service.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ServiceAnswer {
    /// With any status.
    Response {
        /// Such as 200.
        status: u16,
        /// Names and values.
        headers: Vec<(String, String)>,
        /// All of it.
        body: Body,
    },
    /// Why the request was not sent.
    Refusal(String),
    /// Why no whole response came.
    Outage(String),
}

/// The body of a request or a response. In a trace it is short text, or else its digest.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Body {
    /// Read from a trace, without the run's folder.
    Stored {
        /// Names its file there.
        sha256: String,
    },
    /// At hand.
    #[serde(deserialize_with = "bytes_of_text")]
    Bytes(Arc<[u8]>),
}

fn bytes_of_text<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Arc<[u8]>, D::Error> {
    Ok(String::deserialize(from)?.into_bytes().into())
}

impl Body {
    /// Nothing, unless it is at hand.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    fn inline(&self) -> Option<&str> {
        match self {
            Self::Bytes(bytes) if bytes.len() <= LONGEST_INLINE => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match (self, self.inline()) {
            (_, Some(text)) => text.serialize(to),
            (Self::Bytes(bytes), _) => json!({"sha256": blob::sha256([&**bytes])}).serialize(to),
            (Self::Stored { sha256 }, _) => json!({"sha256": sha256}).serialize(to),
        }
    }
}
