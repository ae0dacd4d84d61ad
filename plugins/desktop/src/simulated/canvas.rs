//! Boxes and text on a picture with a palette, which is a third of the work to encode.

use font8x8::legacy::BASIC_LEGACY;

pub type Colour = [u8; 3];

pub const WHITE: Colour = [255; 3];
pub const BLACK: Colour = [20; 3];

/// All four edges belong to it.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: u32,
    pub top: u32,
    pub right: u32,
    pub bottom: u32,
}

impl Area {
    pub const fn new(left: u32, top: u32, right: u32, bottom: u32) -> Self {
        Self { left, top, right, bottom }
    }

    pub fn inset(self, by: u32) -> Self {
        Self::new(self.left + by, self.top + by, self.right - by, self.bottom - by)
    }

    /// Whether a pixel is in its columns, and whether it is in its rows.
    pub fn spans(self, (x, y): (i64, i64)) -> [bool; 2] {
        let between = |at, from: u32, to: u32| (i64::from(from)..=to.into()).contains(&at);
        [between(x, self.left, self.right), between(y, self.top, self.bottom)]
    }
}

pub struct Canvas {
    size: (u32, u32),
    palette: Vec<Colour>,
    pixels: Vec<u8>,
}

impl Canvas {
    pub fn new(size: (u32, u32), background: Colour) -> Self {
        Self { size, palette: vec![background], pixels: vec![0; (size.0 * size.1) as usize] }
    }

    pub fn fill(&mut self, area: Area, colour: Colour) {
        let known = self.palette.iter().position(|it| *it == colour);
        let index = known.unwrap_or_else(|| {
            self.palette.push(colour);
            self.palette.len() - 1
        });
        let (width, height) = self.size;
        let columns = area.left.min(width) as usize..width.min(area.right + 1) as usize;
        for y in area.top..height.min(area.bottom + 1) {
            self.pixels[(y * width) as usize..][columns.clone()].fill(index as u8);
        }
    }

    /// Writes as much of a line as fits, from the left of `area` and halfway down it. A letter has
    /// 8 by 8 dots of `dot` pixels.
    pub fn write(&mut self, area: Area, text: &str, dot: u32, colour: Colour) {
        let top = (area.top + area.bottom + 1).saturating_sub(8 * dot) / 2;
        let places = 0..(area.right + 1 - area.left) / (8 * dot);
        for (place, letter) in places.zip(text.chars()) {
            let glyph = BASIC_LEGACY.get(letter as usize).unwrap_or(&BASIC_LEGACY[b'?' as usize]);
            for (row, dots) in (0..).zip(glyph) {
                for column in (0..8).filter(|column| dots >> column & 1 == 1) {
                    let (x, y) = (area.left + (8 * place + column) * dot, top + row * dot);
                    self.fill(Area::new(x, y, x + dot - 1, y + dot - 1), colour);
                }
            }
        }
    }

    pub fn png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size.0, self.size.1);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(self.palette.as_flattened());
        encoder.set_compression(png::Compression::Fast);
        // Most rows equal the one above, and the fast compressor only shortens runs of zeros.
        encoder.set_filter(png::Filter::Up);
        let written = encoder.write_header().and_then(|mut writer| {
            writer.write_image_data(&self.pixels)?;
            writer.finish()
        });
        written.expect("the pixels have the header's size");
        file
    }
}
