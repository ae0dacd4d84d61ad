//! The mock desktop: a text field and three buttons.

use roundpen_sdk::Result;

use super::canvas::{Area, BLACK, Canvas, WHITE};
use crate::action::{Action, Point};
use crate::desktop::{Desktop, Score};

const SIZE: (u32, u32) = (1920, 1200);
/// Labels and hit boxes. The first box that holds a click takes it.
const WIDGETS: [(&str, Area); 4] = [
    ("OK", Area::new(100, 100, 200, 140)),
    ("", Area::new(100, 160, 500, 200)),
    ("Cancel", Area::new(220, 100, 320, 140)),
    ("Submit", Area::new(350, 80, 450, 160)),
];
const OK: usize = 0;
const FIELD: usize = 1;
const SUBMIT: usize = 3;
const FIELD_LETTERS: usize = 24;

#[derive(Default)]
pub struct Form {
    id: String,
    step: u32,
    hit: [bool; 4],
    typed: String,
}

impl Form {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    fn click(&mut self, at: Point) {
        let holds = |(_, area): &(&str, Area)| area.spans(at.pixels(SIZE)) == [true; 2];
        if let Some(widget) = WIDGETS.iter().position(holds) {
            self.hit[widget] = true;
        }
    }
}

impl Desktop for Form {
    fn screenshot(&self) -> Vec<u8> {
        let mut canvas = Canvas::new(SIZE, [240; 3]);
        canvas.fill(Area::new(0, 0, SIZE.0, 47), [45, 45, 55]);
        canvas.write(Area::new(20, 0, 1500, 47), &self.id, 3, WHITE);
        canvas.write(Area::new(1680, 0, 1919, 47), &format!("Step {}", self.step), 3, WHITE);
        for (widget, (label, area)) in WIDGETS.into_iter().enumerate() {
            let area = if widget == SUBMIT { Area { top: 100, bottom: 140, ..area } } else { area };
            canvas.fill(area, if self.hit[widget] { [0, 150, 60] } else { [110; 3] });
            let inside = area.inset(2);
            if widget == FIELD {
                let hidden = self.typed.chars().count().saturating_sub(FIELD_LETTERS);
                let shown: String = self.typed.chars().skip(hidden).collect();
                canvas.fill(inside, WHITE);
                canvas.write(inside.inset(4), &shown, 2, BLACK);
            } else {
                let margin = 8 * (6 - label.len() as u32);
                canvas
                    .fill(inside, if self.hit[widget] { [170, 230, 180] } else { [205, 220, 245] });
                canvas.write(Area { left: inside.left + margin, ..inside }, label, 2, BLACK);
            }
        }
        canvas.png()
    }

    /// The step's number changes anyway, and is not an effect.
    fn act(&mut self, action: &Action) -> Result<bool> {
        let before = (self.hit, self.typed.len());
        self.step += 1;
        match action {
            Action::Click(at) | Action::DoubleClick(at) => self.click(*at),
            Action::Type { text, at } => {
                at.iter().for_each(|at| self.click(*at));
                self.typed += text;
            }
            _ => {}
        }
        Ok(before != (self.hit, self.typed.len()))
    }

    fn score(&mut self, _said_done: bool) -> Result<Score> {
        let has_typed = !self.typed.is_empty();
        let tenths = match self.hit.iter().filter(|&&hit| hit).count() {
            _ if self.hit[SUBMIT] || (has_typed && self.hit[OK]) => 10,
            0 if !has_typed => 0,
            widgets => 3 + widgets.min(3) + 2 * usize::from(has_typed),
        };
        Ok((tenths as f64 / 10.0).into())
    }
}
