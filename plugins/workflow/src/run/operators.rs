//! What each operator asks of the executor, and what it passes on.

use roundpen_template::Text;

use super::ask::{StepResult, StepRun};
use super::flow::{Check, Effect};
use crate::host::Host;
use crate::operator::Operator;
use crate::wording as w;

fn plain_number(text: &str) -> Option<f64> {
    let is_plain = text.trim().chars().all(|c| c.is_ascii_digit() || "+-.".contains(c));
    text.trim().parse().ok().filter(|_| is_plain)
}

impl<H: Host> StepRun<'_, H> {
    pub(super) async fn work(&self) -> StepResult<Effect> {
        match self.operator {
            Operator::Plan => self.produce(w::PLAN, Some("plan")).await,
            Operator::Decompose => self.produce(w::DECOMPOSE, Some("sub_problems")).await,
            Operator::Custom if self.prompt.is_some() => self.produce(w::CUSTOM, None).await,
            Operator::Custom => self.produce(w::CUSTOM_WITHOUT_PROMPT, None).await,
            Operator::AnswerGenerate => self.produce(w::ANSWER_GENERATE, Some("answer")).await,
            Operator::Revise => {
                self.produce(self.by_task(w::REVISE, w::REVISE_CODE), Some("solution")).await
            }
            Operator::Programmer => self.programmer().await,
            Operator::Test => self.test().await,
            Operator::Review => self.review().await,
            Operator::Verify => self.verify().await,
            Operator::ScEnsemble => self.ensemble().await,
            Operator::Aggregate => self.aggregate().await,
            Operator::Format => self.format().await,
        }
    }

    /// Passes on this field of the reply, or all of it.
    async fn produce(&self, request: &Text, field: Option<&str>) -> StepResult<Effect> {
        Ok(Effect::from_output(self.output(&self.ask(request, &[]).await?, field)))
    }

    pub(super) fn by_task<'a>(&self, usual: &'a Text, coding: &'a Text) -> &'a Text {
        if self.runner.task.code().is_some() { coding } else { usual }
    }

    async fn review(&self) -> StepResult<Effect> {
        let answer = self.ask(w::REVIEW, &[]).await?;
        let feedback = answer.field("feedback").unwrap_or(&answer.text).into();
        let check = Check {
            by: self.operator,
            passed: answer.passes("review_result"),
            feedback,
            corrects: false,
        };
        Ok(Effect { check: Some(check), ..Effect::passes_on() })
    }

    async fn verify(&self) -> StepResult<Effect> {
        let answer = self.ask(w::VERIFY, &[]).await?;
        let (passed, own) = (answer.passes("is_correct"), answer.field("answer"));
        let steps = answer.field("verification_steps").unwrap_or(&answer.text);
        let feedback = own.map_or(steps.into(), |own| {
            self.wording().fill(w::VERIFY_FEEDBACK, &[("steps", steps), ("answer", own)])
        });
        let corrects = !passed && own.is_some() && answer.word("confidence") == "high";
        let is_replaceable = match &self.input.outputs[..] {
            [] => true,
            [only] => {
                plain_number(&only.text).is_some_and(|given| given < 0.0)
                    && own.and_then(plain_number).is_some_and(|own| own > 0.0)
            }
            _ => false,
        };
        let effect = match corrects && is_replaceable {
            true => Effect::from_output(self.output(&answer, Some("answer"))),
            false => Effect::passes_on(),
        };
        Ok(Effect {
            check: Some(Check { by: self.operator, passed, feedback, corrects }),
            ..effect
        })
    }

    async fn ensemble(&self) -> StepResult<Effect> {
        let candidates = &self.input.outputs;
        if candidates.len() < 2 {
            return Ok(Effect::passes_on());
        }
        let answer = self.ask(w::SC_ENSEMBLE, &[]).await?;
        let letter = answer.word("solution_letter");
        let letter = letter.trim_start_matches("candidate").trim();
        let chosen = ('a'..).zip(candidates).find(|(own, _)| letter.chars().eq([*own]));
        Ok(Effect::from_output(chosen.map_or(&candidates[0], |(_, output)| output).clone()))
    }

    async fn aggregate(&self) -> StepResult<Effect> {
        let candidates = &self.input.outputs;
        let numbers: Vec<_> = candidates.iter().map(|output| plain_number(&output.text)).collect();
        let votes = |number: &Option<f64>| {
            numbers.iter().filter(|other| other.is_some() && *other == number).count()
        };
        let most = numbers.iter().map(votes).max().unwrap_or(0);
        let leaders: Vec<_> =
            (0..numbers.len()).filter(|&at| votes(&numbers[at]) == most).collect();
        if most >= 2 && leaders.len() == most {
            return Ok(Effect::from_output(candidates[leaders[0]].clone()));
        }
        self.produce(self.by_task(w::AGGREGATE, w::AGGREGATE_CODE), Some("aggregated_answer")).await
    }

    async fn format(&self) -> StepResult<Effect> {
        // Code is bare already, and a failure has no answer to extract.
        if let Some(code) = &self.input.code {
            return Ok(Effect::from_output(self.code_output(code)));
        } else if self.input.failure.is_some() {
            return Ok(Effect::passes_on());
        }
        self.produce(w::FORMAT, None).await
    }
}
