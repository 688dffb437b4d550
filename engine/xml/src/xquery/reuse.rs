//! Spares a loop the work that is the same each time round, such as `avg($all/price)`.
//!
//! Such a part stays where it is written, so it is evaluated only if it is needed. Its value is then kept for as long as
//! its variables keep theirs.

use super::ast::Reused;
use crate::tree::next_serial;
use crate::xpath::ast::{Expr, Step};
use crate::xpath::eval::{Evaluator, Focus, Outcome};
use crate::xpath::filter::unless_invalid;
use crate::xpath::parse::Parser;

impl Parser<'_> {
    /// Marks an expression for reuse if it may go through many items, and the loop around it cannot change it.
    pub(crate) fn reusable(&self, expr: Expr) -> Expr {
        let Some(first_changing) = self.innermost_loop.filter(|_| !self.at.dialect.is_1()) else { return expr };
        let is_costly = match &expr {
            Expr::Call(call) => !call.arguments.iter().all(|it| matches!(it, Expr::Literal(_))),
            Expr::Path(_, steps) => steps.iter().any(|step| matches!(step, Step::Map(_))),
            other => matches!(other, Expr::Flwor(_)),
        };
        if !is_costly || !is_repeatable(&expr) || uses_context_item(&expr) {
            return expr;
        }
        let slots = slots_of(&expr, |slot| self.locals.iter().any(|(_, in_scope)| *in_scope == slot));
        if slots.iter().all(|slot| *slot < first_changing) { reused(slots, expr) } else { expr }
    }
}

pub(super) fn reused(slots: Vec<usize>, expr: Expr) -> Expr {
    let context = match () {
        () if uses_context_item(&expr) => Expr::Context,
        () if expr.uses_focus() => Expr::Root,
        () => Expr::EMPTY,
    };
    Expr::Reused(Box::new(Reused { id: next_serial(), slots, context, expr }))
}

fn uses_context_item(expr: &Expr) -> bool {
    expr.has(|part, same_focus| same_focus && matches!(part, Expr::Context))
}

/// The slots that the expression reads and does not bind itself.
pub(super) fn slots_of(expr: &Expr, is_outer: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut slots = Vec::new();
    expr.walk(true, &mut |part, _| slots.extend(if let Expr::Local(slot) = part { Some(*slot) } else { None }));
    slots.sort_unstable();
    slots.dedup();
    slots.retain(|slot| is_outer(*slot));
    slots
}

/// Whether it gives the very same items for the same variables and context item.
pub(super) fn is_repeatable(expr: &Expr) -> bool {
    !expr.has(|part, same_focus| match part {
        Expr::Position | Expr::Last => same_focus,
        Expr::Call(call) => !call.function.is_pure() && call.function.name != "doc",
        _ => matches!(part, Expr::Construct(_) | Expr::Declared(..) | Expr::Extension(..)),
    })
}

impl Evaluator<'_> {
    pub(crate) fn reuse(&mut self, reused: &Reused, focus: Focus<'_>) -> Outcome {
        self.fuel.burn(reused.slots.len() + self.reused.len() / 16)?;
        let context = unless_invalid(self.eval(&reused.context, focus))?.unwrap_or_default();
        let inputs = || reused.slots.iter().map(|slot| self.local(*slot)).chain([&context]);
        if let Some((_, known, value)) = self.reused.iter().find(|(id, ..)| *id == reused.id)
            && known.iter().zip(inputs()).all(|(then, now)| then.is(now))
        {
            return Ok(value.clone());
        }
        let inputs = inputs().cloned().collect();
        let value = self.eval(&reused.expr, focus)?;
        self.reused.retain(|(id, ..)| *id != reused.id);
        self.reused.push((reused.id, inputs, value.clone()));
        Ok(value)
    }
}
