//! The sizes that each model family resizes an image to. The arithmetic is in floats and in
//! transformers' order, since its rounding decides the number of tokens.

use super::file::ImageSize;

/// Idefics3 never makes an edge longer.
pub(super) const MAX_EDGE: usize = 4096;

#[derive(Debug)]
pub(super) enum Sizing {
    /// Square tiles, and the whole image as one more.
    Tiles { tile: usize, longest_edge: Option<usize>, split: bool },
    /// One frame in about the image's own shape.
    Area { min_pixels: usize, max_pixels: usize },
}

/// How one image is resized and tiled.
pub(super) struct ImageLayout {
    /// It is resized to each of these in turn, and then cut into tiles.
    pub steps: Vec<ImageSize>,
    /// Columns and rows of tiles; none if it is shown only whole.
    pub tiles: ImageSize,
    /// The size of each tile, and of the whole image after them.
    pub frame: ImageSize,
}

impl ImageLayout {
    pub fn frames(&self) -> usize {
        self.tiles.0 * self.tiles.1 + 1
    }
}

impl Sizing {
    /// `cell` is the side of the square that one token covers.
    pub fn layout(&self, size: ImageSize, cell: usize) -> ImageLayout {
        match *self {
            Self::Tiles { tile, longest_edge, split } => {
                let mut steps = Vec::from_iter(longest_edge.map(|edge| fit_edge(size, edge)));
                let mut tiles = (0, 0);
                if split {
                    let whole = |side: usize| side.max(1).next_multiple_of(tile);
                    let fitted = steps.last().copied().unwrap_or(size);
                    let (width, height) = reshape(fitted, whole, whole);
                    steps.push((width, height));
                    if width.max(height) > tile {
                        tiles = (width / tile, height / tile);
                    }
                }
                ImageLayout { steps, tiles, frame: (tile, tile) }
            }
            Self::Area { min_pixels, max_pixels } => {
                let frame = fit_area(size, cell as f64, min_pixels as f64, max_pixels as f64);
                ImageLayout { steps: Vec::new(), tiles: (0, 0), frame }
            }
        }
    }
}

fn fit_edge(size: ImageSize, edge: usize) -> ImageSize {
    let fitted = reshape(size, |_| edge, |short| short.next_multiple_of(2));
    match fitted.0.max(fitted.1) > MAX_EDGE {
        true => reshape(fitted, |_| MAX_EDGE, |short| short),
        false => fitted,
    }
}

/// Changes the long side, scales the short one with it, and then changes that.
fn reshape(
    (width, height): ImageSize,
    long: impl Fn(usize) -> usize,
    short: impl Fn(usize) -> usize,
) -> ImageSize {
    let (aspect, edge) = (width as f64 / height as f64, long(width.max(height)));
    if width >= height {
        (edge, short((edge as f64 / aspect) as usize).max(1))
    } else {
        (short((edge as f64 * aspect) as usize).max(1), edge)
    }
}

fn fit_area((width, height): ImageSize, cell: f64, min_pixels: f64, max_pixels: f64) -> ImageSize {
    let sides = [width as f64, height as f64];
    let area = sides[0] * sides[1];
    let mut cells = sides.map(|side| (side / cell).round_ties_even());
    let rounded = cells[0] * cells[1] * cell * cell;
    if rounded > max_pixels {
        cells = sides.map(|side| (side / (area / max_pixels).sqrt() / cell).floor());
    } else if rounded < min_pixels {
        cells = sides.map(|side| (side * (min_pixels / area).sqrt() / cell).ceil());
    }
    cells.map(|count| (count.max(1.0) * cell) as usize).into()
}
