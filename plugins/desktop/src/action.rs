//! What the policy can do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    Click(Point),
    DoubleClick(Point),
    RightClick(Point),
    Type {
        text: String,
        /// Clicked first.
        #[serde(flatten)]
        at: Option<Point>,
    },
    Key {
        key: String,
    },
    Scroll {
        direction: Direction,
        #[serde(flatten)]
        at: Option<Point>,
    },
    Wait,
    Noop,
    Done,
}

/// Fractions of the screen if both lie from 0 to 1, and else pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
}

/// An action that a prompt can offer.
#[derive(
    Clone, Copy, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Click,
    DoubleClick,
    RightClick,
    Type,
    Key,
    Scroll,
    Wait,
    Done,
}

impl Verb {
    /// Of several calls in one line, the first in this order counts.
    pub const ALL: [Self; 8] = [
        Self::Click,
        Self::DoubleClick,
        Self::RightClick,
        Self::Type,
        Self::Key,
        Self::Scroll,
        Self::Wait,
        Self::Done,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Click => "CLICK",
            Self::DoubleClick => "DOUBLE_CLICK",
            Self::RightClick => "RIGHT_CLICK",
            Self::Type => "TYPE",
            Self::Key => "KEY",
            Self::Scroll => "SCROLL",
            Self::Wait => "WAIT",
            Self::Done => "DONE",
        }
    }
}

impl Point {
    pub fn pixels(self, (width, height): (u32, u32)) -> (i64, i64) {
        let Self { x, y } = self;
        if [x, y].iter().all(|it| (0.0..=1.0).contains(it)) {
            ((x * f64::from(width)) as i64, (y * f64::from(height)) as i64)
        } else {
            (x as i64, y as i64)
        }
    }
}

impl Direction {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "up" => Some(Self::Up),
            "down" => Some(Self::Down),
            _ => None,
        }
    }
}

/// As the policy would write it. A precision rounds its coordinates.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
        let precision = f.precision();
        let point = |Point { x, y }: &Point| match precision {
            Some(digits) => format!("x={x:.digits$}, y={y:.digits$}"),
            None => format!("x={x}, y={y}"),
        };
        let place =
            |at: &Option<Point>| at.map(|at| format!(", {}", point(&at))).unwrap_or_default();
        match self {
            Self::Click(at) => write!(f, "CLICK({})", point(at)),
            Self::DoubleClick(at) => write!(f, "DOUBLE_CLICK({})", point(at)),
            Self::RightClick(at) => write!(f, "RIGHT_CLICK({})", point(at)),
            Self::Type { text, at } => write!(f, "TYPE(text=\"{}\"{})", quoted(text), place(at)),
            Self::Key { key } => write!(f, "KEY(key=\"{}\")", quoted(key)),
            Self::Scroll { direction, at } => {
                let direction = if *direction == Direction::Up { "up" } else { "down" };
                write!(f, "SCROLL(direction=\"{direction}\"{})", place(at))
            }
            Self::Wait | Self::Noop => f.write_str("WAIT()"),
            Self::Done => f.write_str("DONE()"),
        }
    }
}
