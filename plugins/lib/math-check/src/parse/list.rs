//! Items, and the commas and connectives between them.

use super::{Parser, shape};
use crate::Work;
use crate::expr::{Expr, Joint, Op};

impl Parser<'_> {
    pub(super) fn answer(&mut self) -> Work<Expr> {
        let letter = self.option_letter();
        let (items, joint) = self.list()?;
        let value = Op::List(joint).joining(shape::grouped(self.both_signs(items)?, joint));
        let is_capital = |node: &Expr| matches!(node, Expr::Symbol(name) if name.starts_with(char::is_uppercase));
        Ok(match letter {
            // A value with capitals in it may be further options.
            Some(letter) if value.count(is_capital) > 0 => Op::Product.of([letter, value]),
            Some(letter) => Op::Choice.of([letter, value]),
            None => value,
        })
    }

    /// What stands in brackets. Conditions with a connective are one item.
    pub(super) fn items(&mut self) -> Work<Vec<Expr>> {
        let (items, joint) = self.list()?;
        let is_one = joint != Joint::Comma && items.iter().any(Expr::is_relation);
        Ok(if is_one { vec![Op::List(joint).joining(items)] } else { items })
    }

    /// A comma takes the meaning of the connective in its list, and "and" binds before "or".
    pub(super) fn list(&mut self) -> Work<(Vec<Expr>, Joint)> {
        let (mut items, mut joints) = (Vec::new(), Vec::new());
        let has_parts = self.depth == 0 && self.has_parts();
        loop {
            if has_parts {
                self.skip_part();
            }
            items.push(self.relation()?);
            joints.push(match self.mark() {
                Some(',' | ';') => Joint::Comma,
                Some('∧') => Joint::And,
                Some('∨') => Joint::Or,
                _ => break,
            });
            self.next()?;
        }
        let loosest = [Joint::Or, Joint::And].into_iter().find(|joint| joints.contains(joint));
        if loosest == Some(Joint::Or) && items.iter().any(Expr::is_inequality) {
            let mut runs: Vec<Vec<Expr>> = Vec::new();
            for (item, joint) in items.into_iter().zip([Joint::Or].into_iter().chain(joints)) {
                match runs.last_mut() {
                    Some(run) if joint == Joint::And => run.push(item),
                    _ => runs.push(vec![item]),
                }
            }
            items = runs.into_iter().map(|run| Op::List(Joint::And).joining(run)).collect();
        }
        Ok((items, loosest.unwrap_or(Joint::Comma)))
    }
}
