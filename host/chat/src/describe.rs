//! Reads an image's header.

use std::io::Cursor;

use anyhow::Result;
use image::{ImageDecoder, ImageReader};
use serde_json::{Value, json};

/// Its `mode`, `width` and `height`, before any preprocessing.
pub fn describe_image(bytes: &[u8]) -> Result<Value> {
    let decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let ((width, height), mode) = (decoder.dimensions(), decoder.original_color_type());
    Ok(json!({"mode": format!("{mode:?}"), "width": width, "height": height}))
}
