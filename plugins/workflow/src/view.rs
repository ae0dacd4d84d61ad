//! What the policy is shown. Text that all episodes have in common comes first, so that the
//! sampler computes it once.

use crate::feedback::{Feedback, statistics};
use crate::graph::{Graph, Shape, StepIndex};
use crate::operator::Operator;
use crate::settings::Settings;
use crate::task::{Kind, Task};
use crate::text::{clip, join, paragraphs};

const TEST_CHARS: usize = 1200;
const COMPACT_PROBLEM_CHARS: usize = 200;

const ACTIONS: &str = "Actions:
<action>add</action><operator>Plan</operator>
<action>add</action><structure>parallel</structure><operators>Programmer,Custom</operators>
<action>add</action><structure>conditional</structure><condition>Verify</condition><true>Revise</true><false>done</false>
<action>add</action><structure>loop</structure><operators>Review,Revise</operators><count>2</count>
<action>delete</action><target>node_0</target>
<action>modify</action><target>node_0</target><operator>Decompose</operator>
<action>set_prompt</action><target>node_0</target><prompt>Name the unknowns first.</prompt>
<action>finish</action>

An add goes at the end, or at a <position> from 0. Merge a parallel block with ScEnsemble or Aggregate after it. \
A conditional runs its true branch if the check FAILS, and its false branch if it passes. \
Build in this order: plan, solve, check, Format, finish.";

const COMPACT_ACTIONS: &str = "<action>add</action><operator>Plan</operator>
<action>add</action><structure>parallel</structure><operators>Custom,Revise</operators>
<action>finish</action>";

pub const REPAIR: &str =
    "Your last reply held no action. Reply with exactly one action in its tags, and nothing else.";

pub struct View<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
    pub graph: &'a Graph,
    /// The round that the reply will use, from 1.
    pub round: u32,
}

impl View<'_> {
    fn problem(&self) -> String {
        let usual = if self.settings.compact { COMPACT_PROBLEM_CHARS } else { usize::MAX };
        format!(
            "Problem: {}",
            clip(&self.task.problem(), self.settings.problem_chars.unwrap_or(usual))
        )
    }

    fn of_rounds(&self, round: u32) -> String {
        format!("{round}/{}", self.settings.max_rounds)
    }

    /// On the reply before this one.
    pub fn feedback(&self, feedback: &Feedback) -> String {
        feedback.render(self.graph, &self.of_rounds(self.round - 1))
    }

    pub fn building(&self, feedback: Option<&Feedback>) -> String {
        if self.settings.compact {
            let lines = [
                format!("Build a workflow from {}. One action:", join(Operator::ALL, ", ")),
                COMPACT_ACTIONS.into(),
                self.problem(),
                format!("Workflow: {}", self.graph),
            ];
            return join(lines.into_iter().chain(feedback.and_then(Feedback::brief)), "\n");
        }
        let operators =
            Operator::ALL.map(|operator| format!("- {operator} {}", operator.purpose()));
        let state = feedback.map(|feedback| {
            format!(
                "Current DSL: {}\nOperators: {}\nNode ids: {}\nRound: {}\n\n{}",
                self.graph,
                statistics(self.graph),
                self.graph.listing(),
                self.of_rounds(self.round),
                self.feedback(feedback)
            )
        });
        paragraphs([
            "You build a workflow that another model will run to solve a problem. Do not solve it yourself.",
            &format!("Operators:\n{}", join(operators, "\n")),
            ACTIONS,
            &self.requirements(),
            self.hint(),
            &self.problem(),
            state.as_deref().unwrap_or_default(),
            "Reply with exactly one action.",
        ])
    }

    fn requirements(&self) -> String {
        let settings = self.settings;
        let needs = [
            Some(format!("at least {} operators", settings.least_operators())),
            settings.require_structure.then(|| "a parallel block, a conditional or a loop".into()),
            settings.require_checker.then(|| "a solver and a checker".into()),
        ];
        let unused = " An operator counts only if it has work to do and its result is used: Plan and Decompose drop \
                      all that comes before them.";
        format!(
            "To finish, the workflow needs: {}.{}",
            join(needs.into_iter().flatten(), "; "),
            if settings.count_unused { "" } else { unused }
        )
    }

    fn hint(&self) -> &'static str {
        match self.task.kind {
            Kind::Math => "This is a math problem. Programmer computes exactly, and Verify checks.",
            Kind::Code => "This is a coding task. Programmer writes the code, and Test runs it.",
            Kind::Qa => {
                "This is a question with a short answer. Custom or AnswerGenerate answers, and Review checks."
            }
            Kind::MultipleChoice => {
                "This is a multiple-choice question. Programmer is not allowed; use Custom or AnswerGenerate."
            }
            Kind::Reasoning => "This is a reasoning problem. Custom solves, and Review checks.",
        }
    }

    /// Asks for the prompt of the step at `place`. `refusal` is why the last one was not taken.
    pub fn prompting(&self, place: StepIndex, refusal: Option<&str>) -> String {
        let operator = self.graph.operator(place);
        let about = format!("Operator: {operator}, which {}.", operator.purpose());
        if self.settings.compact {
            let ask = "Write one sentence that tells the operator how to work.";
            return join([ask, &self.problem(), &about].into_iter().chain(refusal), "\n");
        }
        let code = self.task.code().map(|code| {
            let entry =
                code.entry_point().map(|entry| format!("Entry point: {entry}")).unwrap_or_default();
            let tests = Some(code.shown_tests()).filter(|tests| !tests.is_empty());
            let tests = tests.map(|tests| format!("Public tests:\n{}", clip(&tests, TEST_CHARS)));
            paragraphs([&*entry, tests.as_deref().unwrap_or_default()])
        });
        paragraphs([
            "Write the prompt for one operator of a workflow: 1 to 3 sentences on the method that it should use. \
             Do not restate the problem, and do not solve it.",
            &self.problem(),
            code.as_deref().unwrap_or_default(),
            &format!("{about}\nIt is {}, in: {}", place_in_words(self.graph, place), self.graph),
            &self.siblings(place),
            refusal.unwrap_or_default(),
            "Reply with the prompt alone.",
        ])
    }

    fn siblings(&self, (node, child): StepIndex) -> String {
        let node = &self.graph.nodes[node];
        if node.shape != Shape::Parallel {
            return String::new();
        }
        let others = node.steps.iter().enumerate().filter(|&(at, _)| at != child);
        let taken = others.filter_map(|(_, step)| {
            Some(format!("\n- {}: {}", step.operator, clip(step.prompt.as_ref()?, 300)))
        });
        format!("Its method must differ from those of the other branches.{}", join(taken, ""))
    }
}

pub fn place_in_words(graph: &Graph, (at, child): StepIndex) -> String {
    let node = &graph.nodes[at];
    let which = format!("{} of {}", child + 1, node.steps.len());
    match (node.shape, child) {
        (Shape::Single, _) => format!("step {}", at + 1),
        (Shape::Parallel, _) => format!("branch {which} of a parallel block"),
        (Shape::Loop(count), _) => format!("step {which} of a loop that runs {count} times"),
        (Shape::Conditional, 0) => "the check of a conditional".into(),
        (Shape::Conditional, 1) => "the branch that runs if the check fails".into(),
        (Shape::Conditional, _) => "the branch that runs if the check passes".into(),
    }
}
