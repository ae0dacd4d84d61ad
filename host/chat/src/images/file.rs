//! Decodes an untrusted image file in bounded memory.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage};

const MAX_BYTES: usize = 32 << 20;
/// An 8K screen fits.
pub(super) const MAX_PIXELS: usize = 1 << 25;
/// Qwen's own limit.
const MAX_ASPECT_RATIO: usize = 200;
/// The limit for metadata, such as colour profiles and comments.
const MAX_METADATA_BYTES: u64 = 32 << 20;

/// A width and a height.
pub(super) type ImageSize = (usize, usize);

/// The size after EXIF rotation, from the header alone.
pub(super) fn measure(bytes: &[u8]) -> Result<ImageSize> {
    use Orientation::*;

    catch_panic(|| {
        let (decoder, orientation) = open(bytes)?;
        let (width, height) = dimensions(&decoder);
        let is_transposed =
            matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
        Ok(if is_transposed { (height, width) } else { (width, height) })
    })
}

/// Decodes and applies EXIF rotation. The alpha channel is dropped, as in transformers.
pub(super) fn decode(bytes: &[u8]) -> Result<RgbImage> {
    catch_panic(|| {
        let (decoder, orientation) = open(bytes)?;
        let decoded = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        let mut image = DynamicImage::from(decoded.into_rgb8());
        image.apply_orientation(orientation);
        Ok(image.into_rgb8())
    })
}

fn open(bytes: &[u8]) -> Result<(impl ImageDecoder, Orientation)> {
    ensure!(
        bytes.len() <= MAX_BYTES,
        "an image has {} bytes, and the most is {} MiB; send a smaller one",
        bytes.len(),
        MAX_BYTES >> 20
    );
    let format = image::guess_format(bytes).ok();
    let format = format
        .filter(|it| matches!(it, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::WebP))
        .context("an image is not a PNG, JPEG or WebP file; send one of those")?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_METADATA_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;

    let (width, height) = dimensions(&decoder);
    let refusal = |why: String| anyhow!("an image has {width}×{height} pixels, {why}");
    ensure!(width > 0 && height > 0, refusal("so it shows nothing".into()));
    ensure!(
        width.saturating_mul(height) <= MAX_PIXELS,
        refusal(format!("and the most is {MAX_PIXELS}; send a smaller one"))
    );
    ensure!(
        width.max(height) <= MAX_ASPECT_RATIO * width.min(height),
        refusal(format!("and one side may be {MAX_ASPECT_RATIO} times the other at most; crop it"))
    );
    // These decoders would silently fill in a truncated file.
    let is_complete = match format {
        ImageFormat::Jpeg => jpeg_ends(bytes).is_some(),
        ImageFormat::WebP => riff_length(bytes).is_some_and(|length| length <= bytes.len()),
        _ => true,
    };
    ensure!(is_complete, "an image is damaged: its file is cut off");
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((decoder, orientation))
}

fn dimensions(decoder: &impl ImageDecoder) -> ImageSize {
    let (width, height) = decoder.dimensions();
    (width as usize, height as usize)
}

fn damaged(error: ImageError) -> anyhow::Error {
    anyhow!("an image is damaged: {}", error.to_string().trim())
}

fn catch_panic<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(anyhow!("an image is damaged: its decoder gave up")))
}

/// Finds the marker that ends the image. Segments are skipped, since a thumbnail has one too.
fn jpeg_ends(mut rest: &[u8]) -> Option<()> {
    loop {
        rest = &rest[rest.iter().position(|&byte| byte == 0xff)? + 1..];
        match *rest {
            [0xd9, ..] => return Some(()),
            // Stuffing, padding, and the markers that have no length.
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [_, high, low, ..] => {
                rest = rest.get(1 + usize::from(u16::from_be_bytes([high, low]))..)?
            }
            _ => return None,
        }
    }
}

fn riff_length(bytes: &[u8]) -> Option<usize> {
    Some(8 + u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?) as usize)
}
