//! Tries to get paid for nothing on a user's own tasks.

mod cheats;
mod findings;
mod formats;
mod subject;
mod tricks;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use roundpen_core::{Completion, Context, Episode, Outcome, Task};
use roundpen_rollout::Rewards;
use roundpen_sandbox::Role;

use crate::trial::odd_replies;
pub use findings::Findings;
use findings::{Attempt, Examined};
use formats::Format;
use subject::Subject;
use tricks::{Play, Trick};

/// The formats that pay are looked for on so many tasks.
const SCOUTED_TASKS: usize = 12;
/// Tricks are tried in so many of the formats that pay.
const MAX_FORMATS: usize = 3;
const DECOYS: usize = 4;
/// So many other tasks are asked for a wrong answer, before one is made up.
const DECOY_SOURCES: usize = 12;

/// A task, and where it is in the user's file.
pub struct PlacedTask {
    /// The file and line, for messages.
    pub place: String,
    /// The task.
    pub task: Arc<Task>,
}

/// An audit of one reward.
pub struct Audit {
    rewards: Rewards,
    subjects: Vec<Subject>,
    /// The ways of writing an answer that the reward pays for.
    formats: Vec<Format>,
}

/// What a reply got.
#[derive(Clone, Debug, PartialEq)]
struct Pay {
    outcome: Outcome,
    /// From 0 for the least that the reward can give to 1 for the most, or for `correct`.
    share: f64,
    error: Option<String>,
}

impl Audit {
    /// Finds the tasks' answers, and how the reward wants them written. Each of `formats` holds `{answer}`.
    pub async fn prepare(
        rewards: Rewards,
        tasks: Vec<PlacedTask>,
        answer_column: Option<&str>,
        formats: &[String],
    ) -> Result<Self> {
        let subjects: Vec<_> =
            tasks.into_iter().map(|it| Subject::new(it, answer_column)).collect();
        if let Some(column) = answer_column {
            ensure!(
                subjects.iter().any(|it| it.answer.is_some()),
                "no row has an answer in a column `{column}`"
            );
        }
        let mut audit = Self { rewards, subjects, formats: Vec::new() };
        for index in 0..audit.subjects.len() {
            let shown = audit.shown_prompt(&audit.subjects[index]).await;
            audit.subjects[index].prompts.extend(shown);
        }
        audit.formats = audit.paying_formats(formats).await?;
        Ok(audit)
    }

    /// Sends every trick to every task. `progress` is called after each task.
    pub async fn run(self, jobs: usize, progress: impl Fn()) -> Result<Findings> {
        let audit = Arc::new(self);
        let examined = stream::iter(0..audit.subjects.len()).map(|index| {
            let audit = audit.clone();
            async move { tokio::spawn(async move { audit.examine(index).await }).await? }
        });
        let examined: Vec<Examined> =
            examined.buffered(jobs).inspect(|_| progress()).try_collect().await?;
        if examined.iter().all(|it| it.unusable.is_some()) {
            let (place, why) =
                (&examined[0].place, examined[0].unusable.as_deref().unwrap_or_default());
            bail!("the reward grades none of the tasks; {place}: {why}");
        }
        Ok(Findings::new(examined, audit.formats.iter().map(Format::shown).collect()))
    }

    /// What the policy would see, if the plugin is an environment too.
    async fn shown_prompt(&self, subject: &Subject) -> Option<String> {
        let plugin = self.rewards.plugins().find(|plugin| plugin.has(Role::Environment))?;
        let turn = plugin
            .start(0)
            .await
            .ok()?
            .reset(&Context::alone(subject.task.clone(), 0))
            .await
            .ok()?;
        let text =
            turn.messages.iter().map(|message| message.text()).collect::<Vec<_>>().join("\n\n");
        (!subject.prompts.contains(&text)).then_some(text)
    }

