//! A screenshot that has been decoded.

use std::io::Cursor;
use std::rc::Rc;

/// Enough for a 4K screen. Three frames are held at a time.
const MAX_PIXELS: u64 = 9_000_000;

#[derive(Clone)]
pub struct Frame {
    pub png: Rc<[u8]>,
    pub size: (u32, u32),
    /// Row after row, with the channels that the file has.
    pub pixels: Rc<Vec<u8>>,
}

impl Frame {
    pub fn decode(png: Vec<u8>) -> Result<Self, String> {
        let mut decoder = png::Decoder::new(Cursor::new(&png));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().map_err(|error| error.to_string())?;
        let size @ (width, height) = reader.info().size();
        if u64::from(width) * u64::from(height) > MAX_PIXELS {
            return Err(format!("it has {width} by {height} pixels; set the screen to 4K or less"));
        }
        let mut pixels = vec![0; reader.output_buffer_size().unwrap_or_default()];
        reader.next_frame(&mut pixels).map_err(|error| error.to_string())?;
        reader.finish().map_err(|error| error.to_string())?;
        drop(reader);
        Ok(Self { png: png.into(), size, pixels: pixels.into() })
    }
}
