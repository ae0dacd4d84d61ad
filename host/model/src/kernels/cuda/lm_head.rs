//! The output layer: logits in f32, and then sampling or log-probabilities in one launch.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{DType, Result, Tensor};
use roundpen_gpu::{Matmul, Matrix};

use super::launcher::{Launcher, NONE, to_u32};
use crate::grammar::Allowed;
use crate::kernels::{LmHead, LogitRow, Logprobs, LossGrads};
use crate::sample::{SampleRow, SampledToken};

/// Mirrors `SampleArgs` in sample.cu.
pub(super) const REQUEST_WORDS: usize = 6;
pub(super) const RESULT_VALUES: usize = 4;

pub(super) struct CudaHead {
    pub launcher: Arc<Launcher>,
    pub weight: Matrix,
}

/// Appends grammars' masks to words that will be uploaded. Rows that share a mask upload it once.
pub(super) struct MaskWriter<'a> {
    words: &'a mut Vec<u32>,
    vocabulary: usize,
    /// Offsets of the masks written so far, keyed by the address of their tokens or bits.
    written: HashMap<*const u32, u32>,
}

impl<'a> MaskWriter<'a> {
    pub fn new(words: &'a mut Vec<u32>, vocabulary: usize) -> Self {
        Self { words, vocabulary, written: HashMap::new() }
    }

    /// Returns where the mask starts.
    fn write(&mut self, allowed: &Allowed) -> u32 {
        let (tokens, bits): (&[u32], &[u32]) = match allowed {
            Allowed::Any => return NONE,
            Allowed::Forced(token) => (std::slice::from_ref(token), &[]),
            Allowed::Few(tokens) => (tokens, &[]),
            Allowed::Many(bits) => (&[], bits),
        };
        let address = if bits.is_empty() { tokens.as_ptr() } else { bits.as_ptr() };
        *self.written.entry(address).or_insert_with(|| {
            let start = self.words.len();
            self.words.extend(bits);
            self.words.resize(start + self.vocabulary.div_ceil(32), 0);
            tokens.iter().for_each(|&it| self.words[start + it as usize / 32] |= 1 << (it % 32));
            to_u32(start)
        })
    }

    /// Encodes a request, and appends its mask.
    pub fn request(&mut self, request: &SampleRow<'_>) -> [u32; REQUEST_WORDS] {
        let SampleRow { row, allowed, sampling, uniform } = *request;
        let top_k = if sampling.top_k < self.vocabulary { sampling.top_k } else { 0 };
        let [temperature, top_p] =
            [sampling.temperature, sampling.top_p].map(|it| (it as f32).to_bits());
        let uniform = (uniform * 2f64.powi(32)) as u32;
        [to_u32(row), self.write(allowed), to_u32(top_k), uniform, temperature, top_p]
    }
}

pub(super) fn sampled_tokens(results: &[f32]) -> impl Iterator<Item = Option<SampledToken>> {
    results.as_chunks::<RESULT_VALUES>().0.iter().map(|&[token, logprob, entropy, total]| {
        (total >= 1.0).then_some(SampledToken { token: token as u32, logprob, entropy })
    })
}

impl CudaHead {
    fn vocabulary(&self) -> usize {
        self.weight.shape().0
    }

    /// A `[rows, vocabulary]` buffer whose rows are 16-byte aligned for any vocabulary.
    fn over_vocabulary(&self, rows: usize, dtype: DType) -> Result<Tensor> {
        let padded =
            self.launcher.stream.empty((rows, self.vocabulary().next_multiple_of(8)), dtype)?;
        padded.narrow(1, 0, self.vocabulary())
    }
}

impl LmHead for CudaHead {
    fn logits(&self, hidden: &Tensor) -> Result<Tensor> {
        let logits = self.over_vocabulary(hidden.dim(0)?, DType::F32)?;
        let (out, hidden) = (Matrix::of(&logits)?, Matrix::of(hidden)?);
        self.launcher.stream.matmul(Matmul::forward("lm_head", &out, &hidden, &self.weight))?;
        Ok(logits)
    }

    fn sample(
        &self,
        hidden: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>> {
        let (stream, mut masks) = (&self.launcher.stream, Vec::new());
        let mut writer = MaskWriter::new(&mut masks, self.vocabulary());
        let words = Vec::from_iter(requests.iter().flat_map(|request| writer.request(request)));
        let (words, masks) = (self.launcher.table(&words, REQUEST_WORDS)?, stream.upload(&masks)?);
        let results = stream.empty((requests.len(), RESULT_VALUES), DType::F32)?;
        self.launcher.launch(
            "sample",
            requests.len(),
            &[&self.logits(hidden)?, &words, &masks, &results],
        )?;
        Ok(sampled_tokens(&stream.download(&results)?).collect())
    }

    fn logprobs<'a>(
        &'a self,
        hidden: &'a Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
        weight_grad: Option<&'a Tensor>,
    ) -> Result<Logprobs<'a>> {
        let (launcher, stream) = (&*self.launcher, &*self.launcher.stream);
        // Launched first, so that the GPU works while the host lists the targets.
        let logits = self.logits(hidden)?;
        let (mut ranges, mut tokens, mut masks) = (Vec::new(), Vec::new(), Vec::new());
        let mut writer = MaskWriter::new(&mut masks, self.vocabulary());
        for LogitRow { allowed, targets } in rows {
            ranges.extend([
                to_u32(tokens.len()),
                to_u32(tokens.len() + targets.len()),
                writer.write(allowed),
            ]);
            tokens.extend(targets);
        }
        let targets =
            [logits, launcher.table(&ranges, 3)?, stream.upload(&tokens)?, stream.upload(&masks)?];
        let softmax = stream.empty((rows.len(), 3), DType::F32)?;
        let results = stream.empty((tokens.len(), 2), DType::F32)?;
        launcher.launch("logprobs", rows.len(), &[&targets, &temperature, &softmax, &results])?;
        let results = stream.download(&results)?;
        let tokens = tokens.into_iter().zip(results.as_chunks().0);
        let tokens =
            tokens.map(|(token, &[logprob, entropy])| SampledToken { token, logprob, entropy });

        let backward = move |LossGrads { dloss_dlogprob, dloss_dentropy }: LossGrads<'_>| {
            let by_logprob = Tensor::new(dloss_dlogprob, stream.device())?;
            let grad = Matrix::of(&self.over_vocabulary(rows.len(), DType::BF16)?)?;
            launcher.launch(
                "logprobs_backward",
                rows.len(),
                &[&targets, &temperature, &softmax, &by_logprob, &grad, &dloss_dentropy],
            )?;
            if let Some(sum) = weight_grad {
                let (sum, hidden) = (Matrix::of(sum)?, Matrix::of(hidden)?);
                stream.matmul(Matmul::weight_grad("lm_head_weight_grad", &sum, &grad, &hidden))?;
            }
            let hidden_grad = launcher.empty(hidden.dims2()?)?;
            let out = Matrix::of(&hidden_grad)?;
            stream.matmul(Matmul::input_grad("lm_head_input_grad", &out, &grad, &self.weight))?;
            Ok(hidden_grad)
        };
        Ok(Logprobs { tokens: tokens.collect(), backward: Box::new(backward) })
    }
}
