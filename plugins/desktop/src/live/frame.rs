//! A screenshot that has been checked.

use std::cell::Cell;
use std::io::Cursor;
use std::rc::Rc;

/// Enough for a 4K screen. Three frames are held at a time.
const MAX_PIXELS: u64 = 9_000_000;

/// For all frames of an episode, in bytes of pixels. It is worth about half of the default fuel,
/// which large photographs must not use up at the policy's cost.
pub const DECODING_BUDGET: usize = 500 << 20;
/// Decoding one byte of a file costs as much as this many bytes of pixels.
const FILE_WEIGHT: usize = 8;

#[derive(Clone)]
pub struct Frame {
    pub png: Rc<[u8]>,
    pub size: (u32, u32),
    /// Row after row, with the channels that the file has. Empty once the budget is spent.
    pub pixels: Rc<Vec<u8>>,
}

impl Frame {
    /// Beyond the budget, only the file's checksums are checked.
    pub fn decode(png: Vec<u8>, budget: &Cell<usize>) -> Result<Self, String> {
        let mut decoder = png::Decoder::new(Cursor::new(&png));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().map_err(|error| error.to_string())?;
        let size @ (width, height) = reader.info().size();
        if u64::from(width) * u64::from(height) > MAX_PIXELS {
            return Err(format!("it has {width} by {height} pixels; set the screen to 4K or less"));
        }
        let (bytes, mut pixels) = (reader.output_buffer_size().unwrap_or_default(), Vec::new());
        if let Some(left) = budget.get().checked_sub(bytes + FILE_WEIGHT * png.len()) {
            budget.set(left);
            pixels.resize(bytes, 0);
            reader.next_frame(&mut pixels).map_err(|error| error.to_string())?;
        }
        reader.finish().map_err(|error| error.to_string())?;
        drop(reader);
        Ok(Self { png: png.into(), size, pixels: pixels.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::Desktop;
    use crate::simulated::Form;

    #[test]
    fn a_file_is_still_checked_once_the_budget_is_spent() {
        let (mut png, spent) = (Form::new("a").screenshot(), Cell::new(0));
        assert!(Frame::decode(png.clone(), &spent).unwrap().pixels.is_empty());
        assert!(Frame::decode(png[..png.len() - 40].into(), &spent).is_err());
        png[500] ^= 1;
        assert!(Frame::decode(png, &spent).is_err());
    }
}
