//! Items, and the commas and connectives between them.

use super::{Parser, shape};
use crate::Result;
use crate::expr::{Connective, Expr, Op};

impl Parser<'_> {
    pub(super) fn answer(&mut self) -> Result<Expr> {
        let letter = self.option_letter();
        let (items, connective) = self.list()?;
        let value =
            Op::List(connective).joining(shape::grouped(self.both_signs(items)?, connective));
        let is_capital = |node: &Expr| matches!(node, Expr::Symbol(name) if name.starts_with(char::is_uppercase));
        Ok(match letter {
            // A value with capitals in it may be further options.
            Some(letter) if value.count(is_capital) > 0 => Op::Product.of([letter, value]),
            Some(letter) => Op::Choice.of([letter, value]),
            None => value,
        })
    }

    /// What stands in brackets. Conditions with a connective are one item.
    pub(super) fn items(&mut self) -> Result<Vec<Expr>> {
        let (items, connective) = self.list()?;
        let is_one = connective != Connective::Comma && items.iter().any(Expr::is_relation);
        Ok(if is_one { vec![Op::List(connective).joining(items)] } else { items })
    }

    /// A comma takes the meaning of the connective in its list, and "and" binds before "or".
    pub(super) fn list(&mut self) -> Result<(Vec<Expr>, Connective)> {
        let (mut items, mut connectives) = (Vec::new(), Vec::new());
        let has_parts = self.depth == 0 && self.has_parts();
        loop {
            if has_parts {
                self.skip_part();
            }
            items.push(self.relation()?);
            connectives.push(match self.mark() {
                Some(',' | ';') => Connective::Comma,
                Some('∧') => Connective::And,
                Some('∨') => Connective::Or,
                _ => break,
            });
            self.next()?;
        }
        let loosest = [Connective::Or, Connective::And]
            .into_iter()
            .find(|connective| connectives.contains(connective));
        if loosest == Some(Connective::Or) && items.iter().any(Expr::is_inequality) {
            let mut runs: Vec<Vec<Expr>> = Vec::new();
            for (item, connective) in
                items.into_iter().zip([Connective::Or].into_iter().chain(connectives))
            {
                match runs.last_mut() {
                    Some(run) if connective == Connective::And => run.push(item),
                    _ => runs.push(vec![item]),
                }
            }
            items = runs.into_iter().map(|run| Op::List(Connective::And).joining(run)).collect();
        }
        Ok((items, loosest.unwrap_or(Connective::Comma)))
    }
}
