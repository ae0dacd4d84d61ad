//! Follows the adapters that Atropos's example trainer loads into vLLM, as `step_1`, `step_2` and so on.

use roundpen_remote::{ServedAdapter, ServerPool};

/// The step whose adapter is sampled. 0 is the base model.
#[derive(Default)]
pub(super) struct TrainerWeights(i64);

impl TrainerWeights {
    /// The servers with a later adapter, if they have one. One from beyond `trainer_step` is another run's.
    pub async fn update(&mut self, servers: &ServerPool, trainer_step: i64) -> Option<ServerPool> {
        let step_of = |adapter: &ServedAdapter| adapter.name.strip_prefix("step_")?.parse().ok();
        let adapters = servers.adapters().await.into_iter();
        let (step, adapter) = adapters
            .filter_map(|adapter| Some((step_of(&adapter)?, adapter)))
            .filter(|(step, _)| (self.0 + 1..=trainer_step).contains(step))
            .max_by_key(|(step, _)| *step)?;
        tracing::info!("sampling with the trainer's adapter `{}`", adapter.name);
        self.0 = step;
        Some(servers.with_adapter(adapter))
    }
}
