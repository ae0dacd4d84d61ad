//! How much memory a run takes at its peak, worked out from shapes alone.

use candle_core::DType;

use crate::architecture::Architecture;
use crate::kernels::BITS_PER_WEIGHT;
use crate::memory::{F32, PassCosts};
use crate::placement::KernelSet;
use crate::{Budget, BudgetSettings, LoraConfig, ModelFiles};

/// The program, the tokenizer and the plugins; or on a GPU, CUDA's context and libraries.
const CPU_OVERHEAD: usize = 100 << 20;
const GPU_OVERHEAD: usize = 1 << 30;

/// The largest load that a step puts on the model.
pub struct Workload<'a> {
    /// What is trained.
    pub lora: &'a LoraConfig,
    /// The limits of a training pass.
    pub budget: BudgetSettings,
    /// The tokens of the longest sequence.
    pub longest: usize,
    /// The tokens of all sequences, with shared prompts counted once.
    pub tokens: usize,
    /// The most replies that this process samples at once, and their total tokens.
    pub sampled: (usize, usize),
}

/// Estimated bytes, by component.
pub struct Footprint {
    /// Whether it is a GPU's memory.
    pub on_gpu: bool,
    /// The limits of a training pass, with `auto` resolved.
    pub budget: Budget,
    /// The process or the driver itself.
    pub overhead: usize,
    /// The frozen model.
    pub weights: usize,
    /// The trained weights with their gradients and the optimizer's moments.
    pub trained: usize,
    /// While sampling: the KV cache.
    pub cache: usize,
    /// While sampling: one pass.
    pub sampling_pass: usize,
    /// While training: the saved activations of layers that are not recomputed.
    pub kept: usize,
    /// While training: each layer's checkpointed input, and the current layer's activations.
    pub training_pass: usize,
}

impl Footprint {
    /// The cache is freed before an update.
    pub fn peak(&self) -> usize {
        let busiest = (self.cache + self.sampling_pass).max(self.kept + self.training_pass);
        self.overhead + self.weights + self.trained + busiest
    }
}

impl ModelFiles {
    /// The estimate for this machine and, if it merely lacks a GPU, a second one for a GPU.
    pub fn footprints(&self, work: &Workload<'_>) -> Vec<Footprint> {
        let (own, free) = (&self.placement, self.free_on_gpu());
        let here = self.footprint(work, (own.dtype, own.kernels), !own.device.is_cpu(), free);
        let elsewhere = self.config.on_recent_card().filter(|_| !here.on_gpu);
        [here].into_iter().chain(elsewhere.map(|it| self.footprint(work, it, true, None))).collect()
    }

    /// The free memory of the GPU that it runs on, before this process took any.
    pub fn free_on_gpu(&self) -> Option<usize> {
        Some(roundpen_gpu::free_memory(&self.placement.device).ok()?? + GPU_OVERHEAD)
    }

    /// `auto` sizes are derived from the `free` memory, if that is known.
    fn footprint(
        &self,
        work: &Workload<'_>,
        (dtype, kernels): (DType, KernelSet),
        on_gpu: bool,
        free: Option<usize>,
    ) -> Footprint {
        let costs = PassCosts::new(&self.architecture, dtype, kernels);
        let overhead = if on_gpu { GPU_OVERHEAD } else { CPU_OVERHEAD };
        let (weights, trained) = self.resident(work.lora, dtype, kernels);
        let free = free.map(|free| free.saturating_sub(overhead + weights + trained));

        let ((replies, sampled), slot) = (work.sampled, costs.slot());
        let cache_bytes = costs.cache_bytes(self.config.kv_cache, free);
        let budget = costs.budget(work.budget, free, work.longest);
        let rows = work.tokens.min(budget.tokens).max(work.longest);
        let kept = costs.kept_layers(budget.activations, rows);
        Footprint {
            on_gpu,
            budget,
            overhead,
            weights,
            trained,
            cache: (sampled * slot).min(cache_bytes.max(sampled.min(work.longest) * slot)),
            sampling_pass: costs.sampling_pass(replies, sampled, work.longest),
            kept: kept * rows * costs.layer(),
            training_pass: costs.training_pass(rows, kept, work.longest),
        }
    }

    /// The bytes of the frozen weights, and of all that is trained.
    fn resident(&self, lora: &LoraConfig, dtype: DType, kernels: KernelSet) -> (usize, usize) {
        let shape = &self.architecture;
        let Architecture { hidden, vocabulary, .. } = *shape;
        let (value, tuned) = (dtype.size_in_bytes(), matches!(kernels, KernelSet::Tuned { .. }));
        let linears = || shape.linears().map(|(.., linear)| linear);
        let sizes = || linears().map(|linear| linear.inputs * linear.outputs);
        let (linear, table) = (sizes().sum::<usize>(), vocabulary * hidden);
        let tables = if shape.tied_embeddings { table } else { 2 * table };

        // The tuned kernels pack a weight once for the forward pass and once for the backward.
        let stored = if tuned && shape.is_bf16 { 2 } else { value };
        let directions = if tuned && lora.enabled { 2 } else { 1 };
        let of_layers = match self.config.is_quantized() {
            true => linear * BITS_PER_WEIGHT / 8 + sizes().max().unwrap_or(0) * (F32 + value),
            false => linear * stored * directions,
        };
        let of_tables = stored * if tuned { (1 + directions) * table } else { tables };
        let tower = shape.tower.as_ref().map_or(0, |tower| tower.weight_count() * stored);

        // Weight, gradient, two moments, and a backup gradient for out-of-memory retries.
        let copies = if kernels.survives_out_of_memory() { 5 } else { 4 };
        let trained = if lora.enabled {
            let sides = linears().filter(|it| lora.adapts(it)).map(|it| it.inputs + it.outputs);
            sides.sum::<usize>() * lora.rank.get() * F32 * (copies + 1)
        } else {
            let prepared = match (tuned, dtype) {
                (true, _) => 2 * F32 * (linear + table),
                (false, DType::F32) => 0,
                (false, _) => value * (linear + tables),
            };
            (linear + tables) * F32 * copies + prepared + table * F32
        };
        (of_layers + of_tables + tower, trained)
    }
}
