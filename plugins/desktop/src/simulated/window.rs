//! A task for small models: one red window, snapped to a place of a grid, is to be clicked.
//!
//! The cells tile the screen and are equally likely, so every blind click has the same expected
//! reward. A policy can only improve by using the picture.

use roundpen_sdk::Result;

use super::canvas::{Area, Canvas, WHITE};
use crate::action::Action;
use crate::desktop::{Desktop, Score};
use crate::settings::Settings;

/// One tile of SmolVLM.
const SIDE: u32 = 512;

pub struct Window {
    variant: u32,
    area: Area,
    /// Whether the grid has several columns, and several rows.
    is_divided: [bool; 2],
    partial_credit: bool,
    earned: Option<f64>,
}

impl Window {
    /// Even variants are trained on, and odd ones are held out.
    pub fn new(settings: &Settings, variant: u32) -> Self {
        let Settings { columns, rows, partial_credit, .. } = *settings;
        let place = variant / 2 % (columns * rows);
        let (column, row) = (place % columns, place / columns);
        let area = Area::new(
            column * SIDE / columns,
            row * SIDE / rows,
            (column + 1) * SIDE / columns - 1,
            (row + 1) * SIDE / rows - 1,
        );
        Self { variant, area, is_divided: [columns > 1, rows > 1], partial_credit, earned: None }
    }
}

impl Desktop for Window {
    fn screenshot(&self) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(self.variant.into());
        let wallpaper = [random.u8(215..=235), random.u8(225..=245), random.u8(235..=255)];
        let mut canvas = Canvas::new((SIDE, SIDE), wallpaper);
        // Its last bit keeps the held-out screens apart from the others.
        let (area, red) = (self.area, random.u8(205..=245) & !1 | (self.variant % 2) as u8);
        canvas.fill(area, [red, random.u8(10..40), random.u8(10..40)]);

        let bar = Area { bottom: area.top + 23, ..area };
        canvas.fill(bar, [red - 70, 10, 10]);
        // A model would learn the training screens by any text that tells them apart.
        canvas.write(bar.inset(4), "Notes", 2, WHITE);
        canvas.write(Area { left: bar.right - 19, ..bar }, "x", 2, WHITE);
        let longest = area.right - area.left - 24;
        for top in (bar.bottom + 14..area.bottom - 14).step_by(18).take(random.usize(1..=5)) {
            let right = area.left + 12 + random.u32(longest / 4..longest);
            canvas.fill(Area::new(area.left + 12, top, right, top + 4), [255, 120, 110]);
        }
        canvas.png()
    }

    /// Only the first action counts, or a policy could try every place.
    fn act(&mut self, action: &Action) -> Result<bool> {
        let mut earned = 0.0;
        if let Action::Click(at) = action {
            let (x, y) = at.pixels((SIDE, SIDE));
            // A fraction of 1 means the last pixel.
            let last = |at: i64| at - i64::from(at == i64::from(SIDE));
            let spans = self.area.spans((last(x), last(y)));
            if spans == [true; 2] {
                earned = 1.0;
            } else if self.partial_credit && self.is_divided == [true; 2] && spans != [false; 2] {
                earned = 0.5;
            }
        }
        self.earned.get_or_insert(earned);
        Ok(false)
    }

    fn score(&mut self, _said_done: bool) -> Result<Score> {
        Ok(self.earned.unwrap_or_default().into())
    }
}
