//! The other ranks of a run. Rank 0 alone has the plugins, the optimiser and the folder. The others
//! hold the model, sample for it, and compute their part of each gradient.

mod letters;
mod link;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, bail, ensure};
use roundpen_core::{PolicyError, Ranks, SampleRequest, Sampled, TokenSampler};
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
        let (others, lost) = (ranks.world_size() - 1, Lost::default());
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

    /// Has the others open their devices, and fails unless each rank has a GPU of its own, or none
    /// has one. `own` is the first rank's.
    pub(crate) async fn check_cards(&self, file: &RunFile, own: Option<String>) -> Result<()> {
        let find = |rank| self.ask(rank, Request::Find(Box::new(file.model.clone())));
        let answers = self.answers((1..=self.others).map(find).collect()).await?;
        let theirs =
            answers.into_iter().map(|it| if let Answer::Found(card) = it { card } else { None });
        one_card_each(&Vec::from_iter([own].into_iter().chain(theirs)))
    }

    /// Has the others load the model, while the caller does.
    pub(crate) fn ask_to_load(&self, file: &RunFile) -> Vec<Asked> {
        let load = |rank| self.ask(rank, Request::Load(file.lora.clone().unwrap_or_default()));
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

    /// From now on the others take the KL divergence from these.
    pub(crate) async fn share_reference(&self, reference: &Parameters) -> Result<()> {
        self.share(reference).await?;
        let keep = |rank| self.ask(rank, Request::KeepAsReference);
        self.answers((1..=self.others).map(keep).collect()).await.map(drop)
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

/// `cards` has the GPU of each rank.
fn one_card_each(cards: &[Option<String>]) -> Result<()> {
    let mut owners = HashMap::new();
    for (rank, card) in cards.iter().enumerate() {
        let (with, without) = if card.is_some() { (rank, 0) } else { (0, rank) };
        ensure!(
            card.is_some() == cards[0].is_some(),
            "rank {with} has a GPU and rank {without} has none; check `nvidia-smi` on its machine, or set `model.device = \"cpu\"`"
        );
        if let Some(other) = card.as_ref().and_then(|card| owners.insert(card, rank)) {
            bail!(
                "ranks {other} and {rank} would share one GPU; start one rank for each GPU, and check CUDA_VISIBLE_DEVICES"
            );
        }
    }
    Ok(())
}

struct Shared {
    crew: Crew,
    own: LocalSampler,
    is_base: bool,
}

#[async_trait::async_trait]
impl TokenSampler for Shared {
    async fn sample(&self, request: SampleRequest) -> Result<Sampled, PolicyError> {
        let rank = (request.affinity % self.crew.size() as u64) as usize;
        if rank == 0 {
            return self.own.sample(request).await;
        }
        match self.crew.ask(rank, Request::Sample(request, self.is_base)).1.await {
            Ok(Answer::Sampled(sampled)) => sampled,
            _ => Err(PolicyError::Failed(self.crew.gone().to_string())),
        }
    }
}

#[test]
fn no_two_ranks_share_a_card_and_none_is_left_without() {
    let refusal = |cards: &[&str]| {
        let cards = Vec::from_iter(cards.iter().map(|it| (!it.is_empty()).then(|| it.to_string())));
        one_card_each(&cards).map_or_else(|error| error.to_string(), |()| String::new())
    };
    assert_eq!([refusal(&["a", "b", "c"]), refusal(&["", ""])], ["", ""]);
    assert!(refusal(&["a", "b", "c", "b"]).starts_with("ranks 1 and 3 would share one GPU"));
    assert!(refusal(&["a", ""]).starts_with("rank 0 has a GPU and rank 1 has none"));
}
