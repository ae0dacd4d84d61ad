//! Native tests, with stand-ins for the models and the interpreter. `tests/workflow` has the real ones.

mod actions;
mod editing;
mod finishing;
mod grading;
mod operators;
mod properties;
mod rewards;
mod running;
mod tasks;
mod turns;

use std::cell::RefCell;
use std::rc::Rc;

use roundpen_sdk::code::{Failure, Options, Report};
use roundpen_sdk::llm::Sampling;
use roundpen_sdk::serde_json::{self, value::to_raw_value};
use roundpen_sdk::{Context, Grade, Measure, Message, Reply, Result, Rollout, Turn, Value, json};

use crate::action::{Action, Parsed};
use crate::episode::Episode;
use crate::host::{Host, RunResult};
use crate::reward::{self, FinalState};
use crate::settings::Settings;
use crate::task::RawRow;
use crate::wording::Wording;

const FINISH: &str = "<action>finish</action>";
const FULL: &str = "Plan -> [Programmer, Custom] -> Aggregate -> Verify -> Format";
/// The stand-in passes code with one of these marks, and the second only on the public tests.
const RIGHT: &str = "```python\ndef double(n):\n    return 2 * n  # right\n```";
const OVERFIT: &str = "```python\ndef double(n):\n    return 2  # public\n```";
const WRONG: &str = "```python\ndef double(n):\n    return n\n```";

fn parse(text: &str) -> Parsed<Action> {
    crate::parse::parse(text, &Wording::default())
}

fn math() -> Value {
    json!({"source": "gsm8k", "problem": "What is 6 times 7?", "ground_truth": "42"})
}

fn qa() -> Value {
    json!({"source": "hotpotqa", "question": "Where is Lyon?", "answer": "France"})
}

fn code() -> Value {
    let test =
        "def check(candidate):\n    assert candidate(1) == 2\n    assert candidate(77) == 154\n";
    json!({
        "source": "humaneval",
        "problem": "def double(n):\n    \"\"\"Twice n.\"\"\"\n",
        "meta": {"task_id": "t/1", "test": test, "entry_point": "double"},
    })
}

/// The operator that made a request to the executor, or `judge`.
fn asker(request: &str) -> &'static str {
    let openings = [
        ("Plan how", "Plan"),
        ("Split the", "Decompose"),
        ("Follow the", "Custom"),
        ("Solve the problem step", "Custom"),
        ("Reason about", "AnswerGenerate"),
        ("Write ", "Programmer"),
        ("The code failed", "Test"),
        ("Review the", "Review"),
        ("Solve the problem indep", "Verify"),
        ("Fix the", "Revise"),
        ("Pick the", "ScEnsemble"),
        ("Choose the", "Aggregate"),
        ("Extract the", "Format"),
        ("Decide whether", "judge"),
    ];
    openings.iter().find(|(opening, _)| request.starts_with(opening)).expect(request).1
}

/// An executor that finds 42.
fn usual(asker: &str) -> &'static str {
    match asker {
        "Plan" => "<approach>A</approach><key_insights>K</key_insights><plan>THE PLAN</plan>",
        "Decompose" => "<sub_problems>1. a\n2. b</sub_problems><reasoning>R</reasoning>",
        "Custom" => "Six sevens are 42.",
        "AnswerGenerate" => "<thought>T</thought><answer>42</answer>",
        "Programmer" => "```python\ndef solve():\n    return 42\n```",
        "Test" => RIGHT,
        "Review" => "<review_result>true</review_result><feedback>FINE</feedback>",
        "Verify" => "<is_correct>true</is_correct><confidence>high</confidence><answer>42</answer>",
        "Revise" => "<solution>REVISED 42</solution>",
        "ScEnsemble" => "<thought>T</thought><solution_letter>B</solution_letter>",
        "Aggregate" => {
            "<selection_reason>S</selection_reason><aggregated_answer>42</aggregated_answer>"
        }
        "Format" => "42",
        _ => "No idea.",
    }
}

type Answers = dyn Fn(&str) -> Result<Message>;

#[derive(Clone)]
struct Script {
    answers: Rc<Answers>,
    requests: Rc<RefCell<Vec<(String, Sampling)>>>,
    /// Each start and wait, with its asker.
    events: Rc<RefCell<Vec<String>>>,
}

impl Script {
    fn new(answers: impl Fn(&str) -> Result<Message> + 'static) -> Self {
        Self { answers: Rc::new(answers), requests: Rc::default(), events: Rc::default() }
    }

    /// The usual executor, but for these replies. Those of one asker come in order, and the last stays.
    fn but(replies: &[(&'static str, &str)]) -> Self {
        let left: Vec<_> = replies.iter().map(|&(by, text)| (by, text.to_owned())).collect();
        let left = RefCell::new(left);
        Self::new(move |request| {
            let (by, mut left) = (asker(request), left.borrow_mut());
            let own: Vec<_> = (0..left.len()).filter(|&at| left[at].0 == by).collect();
            Ok(Message::assistant(match own[..] {
                [] => usual(by).into(),
                [only] => left[only].1.clone(),
                [first, ..] => left.remove(first).1,
            }))
        })
    }

    fn askers(&self) -> Vec<&'static str> {
        self.requests.borrow().iter().map(|(request, _)| asker(request)).collect()
    }

    fn requests_of(&self, by: &str) -> Vec<String> {
        let all = self.requests.borrow();
        all.iter().map(|(text, _)| text.clone()).filter(|text| asker(text) == by).collect()
    }
}

impl Host for Script {
    type Call = String;

