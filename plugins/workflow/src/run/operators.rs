//! What each operator asks of the executor, and what it passes on.

use super::ask::{StepResult, StepRun};
use super::flow::{Check, Effect};
use crate::host::Host;
use crate::operator::Operator;
use crate::task::Kind;
use crate::text::{join, paragraphs};

/// Asks for a reply in these fields.
fn form(fields: &[(&str, &str)]) -> String {
    let lines = fields.iter().map(|(name, content)| format!("<{name}>{content}</{name}>"));
    format!("Reply in this form:\n{}", join(lines, "\n"))
}

fn plain_number(text: &str) -> Option<f64> {
    let is_plain = text.trim().chars().all(|c| c.is_ascii_digit() || "+-.".contains(c));
    text.trim().parse().ok().filter(|_| is_plain)
}

impl<H: Host> StepRun<'_, H> {
    pub(super) async fn work(&self) -> StepResult<Effect> {
        match self.operator {
            Operator::Plan => {
                let job = "Plan how to solve the problem. Do not solve it.";
                let fields = [
                    ("approach", "the method"),
                    ("key_insights", "what matters most"),
                    ("plan", "numbered steps"),
                ];
                self.produce(job, "", &fields, "plan").await
            }
            Operator::Decompose => {
                let job = "Split the problem into 2 to 5 numbered sub-problems. Do not solve them.";
                let fields = [("sub_problems", "the list"), ("reasoning", "why these")];
                self.produce(job, "", &fields, "sub_problems").await
            }
            Operator::Custom => {
                let job = if self.prompt.is_some() {
                    "Follow the instruction."
                } else {
                    "Solve the problem step by step."
                };
                let answer =
                    self.ask(job, &self.previous_with_feedback(), self.answer_format()).await?;
                Ok(Effect::from_output(self.output(&answer, None)))
            }
            Operator::AnswerGenerate => {
                let job = paragraphs([
                    "Reason about the problem, and then give a minimal answer.",
                    self.answer_format(),
                ]);
                let fields = [("thought", "your reasoning"), ("answer", "the answer alone")];
                self.produce(&job, &self.previous_with_feedback(), &fields, "answer").await
            }
            Operator::Revise => {
                let job = "Fix the solution, given the feedback. Keep what is right.";
                let fields = [("solution", self.whole_solution())];
                self.produce(job, &self.previous_with_feedback(), &fields, "solution").await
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

    async fn produce(
        &self,
        job: &str,
        material: &str,
        fields: &[(&str, &str)],
        passed_on: &str,
    ) -> StepResult<Effect> {
        let answer = self.ask(job, material, &form(fields)).await?;
        Ok(Effect::from_output(self.output(&answer, Some(passed_on))))
    }

    /// What an answer must look like for this type of task.
    fn answer_format(&self) -> &'static str {
        match self.runner.task.kind {
            Kind::Qa => "The final answer must have 1 to 5 words.",
            Kind::MultipleChoice => "The final answer must be the label of one option.",
            Kind::Code => "Give any code whole, in one Python code block.",
            Kind::Math | Kind::Reasoning => "",
        }
    }

    fn whole_solution(&self) -> &'static str {
        match self.runner.task.kind {
            Kind::Code => "the whole code, in one Python code block",
            _ => "the solution, ending in its final answer",
        }
    }

    async fn review(&self) -> StepResult<Effect> {
        let job =
            "Review the solution. Say false only if you are over 95% sure that it has an error.";
        let fields =
            [("review_result", "true or false"), ("feedback", "what is wrong, or why it is right")];
        let answer = self.ask(job, &self.previous(), &form(&fields)).await?;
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
        let job = "Solve the problem independently, and then compare your answer with the previous output.";
        let fields = [
            ("verification_steps", "your own solution, and the comparison"),
            ("is_correct", "true or false"),
            ("confidence", "high, medium or low"),
            ("answer", "your own final answer"),
        ];
        let answer = self
            .ask(&paragraphs([job, self.answer_format()]), &self.previous(), &form(&fields))
            .await?;
        let (passed, own) = (answer.passes("is_correct"), answer.field("answer"));
        let steps = answer.field("verification_steps").unwrap_or(&answer.text);
        let feedback = own.map_or(steps.into(), |own| format!("{steps}\nIts own answer: {own}"));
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
        let job = "Pick the candidate whose answer agrees most with the others.";
        let fields = [("thought", "how they compare"), ("solution_letter", "one letter")];
        let answer = self.ask(job, &self.short_candidates(), &form(&fields)).await?;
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
        let job = "Choose the best of the candidates. Do not solve the problem again.";
        let chosen = match self.runner.task.kind {
            Kind::Code => "the whole code of your choice, in one Python code block",
            _ => "the final answer of your choice",
        };
        let fields = [("selection_reason", "why"), ("aggregated_answer", chosen)];
        self.produce(job, &self.previous(), &fields, "aggregated_answer").await
    }

    async fn format(&self) -> StepResult<Effect> {
        // Code is bare already, and a failure has no answer to extract.
        if let Some(code) = &self.input.code {
            return Ok(Effect::from_output(self.code_output(code)));
        } else if self.input.failure.is_some() {
            return Ok(Effect::passes_on());
        }
        let job = "Extract the final answer from the previous output. Keep exact forms, such as fractions and \
                   roots, and recompute nothing.";
        let answer = self
            .ask(job, &self.previous(), "Reply with the bare final value, and nothing else.")
            .await?;
        Ok(Effect::from_output(self.output(&answer, None)))
    }
}
