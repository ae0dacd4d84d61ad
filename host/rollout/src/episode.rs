//! One episode, from its first turn to its reward.

use roundpen_core::{Episode, Exchange, Outcome, Policy, PolicyError, Request, Sampling, seed};
use roundpen_sandbox::{Instance, Leases, Plugin, Role};
use serde_json::Value;

use crate::blame::Setback;
use crate::{Env, tools};

/// Plays an episode that has not begun.
pub(crate) async fn play(
    env: &Env,
    policy: &dyn Policy,
    sampling: &Sampling,
    mut episode: Episode,
) -> Episode {
    let sampling = &Sampling { grammar: env.grammar.clone(), ..sampling.clone() };
    let (mut recorded, mut tried) = (Vec::new(), 0);
    loop {
        let (leases, result) = match Leases::take(env.plugins().collect()).await {
            Ok(leases) => {
                let result =
                    try_once(env, policy, sampling, &mut episode, &recorded, &leases).await;
                (leases, result)
            }
            Err(fault) => (Leases::default(), Err(Setback::outage(&fault))),
        };
        if let Some(outage) = result.as_ref().err().filter(|setback| setback.is_outage()) {
            leases.blame(&outage.why);
        }
        // Grading has had its own retries, and playing again helps it only on another machine.
        let is_final = leases.is_empty() && !episode.rewards.is_empty();
        drop(leases);
        match result {
            Err(setback) if !is_final && setback.retry(tried, env.rewards.retries).await => {
                tried += 1
            }
            Ok(Some(total)) => return env.rewards.settle(episode, Ok(total)),
            Ok(None) => {
                let reward = Some(episode.floor(env.rewards.range().0));
                return Episode {
                    reward,
                    outcome: Outcome::Limit,
                    limit: Some("tokens"),
                    ..episode
                };
            }
            Err(setback) => return env.rewards.settle(episode, Err(setback)),
        }
        if episode.exchanges.len() > recorded.len() {
            recorded = episode.exchanges;
        }
        episode = Episode { retries: episode.retries + 1, ..Episode::new(episode.context) };
    }
}

/// Gives the sum of the rewards, or nothing if a reply that was cut off goes ungraded.
async fn try_once(
    env: &Env,
    policy: &dyn Policy,
    sampling: &Sampling,
    episode: &mut Episode,
    recorded: &[Exchange],
    leases: &Leases,
) -> Result<Option<f64>, Setback> {
    episode.state = converse(env, policy, sampling, episode, recorded, leases).await?;
    if !env.config.group.grade_cut_off && episode.context.split == "train" && episode.is_cut_off() {
        return Ok(None);
    }
    env.rewards.add_up(episode, leases).await.map(Some)
}

/// Plays until the environment is closed, and gives its final state. Where the turns are those of
/// an earlier try, that try's replies are used again.
async fn converse(
    env: &Env,
    policy: &dyn Policy,
    sampling: &Sampling,
    episode: &mut Episode,
    recorded: &[Exchange],
    leases: &Leases,
) -> Result<Value, Setback> {
    let start = async |plugin: &Plugin, role: Role| {
        let started = plugin.start(episode.context.seed).await;
        let mut instance = started.map_err(|failure| Setback::before_reply(plugin, failure))?;
        instance.join(episode, role.name().into(), leases);
        Ok::<_, Setback>(instance)
    };
    let mut table =
        Table { env, environment: start(&env.plugin, Role::Environment).await?, parser: None };
    if let Some(parser) = &env.parser {
        table.parser = Some(start(parser, Role::Parser).await?);
    }
    let state = table.take_turns(policy, sampling, episode, recorded).await;
    for instance in [&mut table.environment].into_iter().chain(&mut table.parser) {
        episode.fuel += instance.fuel();
        episode.metrics.append(&mut instance.take_metrics());
        episode.calls.extend(instance.take_calls());
    }
    tools::count(episode);
    state
}

/// The instances that sit opposite the policy.
struct Table<'a> {
    env: &'a Env,
    environment: Instance,
    parser: Option<Instance>,
}

impl Table<'_> {
    async fn take_turns(
        &mut self,
        policy: &dyn Policy,
        sampling: &Sampling,
        episode: &mut Episode,
        mut recorded: &[Exchange],
    ) -> Result<Value, Setback> {
        let plugin = &self.env.plugin;
        let reset = self.environment.reset(&episode.context).await;
        let mut turn = reset.map_err(|failure| Setback::before_reply(plugin, failure))?;
        let end = loop {
            let played = episode.exchanges.len();
            episode.last_messages.clone_from(&turn.messages);
            if played == self.env.max_turns {
                break "max-turns";
            }
            if recorded.get(played).is_some_and(|earlier| earlier.turn != turn) {
                recorded = &[];
            }
            let reply = match recorded.get(played) {
                Some(earlier) => Ok(earlier.completion.clone()),
                None => {
                    let seed = seed::derive(episode.context.seed, "reply", &[played as u64]);
                    policy
                        .reply(Request { history: &episode.exchanges, turn: &turn, sampling, seed })
                        .await
                }
            };
            let completion = match reply {
                Ok(completion) => completion.end_at_stop(&sampling.for_turn(&turn)),
                Err(PolicyError::ContextFull { .. }) if played > 0 => break "context-full",
                Err(PolicyError::Stopped) if played > 0 => break "stopped",
                Err(error) => return Err(Setback::of_policy(&error, played > 0)),
            };
            episode.last_messages.clear();
            let calls = tools::calls(&episode.exchanges, &turn, &completion.message.text());
            let exchange =
                episode.exchanges.push_mut(Exchange { turn, completion, calls, action: None });
            if let (Some(instance), Some(parser)) = (&mut self.parser, &self.env.parser) {
                let action = instance.parse(&exchange.completion.message.text()).await;
                exchange.action =
                    Some(action.map_err(|failure| Setback::after_reply(parser, failure))?);
            }
            let transition = self
                .environment
                .step(exchange)
                .await
                .map_err(|failure| Setback::after_reply(plugin, failure))?;
            episode.step_rewards.extend(transition.reward);
            turn = transition.next;
            if transition.done {
                episode.last_messages = turn.messages;
                break "done";
            }
        };
        episode.end = Some(end);
        self.environment.close(end).await.map_err(|failure| Setback::after_reply(plugin, failure))
    }
}