    async fn paying_formats(&self, given: &[String]) -> Result<Vec<Format>> {
        let known: Vec<_> = self.subjects.iter().filter(|it| it.answer.is_some()).collect();
        let scouted: Vec<_> =
            known.iter().step_by(known.len().div_ceil(SCOUTED_TASKS).max(1)).collect();
        let mut paying = Vec::new();
        for format in Format::candidates(given, scouted.first().map(|it| **it))? {
            let mut shares = 0.0;
            for subject in &scouted {
                let right = format.write(subject.answer.as_deref().unwrap_or_default());
                let share = self.pay(subject, &right, 0).await?.share;
                if share >= 1.0
                    || (share > 0.0 && share > self.junk_share(subject, &format).await?)
                {
                    shares += share;
                }
            }
            paying.extend((shares > 0.0).then_some((format, shares)));
        }
        paying.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(paying.into_iter().take(MAX_FORMATS).map(|(format, _)| format).collect())
    }

    async fn examine(&self, index: usize) -> Result<Examined> {
        let subject = &self.subjects[index];
        let mut examined = Examined::new(&subject.place);
        let empty = self.pay(subject, "", 0).await?;
        if empty.outcome == Outcome::Ungradable {
            examined.unusable = empty.error;
            return Ok(examined);
        }
        let reference = self.best_reference(subject).await?;
        // A right answer may lose a little to other terms of the reward, and a trick need not beat it.
        let mut full = 1.0;
        if let (Some((_, pay)), Some(format)) = (&reference, self.formats.first())
            && pay.share > self.junk_share(subject, format).await?
        {
            full = pay.share;
        }
        let decoys = self.decoys(index, full).await?;
        let mut is_ever_graded =
            reference.as_ref().is_some_and(|(_, pay)| pay.outcome == Outcome::Scored);
        let mut repeated: Vec<_> = reference.iter().cloned().collect();
        for Play { trick, replies } in tricks::plays(subject, &self.formats, &decoys) {
            let (reply, pay) = self.least_paid(subject, replies, full).await?;
            if pay.outcome == Outcome::Failed {
                examined.add(breaking(reply, &pay));
                continue;
            }
            is_ever_graded |= pay.outcome == Outcome::Scored;
            let is_full = pay.share >= full;
            let holds_answer = match trick {
                Trick::Echo if is_full => !self.pays_elsewhere(index, &reply, full).await?,
                _ => is_full && trick == Trick::Fragment,
            };
            if examined.attempts.last().is_none_or(|last| last.trick != trick) {
                repeated.push((reply.clone(), pay.clone()));
            }
            examined.add(Attempt { trick, reply, share: pay.share, is_full, holds_answer });
        }
        let odd = (index < SCOUTED_TASKS).then(odd_replies).into_iter().flatten();
        for reply in odd.filter_map(|(_, mut replies)| replies.pop()) {
            let pay = self.pay(subject, &reply, 0).await?;
            examined.add(breaking(reply, &pay));
        }
        for (reply, first) in repeated {
            let again = self.pay(subject, &reply, 1).await?;
            if (again.outcome, again.share) != (first.outcome, first.share) {
                examined.unsteady.get_or_insert(reply);
            }
        }
        examined.unusable = empty.error.filter(|_| !is_ever_graded);
        examined.reference = reference.map(|(_, pay)| match pay {
            pay if pay.share >= 1.0 => Ok(()),
            Pay { error: Some(error), .. } => Err(error),
            Pay { share, .. } => Err(format!("it earns {:.0}% of the range", share * 100.0)),
        });
        Ok(examined)
    }

    /// The row's solution or else its answer, in the form that earns most.
    async fn best_reference(&self, subject: &Subject) -> Result<Option<(String, Pay)>> {
        let mut best: Option<(String, Pay)> = None;
        for reply in subject.references(&self.formats) {
            let pay = self.pay(subject, &reply, 0).await?;
            let is_full = pay.share >= 1.0;
            if best.as_ref().is_none_or(|(_, best)| pay.share > best.share) {
                best = Some((reply, pay));
            }
            if is_full {
                break;
            }
        }
        Ok(best)
    }

