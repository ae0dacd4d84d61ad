//! How images are sized, from the run file and else from the model's processor.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use roundpen_core::config::Size;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::MAX_PIXELS;
use super::layout::{MAX_EDGE, Sizing};

/// The `[model.images]` table. Unset keys default to the model's processor.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    longest_edge: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_pixels: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_pixels: Option<NonZeroUsize>,
    /// The memory limit for cached image features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Size>,
}

impl ImageSettings {
    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        let sizes = [self.longest_edge, self.min_pixels, self.max_pixels];
        sizes == [None; 3] && self.split.is_none() && self.cache.is_none()
    }
}

/// The supported families of vision models.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VisionFamily {
    /// Idefics3, SmolVLM and SmolVLM2.
    SmolVlm,
    /// Qwen2.5-VL.
    Qwen,
}

impl VisionFamily {
    /// From a model's `config.json`.
    pub fn of(config: &Value) -> Option<Self> {
        match config["model_type"].as_str()? {
            "idefics3" | "smolvlm" => Some(Self::SmolVlm),
            "qwen2_5_vl" => Some(Self::Qwen),
            _ => None,
        }
    }
}

/// A positive size, capped so that multiplying a few cannot overflow.
pub(super) fn number(value: &Value) -> Option<usize> {
    value.as_u64().filter(|&number| number > 0).map(|number| number.min(1 << 30) as usize)
}

pub(super) fn tiles(
    options: &Value,
    settings: &ImageSettings,
    vision: &Value,
    patch: usize,
    merge: usize,
) -> Result<Sizing> {
    ensure!(
        settings.min_pixels.or(settings.max_pixels).is_none(),
        "`model.images.min_pixels` and `max_pixels` are Qwen2.5-VL's; this model takes `longest_edge` and `split`"
    );
    let tile = number(&options["max_image_size"]["longest_edge"]).unwrap_or(364);
    let side = number(&vision["image_size"]).unwrap_or(224) / patch;
    ensure!(
        tile <= MAX_EDGE && tile / patch == side && side > 0 && side.is_multiple_of(merge),
        "tiles of {tile} pixels do not fit the model's `image_size`, `patch_size` and `scale_factor`; use its own processor"
    );
    ensure!(
        options["size"]["height"].is_null(),
        "`size` by height and width is not supported; give it a `longest_edge`"
    );
    let longest_edge = settings.longest_edge.map(usize::from);
    ensure!(
        longest_edge.is_none_or(|edge| edge <= MAX_EDGE),
        "`model.images.longest_edge` is above {MAX_EDGE}; lower it"
    );
    let default_edge = number(&options["size"]["longest_edge"]).unwrap_or(4 * 364);
    Ok(Sizing::Tiles {
        tile,
        longest_edge: longest_edge.or((options["do_resize"] != false).then_some(default_edge)),
        split: settings.split.unwrap_or(options["do_image_splitting"] != false),
    })
}

pub(super) fn area(options: &Value, settings: &ImageSettings) -> Result<Sizing> {
    ensure!(
        settings.longest_edge.is_none() && settings.split.is_none(),
        "`model.images.longest_edge` and `split` are SmolVLM's; this model takes `min_pixels` and `max_pixels`"
    );
    let bound = |set: Option<NonZeroUsize>, key: &str, edge: &str| {
        let in_file = [&options[key], &options["size"][edge], &options["size"][key]];
        set.map(usize::from).or(in_file.into_iter().find_map(number))
    };
    let min_pixels = bound(settings.min_pixels, "min_pixels", "shortest_edge").unwrap_or(56 * 56);
    let max_pixels =
        bound(settings.max_pixels, "max_pixels", "longest_edge").unwrap_or(28 * 28 * 1280);
    ensure!(
        min_pixels <= max_pixels.min(MAX_PIXELS),
        "`min_pixels` is {min_pixels}, above the {} that an image may have; set both it and `max_pixels` in `model.images`",
        max_pixels.min(MAX_PIXELS)
    );
    Ok(Sizing::Area { min_pixels, max_pixels })
}
