//! One decoder layer, forward and backward.
//!
//! The backward pass is written out because candle's autograd keeps the whole graph, computes
//! gradients for frozen weights, and silently stops at its fused operations.

use candle_core::{DType, Result, Tensor};

use crate::body::{Body, Linear, Slot};
use crate::dropout::Dropout;
use crate::kernels::{Attention, Kernels};
use crate::rope::Rotation;
use crate::{Parameters, Projection};

pub(crate) struct Layer {
    pub index: usize,
    /// In the order of `Projection::ALL`.
    pub linears: Vec<Linear>,
    pub attention_norm: Slot<Tensor>,
    pub mlp_norm: Slot<Tensor>,
    /// For each head of the queries, and of the keys.
    pub head_norms: Option<[Slot<Tensor>; 2]>,
}

/// What all layers share in one pass over a batch.
pub(crate) struct Pass<'a> {
    pub kernels: &'a dyn Kernels,
    pub body: &'a Body,
    pub parameters: Option<&'a Parameters>,
    /// `[rows, 1]` in f32, with 0 for the rows that go without the adapter, if any do.
    pub adapted_rows: Option<Tensor>,
    pub dropout: Option<Dropout<'a>>,
    pub attention: Box<dyn Attention>,
    pub rotation: Rotation,
    pub eps: f32,
}

/// Where a pass keeps its keys and values, and finds earlier ones.
#[derive(Clone, Copy)]
pub(crate) struct CacheRows<'a> {
    pub keys_and_values: &'a [Tensor; 2],
    pub slots: &'a Tensor,
}

/// What the backward pass needs from the forward one.
pub(crate) struct Saved {
    input: Tensor,
    attention_input: Tensor,
    /// The queries and keys before their heads were normalised, if they are.
    raw_heads: Option<[Tensor; 2]>,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mixed: Tensor,
    middle: Tensor,
    mlp_input: Tensor,
    gate: Tensor,
    up: Tensor,
    gated: Tensor,
    /// For each linear layer with an adapter, its input times the first factor and the scale.
    narrowed: Narrowed,
}

type Narrowed = [Option<Tensor>; Projection::ALL.len()];

impl Layer {
    pub fn forward(
        &self,
        pass: &Pass<'_>,
        input: &Tensor,
        cache: Option<CacheRows<'_>>,
    ) -> Result<(Tensor, Saved)> {
        let kernels = pass.kernels;
        let mut narrowed = Narrowed::default();
        let mut project = |projection, x: &Tensor| self.project(pass, projection, x, &mut narrowed);

        let attention_input = pass.norm(input, &self.attention_norm)?;
        let mut heads = [
            project(Projection::Query, &attention_input)?,
            project(Projection::Key, &attention_input)?,
        ];
        let raw_heads = self.head_norms.as_ref().map(|_| heads.clone());
        for (head, norm) in heads.iter_mut().zip(self.head_norms.iter().flatten()) {
            *head = pass.norm(head, norm)?;
        }
        let (queries, keys) = (
            kernels.rotate(&heads[0], &pass.rotation)?,
            kernels.rotate(&heads[1], &pass.rotation)?,
        );
        let values = project(Projection::Value, &attention_input)?;
        let mixed = match cache {
            Some(CacheRows { keys_and_values: [all_keys, all_values], slots }) => {
                kernels.store(all_keys, slots, &keys)?;
                kernels.store(all_values, slots, &values)?;
                pass.attention.forward(&queries, all_keys, all_values)?
            }
            None => pass.attention.forward(&queries, &keys, &values)?,
        };
        let middle = kernels.add(project(Projection::Output, &mixed)?, input)?;

        let mlp_input = pass.norm(&middle, &self.mlp_norm)?;
        let (gate, up) =
            (project(Projection::Gate, &mlp_input)?, project(Projection::Up, &mlp_input)?);
        let gated = kernels.swiglu(&gate, &up)?;
        let output = kernels.add(project(Projection::Down, &gated)?, &middle)?;

        let input = input.clone();
        let saved = Saved {
            input,
            attention_input,
            raw_heads,
            queries,
            keys,
            values,
            mixed,
            middle,
            mlp_input,
            gate,
            up,
            gated,
            narrowed,
        };
        Ok((output, saved))
    }

    /// Gives the gradient of the layer's input, and adds those of its parameters to `sums`.
    pub fn backward(
        &self,
        pass: &Pass<'_>,
        saved: &Saved,
        grad: &Tensor,
        sums: &mut [Tensor],
    ) -> Result<Tensor> {
        let kernels = pass.kernels;
        let pull = |projection, x: &Tensor, grad: &Tensor, sums: &mut [Tensor]| {
            self.pull_back(pass, projection, x, &saved.narrowed, grad, sums)
        };

        let (gate_grad, up_grad) = {
            let gated_grad = pull(Projection::Down, &saved.gated, grad, sums)?;
            kernels.swiglu_backward(&saved.gate, &saved.up, &gated_grad)?
        };
        let mlp_grad = kernels.add(
            pull(Projection::Gate, &saved.mlp_input, &gate_grad, sums)?,
            &pull(Projection::Up, &saved.mlp_input, &up_grad, sums)?,
        )?;
        drop((gate_grad, up_grad));
        let middle_grad = kernels
            .add(pass.norm_backward(&saved.middle, &self.mlp_norm, &mlp_grad, sums)?, grad)?;

        let mixed_grad = pull(Projection::Output, &saved.mixed, &middle_grad, sums)?;
        let [query_grad, key_grad, value_grad] =
            pass.attention.backward(&saved.queries, &saved.keys, &saved.values, &mixed_grad)?;
        let mut attention_grad =
            pull(Projection::Value, &saved.attention_input, &value_grad, sums)?;
        let reversed = pass.rotation.reversed()?;
        for (which, (projection, head_grad)) in
            [(Projection::Query, query_grad), (Projection::Key, key_grad)].into_iter().enumerate()
        {
            let mut head_grad = kernels.rotate(&head_grad, &reversed)?;
            if let (Some(raw), Some(norms)) = (&saved.raw_heads, &self.head_norms) {
                head_grad = pass.norm_backward(&raw[which], &norms[which], &head_grad, sums)?;
            }
            attention_grad = kernels.add(
                attention_grad,
                &pull(projection, &saved.attention_input, &head_grad, sums)?,
            )?;
        }
        let through =
            pass.norm_backward(&saved.input, &self.attention_norm, &attention_grad, sums)?;
        kernels.add(through, &middle_grad)
    }

