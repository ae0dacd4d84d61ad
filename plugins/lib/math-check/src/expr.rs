//! The syntax tree of an answer.

use dashu_ratio::RBig;

use crate::unit::Unit;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(RBig),
    /// Written with a decimal point, and so perhaps rounded.
    Decimal(RBig),
    /// A variable with its subscript, or one of `pi`, `e`, `i` and `infty`.
    Symbol(String),
    /// One or more words, in their written case.
    Word(String),
    Node(Op, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Sum,
    Product,
    Negate,
    Invert,
    Power,
    Function(&'static str),
    /// An unknown function, as in `f(2)`.
    Apply(String),
    Percent,
    Degrees,
    Unit(Unit),
    /// Digits in a base other than ten.
    Base(String),
    Modulo(String),
    Ratio,
    Time,
    /// A value and its rounded form, as in `\frac13 \approx 0.33`.
    Rounded,
    /// `\pm`, or with `true` `\mp`.
    PlusMinus(bool),
    /// An option's letter and its value, as in `(C) 12`.
    Choice,
    /// The signs between the sides.
    Relation(Vec<Sign>),
    /// Items without brackets.
    List(Connective),
    Set,
    /// Of two members, also an open interval.
    Tuple,
    /// Whether each end is closed. One at least is.
    Interval(bool, bool),
    /// The values that meet a condition.
    SetOf,
    Union,
    Intersection,
    Without,
    /// The number of columns. The entries follow row by row.
    Matrix(usize),
}

/// The separator between the items of a list.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Connective {
    Comma,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Sign {
    Equal,
    About,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

impl Sign {
    /// The sign that says the same with the sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::Greater => Self::Less,
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }
}

impl Op {
    pub fn of<const N: usize>(self, parts: [Expr; N]) -> Expr {
        Expr::Node(self, parts.into())
    }

    /// A node of several parts, or the only part itself.
    pub fn joining(self, mut parts: Vec<Expr>) -> Expr {
        if parts.len() == 1 { parts.remove(0) } else { Expr::Node(self, parts) }
    }
}

impl Expr {
    pub fn integer(value: i32) -> Self {
        Self::Number(value.into())
    }

    pub fn symbol(name: &str) -> Self {
        Self::Symbol(name.into())
    }

    pub fn minus(&self, other: &Self) -> Self {
        Op::Sum.of([self.clone(), Op::Negate.of([other.clone()])])
    }

    pub fn op(&self) -> Option<&Op> {
        if let Self::Node(op, _) = self { Some(op) } else { None }
    }

    pub fn parts(&self) -> &[Self] {
        if let Self::Node(_, parts) = self { parts } else { &[] }
    }

    pub fn is(&self, op: &Op) -> bool {
        self.op() == Some(op)
    }

    pub fn is_symbol(&self, name: &str) -> bool {
        matches!(self, Self::Symbol(own) if own == name)
    }

    pub fn is_relation(&self) -> bool {
        matches!(self.op(), Some(Op::Relation(_)))
    }

    /// Whether it is a relation with a sign of order, or `\ne`.
    pub fn is_inequality(&self) -> bool {
        let bounds = |sign: &Sign| !matches!(sign, Sign::Equal | Sign::About | Sign::In);
        matches!(self.op(), Some(Op::Relation(signs)) if signs.iter().any(bounds))
    }

    /// The joint of a list.
    pub fn connective(&self) -> Option<Connective> {
        if let Self::Node(Op::List(connective), _) = self { Some(*connective) } else { None }
    }

    pub fn without_unit(&self) -> &Self {
        if let Self::Node(Op::Unit(_), parts) = self { &parts[0] } else { self }
    }

    /// Calls `see` on this node and on all below it.
    pub fn visit<'a>(&'a self, see: &mut dyn FnMut(&'a Self)) {
        see(self);
        self.parts().iter().for_each(|part| part.visit(see));
    }

    pub fn count(&self, wanted: impl Fn(&Self) -> bool) -> usize {
        let mut count = 0;
        self.visit(&mut |node| count += usize::from(wanted(node)));
        count
    }

    pub fn size(&self) -> usize {
        self.count(|_| true)
    }

    /// The names of the variables, sorted. `i` is among them.
    pub fn variables<'a>(exprs: &[&'a Self]) -> Vec<&'a str> {
        let mut names = Vec::new();
        for expr in exprs {
            expr.visit(&mut |node| match node {
                Self::Symbol(name) if !matches!(name.as_str(), "pi" | "e" | "infty") => {
                    if let Err(at) = names.binary_search(&name.as_str()) {
                        names.insert(at, name.as_str());
                    }
                }
                _ => {}
            });
        }
        names
    }

    /// A copy in which each node is replaced by what `replace` returns for it, if anything.
    pub fn rewritten(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| match self {
            Self::Node(op, parts) => {
                Self::Node(op.clone(), parts.iter().map(|part| part.rewritten(replace)).collect())
            }
            leaf => leaf.clone(),
        })
    }

    /// Whether it only names something, as `x`, `AB`, `f(x)`, `\frac{a}{b}` and `(p, q)` do.
    pub fn is_name(&self) -> bool {
        match self {
            Self::Symbol(name) => !matches!(name.as_str(), "pi" | "infty"),
            Self::Word(_) | Self::Node(Op::Apply(_), _) => true,
            Self::Node(
                Op::Product | Op::Invert | Op::Ratio | Op::Tuple | Op::Function("abs"),
                parts,
            ) => parts.iter().all(Self::is_name),
            _ => false,
        }
    }

    /// The name and the value of `x = … = 5` or `x \in S`.
    pub fn assignment(&self) -> Option<(&Self, &Self)> {
        let Self::Node(Op::Relation(signs), sides) = self else { return None };
        let assigns = signs.iter().all(|sign| *sign == Sign::Equal) || signs == &[Sign::In];
        (assigns && sides[0].is_name()).then(|| (&sides[0], &sides[sides.len() - 1]))
    }
}