    fn start(&self, _: &str, request: Vec<Message>, sampling: &Sampling) -> Result<String> {
        let request = &*request.last().unwrap().text();
        self.requests.borrow_mut().push((request.into(), sampling.clone()));
        self.events.borrow_mut().push(format!("start {}", asker(request)));
        Ok(request.into())
    }

    fn wait(&self, request: String) -> Result<Message> {
        self.events.borrow_mut().push(format!("wait {}", asker(&request)));
        (self.answers)(&request)
    }

    /// A program gives the text after its `return`, and takes a second.
    fn run(&self, _: &str, stdin: &str, _: &Options) -> Result<RunResult> {
        let job: Value = serde_json::from_str(stdin).unwrap_or_else(|_| json!({"source": stdin}));
        let value = job["source"].as_str().unwrap().split_once("return ");
        let output = value.map(|(_, value)| value.into()).ok_or_else(|| "SyntaxError: oops".into());
        Ok(RunResult { output, fuel: 50_000_000_000 })
    }

    fn check(
        &self,
        _: &roundpen_code_check::Task,
        source: &str,
        options: &Options,
    ) -> Result<Report> {
        let passed =
            source.contains("# right") || (options.public.is_some() && source.contains("# public"));
        let (mut report, mut failure) = (Report::default(), Failure::default());
        failure.error = "AssertionError: off".into();
        (report.verdicts, report.failure) = (vec![passed], (!passed).then_some(failure));
        Ok(report)
    }
}

/// The actions that build a workflow.
fn actions(dsl: &str) -> Vec<String> {
    let list = |names: &str| format!("<operators>{}</operators>", names.replace(" -> ", ","));
    let (mut nodes, mut rest) = (Vec::new(), dsl);
    while !rest.is_empty() {
        let from = if rest.starts_with('(') { rest.find(')').unwrap() } else { 0 };
        let end = rest[from..].find(" -> ").map_or(rest.len(), |at| from + at);
        let node = &rest[..end];
        let arguments = if let Some((body, count)) = node.split_once(") * ") {
            format!("<structure>loop</structure>{}<count>{count}</count>", list(&body[1..]))
        } else if node.starts_with('[') {
            format!("<structure>parallel</structure>{}", list(node.trim_matches(['[', ']'])))
        } else if let [check, "?", failed, ":", passed] = Vec::from_iter(node.split(' '))[..] {
            format!(
                "<structure>conditional</structure><condition>{check}</condition>\
                 <true>{failed}</true><false>{passed}</false>"
            )
        } else {
            format!("<operator>{node}</operator>")
        };
        nodes.push(format!("<action>add</action>{arguments}"));
        rest = rest[end..].trim_start_matches(" -> ");
    }
    nodes
}

fn settings(written: Value) -> Settings {
    serde_json::from_value(written).unwrap()
}

fn context(row: &Value) -> Context<RawRow> {
    Context::new(to_raw_value(row).unwrap())
}

fn metric(grade: &Grade, name: &str) -> Option<f64> {
    grade.metrics.iter().find(|(own, _)| own == name).map(|(_, measure)| match measure {
        Measure::Mean(value) | Measure::Sum(value) => *value,
        other => panic!("{other:?}"),
    })
}

/// An episode, played as the host would.
struct Game {
    episode: Episode<Script>,
    context: Context<RawRow>,
    turn: Turn,
    done: bool,
}

impl Game {
    fn new(row: Value, written: Value, script: &Script) -> Self {
        let context = context(&row);
        let (episode, turn) = Episode::start(script.clone(), settings(written), &context).unwrap();
        Self { episode, context, turn, done: false }
    }

    /// With this workflow, which has no prompts.
    fn built(row: Value, mut written: Value, script: &Script, dsl: &str) -> Self {
        written["ask_prompts"] = false.into();
        let mut game = Self::new(row, written, script);
        for action in actions(dsl) {
            let shown = game.say(&action);
            assert!(shown.contains("[Status]: Success"), "{shown}");
        }
        game
    }

    fn try_say(&mut self, text: &str) -> Result<String> {
        assert!(!self.done);
        let mut reply = Reply::new(text);
        reply.action = parse(text).map(|action| json!(action));
        let transition = self.episode.step(reply)?;
        (self.turn, self.done) = (transition.next, transition.done);
        Ok(self.shown())
    }

    /// Returns the next turn's text.
    fn say(&mut self, text: &str) -> String {
        self.try_say(text).unwrap()
    }

    fn shown(&self) -> String {
        self.turn.messages[0].text()
    }

    /// The value of a line of the feedback.
    fn told(&self, label: &str) -> String {
        let (shown, start) = (self.shown(), format!("[{label}]"));
        let line = shown.lines().find_map(|line| line.strip_prefix(&start)).expect(&shown);
        line.trim_start_matches([':', '=', ' ']).into()
    }

    fn final_state(&self) -> FinalState {
        self.episode.close().unwrap()
    }

    fn dsl(&self) -> String {
        self.final_state().workflow.to_string()
    }

    fn grade(&self) -> Grade {
        let mut rollout = Rollout::of_reply(self.context.task.clone(), "");
        (rollout.context, rollout.state) = (self.context.clone(), json!(self.final_state()));
        reward::score(&self.episode.runner.host, &self.episode.runner.settings, &rollout).unwrap()
    }
}

/// Runs a workflow once, with the usual executor but for these replies.
fn run(row: Value, dsl: &str, replies: &[(&'static str, &str)]) -> (FinalState, Script) {
    let script = Script::but(replies);
    (Game::built(row, json!({"execute_each_step": false}), &script, dsl).final_state(), script)
}
