//! The updates of one step.

use anyhow::Result;
use roundpen_core::{Interrupt, seed};
use roundpen_model::{Decoder, Parameters};

use crate::batch::Batch;
use crate::checkpoint::Checkpoint;
use crate::objective::{Figures, Objective};
use crate::run_file::Correction;
use crate::{Crew, Metrics, Run, optimizer};

/// Trains `state` on `batch`. Without any lesson the optimiser rests too, so that momentum alone
/// moves nothing.
pub(crate) fn update(
    run: &Run,
    decoder: &Decoder,
    crew: &Crew,
    state: &mut Checkpoint,
    reference: Option<&Parameters>,
    batch: Batch,
    step: u64,
) -> Result<Metrics> {
    let (config, rules) = (&run.file.train, batch.rules);
    let rate = optimizer::learning_rate(config, step);
    let updates = if batch.lessons.is_empty() { 0 } else { config.updates_per_step.get() };
    let mut parts = batch.split(crew.size());
    let (mut own, mut done) =
        (Objective::new(parts.remove(0), decoder, &state.parameters), Vec::new());
    for update in 0..updates {
        // Once the weights have moved, the step can only be finished.
        let interrupt = if update == 0 { run.envs.interrupt.clone() } else { Interrupt::default() };
        let seed = seed::derive(run.file.seed, "dropout", &[step, update as u64]);
        if update > 0 {
            run.envs.wait_unless(&interrupt, crew.share(&state.parameters))??;
        }
        let asked = crew.ask_for_gradients(std::mem::take(&mut parts), seed);
        let (mut gradients, mut figures) =
            own.gradient(decoder, &state.parameters, reference, seed, &interrupt)?;
        run.envs
            .wait_unless(&interrupt, crew.add_gradients(asked, &mut gradients, &mut figures))??;
        let norm = decoder.grad_norm(&gradients)?;
        if !(norm.is_finite() && figures.loss.is_finite()) {
            break;
        }
        state.is_torn = true;
        state.optimizer.update(decoder, &mut state.parameters, gradients, norm, rate, config)?;
        done.push((figures, norm));
    }

    let mean = |of: &dyn Fn(&Figures, f64) -> f64| {
        done.iter().fold(0.0, |sum, (figures, norm)| sum + of(figures, *norm))
            / done.len().max(1) as f64
    };
    let tokens = rules.tokens as f64;
    let [low, high] = [0, 1].map(|bound| mean(&|it, _| it.clipped[bound] as f64 / tokens));
    let mut found = vec![
        ("loss", mean(&|it, _| it.loss)),
        ("grad_norm", mean(&|_, norm| norm)),
        ("clip_ratio/low_mean", low),
        ("clip_ratio/high_mean", high),
        ("clip_ratio/region_mean", low + high),
        ("learning_rate", rate),
    ];
    found.extend(config.final_temperature.map(|_| ("temperature", rules.temperature)));
    // Later updates differ from the sampler on purpose.
    if let Some((Figures { gaps, weights, .. }, _)) = done.first() {
        found.push(("sampling/sampling_logp_difference/mean", gaps.mean()));
        found.push(("sampling/sampling_logp_difference/max", gaps.max));
        if rules.correction != Correction::None {
            found.push(("sampling/importance_sampling_ratio/min", weights.min));
            found.push(("sampling/importance_sampling_ratio/mean", weights.mean()));
            found.push(("sampling/importance_sampling_ratio/max", weights.max));
        }
        found.extend((rules.beta != 0.0).then(|| ("kl", mean(&|it, _| it.kl / tokens))));
    }
    let mut metrics: Metrics =
        found.into_iter().map(|(name, it)| (name.into(), it.into())).collect();
    metrics.insert("skipped_updates".into(), (updates - done.len()).into());
    Ok(metrics)
}
