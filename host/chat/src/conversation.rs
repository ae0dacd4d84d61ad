//! The token ids of a turn. Later turns append to the ids that were sampled, since tokenising the
//! history again could give other ids than the policy wrote.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_core::{Exchange, Message, PromptImage, Request, Sampling, Turn};
use serde_json::Value;

use crate::template::Template;
use crate::{Chat, images};

/// Stands in for a reply, to find what the template writes after one.
const PLACEHOLDER: &str = "\u{fdd1}reply\u{fdd1}";

/// What the model is given for one turn.
#[derive(Default)]
pub struct Prompt {
    /// The whole sequence so far.
    pub ids: Vec<u32>,
    /// How many of them come from earlier turns. 0 begins a new sequence.
    pub carried: usize,
    /// The images of the whole sequence.
    pub images: Vec<PromptImage>,
}

/// The messages and tools in the model's context, guarded.
#[derive(Default)]
struct View {
    messages: Vec<Value>,
    tools: Vec<Value>,
    /// The files of the messages' images.
    images: Vec<Arc<[u8]>>,
}

impl Chat {
    /// The prompt for a turn. An error means that the model cannot be shown these messages.
    pub fn prompt(&self, request: &Request<'_>) -> Result<Prompt> {
        let Request { history, turn, sampling, .. } = *request;
        // Before the template, which may fail on an image with a less clear message.
        if turn.messages.iter().flat_map(images::files).next().is_some() {
            self.processor()?;
        }
        if sampling.for_turn(turn).plain {
            return self.plain_prompt(request);
        }

        let mut view = View::default();
        if let (Some((last, earlier)), false) = (history.split_last(), turn.restart) {
            for exchange in earlier {
                self.show(&mut view, &exchange.turn);
                self.add(&mut view, &exchange.completion.message);
            }
            self.show(&mut view, &last.turn);
            if let Some(prompt) = self.continuation(&mut view, last, request)? {
                return Ok(prompt);
            }
        } else {
            self.show(&mut view, turn);
        }
        ensure!(!view.messages.is_empty(), "the turn holds no message");
        let (mut prompt, thinking) = (Prompt::default(), sampling.for_turn(turn).thinking);
        let rendered = self.template()?.render(&view.messages, &view.tools, thinking)?;
        self.append(&mut prompt, &rendered, &view.images)?;
        ensure!(!prompt.ids.is_empty(), "the chat template makes no text of the messages");
        Ok(prompt)
    }

    /// The text of the messages, after all that the sequence already holds.
    fn plain_prompt(&self, request: &Request<'_>) -> Result<Prompt> {
        let Turn { messages, restart, .. } = request.turn;
        let mut prompt = if *restart { Prompt::default() } else { last_sequence(request.history) };
        let text = self.plain_text(messages)?;
        if prompt.carried == 0 {
            ensure!(!text.is_empty(), "the turn holds no text");
            prompt.ids.extend(self.vocabulary.opening());
        }
        self.append(&mut prompt, &text, &Vec::from_iter(messages.iter().flat_map(images::files)))?;
        Ok(prompt)
    }

    fn template(&self) -> Result<&Template> {
        self.template.as_ref().context(
            "the model has no chat template; use an instruct model, set `model.chat_template` to a Jinja file, \
             or set `sampling.plain = true` to show it the messages' text as it stands",
        )
    }

    /// Adds the last reply and the new turn to `view`. Gives the ids so far with the new turn's
    /// appended, unless the template rewrites what they stand for.
    fn continuation(
        &self,
        view: &mut View,
        last: &Exchange,
        request: &Request<'_>,
    ) -> Result<Option<Prompt>> {
        let Sampling { thinking, keep_history, .. } = request.sampling.for_turn(request.turn);
        let before = self.template()?.render(
            &view.messages,
            &view.tools,
            request.sampling.for_turn(&last.turn).thinking,
        )?;
        let (reply_at, old_tools) = (view.messages.len(), view.tools.clone());
        self.add(view, &last.completion.message);
        self.show(view, request.turn);
        if request.sampling.for_turn(&last.turn).plain {
            return Ok(None);
        }

        let mut marked = view.messages.clone();
        marked[reply_at] = Message::new("assistant", PLACEHOLDER).to_json();
        let marked = self.template()?.render(&marked, &view.tools, thinking)?;
        let Some((_, appended)) =
            marked.split_once(PLACEHOLDER).filter(|(_, after)| !after.contains(PLACEHOLDER))
        else {
            return Ok(None);
        };
        if !(keep_history && old_tools == view.tools) {
            let whole = self.template()?.render(&view.messages, &view.tools, thinking)?;
            let kept = whole.strip_prefix(&before).and_then(|rest| rest.strip_suffix(appended));
            // Trimming a reply, as Llama's template does, is no rewriting.
            if kept.map(str::trim)
                != Some(self.vocabulary.guard_text(&last.completion.message.text()).trim())
            {
                return Ok(None);
            }
        }

        let mut prompt = last_sequence(request.history);
        let opening = self.vocabulary.encode(appended)?.first().copied();
        // The template's own end of the turn takes the place of the one that was sampled.
        prompt.ids.pop_if(|&mut id| self.end_tokens.contains(&id) && opening == Some(id));
        let files = Vec::from_iter(request.turn.messages.iter().flat_map(images::files));
        self.append(&mut prompt, appended, &files)?;
        Ok(Some(prompt))
    }

    fn show(&self, view: &mut View, turn: &Turn) {
        if turn.restart {
            *view = View::default();
        }
        if !turn.tools.is_empty() {
            view.tools =
                turn.tools.iter().map(|tool| self.vocabulary.guard(tool.clone())).collect();
        }
        for message in &turn.messages {
            self.add(view, message);
        }
    }

    fn add(&self, view: &mut View, message: &Message) {
        view.messages.push(self.vocabulary.guard(message.to_json()));
        view.images.extend(images::files(message));
    }

    /// The control token that the template closes a reply with.
    pub(crate) fn end_of_turn(&self) -> Option<u32> {
        let messages = [("user", "?"), ("assistant", PLACEHOLDER), ("user", "?")];
        let messages = messages.map(|(role, text)| Message::new(role, text).to_json());
        let rendered = self.template.as_ref()?.render(&messages, &[], None).ok()?;
        self.vocabulary.leading_control(rendered.split_once(PLACEHOLDER)?.1)
    }
}

/// The sequence that the last reply ended, all of it carried.
fn last_sequence(history: &[Exchange]) -> Prompt {
    let mut prompt = Prompt::default();
    for tokens in history.iter().filter_map(|exchange| exchange.completion.tokens.as_ref()) {
        if tokens.new_sequence {
            prompt = Prompt::default();
        }
        prompt.ids.extend(tokens.prompt.iter().chain(&tokens.sampled));
        prompt.images.extend_from_slice(&tokens.images);
    }
    Prompt { carried: prompt.ids.len(), ..prompt }
}
