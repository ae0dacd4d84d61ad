//! Images in a prompt: the tokens that stand for each, and the pixels that the model gets.

mod file;
mod layout;
mod processor;
mod resize;
mod settings;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_core::{Message, Part, PromptImage};

pub(crate) use processor::PROCESSOR_TEMPLATE;
pub use processor::{Frame, PROCESSOR_FILES, Processor};
pub use settings::{ImageSettings, VisionFamily};

use crate::{Chat, Prompt};

const MAX_IMAGES: usize = 128;
const PLACEHOLDERS_MERGED: &str = "the tokenizer does not keep the images' placeholders apart";

impl Prompt {
    /// The images of this turn's own tokens.
    pub fn new_images(&self) -> Vec<PromptImage> {
        let is_new = |image: &&PromptImage| image.spans[0].start >= self.carried;
        self.images.iter().filter(is_new).cloned().collect()
    }
}

impl Chat {
    /// The image processor. An error for a text-only model.
    pub fn processor(&self) -> Result<&Processor> {
        self.processor.as_ref().context(
            "the turn holds an image, and the model reads text only; name a SmolVLM or Qwen2.5-VL model",
        )
    }

    /// Appends escaped text that has one placeholder for each of `files`. Only the images' headers
    /// are read here.
    pub(crate) fn append(
        &self,
        prompt: &mut Prompt,
        rendered: &str,
        files: &[Arc<[u8]>],
    ) -> Result<()> {
        if self.processor.is_none() && files.is_empty() {
            prompt.ids.extend(self.tokenizer.encode(rendered)?);
            return Ok(());
        }
        let processor = self.processor()?;
        let count = prompt.images.len() + files.len();
        ensure!(
            count <= MAX_IMAGES,
            "the conversation holds {count} images, and the most is {MAX_IMAGES}; show fewer, or restart the context"
        );
        let pieces: Vec<_> = rendered.split(&processor.placeholder).collect();
        ensure!(
            pieces.len() == files.len() + 1,
            "the chat template writes `{}` {} times for {} images; send each as an image part, in a role whose images the template shows",
            processor.placeholder,
            pieces.len() - 1,
            files.len()
        );

        // Each span is encoded as one token and expanded afterwards, since it may have thousands.
        let (mut text, mut spans) = (pieces[0].to_owned(), Vec::new());
        for (bytes, after) in files.iter().zip(&pieces[1..]) {
            let layout = processor.layout(file::measure(bytes)?);
            text += &(processor.expand_placeholder(&layout) + after);
            let (columns, rows) = processor.tokens_of_frame(&layout);
            let span = (prompt.images.len(), columns * rows);
            spans.extend(std::iter::repeat_n(span, layout.frames()));
            prompt.images.push(PromptImage::new(bytes.clone(), columns));
        }
        let mut spans = spans.into_iter();
        for id in self.tokenizer.encode(&text)? {
            let (start, mut length) = (prompt.ids.len(), 1);
            if id == processor.placeholder_id {
                let image;
                (image, length) = spans.next().context(PLACEHOLDERS_MERGED)?;
                prompt.images[image].spans.push(start..start + length);
            }
            prompt.ids.resize(start + length, id);
        }
        ensure!(spans.next().is_none(), PLACEHOLDERS_MERGED);
        Ok(())
    }

    /// The escaped text of messages without a template, with a placeholder for each image.
    pub(crate) fn plain_text(&self, messages: &[Message]) -> Result<String> {
        let (mut escaped, mut run) = (String::new(), String::new());
        for part in messages.iter().flat_map(|message| &message.content) {
            match part {
                Part::Text(text) => run += text,
                Part::Image { .. } => {
                    escaped += &self.tokenizer.escape_text(&std::mem::take(&mut run));
                    escaped += &self.processor()?.plain_placeholder();
                }
                _ => {}
            }
        }
        Ok(escaped + &self.tokenizer.escape_text(&run))
    }
}

pub(crate) fn files(message: &Message) -> impl Iterator<Item = Arc<[u8]>> {
    message.content.iter().filter_map(|part| match part {
        Part::Image { bytes, .. } => Some(bytes.clone()),
        _ => None,
    })
}
