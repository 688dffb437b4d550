//! Warns where version 2.0 reads a number in a node as a double or orders it as a string, which money cannot bear.
//!
//! It goes by how an expression is written, so it misses a node that a function of the stylesheet returns.

use super::Compiler;
use crate::atomic::Comparison;
use crate::excerpt;
use crate::xpath::ast::{Expr, Operator, Step};
use crate::xpath::types::ItemType;
use crate::xquery::ast::Clause;
use crate::xslt::element::Element;
use crate::xslt::program::Variable;

const BINARY: &str = "the text of a node counts as a double, so 1.10 * 3 is 3.3000000000000003 and a million is 1.0E6; \
    write xs:decimal(...) around it for money, or else number(...)";
const TEXTUAL: &str = "the text of a node is ordered as a string, so 9 comes after 10; \
    cast both sides, as with xs:decimal(...), xs:date(...) or string(...)";

impl Compiler<'_, '_> {
    /// A parameter with no type may be given any text.
    pub(super) fn note_variable(&mut self, variable: Variable, at: &Element) {
        let is_untyped = at.allows_2()
            && match (at.declared_type().ok().flatten(), at.get("select")) {
                (Some(declared), _) if matches!(declared.item, ItemType::Atomic(_)) => false,
                (_, Some(select)) if at.is("variable") => {
                    at.parse(select).is_ok_and(|xpath| self.is_untyped(at, &xpath.expr, &[]))
                }
                _ => true,
            };
        _ = if is_untyped { self.untyped.insert(variable) } else { self.untyped.remove(&variable) };
    }

    pub(super) fn warn_of_untyped(&mut self, at: &Element, text: &str, whole: &Expr) {
        if !at.is_2() {
            return;
        }
        let (mut slots, mut advice) = (Vec::new(), None);
        whole.walk(true, &mut |expr, _| match expr {
            Expr::Flwor(flwor) => flwor.clauses.iter().for_each(|clause| match clause {
                Clause::For(each) if self.is_untyped(at, &each.items, &slots) => slots.push(each.slot),
                _ => {}
            }),
            _ => advice = advice.or_else(|| advice_for(expr, |part| self.is_untyped(at, part, &slots))),
        });
        self.program.warnings.extend(advice.map(|advice| at.error(format!("in `{}`: {advice}", excerpt(text)))));
    }

    /// Whether it gives nodes or untyped text, as the variables of `for` in `slots` do.
    fn is_untyped(&self, at: &Element, expr: &Expr, slots: &[usize]) -> bool {
        let gives = |part: &Expr| self.is_untyped(at, part, slots);
        match expr {
            Expr::Context | Expr::Root => true,
            Expr::Variable(name) => self.variable(at, name).is_ok_and(|variable| self.untyped.contains(&variable)),
            Expr::Local(slot) => slots.contains(slot),
            Expr::Path(_, steps) => !matches!(steps.last(), Some(Step::Map(last)) if !gives(last)),
            Expr::Filter(items, _) => gives(items),
            Expr::Reused(reused) => gives(&reused.expr),
            Expr::Sequence(parts) => parts.iter().any(gives),
            Expr::Choice(choice) => gives(&choice.otherwise),
            Expr::Flwor(flwor) => gives(flwor.body.bare()),
            Expr::Operators(_, rest) => matches!(rest.last(), Some((Operator::Union, _))),
            Expr::Call(call) => {
                matches!(call.function.name, "data" | "distinct-values" | "reverse" | "subsequence")
                    && call.arguments.first().is_some_and(gives)
            }
            Expr::Extension(name, _) => matches!(&*name.local, "current" | "current-group" | "key"),
            _ => false,
        }
    }
}

fn advice_for(expr: &Expr, is_untyped: impl Fn(&Expr) -> bool) -> Option<&'static str> {
    let is_text = |side: &Expr| is_untyped(side) || side.as_string().is_some_and(|it| it.parse::<f64>().is_ok());
    let orders = |comparison: &Comparison| !comparison.is_equality();
    match expr {
        Expr::Signed { operand, .. } => is_untyped(operand).then_some(BINARY),
        Expr::Call(call) => {
            let calculates = matches!(
                call.function.name,
                "sum" | "avg" | "min" | "max" | "abs" | "round" | "floor" | "ceiling" | "round-half-to-even"
            );
            (calculates && call.arguments.first().is_some_and(&is_untyped)).then_some(BINARY)
        }
        Expr::Operators(first, rest) => rest.iter().enumerate().find_map(|(index, (operator, right))| match operator {
            Operator::Arithmetic(_) => (is_untyped(right) || (index == 0 && is_untyped(first))).then_some(BINARY),
            Operator::General(comparison) | Operator::Value(comparison) if index == 0 && orders(comparison) => {
                (is_text(first) && is_text(right)).then_some(TEXTUAL)
            }
            _ => None,
        }),
        _ => None,
    }
}
