//! One episode through whichever roles a plugin has, with what each instance used.

use std::time::Instant;

use roundpen_core::text::excerpt;
use roundpen_core::{Completion, Context, Episode, Exchange, Turn};
use roundpen_rollout::{DEFAULT_MAX_TURNS, TurnLoop, tool_calls};
use roundpen_sandbox::{Account, Failure, Instance, Plugin, Role};

pub(super) struct Played {
    /// A few words on how it ended.
    pub result: Result<String, Failure>,
    /// With that of its steps, if it came to its end.
    pub reward: Option<f64>,
    pub opening: Turn,
    /// All that the plugin gave.
    pub transcript: String,
    /// The most that one instance used.
    pub fuel: u64,
    pub memory: usize,
    pub start_seconds: f64,
    pub seconds: f64,
}

struct Table<'a> {
    plugin: &'a Plugin,
    episode: Episode,
    instances: Vec<(Role, Instance)>,
    began: Instant,
    start_seconds: Option<f64>,
}

/// As a run file with no settings of its own would have it.
pub(super) fn turn_loop(plugin: &Plugin) -> TurnLoop {
    TurnLoop {
        environment: plugin.clone(),
        parser: plugin.has(Role::Parser).then(|| plugin.clone()),
        max_turns: plugin.manifest().max_turns.unwrap_or(DEFAULT_MAX_TURNS).get(),
        min_step_reward: plugin.manifest().min_step_reward,
    }
}

pub(super) async fn play(plugin: &Plugin, context: Context, replies: &[String]) -> Played {
    let began = Instant::now();
    let mut table = Table {
        plugin,
        episode: Episode::new(context),
        instances: Vec::new(),
        began,
        start_seconds: None,
    };
    let result = table.play(replies).await;
    let Table { episode, instances, start_seconds, .. } = table;
    let fuel = instances.iter().map(|(_, instance)| instance.own_fuel()).max().unwrap_or_default();
    let memory = instances.iter().map(|(_, instance)| instance.memory()).max().unwrap_or_default();
    drop(instances);
    let seconds = began.elapsed().as_secs_f64();
    let turns: Vec<_> = episode.exchanges.iter().map(|it| (&it.turn, &it.action)).collect();
    Played {
        transcript: format!("{:?}", (turns, &episode.last_messages, &episode.state, &result)),
        opening: episode.exchanges.first().map(|it| it.turn.clone()).unwrap_or_default(),
        reward: episode.reward,
        start_seconds: start_seconds.unwrap_or(seconds),
        result,
        fuel,
        memory,
        seconds,
    }
}

impl Table<'_> {
    async fn play(&mut self, replies: &[String]) -> Result<String, Failure> {
        let mut said = Vec::new();
        if self.plugin.has(Role::Environment) {
            let end = self.converse(replies).await?;
            self.episode.state = self.instance(Role::Environment).await?.close(end).await?;
            let turns = self.episode.exchanges.len();
            said.push(format!(
                "{} after {turns} turn{}",
                if end == "done" { "done" } else { "not done" },
                if turns == 1 { "" } else { "s" }
            ));
        } else {
            self.reply(Turn::default(), &replies[0]).await?;
        }
        said.extend(self.episode.exchanges.last().and_then(|it| it.action.as_ref()).map(
            |action| match action {
                Ok(action) => format!("action {}", excerpt(&action.to_string(), 60)),
                Err(feedback) => format!("feedback {:?}", excerpt(feedback, 60)),
            },
        ));
        let mut rewards = self.episode.step_rewards.clone();
        if self.plugin.has(Role::Reward) {
            rewards.push(self.grade().await?);
        }
        if !rewards.is_empty() {
            self.episode.reward = Some(rewards.iter().sum());
            said.push(format!("reward {}", rewards.iter().sum::<f64>() as f32));
        }
        Ok(said.join(", "))
    }

    async fn converse(&mut self, replies: &[String]) -> Result<&'static str, Failure> {
        let context = self.episode.context.clone();
        let mut turn = self.instance(Role::Environment).await?.reset(&context).await?;
        self.start_seconds = Some(self.began.elapsed().as_secs_f64());
        let turns = turn_loop(self.plugin);
        for text in replies.iter().take(turns.max_turns) {
            let exchange = self.reply(turn, text).await?;
            let transition = self.instance(Role::Environment).await?.step(&exchange).await?;
            let transition = turns.checked(transition)?;
            self.episode.step_rewards.extend(transition.reward);
            self.episode.last_messages.clone_from(&transition.next.messages);
            if transition.done {
                return Ok("done");
            }
            turn = transition.next;
        }
        Ok("max-turns")
    }

    async fn reply(&mut self, turn: Turn, text: &str) -> Result<Exchange, Failure> {
        let (completion, mut action) = (Completion::written(text), None);
        if self.plugin.has(Role::Parser) {
            action = Some(self.instance(Role::Parser).await?.parse(&completion).await?);
        }
        let calls = tool_calls(&self.episode.exchanges, &turn, &completion);
        let exchange = Exchange { turn, completion, calls, action };
        self.episode.exchanges.push(exchange.clone());
        Ok(exchange)
    }

    async fn grade(&mut self) -> Result<f64, Failure> {
        let episode = self.episode.clone();
        let instance = self.instance(Role::Reward).await?;
        let (value, (least, most)) =
            (instance.score(&episode).await?.value, instance.range().await?);
        if (least - 1e-9..=most + 1e-9).contains(&value) {
            return Ok(value);
        }
        Err(Failure::Broke(format!(
            "it gave {value}, outside the {least} to {most} that its `range` declares"
        )))
    }

    /// Each role has one of its own, as in a run.
    async fn instance(&mut self, role: Role) -> Result<&mut Instance, Failure> {
        let at = match self.instances.iter().position(|(served, _)| *served == role) {
            Some(at) => at,
            None => {
                self.instances.push((
                    role,
                    self.plugin.start_in(&Account::default(), self.episode.context.seed).await?,
                ));
                self.instances.len() - 1
            }
        };
        Ok(&mut self.instances[at].1)
    }
}
