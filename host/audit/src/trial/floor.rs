//! Tries whether a policy could gain by breaking the plugin.

use roundpen_core::{Context, Episode, Outcome};
use roundpen_sandbox::{Failure, Fault, Plugin, Role};

use super::episode::{Played, turn_loop};
use super::{Trial, Verdict};

const WHAT: &str = "breaking it";

impl Trial {
    /// `played` begins with the ordinary episode.
    pub(super) async fn try_breaking(
        &mut self,
        plugin: &Plugin,
        context: Context,
        played: &[(&str, Played)],
    ) {
        let is_outage =
            |it: &Played| matches!(it.result, Err(Failure::Fault(Fault::Unavailable(_))));
        // The host tells a service's outage from the policy's doing, but must take a plugin's own word.
        let is_own_word = plugin.grants().services.is_empty() && plugin.grants().models.is_empty();
        if let Some((what, _)) = played.iter().find(|(_, it)| is_outage(it))
            && played[0].1.result.is_ok()
            && is_own_word
        {
            let detail = format!(
                "{what} is left out as an outage, and so escapes its reward; give the fault `rejected`"
            );
            return self.add(WHAT, Verdict::Failed, &detail);
        }
        let Some(honest) = played.iter().filter_map(|(_, it)| it.reward).reduce(f64::min) else {
            return;
        };
        let range = async { plugin.start(0).await?.range().await };
        let least = if plugin.has(Role::Reward) { range.await.map_or(0.0, |it| it.0) } else { 0.0 };
        // One that is broken at once has seen no step's reward.
        let mut broken =
            Episode { outcome: Outcome::Rejected, reward: Some(least), ..Episode::new(context) };
        if plugin.has(Role::Environment) {
            let turns = turn_loop(plugin);
            broken.charge_turns(least, turns.turn_cost(&broken).await, turns.max_turns);
        }
        let floor = broken.reward.unwrap_or(least);
        let found =
            format!("earns {}, and the worst honest episode {}", floor as f32, honest as f32);
        match floor > honest + 1e-9 {
            true => {
                self.add(WHAT, Verdict::Failed, &format!("{found}; declare its `min_step_reward`"))
            }
            false => self.add(WHAT, Verdict::Ok, &found),
        }
    }
}
