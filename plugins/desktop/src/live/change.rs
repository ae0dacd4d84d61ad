//! Tells an action's effect from changes that happen anyway, such as a clock or a blinking caret.
//!
//! An extra screenshot is taken just before each action. A small area that has changed since the
//! policy saw it is animated, and is ignored from then on.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::frame::Frame;

/// The side of a cell, in pixels.
const CELL: usize = 8;
/// If more than one cell in this many has changed, the screen is still reacting to an earlier
/// action.
const SMALL_CHANGE_ONE_IN: usize = 100;
/// The other digits of a clock lie within this many cells, across and down.
const REACH: (usize, usize) = (6, 1);
const CARET_WIDTH: u32 = 2;

type Cell = (usize, usize);

#[derive(Default)]
pub struct Changes {
    animated: BTreeSet<Cell>,
}

impl Changes {
    /// The policy was shown `seen`, and its action came between `before` and `after`.
    pub fn has_effect(&mut self, seen: &Frame, before: &Frame, after: &Frame) -> bool {
        let Some(by_itself) = small_change(seen, before) else { return true };
        for ((x, y), columns) in by_itself {
            let (across, down) = if columns.count_ones() > CARET_WIDTH { REACH } else { (0, 0) };
            for x in x.saturating_sub(across)..=x + across {
                self.animated.extend((y.saturating_sub(down)..=y + down).map(|y| (x, y)));
            }
        }
        let is_animated = |cell: &Cell| self.animated.contains(cell);
        small_change(before, after).is_none_or(|cells| !cells.keys().all(is_animated))
    }
}

/// Each cell that differs, with a bit for each of its columns that does. `None` if there are many.
fn small_change(old: &Frame, new: &Frame) -> Option<BTreeMap<Cell, u8>> {
    let mut cells = BTreeMap::new();
    if Rc::ptr_eq(&old.pixels, &new.pixels) {
        return Some(cells);
    }
    if old.pixels.is_empty() || (old.size, old.pixels.len()) != (new.size, new.pixels.len()) {
        return None;
    }
    let (width, height) = (old.size.0 as usize, old.size.1 as usize);
    let (line, most) =
        (old.pixels.len() / height, width * height / CELL / CELL / SMALL_CHANGE_ONE_IN);
    let rows = old.pixels.chunks(line).zip(new.pixels.chunks(line)).enumerate();
    for (y, (old, new)) in rows.filter(|(_, (old, new))| old != new) {
        let pixels = old.chunks(line / width).zip(new.chunks(line / width)).enumerate();
        for (x, _) in pixels.filter(|(_, (old, new))| old != new) {
            *cells.entry((x / CELL, y / CELL)).or_default() |= 1 << (x % CELL);
        }
        if cells.len() > most {
            return None;
        }
    }
    Some(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A screen with black boxes, each as its left, top, width and height.
    fn screen(boxes: &[[usize; 4]]) -> Frame {
        let mut pixels = vec![255; 640 * 480];
        for &[left, top, width, height] in boxes {
            (top..top + height).for_each(|y| pixels[y * 640 + left..][..width].fill(0));
        }
        Frame { png: [].into(), size: (640, 480), pixels: pixels.into() }
    }

    #[test]
    fn a_clock_is_no_effect_even_when_its_other_digits_turn() {
        let clock = |left| screen(&[[left, 460, 6, 10]]);
        let mut changes = Changes::default();
        assert!(!changes.has_effect(&clock(600), &clock(605), &clock(602)));
        assert!(!changes.has_effect(&clock(602), &clock(602), &clock(580)));
        assert!(changes.has_effect(&clock(580), &clock(580), &screen(&[[10, 10, 1, 1]])));
    }

    #[test]
    fn a_letter_beside_a_blinking_caret_is_an_effect() {
        let (caret, letter) = ([100, 100, 1, 14], [101, 102, 7, 10]);
        let mut changes = Changes::default();
        assert!(!changes.has_effect(&screen(&[]), &screen(&[caret]), &screen(&[])));
        assert!(changes.has_effect(&screen(&[]), &screen(&[caret]), &screen(&[letter])));
    }

    #[test]
    fn a_page_that_arrives_late_is_progress_and_hides_nothing() {
        let (page, tick) = ([0, 0, 640, 300], [50, 310, 5, 5]);
        let mut changes = Changes::default();
        assert!(changes.has_effect(&screen(&[]), &screen(&[page]), &screen(&[page])));
        assert!(changes.has_effect(&screen(&[page]), &screen(&[page]), &screen(&[page, tick])));
    }
}
