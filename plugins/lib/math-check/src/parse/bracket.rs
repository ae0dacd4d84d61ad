//! What stands between brackets: a group, a tuple, an interval, a set or a matrix.

use super::{Parser, shape};
use crate::expr::{Connective, Expr, Op};
use crate::lex::Token::{self, Command, Letter, Mark};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn bracket(&mut self, open: char) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.in_bars, open == '|');
        let inner = match open {
            '|' => self.enclosed("abs", "|"),
            '⌊' => self.enclosed("floor", "⌋"),
            '⌈' => self.enclosed("ceil", "⌉"),
            '⦃' => self.set(),
            '{' => self.group(),
            '(' | '[' | '⟨' => self.tuple(open),
            _ => Err(Error::Undefined),
        };
        self.in_bars = outer;
        inner
    }

    fn enclosed(&mut self, function: &'static str, close: &str) -> Result<Expr> {
        let inner = self.sum()?;
        self.expect(close)?;
        Ok(Op::Function(function).of([inner]))
    }

    fn group(&mut self) -> Result<Expr> {
        let mut items = self.items()?;
        if let ([_], [Command(name), rest @ ..]) = (&items[..], self.rest) {
            self.rest = rest;
            let (above, below) = (items.remove(0), self.sum()?);
            items.push(match name.as_str() {
                "choose" => Op::Function("binom").of([above, below]),
                "over" => Op::Product.of([above, Op::Invert.of([below])]),
                _ => return Err(Error::Undefined),
            });
        }
        self.expect("}")?;
        Ok(if items.len() > 1 {
            Expr::Node(Op::Set, self.both_signs(items)?)
        } else {
            items.remove(0)
        })
    }

    fn set(&mut self) -> Result<Expr> {
        if self.eat("⦄") {
            return Ok(Op::Set.of([]));
        }
        let set = match self.rest {
            [Letter(_), Mark('|' | ':'), rest @ ..]
            | [
                Letter(_),
                Mark('∈'),
                Command(_),
                Mark('{'),
                Letter('R'),
                Mark('}'),
                Mark('|' | ':'),
                rest @ ..,
            ] => {
                self.rest = rest;
                let (conditions, connective) = self.list()?;
                Op::SetOf.of([Op::List(connective).joining(conditions)])
            }
            _ => {
                let items = self.items()?;
                Expr::Node(Op::Set, self.both_signs(items)?)
            }
        };
        self.expect("⦄")?;
        Ok(set)
    }

    fn tuple(&mut self, open: char) -> Result<Expr> {
        let holds_rows = open == '[' && self.mark() == Some('[');
        let items = self.items()?;
        let Mark(close) = *self.next()? else { return Err(Error::Undefined) };
        let is_row = |item: &Expr| matches!(item.op(), Some(Op::Tuple | Op::Interval(true, true)));
        match (open, close, items.len()) {
            ('[', ']', 2..) if holds_rows && items.iter().all(is_row) => {
                matrix(items.iter().map(|row| row.parts().to_vec()).collect())
            }
            ('(', ']', 2) | ('[', ')' | ']', 2) => {
                Ok(Expr::Node(Op::Interval(open == '[', close == ']'), items))
            }
            ('(', ')', _) | ('[', ']', _) | ('⟨', '⟩', 2..) => Ok(Op::Tuple.joining(items)),
            _ => Err(Error::Undefined),
        }
    }

    pub(super) fn environment(&mut self, name: &str) -> Result<Expr> {
        let is_matrix =
            matches!(name, "matrix" | "pmatrix" | "bmatrix" | "Bmatrix" | "smallmatrix" | "array");
        if !is_matrix && !matches!(name, "vmatrix" | "cases" | "aligned" | "align" | "gathered") {
            return Err(Error::Undefined);
        }
        let mut rows = Vec::new();
        while self.rest.first() != Some(&Token::End) {
            let mut row = vec![self.relation()?];
            while self.eat("&") {
                row.push(self.relation()?);
            }
            rows.push(row);
            self.eat(",");
            if !self.eat("⏎") && self.rest.first() != Some(&Token::End) {
                return Err(Error::Undefined);
            }
        }
        self.next()?;
        if rows.iter().all(|row| matches!(&row[..], [only] if only.is_relation()))
            && !rows.is_empty()
        {
            return Ok(Op::List(Connective::Comma)
                .joining(shape::grouped(rows.concat(), Connective::Comma)));
        }
        match name {
            "vmatrix" if rows.iter().all(|row| row.len() == rows.len()) => self.determinant(&rows),
            _ if is_matrix => matrix(rows),
            _ => Err(Error::Undefined),
        }
    }
}

fn matrix(rows: Vec<Vec<Expr>>) -> Result<Expr> {
    let columns = rows.first().ok_or(Error::Undefined)?.len();
    if rows.iter().any(|row| row.len() != columns) {
        return Err(Error::Undefined);
    }
    Ok(Expr::Node(Op::Matrix(columns), rows.into_iter().flatten().collect()))
}
