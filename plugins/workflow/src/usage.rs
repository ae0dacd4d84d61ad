//! Which operators contribute to the result. This is a static analysis of the graph, so the
//! executor's sampling cannot change the structure score.

use std::collections::BTreeSet;

use crate::graph::{Graph, Node, Shape, StepIndex};
use crate::operator::Operator;
use crate::settings::Settings;
use crate::task::Kind;

/// The operators that count, for the reward and the finish rules alike.
pub struct UsedOperators<'a> {
    pub graph: &'a Graph,
    used: BTreeSet<StepIndex>,
    counts_all: bool,
}

/// What is known of the value between two nodes.
#[derive(Clone, Default)]
struct AbstractValue {
    /// The steps that have shaped or checked it.
    makers: BTreeSet<StepIndex>,
    is_solution: bool,
    is_list: bool,
    /// The checkers and Format that have seen it as it is.
    seen_by: BTreeSet<Operator>,
}

impl AbstractValue {
    fn after(
        mut self,
        place: StepIndex,
        operator: Operator,
        is_condition: bool,
        kind: Kind,
    ) -> Self {
        if operator.is_planner() {
            return Self { makers: [place].into(), ..Self::default() };
        }
        if operator.is_checker() || operator == Operator::Format {
            let has_work = self.is_solution && (operator != Operator::Test || kind == Kind::Code);
            if !has_work || (!self.seen_by.insert(operator) && !is_condition) {
                return self;
            }
            self.is_list &= matches!(operator, Operator::Verify | Operator::Review);
        } else if operator.is_merger() && !self.is_list {
            return self;
        } else {
            self.is_solution |= operator.is_solver();
            (self.is_list, self.seen_by) = (false, BTreeSet::new());
        }
        self.makers.insert(place);
        self
    }

    /// What is known of a value that is one of these, or a list of them.
    fn any_of(values: impl IntoIterator<Item = Self>) -> Self {
        let both = |a: Self, b: Self| Self {
            makers: &a.makers | &b.makers,
            is_solution: a.is_solution || b.is_solution,
            is_list: a.is_list || b.is_list,
            seen_by: &a.seen_by & &b.seen_by,
        };
        values.into_iter().reduce(both).unwrap_or_default()
    }

    fn through(self, at: usize, node: &Node, kind: Kind) -> Self {
        let step = |value: Self, child: usize| match node.steps.get(child) {
            Some(step) => {
                let is_condition = node.shape == Shape::Conditional && child == 0;
                value.after((at, child), step.operator, is_condition, kind)
            }
            None => value,
        };
        let children = 0..node.steps.len();
        match node.shape {
            Shape::Single => step(self, 0),
            // A third pass shows nothing new.
            Shape::Loop(count) => (0..count.min(2)).flat_map(|_| children.clone()).fold(self, step),
            Shape::Conditional => {
                let checked = step(self, 0);
                Self::any_of([step(checked.clone(), 1), step(checked, 2)])
            }
            Shape::Parallel if node.operators().all(passes_on) => children.fold(self, step),
            Shape::Parallel => Self {
                is_list: true,
                ..Self::any_of(children.map(|child| step(self.clone(), child)))
            },
        }
    }
}

fn passes_on(operator: Operator) -> bool {
    operator.is_checker() || operator == Operator::Format
}

impl<'a> UsedOperators<'a> {
    pub fn of(graph: &'a Graph, kind: Kind, settings: &Settings) -> Self {
        if settings.count_unused {
            return Self { graph, used: graph.places().collect(), counts_all: true };
        }
        let nodes = graph.nodes.iter().enumerate();
        let result =
            nodes.fold(AbstractValue::default(), |value, (at, node)| value.through(at, node, kind));
        Self { graph, used: result.makers, counts_all: false }
    }

    pub fn count(&self) -> usize {
        self.used.len()
    }

    pub fn unused(&self) -> impl Iterator<Item = StepIndex> {
        self.graph.places().filter(|place| !self.used.contains(place))
    }

    pub fn has(&self, fits: impl Fn(Operator) -> bool) -> bool {
        self.used.iter().any(|&place| fits(self.graph.operator(place)))
    }

    /// A parallel block needs two branches in use, a conditional its check and a branch, and a
    /// loop a second pass that can change something.
    pub fn has_structure(&self) -> bool {
        self.graph.nodes.iter().enumerate().any(|(at, node)| {
            let mut places = self.used.range((at, 0)..(at + 1, 0));
            let used = places.clone().count();
            match node.shape {
                Shape::Single => false,
                Shape::Loop(_) if self.counts_all => true,
                Shape::Loop(count) => {
                    count > 1 && places.any(|&it| !passes_on(self.graph.operator(it)))
                }
                Shape::Parallel => used >= 2,
                Shape::Conditional => used >= 2 && self.used.contains(&(at, 0)),
            }
        })
    }

    /// The terms of the structure score: a name, whether it is met, and its fifths.
    pub fn parts(&self, settings: &Settings) -> [(&'static str, bool, u8); 4] {
        [
            ("has_checker", self.has(Operator::is_checker), 1),
            ("has_format", self.has(|operator| operator == Operator::Format), 1),
            ("has_enough_operators", self.count() >= settings.reward_operators, 1),
            ("has_structure", self.has_structure(), 2),
        ]
    }

    /// The structure score, from 0 to 1.
    pub fn score(&self, settings: &Settings) -> f64 {
        let fifths: u8 =
            self.parts(settings).iter().map(|&(_, met, fifths)| u8::from(met) * fifths).sum();
        f64::from(fifths) / 5.0
    }
}