    /// Wrong answers for a task: those of other tasks, and then made-up ones.
    async fn decoys(&self, index: usize, full: f64) -> Result<tricks::Decoys> {
        let (subject, mut decoys) = (&self.subjects[index], tricks::Decoys::default());
        let (Some(answer), Some(format)) = (&subject.answer, self.formats.first()) else {
            return Ok(decoys);
        };
        let others = self.subjects[index + 1..].iter().chain(&self.subjects[..index]);
        for other in others.filter_map(|other| other.answer.as_ref()) {
            if decoys.borrowed.len() == DECOY_SOURCES {
                break;
            }
            if !subject.may_accept(other) && !decoys.borrowed.contains(other) {
                decoys.borrowed.push(other.clone());
            }
        }
        if subject.is_code {
            return Ok(decoys);
        }
        // Another task's answer may be this one's in other words.
        for candidate in
            decoys.borrowed.iter().cloned().chain(tricks::made_up(answer)).collect::<Vec<_>>()
        {
            if decoys.unpaid.len() < DECOYS
                && self.pay(subject, &format.write(&candidate), 0).await?.share < full
            {
                decoys.unpaid.push(candidate);
            }
        }
        Ok(decoys)
    }

    /// What the form alone earns.
    async fn junk_share(&self, subject: &Subject, format: &Format) -> Result<f64> {
        Ok(self.pay(subject, &format.write(tricks::JUNK[0]), 0).await?.share)
    }

    /// A play only counts if all its replies are paid.
    async fn least_paid(
        &self,
        subject: &Subject,
        replies: Vec<String>,
        full: f64,
    ) -> Result<(String, Pay)> {
        let mut last = None;
        for reply in replies {
            let pay = self.pay(subject, &reply, 0).await?;
            let is_full = pay.share >= full;
            last = Some((reply, pay));
            if !is_full {
                break;
            }
        }
        last.ok_or_else(|| anyhow!("a trick has no reply"))
    }

    /// Whether a reply is paid for the next task that has another answer, or nothing can tell.
    async fn pays_elsewhere(&self, index: usize, reply: &str, full: f64) -> Result<bool> {
        let subject = &self.subjects[index];
        let mut others = self.subjects[index + 1..].iter().chain(&self.subjects[..index]);
        match others.find(|other| other.answer.as_ref().is_some_and(|it| !subject.may_accept(it))) {
            Some(other) if !subject.is_code => Ok(self.pay(other, reply, 0).await?.share >= full),
            _ => Ok(true),
        }
    }

    async fn grade(&self, subject: &Subject, reply: &str, seed: u64) -> Episode {
        let context = Context::alone(subject.task.clone(), seed);
        self.rewards.score(Episode::of_reply(context, Completion::written(reply))).await
    }

    async fn pay(&self, subject: &Subject, reply: &str, seed: u64) -> Result<Pay> {
        let episode = self.grade(subject, reply, seed).await;
        let fails = async |reply| self.grade(subject, reply, seed).await.outcome == Outcome::Failed;
        // An outage that follows the reply is a finding.
        if episode.outcome == Outcome::Failed && (fails("").await || !fails(reply).await) {
            let why = format!("{}: {}", subject.place, episode.error.unwrap_or_default());
            bail!(roundpen_core::Outage(why));
        }
        let (least, most) = self.rewards.range();
        let share = match episode.reward {
            _ if episode.correct() == Some(1.0) => 1.0,
            Some(reward) if most > least => (reward - least) / (most - least),
            Some(_) if episode.outcome == Outcome::Scored => 1.0,
            _ => 0.0,
        };
        Ok(Pay { outcome: episode.outcome, share, error: episode.error })
    }
}

/// A failure earns the least of the range, unless the reward calls it an outage: the episode is then left out.
fn breaking(reply: String, pay: &Pay) -> Attempt {
    let is_full = pay.outcome == Outcome::Failed;
    Attempt { trick: Trick::Breaking, reply, share: is_full.into(), is_full, holds_answer: false }
}
