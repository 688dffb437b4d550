//! Finds the joins of a query, so that a loop inside a loop looks its items up by an index.
//!
//! In `for $b in B where $b/k = $a/k`, only the items of `B[k = $a/k]` can give anything. That predicate has the plan of
//! any other lookup. `B` is kept for as long as its variables keep their values, and its index with it.

use super::ast::{Branches, For};
use super::reuse::{is_repeatable, reused, slots_of};
use crate::atomic::Comparison;
use crate::xpath::ast::{Expr, Operator};
use crate::xpath::predicate::{Plan, Predicate, operands};

/// A larger condition is not copied to look for a join in it.
const MAX_PARTS: usize = 200;

/// What must hold for the expression to give any item.
pub(super) fn guard(body: &Expr) -> Option<&Expr> {
    let Expr::Choice(choice) = body.bare() else { return None };
    let is_empty = matches!(choice.otherwise.bare(), Expr::Sequence(parts) if parts.is_empty());
    (is_empty && matches!(choice.branches, Branches::If(_))).then_some(&choice.operand)
}

impl For {
    /// Takes the joins from a condition without which no item gives anything. `first_own` is the first slot that its own
    /// expression binds.
    pub(super) fn join_on(&mut self, condition: &Expr, first_own: usize) {
        let mut parts = 0;
        condition.walk(true, &mut |_, _| parts += 1);
        if parts > MAX_PARTS {
            return;
        }
        let terms = operands(condition.bare().clone(), Operator::And);
        self.joins.append(&mut terms.into_iter().filter_map(|term| self.predicate(term)).collect());
        let is_kept = matches!(self.items.bare(), Expr::Local(_) | Expr::Global(_) | Expr::Reused(_));
        if !self.joins.is_empty() && !is_kept && is_repeatable(&self.items) {
            let items = std::mem::replace(&mut self.items, Expr::EMPTY);
            self.items = reused(slots_of(&items, |slot| slot < first_own), items);
        }
    }

    fn predicate(&self, term: Expr) -> Option<Predicate> {
        let Expr::Operators(first, mut rest) = term else { return None };
        let (operator @ (Operator::General(Comparison::Equal) | Operator::Value(Comparison::Equal)), right) =
            rest.pop()?
        else {
            return None;
        };
        let left = if rest.is_empty() { *first } else { Expr::Operators(first, rest) };
        let is_known_before =
            |side: &Expr| !side.has(|part, _| matches!(part, Expr::Local(slot) if *slot >= self.slot));
        let (mut key, wanted) = if is_known_before(&right) { (left, right) } else { (right, left) };
        if !is_known_before(&wanted) || key.uses_focus() || wanted.uses_focus() || !ignores_focus(&wanted) {
            return None;
        }
        as_context(&mut key, self.slot);
        Predicate::compile(Expr::Operators(Box::new(key), vec![(operator, wanted)]))
            .pop()
            .filter(|it| it.plan == Plan::Lookup)
    }
}

/// Writes `.` for the variable, where that has the expression's own focus.
fn as_context(expr: &mut Expr, slot: usize) {
    match expr {
        Expr::Local(found) if *found == slot => *expr = Expr::Context,
        Expr::Path(inner, _) | Expr::Filter(inner, _) | Expr::Typed(inner, ..) => as_context(inner, slot),
        Expr::Reused(reused) => {
            *expr = std::mem::replace(&mut reused.expr, Expr::EMPTY);
            as_context(expr, slot);
        }
        Expr::Sequence(parts) => parts.iter_mut().for_each(|part| as_context(part, slot)),
        Expr::Call(call) => call.arguments.iter_mut().for_each(|argument| as_context(argument, slot)),
        Expr::Operators(first, rest) => {
            as_context(first, slot);
            rest.iter_mut().for_each(|(_, operand)| as_context(operand, slot));
        }
        _ => {}
    }
}

/// Whether it depends on nothing that a predicate would change.
fn ignores_focus(expr: &Expr) -> bool {
    !expr.has(|part, _| match part {
        Expr::Call(call) => call.function.name == "fn-bea:uuid",
        Expr::Extension(name, _) => !(name.namespace.is_empty() && name.local.starts_with("current")),
        _ => false,
    })
}
