//! The frozen vision tower, and its cache of image features.

mod blocks;
mod features;
mod qwen;
mod smolvlm;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use candle_core::{Device, Tensor};
use roundpen_chat::{Chat, Frame, Processor, VisionFamily};
use roundpen_core::{Locked, PolicyError, PromptImage};
use serde::Deserialize;
use serde_json::Value;

use blocks::TowerLoader;
use features::FeatureCache;

use crate::inputs::Images;
use crate::kernels::Kernels;
use crate::local::refused;
use crate::tensor_files::TensorFiles;
use crate::{Decoder, ModelFiles};

const DEFAULT_CACHE_BYTES: usize = 4 << 30;

/// A tower's `vision_config`.
#[derive(Clone, Debug)]
pub(crate) enum TowerConfig {
    SmolVlm(smolvlm::SmolVlmConfig),
    Qwen(qwen::QwenConfig),
}

impl TowerConfig {
    /// About how many weights its blocks have.
    pub fn weight_count(&self) -> usize {
        match self {
            Self::SmolVlm(shape) => shape.weight_count(),
            Self::Qwen(shape) => shape.weight_count(),
        }
    }

    pub fn head_width(&self) -> usize {
        match self {
            Self::SmolVlm(shape) => shape.head_width(),
            Self::Qwen(shape) => shape.head_width(),
        }
    }

    pub fn parse(family: VisionFamily, config: &Value) -> Result<Self> {
        Ok(match family {
            VisionFamily::SmolVlm => {
                Self::SmolVlm(smolvlm::SmolVlmConfig::deserialize(config)?.checked()?)
            }
            VisionFamily::Qwen => Self::Qwen(qwen::QwenConfig::deserialize(config)?.checked()?),
        })
    }
}

trait Tower: Send + Sync {
    /// `[tokens, the decoder's width]`, row by row of the frame.
    fn encode(
        &self,
        kernels: &dyn Kernels,
        processor: &Processor,
        frame: &Frame,
    ) -> candle_core::Result<Tensor>;
}

pub(crate) struct Vision {
    chat: Arc<Chat>,
    tower: Box<dyn Tower>,
    features: Mutex<FeatureCache>,
    /// Images are encoded one at a time. That bounds memory, and lets a group share the result.
    encoding: Mutex<()>,
}

impl Vision {
    pub fn load(
        files: &ModelFiles,
        weights: &TensorFiles,
        kernels: &dyn Kernels,
    ) -> Result<Option<Self>> {
        let Some(shape) = &files.architecture.tower else { return Ok(None) };
        let loader = TowerLoader { weights, kernels, placement: &files.placement };
        let (processor, width) = (files.chat.processor()?, files.architecture.hidden);
        let tower: Box<dyn Tower> = match shape {
            TowerConfig::SmolVlm(shape) => Box::new(shape.load(&loader, processor, width)?),
            TowerConfig::Qwen(shape) => Box::new(shape.load(&loader, processor, width)?),
        };
        let budget = files.config.images.cache.map_or(DEFAULT_CACHE_BYTES, |size| size.0);
        let features = Mutex::new(FeatureCache::new(budget));
        Ok(Some(Self { chat: files.chat.clone(), tower, features, encoding: Mutex::new(()) }))
    }

    /// One tensor for each span of the image, in the host's memory.
    fn features(&self, decoder: &Decoder, image: &PromptImage) -> Result<Vec<Tensor>, PolicyError> {
        let known = || self.features.locked();
        if let Some(features) = known().get(&image.sha256) {
            return Ok(features);
        }
        let _guard = self.encoding.locked();
        if let Some(features) = known().get(&image.sha256) {
            return Ok(features);
        }
        let began = std::time::Instant::now();
        let processor = self.chat.processor().map_err(refused)?;
        let frames = processor.frames(&image.bytes).map_err(refused)?;
        let encode = |frame: &Frame| {
            decoder.enter(|| {
                self.tower.encode(&*decoder.kernels, processor, frame)?.to_device(&Device::Cpu)
            })
        };
        let features = frames.iter().map(encode).collect::<Result<Vec<_>, _>>();
        let features = features.map_err(|error| PolicyError::Failed(error.to_string()))?;
        let seconds = began.elapsed().as_secs_f32();
        tracing::debug!(frames = frames.len(), seconds, "computed an image's features");
        known().insert(image.sha256.clone(), features.clone());
        Ok(features)
    }
}

impl Decoder {
    /// A sequence's images with their features. It may wait for the tower, so it must be called
    /// neither from the thread pool nor from async code.
    pub(crate) fn encode_images(&self, shown: &[PromptImage]) -> Result<Images, PolicyError> {
        let mut images = Images::default();
        for image in shown {
            let text_only = || PolicyError::Refused("the model reads text only".into());
            let features = self.vision.as_ref().ok_or_else(text_only)?.features(self, image)?;
            images.push(image, features, self.architecture.rope.has_axes());
        }
        Ok(images)
    }
}
