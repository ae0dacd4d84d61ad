//! The `[vllm]` table.

use std::num::NonZeroUsize;
use std::time::Duration;

use roundpen_core::config::{Time, one_or_many};
use roundpen_core::{choice, with_server_settings};
use roundpen_remote::ServerConfig;
use roundpen_rollout::RangeRule;
use serde::{Deserialize, Serialize};

with_server_settings! {
    /// vLLM servers that sample instead of this process. `concurrency` is for each of them.
    #[derive(Clone, Debug, Deserialize, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub(crate) struct VllmConfig {
        #[serde(deserialize_with = "one_or_many")]
        urls: Vec<String>,
        model: Option<String>,
        /// The next step is played while this one trains, and so is one step stale.
        pub overlap: bool,
        pub correction: Correction,
        /// The largest importance weight.
        pub correction_limit: f64,
        /// Above 0, training continues during an evaluation, and keeps this share of the concurrency.
        pub share_during_eval: f64,
    }
}

choice! {
    /// The importance correction for the gap between the servers' probabilities and the trainer's.
    pub(crate) enum Correction {
        TokenTruncate = "token_truncate",
        TokenMask = "token_mask",
        SequenceTruncate = "sequence_truncate",
        SequenceMask = "sequence_mask",
        None = "none",
    }
}

impl Default for VllmConfig {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            model: None,
            key_env: None,
            concurrency: NonZeroUsize::new(256),
            timeout: Some(Time(Duration::from_secs(3600))),
            retries: Some(4),
            body: None,
            overlap: true,
            correction: Correction::TokenTruncate,
            correction_limit: 3.0,
            share_during_eval: 0.0,
        }
    }
}

impl VllmConfig {
    pub fn servers(&self) -> Vec<ServerConfig> {
        let server = |url: &String| ServerConfig {
            url: url.clone(),
            model: self.model.clone(),
            settings: self.server_settings(),
        };
        self.urls.iter().map(server).collect()
    }

    /// How many requests all servers take at once.
    pub fn total_concurrency(&self) -> usize {
        self.servers().iter().map(ServerConfig::concurrency).sum()
    }

    pub(super) fn rules(&self) -> Vec<RangeRule> {
        vec![
            (
                "urls",
                (1..=1024).contains(&self.urls.len()),
                "1 to 1,024 addresses, such as \"http://localhost:8000\"",
            ),
            ("concurrency", self.concurrency <= NonZeroUsize::new(65_536), "at most 65,536"),
            ("body", self.body.is_none(), "left out, since training sets every field of a request"),
            ("correction_limit", self.correction_limit >= 1.0, "1 or more"),
            ("share_during_eval", (0.0..=1.0).contains(&self.share_during_eval), "from 0 to 1"),
        ]
    }
}
