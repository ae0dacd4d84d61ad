//! Makes an episode of a row with a `completion`, or of a trace.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use roundpen_core::{
    Completion, Context, Episode, Exchange, Finish, Message, Task, ToolCall, Turn,
};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

pub struct Row {
    /// The same for all completions of one task.
    pub task: u64,
    pub episode: Episode,
}

#[derive(Deserialize)]
struct StoredMessage {
    role: String,
    content: String,
}

#[derive(Deserialize)]
struct StoredTrace {
    format: u32,
    step: u64,
    split: String,
    env: String,
    task_id: String,
    seed: String,
    group_seed: String,
    max_new_tokens: usize,
    task: Box<RawValue>,
    messages: Vec<StoredMessage>,
    turns: Vec<StoredTurn>,
    state: Value,
}

#[derive(Deserialize)]
struct StoredTurn {
    reply: usize,
    restart: bool,
    #[serde(default)]
    tools: Vec<Value>,
    #[serde(default)]
    extra: Map<String, Value>,
    finish: String,
    tokens: usize,
    #[serde(default)]
    tool_calls: Vec<ToolCall>,
    action: Option<Value>,
    parse_error: Option<String>,
}

impl Row {
    pub fn read(row: roundpen_data::Row) -> Result<Self> {
        let (line, id) = (row.json.as_str(), row.id);
        let mut columns: BTreeMap<String, &RawValue> = serde_json::from_str(line)?;
        let name = columns.keys().find(|name| name.eq_ignore_ascii_case("completion")).cloned();
        let Some(completion) = name.and_then(|name| columns.remove(&name)) else {
            ensure!(
                columns.contains_key("sequences"),
                "the row has no `completion`; add the model's reply under that name, or name its column with --field completion=NAME"
            );
            return Self::of_trace(
                serde_json::from_str(line).context("this is not a whole trace")?,
            );
        };
        let as_chat = |_| {
            serde_json::from_str::<Vec<StoredMessage>>(completion.get())
                .ok()?
                .pop()
                .map(|message| message.content)
        };
        let reply = serde_json::from_str(completion.get()).map_or_else(as_chat, Some);
        let reply: String = reply.context("`completion` must be a text, or a list of messages")?;

        let row = to_raw_value(&columns)?;
        let task = hash(id.as_deref().unwrap_or(row.get()));
        // One seed for all rows, so that a verdict does not depend on a row's place.
        let context = Context::alone(Arc::new(Task { id: id.unwrap_or_default(), row }), 0);
        Ok(Self { task, episode: Episode::of_reply(context, &reply) })
    }

    fn of_trace(trace: StoredTrace) -> Result<Self> {
        ensure!(trace.format == 1, "the trace has format {}; upgrade roundpen", trace.format);
        ensure!(!trace.turns.is_empty(), "the episode ended before its first reply");
        let messages: Vec<_> = trace
            .messages
            .iter()
            .map(|message| Message::new(&message.role, &message.content))
            .collect();
        let (mut exchanges, mut from) = (Vec::new(), 0);
        for turn in trace.turns {
            let Some([shown @ .., reply]) = messages.get(from..=turn.reply) else {
                bail!("the trace's `turns` do not fit its `messages`");
            };
            from = turn.reply + 1;
            let finish =
                if turn.finish == Finish::Length.name() { Finish::Length } else { Finish::Stop };
            exchanges.push(Exchange {
                turn: Turn {
                    messages: shown.into(),
                    restart: turn.restart,
                    tools: turn.tools,
                    extra: turn.extra,
                    ..Turn::default()
                },
                completion: Completion {
                    message: reply.clone(),
                    finish,
                    token_count: turn.tokens,
                    prompt_tokens: 0,
                    tokens: None,
                },
                calls: turn.tool_calls,
                action: turn.parse_error.map(Err).or(turn.action.map(Ok)),
            });
        }
        let task = hash((trace.step, &trace.split, &trace.env, &trace.task_id));
        let context = Context {
            task: Arc::new(Task { id: trace.task_id, row: trace.task }),
            seed: trace.seed.parse()?,
            group_seed: trace.group_seed.parse()?,
            step: trace.step,
            split: trace.split,
            max_new_tokens: trace.max_new_tokens,
        };
        Ok(Self {
            task,
            episode: Episode { exchanges, state: trace.state, ..Episode::new(context) },
        })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
