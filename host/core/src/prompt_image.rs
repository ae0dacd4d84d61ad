//! An image in a sequence of tokens.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An image, and the tokens of a sequence that stand for it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PromptImage {
    /// The file's content.
    pub bytes: Arc<[u8]>,
    /// Its digest, in hex.
    pub sha256: String,
    /// The positions in the whole sequence that get the image's features, in order. The same token id
    /// anywhere else is an ordinary token.
    pub spans: Vec<Range<usize>>,
    /// How many tokens of a span lie side by side in the picture.
    pub columns: usize,
}

impl PromptImage {
    /// One that has no positions yet.
    pub fn new(bytes: Arc<[u8]>, columns: usize) -> Self {
        Self { sha256: crate::blob::sha256([&*bytes]), bytes, spans: Vec::new(), columns }
    }
}
