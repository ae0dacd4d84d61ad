//! A vision model's own preprocessing, from the files of its processor.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::RgbImage;
use roundpen_core::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::file::{self, ImageSize};
use super::layout::{ImageLayout, Sizing};
use super::resize::{Filter, resize};
use super::settings::{ImageSettings, VisionFamily, area, number, tiles};
use crate::tokenizer::ChatTokenizer;

/// The optional files of a vision model's folder.
pub const PROCESSOR_FILES: [&str; 3] =
    ["processor_config.json", "preprocessor_config.json", PROCESSOR_TEMPLATE];
pub(crate) const PROCESSOR_TEMPLATE: &str = "chat_template.json";

const CLIP_MEAN: [f32; 3] = [0.481_454_66, 0.457_827_5, 0.408_210_73];
const CLIP_STD: [f32; 3] = [0.268_629_54, 0.261_302_6, 0.275_777_1];

/// An image or tile at the vision tower's input size.
pub type Frame = RgbImage;

/// Turns an image file into what a model's vision tower takes.
#[derive(Debug)]
pub struct Processor {
    /// The side of a patch, in pixels.
    pub patch: usize,
    /// One token covers `merge` × `merge` patches.
    pub merge: usize,
    /// For each channel, a lookup table from a byte to its normalised value.
    pub levels: [[f32; 256]; 3],
    pub(super) placeholder: String,
    pub(super) placeholder_id: u32,
    sizing: Sizing,
    filter: Filter,
}

impl Processor {
    /// None for a model that reads text only. `config` is its `config.json`.
    pub(crate) fn load(
        folder: &Path,
        config: &Value,
        tokenizer: &ChatTokenizer,
        settings: &ImageSettings,
    ) -> Result<Option<Self>> {
        let Some(family) = VisionFamily::of(config) else {
            ensure!(settings.is_empty(), "the model reads text only; remove `model.images`");
            return Ok(None);
        };
        // Transformers 5 keeps the settings in the first file, and earlier releases in the second.
        for (name, pointer) in PROCESSOR_FILES.into_iter().zip(["/image_processor", ""]) {
            let path = folder.join(name);
            if path.exists()
                && let Some(options) = text::read_json::<Value>(&path)?.pointer(pointer)
            {
                let processor = Self::parse(family, config, options, tokenizer, settings);
                let location = || format!("the image processor in {}", path.display());
                return processor.map(Some).with_context(location);
            }
        }
        bail!(
            "the model in {} has no preprocessor_config.json; save its processor there too",
            folder.display()
        )
    }

    fn parse(
        family: VisionFamily,
        config: &Value,
        options: &Value,
        tokenizer: &ChatTokenizer,
        settings: &ImageSettings,
    ) -> Result<Self> {
        let is_qwen = family == VisionFamily::Qwen;
        let vision = &config["vision_config"];
        let patch = number(&vision["patch_size"]).unwrap_or(if is_qwen { 14 } else { 32 });
        let merge = if is_qwen { &vision["spatial_merge_size"] } else { &config["scale_factor"] };
        let merge = number(merge).unwrap_or(2);
        let filter = match options["resample"].as_u64().unwrap_or(if is_qwen { 3 } else { 1 }) {
            1 => Filter::Lanczos,
            2 => Filter::Bilinear,
            3 => Filter::Bicubic,
            other => bail!("`resample` {other} is not supported; 1, 2 and 3 are"),
        };
        let placeholder = if is_qwen { "<|image_pad|>" } else { "<image>" };
        let placeholder_id = tokenizer.leading_special_token(placeholder).with_context(|| {
            format!("`{placeholder}` is no special token; use the model's own tokenizer.json")
        })?;
        let (sizing, defaults) = match family {
            VisionFamily::Qwen => (area(options, settings)?, [CLIP_MEAN, CLIP_STD]),
            VisionFamily::SmolVlm => {
                (tiles(options, settings, vision, patch, merge)?, [[0.5; 3]; 2])
            }
        };
        let (levels, placeholder) = (levels(options, defaults)?, placeholder.into());
        Ok(Self { patch, merge, levels, placeholder, placeholder_id, sizing, filter })
    }

