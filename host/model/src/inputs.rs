//! The first layer's input at each index of a sequence: a token or an image feature, and its RoPE
//! position.

use std::ops::Range;

use candle_core::{Result, Tensor};
use roundpen_core::PromptImage;

use crate::rope::Position;

/// Sequences with a common prefix of symbols share its activations. A text token's symbol is its
/// id. An image token's is 63 bits of the image's digest, with the top bit set.
pub(crate) type Symbol = u64;

pub(crate) fn symbols(tokens: &[u32], images: &[PromptImage]) -> Vec<Symbol> {
    let mut symbols: Vec<_> = tokens.iter().copied().map(Symbol::from).collect();
    for image in images {
        let start = Symbol::from_str_radix(&image.sha256[..16], 16).expect("a digest is in hex");
        image.spans.iter().for_each(|span| symbols[span.clone()].fill(start | 1 << 63));
    }
    symbols
}

/// The images of one sequence, with their features.
#[derive(Default)]
pub(crate) struct Images {
    spans: Vec<Span>,
}

struct Span {
    places: Range<usize>,
    features: Tensor,
    /// The position of its first token, and of the text after it.
    positions: Range<usize>,
    /// Set if its tokens have positions by row and column.
    columns: Option<usize>,
}

impl Images {
    /// Appends an image. With 2-D positions, it spans as many positions as its longer side.
    pub fn push(&mut self, image: &PromptImage, features: Vec<Tensor>, is_2d: bool) {
        for (places, features) in image.spans.iter().cloned().zip(features) {
            let start = self.at(places.start).0[0];
            let columns = is_2d.then_some(image.columns);
            let length =
                columns.map_or(places.len(), |columns| columns.max(places.len() / columns));
            self.spans.push(Span { places, features, positions: start..start + length, columns });
        }
    }

    /// The RoPE position at an index and, inside an image, the features and their row.
    fn at(&self, place: usize) -> (Position, Option<(&Tensor, usize)>) {
        let begun = self.spans.partition_point(|span| span.places.start <= place);
        let Some(span) = self.spans[..begun].last() else { return ([place; 3], None) };
        if place >= span.places.end {
            return ([span.positions.end + place - span.places.end; 3], None);
        }
        let (start, row) = (span.positions.start, place - span.places.start);
        let position = match span.columns {
            Some(columns) => [start, start + row / columns, start + row % columns],
            None => [start + row; 3],
        };
        (position, Some((&span.features, row)))
    }
}

/// The rows of one pass.
#[derive(Default)]
pub(crate) struct Inputs {
    pub tokens: Vec<u32>,
    pub positions: Vec<Position>,
    patches: Vec<ImagePatch>,
}

/// Rows of an image's features that replace embeddings, from row `at` on.
struct ImagePatch {
    at: usize,
    features: Tensor,
    rows: Range<usize>,
}

impl Inputs {
    /// Appends a range of a sequence.
    pub fn extend(&mut self, symbols: &[Symbol], images: &Images, places: Range<usize>) {
        let first = places.start;
        for place in places {
            let (position, seen) = images.at(place);
            if let Some((features, row)) = seen {
                match self.patches.last_mut() {
                    Some(last) if place > first && row > 0 => last.rows.end += 1,
                    _ => {
                        let (at, features) = (self.tokens.len(), features.clone());
                        self.patches.push(ImagePatch { at, features, rows: row..row + 1 });
                    }
                }
            }
            // The id at an image position is arbitrary, since its embedding is overwritten.
            self.tokens.push(u32::try_from(symbols[place]).unwrap_or_default());
            self.positions.push(position);
        }
    }

    pub fn has_images(&self) -> bool {
        !self.patches.is_empty()
    }

    /// The gradient of the embeddings, with 0 where an image stood in for a token.
    pub fn without_images(&self, grad: Tensor) -> Result<Tensor> {
        for ImagePatch { at, rows, .. } in &self.patches {
            grad.slice_set(&grad.narrow(0, *at, rows.len())?.zeros_like()?, 0, *at)?;
        }
        Ok(grad)
    }

    /// Writes the images into the tokens' embeddings.
    pub fn insert_images(&self, embeddings: &Tensor) -> Result<()> {
        self.patches.iter().try_for_each(|ImagePatch { at, features, rows }| {
            let own = features.narrow(0, rows.start, rows.len())?;
            embeddings.slice_set(&own.to_device(embeddings.device())?, 0, *at)
        })
    }
}
