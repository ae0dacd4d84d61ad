//! Sums and products of matrices become one matrix of sums and products.

use super::Parser;
use crate::expr::{Expr, Op};
use crate::{Error, Result};

fn is_matrix(expr: &Expr) -> bool {
    matches!(expr.op(), Some(Op::Matrix(_)))
}

pub fn negated(value: Expr) -> Expr {
    match value {
        Expr::Node(op @ Op::Matrix(_), entries) => {
            Expr::Node(op, entries.into_iter().map(|entry| Op::Negate.of([entry])).collect())
        }
        value => Op::Negate.of([value]),
    }
}

pub fn sum(terms: Vec<Expr>) -> Result<Expr> {
    let [Expr::Node(op @ Op::Matrix(_), first), _, ..] = &terms[..] else {
        return Ok(Op::Sum.joining(terms));
    };
    if terms.iter().any(|term| !term.is(op) || term.parts().len() != first.len()) {
        return Err(Error::Undefined);
    }
    let entry = |at: usize| {
        Expr::Node(Op::Sum, terms.iter().map(|term| term.parts()[at].clone()).collect())
    };
    Ok(Expr::Node(op.clone(), (0..first.len()).map(entry).collect()))
}

/// `A^T` is the transpose.
pub fn power(base: Expr, exponent: Expr) -> Expr {
    match base {
        Expr::Node(Op::Matrix(columns), entries) if exponent.is_symbol("T") => {
            let column = |first| entries.iter().skip(first).step_by(columns).cloned();
            Expr::Node(Op::Matrix(entries.len() / columns), (0..columns).flat_map(column).collect())
        }
        base => Op::Power.of([base, exponent]),
    }
}

impl Parser<'_> {
    /// Expands along the first row.
    pub(super) fn determinant(&mut self, rows: &[Vec<Expr>]) -> Result<Expr> {
        let Some((first, rest)) = rows.split_first() else { return Ok(Expr::integer(1)) };
        let mut terms = Vec::new();
        for (column, entry) in first.iter().enumerate() {
            let mut without = |row: &Vec<Expr>| {
                row[..column]
                    .iter()
                    .chain(&row[column + 1..])
                    .map(|entry| self.copy(entry))
                    .collect()
            };
            let minor = rest.iter().map(&mut without).collect::<Result<Vec<_>>>()?;
            let term = Op::Product
                .of([self.copy(entry)?, self.nested(|parser| parser.determinant(&minor))?]);
            terms.push(if column % 2 == 0 { term } else { Op::Negate.of([term]) });
        }
        Ok(Op::Sum.joining(terms))
    }

    pub(super) fn matrix_product(&mut self, factors: Vec<Expr>) -> Result<Expr> {
        if factors.len() == 1 || !factors.iter().any(is_matrix) {
            return Ok(Op::Product.joining(factors));
        }
        let (mut matrices, scalars): (Vec<_>, Vec<_>) = factors.into_iter().partition(is_matrix);
        let mut product = matrices.remove(0);
        for right in matrices {
            product = self.times(&product, &right)?;
        }
        if let Expr::Node(_, entries) = &mut product
            && !scalars.is_empty()
        {
            let scale = Op::Product.joining(scalars);
            for entry in entries {
                *entry = Op::Product.of([self.copy(&scale)?, self.copy(entry)?]);
            }
        }
        Ok(product)
    }

    fn times(&mut self, left: &Expr, right: &Expr) -> Result<Expr> {
        let (Expr::Node(Op::Matrix(inner), left), Expr::Node(Op::Matrix(columns), right)) =
            (left, right)
        else {
            return Err(Error::Undefined);
        };
        if inner * columns != right.len() {
            return Err(Error::Undefined);
        }
        let mut entries = Vec::new();
        for row in left.chunks(*inner) {
            for column in 0..*columns {
                let pairs = row.iter().zip(right[column..].iter().step_by(*columns));
                let terms = pairs.map(|(a, b)| Ok(Op::Product.of([self.copy(a)?, self.copy(b)?])));
                entries.push(Expr::Node(Op::Sum, terms.collect::<Result<_>>()?));
            }
        }
        Ok(Expr::Node(Op::Matrix(*columns), entries))
    }
}
