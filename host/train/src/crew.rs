//! The other ranks of a run. Rank 0 alone has the plugins, the optimiser and the folder. The others
//! hold the model, sample for it, and compute their part of each gradient.

mod letters;
mod link;
mod worker;

use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, bail};
use roundpen_core::{PolicyError, Ranks, Sampled, TokenOrder, TokenSampler};
use roundpen_model::{FlatTensors, LocalSampler, Parameters};
use tokio::sync::oneshot;

use crate::RunFile;
use crate::batch::Batch;
use crate::objective::Figures;
use letters::{Answer, Letter, Request};
use link::{Errand, Lost};
pub use worker::work_for_first_rank;

/// All ranks, as the first sees them. By default it is alone. Clones share them.
#[derive(Clone, Default)]
pub struct Crew {
    others: usize,
    errands: Option<mpsc::Sender<Errand>>,
    lost: Lost,
}

/// An answer that is on its way.
pub(crate) struct Asked(usize, oneshot::Receiver<Answer>);

impl Crew {
    /// Takes the lead of `ranks`.
    pub fn lead(ranks: Box<dyn Ranks>) -> Self {
        let (others, lost) = (ranks.count() - 1, Lost::default());
        Self { others, errands: Some(link::start(ranks, lost.clone())), lost }
    }

    /// Lets the others go, and tells whether all were still there.
    pub fn dismiss(self) -> bool {
        self.together(Letter::End, Vec::new()).blocking_recv().is_ok()
    }

    pub(crate) fn size(&self) -> usize {
        self.others + 1
    }

    /// Fails if a rank was lost.
    pub(crate) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |why| Err(anyhow!("{why}")))
    }

    /// Has the others load the model, while the caller does.
    pub(crate) fn ask_to_load(&self, file: &RunFile) -> Vec<Asked> {
        let (model, lora) = (Box::new(file.model.clone()), file.lora.clone().unwrap_or_default());
        let load = |rank| self.ask(rank, Request::Load(model.clone(), lora.clone()));
        (1..=self.others).map(load).collect()
    }

    pub(crate) async fn answers(&self, asked: Vec<Asked>) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for Asked(rank, answer) in asked {
            match answer.await.map_err(|_| self.gone())? {
                Answer::Failed(why) => bail!("rank {rank}: {why}"),
                answer => answers.push(answer),
            }
        }
        Ok(answers)
    }

    /// From now on the others sample and train with these.
    pub(crate) async fn share(&self, parameters: &Parameters) -> Result<()> {
        if self.others > 0 {
            let values = parameters.values().to_vec()?;
            self.together(Letter::Spread(values.len()), values).await.map_err(|_| self.gone())?;
        }
        Ok(())
    }

    /// `parts` has one for each of the others, or none if they go on with those that they have.
    pub(crate) fn ask_for_gradients(&self, parts: Vec<Batch>, seed: u64) -> Vec<Asked> {
        let mut parts = parts.into_iter();
        (1..=self.others)
            .map(|rank| self.ask(rank, Request::Gradient(parts.next(), seed)))
            .collect()
    }

    /// Adds what the others have found to the caller's own.
    pub(crate) async fn add_gradients(
        &self,
        asked: Vec<Asked>,
        gradients: &mut FlatTensors,
        figures: &mut Figures,
    ) -> Result<()> {
        for answer in self.answers(asked).await? {
            if let Answer::Figures(theirs) = answer {
                figures.add(&theirs);
            }
        }
        if self.others > 0 {
            let sum = self.together(Letter::Sum, gradients.to_vec()?).await;
            *gradients = gradients.with_values(sum.map_err(|_| self.gone())?)?;
        }
        Ok(())
    }

    /// Samples on all ranks, where `own` is the sampler of this one.
    pub(crate) fn sampler(&self, own: LocalSampler, is_base: bool) -> Arc<dyn TokenSampler> {
        Arc::new(Shared {
            crew: self.clone(),
            own: if is_base { own.base() } else { own },
            is_base,
        })
    }

    fn ask(&self, rank: usize, request: Request) -> Asked {
        let (answer, answered) = oneshot::channel();
        self.run(Errand::Ask(rank, request, answer));
        Asked(rank, answered)
    }

    fn together(&self, letter: Letter, values: Vec<f32>) -> oneshot::Receiver<Vec<f32>> {
        let (answer, answered) = oneshot::channel();
        self.run(Errand::Together(letter, values, answer));
        answered
    }

    /// If the link has ended, the errand is dropped, which its answer then tells.
    fn run(&self, errand: Errand) {
        if let Some(errands) = &self.errands {
            drop(errands.send(errand));
        }
    }

    fn gone(&self) -> anyhow::Error {
        self.check().err().unwrap_or_else(|| anyhow!("the other ranks have left"))
    }
}

struct Shared {
    crew: Crew,
    own: LocalSampler,
    is_base: bool,
}

#[async_trait::async_trait]
impl TokenSampler for Shared {
    async fn sample(&self, order: TokenOrder) -> Result<Sampled, PolicyError> {
        let rank = (order.lane % self.crew.size() as u64) as usize;
        if rank == 0 {
            return self.own.sample(order).await;
        }
        match self.crew.ask(rank, Request::Sample(order, self.is_base)).1.await {
            Ok(Answer::Sampled(sampled)) => sampled,
            _ => Err(PolicyError::Failed(self.crew.gone().to_string())),
        }
    }
}
