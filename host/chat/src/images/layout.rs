//! The sizes that each family brings an image to. The arithmetic is in floats and in transformers'
//! order, since its rounding decides how many tokens there are.

use super::file::Size;

/// Idefics3 never makes an edge longer.
pub(super) const MAX_EDGE: usize = 4096;

#[derive(Debug)]
pub(super) enum Sizing {
    /// Square tiles, and the whole image as one more.
    Tiles { tile: usize, longest_edge: Option<usize>, split: bool },
    /// One frame in about the image's own shape.
    Area { min_pixels: usize, max_pixels: usize },
}

/// What becomes of one image.
pub(super) struct Layout {
    /// It is resized to each of these in turn, and then cut into tiles.
    pub steps: Vec<Size>,
    /// Columns and rows of tiles; none if it is shown only whole.
    pub tiles: Size,
    /// The size of each tile, and of the whole image after them.
    pub frame: Size,
}

impl Layout {
    pub fn frames(&self) -> usize {
        self.tiles.0 * self.tiles.1 + 1
    }
}

impl Sizing {
    /// `cell` is the side of the square that one token covers.
    pub fn layout(&self, size: Size, cell: usize) -> Layout {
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
                Layout { steps, tiles, frame: (tile, tile) }
            }
            Self::Area { min_pixels, max_pixels } => {
                let frame = fit_area(size, cell as f64, min_pixels as f64, max_pixels as f64);
                Layout { steps: Vec::new(), tiles: (0, 0), frame }
            }
        }
    }
}

fn fit_edge(size: Size, edge: usize) -> Size {
    let fitted = reshape(size, |_| edge, |short| short.next_multiple_of(2));
    match fitted.0.max(fitted.1) > MAX_EDGE {
        true => reshape(fitted, |_| MAX_EDGE, |short| short),
        false => fitted,
    }
}

/// Changes the long side, scales the short one with it, and then changes that.
fn reshape(
    (width, height): Size,
    long: impl Fn(usize) -> usize,
    short: impl Fn(usize) -> usize,
) -> Size {
    let (aspect, edge) = (width as f64 / height as f64, long(width.max(height)));
    if width >= height {
        (edge, short((edge as f64 / aspect) as usize).max(1))
    } else {
        (short((edge as f64 * aspect) as usize).max(1), edge)
    }
}

fn fit_area((width, height): Size, cell: f64, least: f64, most: f64) -> Size {
    let sides = [width as f64, height as f64];
    let area = sides[0] * sides[1];
    let mut cells = sides.map(|side| (side / cell).round_ties_even());
    let rounded = cells[0] * cells[1] * cell * cell;
    if rounded > most {
        cells = sides.map(|side| (side / (area / most).sqrt() / cell).floor());
    } else if rounded < least {
        cells = sides.map(|side| (side * (least / area).sqrt() / cell).ceil());
    }
    cells.map(|count| (count.max(1.0) * cell) as usize).into()
}