    fn project(
        &self,
        pass: &Pass<'_>,
        projection: Projection,
        x: &Tensor,
        narrowed: &mut Narrowed,
    ) -> Result<Tensor> {
        let Linear { weight, bias } = &self.linears[projection as usize];
        let y = match bias {
            Some(bias) => weight.value.forward_with_bias(x, &bias.value)?,
            None => weight.value.forward(x)?,
        };
        let Some((adapter, at)) = self.adapted(pass, projection) else {
            return Ok(y);
        };
        let kept = self.thin(pass, projection, x)?;
        let narrow = pass.scaled_product(adapter, &kept, &adapter.tensors[at])?;
        pass.kernels.add_product(
            y,
            narrowed[projection as usize].insert(narrow),
            &adapter.tensors[at + 1],
        )
    }

    fn pull_back(
        &self,
        pass: &Pass<'_>,
        projection: Projection,
        x: &Tensor,
        narrowed: &Narrowed,
        grad: &Tensor,
        sums: &mut [Tensor],
    ) -> Result<Tensor> {
        let (Linear { weight, bias }, kernels) = (&self.linears[projection as usize], pass.kernels);
        let x_grad = weight.value.backward(grad)?;
        if pass.trains_body() {
            sums[weight.at] = kernels.add_product(sums[weight.at].clone(), &grad.t()?, x)?;
            if let Some(bias) = bias {
                sums[bias.at] = (&sums[bias.at] + grad.to_dtype(DType::F32)?.sum(0)?)?;
            }
        }
        let (Some((adapter, at)), Some(narrow)) =
            (self.adapted(pass, projection), &narrowed[projection as usize])
        else {
            return Ok(x_grad);
        };
        let narrow_grad = pass.scaled_product(adapter, grad, &adapter.tensors[at + 1].t()?)?;
        let (kept, factor) = (self.thin(pass, projection, x)?, adapter.tensors[at].t()?);
        sums[at] = kernels.add_product(sums[at].clone(), &kept.t()?, &narrow_grad)?;
        sums[at + 1] = kernels.add_product(sums[at + 1].clone(), &narrow.t()?, grad)?;
        if pass.dropout.is_none() {
            return kernels.add_product(x_grad, &narrow_grad, &factor);
        }
        x_grad
            + self.thin(
                pass,
                projection,
                &kernels.add_product(x.zeros_like()?, &narrow_grad, &factor)?,
            )?
    }

    /// The adapter's input, or its gradient, after dropout.
    fn thin(&self, pass: &Pass<'_>, projection: Projection, x: &Tensor) -> Result<Tensor> {
        pass.dropout.as_ref().map_or(Ok(x.clone()), |it| it.apply(self.index, projection, x))
    }

    fn adapted<'a>(
        &self,
        pass: &Pass<'a>,
        projection: Projection,
    ) -> Option<(&'a Parameters, usize)> {
        pass.parameters.and_then(|adapter| Some((adapter, adapter.index(self.index, projection)?)))
    }
}

impl Pass<'_> {
    /// Whether every weight gets a gradient.
    pub fn trains_body(&self) -> bool {
        self.parameters.is_some_and(|it| !it.config.enabled)
    }

    pub fn norm(&self, x: &Tensor, weight: &Slot<Tensor>) -> Result<Tensor> {
        self.kernels.rms_norm(x, &weight.value, self.eps)
    }

    pub fn norm_backward(
        &self,
        x: &Tensor,
        weight: &Slot<Tensor>,
        grad: &Tensor,
        sums: &mut [Tensor],
    ) -> Result<Tensor> {
        if self.trains_body() {
            let (x, grad) = (x.to_dtype(DType::F32)?, grad.to_dtype(DType::F32)?);
            let normed = self.kernels.rms_norm(&x, &weight.value.ones_like()?, self.eps)?;
            let runs = (normed * grad)?.reshape(((), weight.value.elem_count()))?;
            sums[weight.at] = (&sums[weight.at] + runs.sum(0)?)?;
        }
        self.kernels.rms_norm_backward(x, &weight.value, self.eps, grad)
    }

    /// `[rows, rank]` in f32.
    fn scaled_product(&self, adapter: &Parameters, x: &Tensor, factor: &Tensor) -> Result<Tensor> {
        let zeros = Tensor::zeros((x.dim(0)?, factor.dim(1)?), DType::F32, x.device())?;
        let product = (self.kernels.add_product(zeros, x, factor)? * adapter.scale())?;
        match &self.adapted_rows {
            Some(shares) => product.broadcast_mul(shares),
            None => Ok(product),
        }
    }
}