    /// Decodes an image file into the vision tower's inputs, one for each of its token spans.
    pub fn frames(&self, bytes: &[u8]) -> Result<Vec<Frame>> {
        let image = file::decode(bytes)?;
        let ImageLayout { steps, tiles: (columns, rows), frame } =
            self.layout((image.width() as usize, image.height() as usize));
        let image = steps.into_iter().fold(image, |image, size| resize(image, size, self.filter));
        let (width, height) = (frame.0 as u32, frame.1 as u32);
        let cut = |index: usize| {
            let (left, top) = ((index % columns) as u32 * width, (index / columns) as u32 * height);
            image::imageops::crop_imm(&image, left, top, width, height).to_image()
        };
        let mut frames: Vec<_> = (0..columns * rows).map(cut).collect();
        frames.push(resize(image, frame, self.filter));
        Ok(frames)
    }

    /// Its settings, as reported to observers.
    pub fn describe(&self) -> Value {
        let mut settings = match self.sizing {
            Sizing::Tiles { tile, longest_edge, split } => {
                json!({"family": "smolvlm", "tile": tile, "longest_edge": longest_edge, "split": split})
            }
            Sizing::Area { min_pixels, max_pixels } => {
                json!({"family": "qwen2.5-vl", "min_pixels": min_pixels, "max_pixels": max_pixels})
            }
        };
        settings["token_side"] = (self.patch * self.merge).into();
        settings
    }

    pub(super) fn layout(&self, size: ImageSize) -> ImageLayout {
        self.sizing.layout(size, self.patch * self.merge)
    }

    /// Columns and rows.
    pub(super) fn tokens_of_frame(&self, layout: &ImageLayout) -> ImageSize {
        let cell = self.patch * self.merge;
        (layout.frame.0 / cell, layout.frame.1 / cell)
    }

    /// The text that replaces the template's placeholder, with one placeholder for each frame.
    pub(super) fn expand_placeholder(&self, layout: &ImageLayout) -> String {
        const BORDER: &str = "<fake_token_around_image>";
        let (frame, (columns, rows)) = (&self.placeholder, layout.tiles);
        if matches!(self.sizing, Sizing::Area { .. }) {
            return frame.clone();
        }
        let mut text = String::new();
        for row in 1..=rows {
            text.extend((1..=columns).map(|at| format!("{BORDER}<row_{row}_col_{at}>{frame}")));
            text += if row == rows { "\n\n" } else { "\n" };
        }
        format!("{text}{BORDER}<global-img>{frame}{BORDER}")
    }

    /// What the family's templates write for an image.
    pub(super) fn plain_placeholder(&self) -> String {
        match self.sizing {
            Sizing::Tiles { .. } => self.placeholder.clone(),
            Sizing::Area { .. } => format!("<|vision_start|>{}<|vision_end|>", self.placeholder),
        }
    }
}

/// `defaults` are the family's mean and standard deviation.
fn levels(options: &Value, defaults: [[f32; 3]; 2]) -> Result<[[f32; 256]; 3]> {
    let channels = |key: &str, defaults: [f32; 3]| match &options[key] {
        Value::Null => Ok(defaults),
        Value::Number(all) => Ok([all.as_f64().unwrap_or_default() as f32; 3]),
        each => Deserialize::deserialize(each).with_context(|| format!("`{key}`")),
    };
    let (mean, deviation) = match options["do_normalize"] != false {
        true => (channels("image_mean", defaults[0])?, channels("image_std", defaults[1])?),
        false => ([0.0; 3], [1.0; 3]),
    };
    let scale = match options["do_rescale"] != false {
        true => options["rescale_factor"].as_f64().unwrap_or(1.0 / 255.0),
        false => 1.0,
    };
    Ok(std::array::from_fn(|channel| {
        std::array::from_fn(|byte| {
            ((byte as f64 * scale - f64::from(mean[channel])) / f64::from(deviation[channel]))
                as f32
        })
    }))
}
