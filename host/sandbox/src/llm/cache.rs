//! Replies at temperature 0, by their request. Equal requests that overlap share one call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use roundpen_core::{Locked, ModelAnswer};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

/// Once the recent generation holds this many bytes, the older one is dropped.
const GENERATION_BYTES: usize = 32 << 20;
const ENTRY_BYTES: usize = 256;

type Key = [u8; 32];
type CallOutcome = Result<ModelAnswer, String>;
type Entry = Arc<OnceCell<CallOutcome>>;

#[derive(Default)]
pub(super) struct ReplyCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    recent: HashMap<Key, Entry>,
    recent_bytes: usize,
    older: HashMap<Key, Entry>,
}

impl ReplyCache {
    /// Also returns whether it was a cache hit. Concurrent waiters share an outage, but it is not
    /// cached.
    pub async fn get_or_call(
        &self,
        request: &str,
        call: impl Future<Output = CallOutcome>,
    ) -> (CallOutcome, bool) {
        let key: Key = Sha256::digest(request).into();
        let (entry, is_new) = self.0.locked().entry(key);
        let mut is_cached = true;
        let calling = || {
            is_cached = false;
            call
        };
        let answer = entry.get_or_init(calling).await.clone();
        let mut all = self.0.locked();
        match &answer {
            Err(_) if !is_cached => drop((all.recent.remove(&key), all.older.remove(&key))),
            Ok(ModelAnswer::Reply { text, reasoning, .. }) if is_new || !is_cached => {
                all.recent_bytes += text.len() + reasoning.as_ref().map_or(0, String::len);
            }
            _ => {}
        }
        (answer, is_cached)
    }
}

impl Generations {
    /// Also returns whether the entry is new to the recent generation.
    fn entry(&mut self, key: Key) -> (Entry, bool) {
        if let Some(entry) = self.recent.get(&key) {
            return (entry.clone(), false);
        }
        let entry = self.older.remove(&key).unwrap_or_default();
        if self.recent_bytes > GENERATION_BYTES {
            (self.older, self.recent_bytes) = (std::mem::take(&mut self.recent), 0);
        }
        self.recent_bytes += ENTRY_BYTES;
        self.recent.insert(key, entry.clone());
        (entry, true)
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    fn reply(text: String) -> CallOutcome {
        Ok(ModelAnswer::Reply {
            text,
            reasoning: None,
            starts_thinking: false,
            finish: "stop".into(),
            prompt_tokens: 1,
            tokens: 1,
        })
    }

    fn is_cached(cache: &ReplyCache, request: &str, answer: CallOutcome) -> bool {
        block_on(cache.get_or_call(request, async { answer })).1
    }

    #[test]
    fn an_outage_is_not_kept() {
        let cache = ReplyCache::default();
        assert!(!is_cached(&cache, "a", Err("down".into())));
        assert!(!is_cached(&cache, "a", reply("up".into())));
        assert!(is_cached(&cache, "a", Err("down".into())));
    }

    #[test]
    fn only_replies_in_use_outlive_a_full_cache() {
        let cache = ReplyCache::default();
        is_cached(&cache, "unused", reply("x".into()));
        is_cached(&cache, "used", reply("x".into()));
        for round in 0..8 {
            is_cached(&cache, &round.to_string(), reply("x".repeat(GENERATION_BYTES / 2)));
            assert!(is_cached(&cache, "used", reply("x".into())));
        }
        assert!(!is_cached(&cache, "unused", reply("x".into())));
    }
}
