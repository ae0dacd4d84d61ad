//! `roundpen play`.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use roundpen_chat::Chat;
use roundpen_core::config::suggest;
use roundpen_core::{
    Completion, Episode, Message, Policy, PolicyError, Request, Tokens, Trace, seed, text,
};
use roundpen_model::ModelFiles;
use roundpen_rollout::{Env, GroupPlan, Player, TaskSet};
use roundpen_train::Environments;

use crate::{Settings, Stop, console, print};

#[derive(Args)]
pub struct Play {
    #[command(flatten)]
    settings: Settings,
    /// The environment. By default the first.
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// A `task_id` as the traces have it. By default the first task.
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Take the replies from a file with one JSON string on each line, and print the trace.
    #[arg(long, value_name = "FILE")]
    replies: Option<PathBuf>,
    /// Put the token ids into the trace, by the tokenizer and template of the run file's model.
    #[arg(long, requires = "replies")]
    tokens: bool,
}

impl Play {
    pub fn run(self) -> Result<(), Stop> {
        let mut file = self.settings.read()?;
        let policy: Arc<dyn Policy> = match &self.replies {
            Some(path) => {
                let chat = self.tokens.then(|| ModelFiles::find_chat(&mut file.model));
                Arc::new(Script { replies: read_replies(path)?, chat: chat.transpose()? })
            }
            None => Arc::new(Keyboard),
        };
        let envs = Environments::load(&mut file)?;
        let env = find_env(&envs.all, self.env.as_deref())?;
        let (split, tasks, task) = find_task(env, self.task.as_deref())?;
        let plan = GroupPlan {
            env: env.clone(),
            tasks: tasks.clone(),
            task,
            index: 0,
            size: 1,
            first_sample: 0,
            seed: seed::derive(file.seed, "play", &[task]),
            step: 1,
            split: split.into(),
            sampling: file.sampling.clone(),
        };
        let groups = envs.play(&Player::new(policy), [plan]).map_err(Stop::Work)?;
        let episode = &groups[0].episodes[0];
        if self.replies.is_some() {
            let mut trace = Trace::new(&env.name, episode);
            trace.source = tasks.source(task);
            print(serde_json::to_string(&trace).map_err(|error| Stop::Work(error.into()))?)?;
        } else {
            show(&episode.last_messages);
            print(summary(episode))?;
        }
        match (&episode.error, episode.reward) {
            (Some(error), None) => {
                Err(Stop::Work(anyhow!("the episode is {}: {error}", episode.outcome.name())))
            }
            _ => Ok(()),
        }
    }
}

fn find_env<'a>(envs: &'a [Arc<Env>], name: Option<&str>) -> Result<&'a Arc<Env>> {
    let Some(name) = name else {
        return Ok(&envs[0]);
    };
    let unknown = || {
        format!(
            "no environment is called `{name}`; {}",
            suggest(name, envs.iter().map(|env| env.name.as_str()))
        )
    };
    envs.iter().find(|env| env.name == name).with_context(unknown)
}

/// Looks among the training tasks first, and then in the eval sets.
fn find_task<'a>(env: &'a Env, id: Option<&str>) -> Result<(&'a str, &'a TaskSet, u64)> {
    let mut sets = [("train", &env.tasks)]
        .into_iter()
        .chain(env.eval_sets.iter().map(|set| (set.name.as_str(), &set.tasks)));
    let index =
        |tasks: &TaskSet| id.map_or((tasks.count() != Some(0)).then_some(0), |id| tasks.find(id));
    sets.find_map(|(split, tasks)| Some((split, tasks, index(tasks)?))).with_context(|| {
        format!(
            "env `{}` has no task `{}`; a task's id is its `task_id` or `id` column, else its row counted from 0, \
             or `train/N` or `eval/N` if it is generated",
            env.name,
            id.unwrap_or("0")
        )
    })
}

fn summary(episode: &Episode) -> String {
    let reward = episode.reward.map_or("none".into(), |reward| reward.to_string());
    let mut lines = vec![format!("{}, reward {reward}", episode.outcome.name())];
    for part in &episode.rewards {
        if let Ok(grade) = &part.grade {
            let detail =
                if grade.detail.is_null() { String::new() } else { format!("  {}", grade.detail) };
            lines.push(format!("  {}: {} x {}{detail}", part.name, grade.value, part.weight));
        }
    }
    lines.extend(episode.error.as_ref().map(|error| format!("  {error}")));
    text::excerpt(&lines.join("\n"), usize::MAX)
}

fn show(messages: &[Message]) {
    for message in messages {
        console::line(&text::excerpt(
            &format!("[{}] {}", message.role, message.text()),
            usize::MAX,
        ));
    }
}

/// Replies from a file.
struct Script {
    replies: Vec<String>,
    chat: Option<Chat>,
}

pub fn read_replies(path: &Path) -> Result<Vec<String>> {
    let shown = path.display();
    let reply = |(number, line)| {
        serde_json::from_str(line).map_err(|_| {
            anyhow!("{shown}, line {number}: write each reply as a JSON string, in double quotes")
        })
    };
    let replies = text::filled_lines(&text::read(path)?).map(reply).collect::<Result<Vec<_>>>()?;
    ensure!(!replies.is_empty(), "{shown} holds no reply; write one JSON string on each line");
    Ok(replies)
}

#[async_trait::async_trait]
impl Policy for Script {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let text = self.replies.get(request.history.len()).ok_or(PolicyError::Stopped)?;
        let tokens = self.chat.as_ref().map(|chat| {
            let (prompt, sampled) = (chat.prompt(&request)?, chat.encode_reply(text)?);
            anyhow::Ok(Tokens {
                new_sequence: prompt.carried == 0,
                prompt: prompt.ids[prompt.carried..].into(),
                images: prompt.new_images(),
                logprobs: vec![0.0; sampled.len()],
                sampled,
                entropy: 0.0,
                constraint: None,
                lane: 0,
            })
        });
        let tokens =
            tokens.transpose().map_err(|error| PolicyError::Refused(format!("{error:#}")))?;
        let token_count = tokens.as_ref().map_or(0, |tokens| tokens.sampled.len());
        Ok(Completion { tokens, token_count, ..Completion::written(text) })
    }
}

/// Replies from standard input. A line that ends in a backslash goes on in the next.
struct Keyboard;

#[async_trait::async_trait]
impl Policy for Keyboard {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        for tool in &request.turn.tools {
            console::line(&text::excerpt(
                &format!("[tool] {}", tool.get("function").unwrap_or(tool)),
                usize::MAX,
            ));
        }
        if !request.turn.tools.is_empty() {
            console::line(
                r#"[call one as <tool_call>{"name": "…", "arguments": {…}}</tool_call>]"#,
            );
        }
        show(&request.turn.messages);
        console::line(if request.history.is_empty() {
            "[you; end a line with \\ to go on, and the episode with Ctrl-D]"
        } else {
            "[you]"
        });
        tokio::task::block_in_place(|| {
            let mut reply = String::new();
            for line in std::io::stdin().lock().lines() {
                let line = line.map_err(|error| {
                    PolicyError::Failed(format!("cannot read the reply: {error}"))
                })?;
                match line.strip_suffix('\\') {
                    Some(start) => reply = reply + start + "\n",
                    None => return Ok(Completion::written(&(reply + &line))),
                }
            }
            if reply.is_empty() {
                Err(PolicyError::Stopped)
            } else {
                Ok(Completion::written(&reply))
            }
        })
    }
}
