//! Regular expressions for actions. Each is finite, and has one spelling for each action.

use roundpen_sdk::Grammar;

use crate::action::{MAX_CHILDREN, MAX_COUNT};
use crate::graph::{Graph, Shape};
use crate::operator::Operator;
use crate::settings::Settings;
use crate::text::join;

/// A model that knows nothing yet would otherwise write the longest lists, at great cost.
const MAX_LISTED: usize = 3;
const PROMPT: &str = "[A-Za-z][A-Za-z0-9 ,.:;()'=+*/-]{3,298}[A-Za-z0-9.)]";
const FINISH: &str = "<action>finish</action>";

fn any(choices: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    format!("({})", join(choices, "|"))
}

fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

fn names(allowed: &[Operator], shape: Shape, child: usize) -> String {
    any(allowed.iter().filter(|&&operator| shape.allows(child, operator)))
}

fn add(allowed: &[Operator], position: Option<String>) -> String {
    let (one, branch) = (names(allowed, Shape::Single, 0), names(allowed, Shape::Parallel, 0));
    let more = MAX_LISTED - 1;
    let forms = [
        tag("operator", &one),
        tag("structure", "parallel")
            + &tag("operators", &format!("{branch}(,{branch}){{1,{more}}}")),
        tag("structure", "conditional")
            + &tag("condition", &names(allowed, Shape::Conditional, 0))
            + &tag("true", &one)
            + &tag("false", &any([&one, "done"])),
        tag("structure", "loop")
            + &tag("operators", &format!("{one}(,{one}){{0,{more}}}"))
            + &tag("count", &any(1..=MAX_COUNT)),
    ];
    let position = position.map(|position| format!("({})?", tag("position", &position)));
    tag("action", "add") + &any(forms) + &position.unwrap_or_default()
}

fn delete(targets: &str) -> String {
    tag("action", "delete") + &tag("target", targets)
}

fn modify(targets: &str, operators: &str) -> String {
    tag("action", "modify") + &tag("target", targets) + &tag("operator", operators)
}

fn set_prompt(targets: &str) -> String {
    tag("action", "set_prompt") + &tag("target", targets) + &tag("prompt", PROMPT)
}

/// Every form of action, whatever the workflow.
pub fn general() -> Grammar {
    let number = "(0|[1-9][0-9]?)";
    let step = format!("node_{number}(_[pl][0-{}]|_cond|_true|_false)?", MAX_CHILDREN - 1);
    Grammar::Regex(any([
        add(&Operator::ALL, Some(number.into())),
        delete(&format!("node_{number}")),
        modify(&step, &any(Operator::ALL)),
        set_prompt(&step),
        FINISH.into(),
    ]))
}

/// The actions that this workflow accepts. The compact prompt shows no ids, so it gets no action that needs one.
pub fn narrowed(
    graph: &Graph,
    allowed: &[Operator],
    may_finish: bool,
    settings: &Settings,
) -> Grammar {
    let edits = !settings.compact && !graph.nodes.is_empty();
    let mut actions = vec![add(allowed, edits.then(|| any(0..graph.nodes.len())))];
    if edits {
        actions.push(delete(&any(graph.nodes.iter().map(|node| node.id()))));
        actions.extend(graph.places().map(|(node, child)| {
            modify(&graph.id((node, child)), &names(allowed, graph.nodes[node].shape, child))
        }));
        actions.extend(
            settings
                .ask_prompts
                .then(|| set_prompt(&any(graph.places().map(|place| graph.id(place))))),
        );
    }
    actions.extend(may_finish.then(|| FINISH.into()));
    Grammar::Regex(any(actions))
}
