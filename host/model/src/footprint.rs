//! How much memory a run takes at its peak, worked out from shapes alone.

use candle_core::DType;

use crate::architecture::Architecture;
use crate::decoder::LOGIT_ROWS;
use crate::kernels::{BATCH_ELEMENTS, BITS_A_WEIGHT};
use crate::sampler::PREFILL_ROWS;
use crate::{Budget, LoraConfig, ModelFiles};

const F32: usize = size_of::<f32>();
/// The program, the tokenizer and the plugins; or on a GPU, CUDA's context and libraries.
const CPU_OVERHEAD: usize = 100 << 20;
const GPU_OVERHEAD: usize = 1 << 30;

/// What a step requests of the model, at most.
pub struct Workload<'a> {
    /// What is trained.
    pub lora: &'a LoraConfig,
    /// The bounds of a training pass.
    pub budget: Budget,
    /// The tokens of the longest sequence.
    pub longest: usize,
    /// The tokens of all sequences, with shared prompts counted once.
    pub tokens: usize,
    /// The most replies and their tokens that are sampled at once in this process.
    pub sampled: (usize, usize),
}

/// Bytes, by what holds them.
pub struct Footprint {
    /// Whether it is a GPU's memory.
    pub on_gpu: bool,
    /// The process or the driver itself.
    pub overhead: usize,
    /// The frozen model.
    pub weights: usize,
    /// The trained weights with their gradients and the optimiser's moments.
    pub trained: usize,
    /// While sampling: the keys and values.
    pub cache: usize,
    /// While sampling: one pass.
    pub sampling_pass: usize,
    /// While training: the layers that need not be computed again.
    pub kept: usize,
    /// While training: each layer's input, and the layer at work.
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
    /// Where the model runs here and, if that is the CPU only for want of a GPU, on a GPU.
    pub fn footprints(&self, work: &Workload<'_>) -> Vec<Footprint> {
        let own = &self.placement;
        let here =
            self.footprint(work, !own.device.is_cpu(), own.kernels.is_batch_invariant(), own.dtype);
        let elsewhere = self.config.dtype_on_gpu().filter(|_| !here.on_gpu);
        [here]
            .into_iter()
            .chain(elsewhere.map(|it| self.footprint(work, true, false, it)))
            .collect()
    }

    /// The free memory of the GPU that it runs on.
    pub fn free_on_gpu(&self) -> Option<usize> {
        #[cfg(feature = "cuda")]
        if let candle_core::Device::Cuda(device) = &self.placement.device {
            device.cuda_stream().context().bind_to_thread().ok()?;
            let found = candle_core::cuda_backend::cudarc::driver::result::mem_get_info();
            return found.ok().map(|(free, _)| free + GPU_OVERHEAD);
        }
        None
    }

    fn footprint(&self, work: &Workload<'_>, on_gpu: bool, tuned: bool, dtype: DType) -> Footprint {
        let shape = &self.architecture;
        let Architecture { hidden, vocabulary, heads, .. } = *shape;
        let (layers, value) = (shape.layers.len(), dtype.size_in_bytes());
        let linears = || shape.linears().map(|(.., linear)| linear);
        let linear: usize = linears().map(|it| it.inputs * it.outputs).sum();
        let intermediate = linears().map(|it| it.outputs).max().unwrap_or(hidden);
        let (table, is_tied) = (vocabulary * hidden, shape.tied_embeddings);
        let tables = if is_tied { table } else { 2 * table };

        // The tuned kernels pack a weight for each direction in which it is used.
        let stored = if !tuned {
            value
        } else if shape.is_bf16 {
            2
        } else {
            F32
        };
        let directions = if tuned && work.lora.enabled { 2 } else { 1 };
        let of_layers = match self.config.is_quantized() {
            true => linear * BITS_A_WEIGHT / 8 + hidden * intermediate * (F32 + value),
            false => linear * stored * directions,
        };
        let of_tables = stored * if tuned { (1 + directions) * table } else { tables };
        let tower = shape.tower.as_ref().map_or(0, |tower| tower.weight_count() * stored);

        // Weight, gradient and two moments, and a gradient to fall back to if memory runs out.
        let copies = if tuned { 4 } else { 5 };
        let trained = if work.lora.enabled {
            let adapted = linears().filter(|it| work.lora.adapts(it));
            adapted.map(|it| it.inputs + it.outputs).sum::<usize>()
                * work.lora.rank.get()
                * F32
                * (copies + 1)
        } else {
            let prepared = match (tuned, dtype) {
                (true, _) => 2 * F32 * (linear + table),
                (false, DType::F32) => 0,
                (false, _) => value * (linear + tables),
            };
            (linear + tables) * F32 * copies + prepared + table * F32
        };

        let scores = |rows: usize, keys: usize, held: usize| match tuned {
            true => 0,
            false => held * F32 * BATCH_ELEMENTS.min(rows * keys * heads.query),
        };
        let logits = |rows: usize| LOGIT_ROWS.min(rows) * vocabulary * F32;
        let ((replies, sampled), layer) = (work.sampled, shape.saved_values() * value);
        let slot = shape.cached_values() * value;
        // A GPU takes the whole budget. The CPU's untouched pages cost nothing.
        let needed = if on_gpu && sampled > 0 { usize::MAX } else { sampled * slot };
        let read = sampled.min(PREFILL_ROWS + replies);

        let rows = work.tokens.min(work.budget.tokens).max(work.longest);
        let kept = layers.min(work.budget.activations / (rows * layer));
        let gradients = rows * (3 * intermediate + 6 * hidden) * value;
        let of_portable =
            if tuned { 0 } else { 6 * F32 * (rows * hidden + rows.min(2048) * intermediate) };
        let at_work = (layer * rows + gradients + of_portable + scores(256, work.longest, 5))
            .max(logits(rows) * if tuned { 1 } else { 7 } + 3 * rows * hidden * F32);
        Footprint {
            on_gpu,
            overhead: if on_gpu { GPU_OVERHEAD } else { CPU_OVERHEAD },
            weights: of_layers + of_tables + tower,
            trained,
            cache: needed.min(self.config.kv_cache.0.max(sampled.min(work.longest) * slot)),
            sampling_pass: read * layer
                + logits(replies) * if tuned { 1 } else { 7 }
                + scores(read, work.longest, 4),
            kept: kept * rows * layer,
            training_pass: (layers - kept) * rows * hidden * value + at_work,
        }
    }
}
