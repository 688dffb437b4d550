//! Sends the items of an expression to where they are wanted as they are made. So a loop builds no sequence for a
//! constructor around it, and a constructor inside another builds no tree of its own.

use std::cell::Cell;
use std::iter::successors;

use super::ast::{Constructor, Name};
use super::construct::Tree;
use super::module::Function;
use crate::NodeKind;
use crate::xpath::ast::Expr;
use crate::xpath::eval::{Evaluator, Focus, Fuel, Outcome};
use crate::xpath::sequence::Collector;
use crate::xpath::types::{ItemType, SequenceType};
use crate::xpath::{EvalError, Sequence};

pub(crate) enum Sink<'s> {
    Items(&'s mut Collector),
    /// The content of the element or document that is being built, which may be the result of functions as well.
    Content(&'s mut Tree, Option<&'s Expected<'s>>),
}

/// The type of a function's result, against which its items are checked as they pass.
pub(crate) struct Expected<'e> {
    function: &'e Function,
    declared: &'e SequenceType,
    count: Cell<usize>,
    /// That of the function whose result this is in turn.
    outer: Option<&'e Expected<'e>>,
}

impl Expected<'_> {
    fn admits(&self, constructor: &Constructor) -> bool {
        match (&self.declared.item, &constructor.name) {
            // That may make no node.
            _ if constructor.kind == NodeKind::Text => false,
            (ItemType::Node(test), Name::Fixed(_, name)) => test.admits(constructor.kind, name),
            (ItemType::Node(test), _) => test.names_any() && test.kind.is_none_or(|kind| kind == constructor.kind),
            (item, _) => matches!(item, ItemType::Any),
        }
    }

    fn add(&self, count: usize) {
        self.count.set(self.count.get().saturating_add(count));
    }
}

fn all<'e>(expected: Option<&'e Expected<'e>>) -> impl Iterator<Item = &'e Expected<'e>> {
    successors(expected, |it| it.outer)
}

impl Sink<'_> {
    pub(super) fn add(&mut self, items: Sequence, fuel: &Fuel) -> Outcome<()> {
        if let Self::Items(collector) = self { collector.add(items, fuel) } else { self.copy(&items, fuel) }
    }

    fn copy(&mut self, items: &Sequence, fuel: &Fuel) -> Outcome<()> {
        match self {
            Self::Items(collector) => collector.add(items.clone(), fuel),
            Self::Content(tree, expected) => {
                for it in all(*expected) {
                    fuel.burn(1 + items.len())?;
                    if let Some(stray) = items.each().find(|item| !it.declared.item.matches(item)) {
                        return Err(it.function.wrong_result(stray.is_not(&it.declared.text)));
                    }
                    it.add(items.len());
                }
                items.each().try_for_each(|item| tree.add(&item, fuel))
            }
        }
    }
}

impl Evaluator<'_> {
    pub(crate) fn send(&mut self, expr: &Expr, focus: Focus<'_>, sink: &mut Sink<'_>) -> Outcome<()> {
        self.fuel.burn(1)?;
        match (expr, &mut *sink) {
            (Expr::At(at, inner), _) => self.send(inner, focus, sink).map_err(|error| self.locate(error, *at)),
            (Expr::Sequence(parts), _) => parts.iter().try_for_each(|part| self.send(part, focus, sink)),
            (Expr::Local(slot), _) => sink.copy(self.local(*slot), self.fuel),
            (Expr::Flwor(flwor), _) => self.flwor(flwor, focus, sink),
            (Expr::Choice(choice), _) => self.choose(choice, focus).and_then(|branch| self.send(branch, focus, sink)),
            (Expr::Declared(index, arguments), _) => self.send_declared(*index, arguments, focus, sink),
            (Expr::Construct(constructor), Sink::Content(tree, expected))
                if tree.takes_directly(constructor) && all(*expected).all(|it| it.admits(constructor)) =>
            {
                all(*expected).try_for_each(|it| self.fuel.burn(1).map(|()| it.add(1)))?;
                self.build(constructor, focus, tree)
            }
            (Expr::Call(call), Sink::Content(tree, None)) if call.function.name == "data" => {
                let items = self.eval(&call.arguments[0], focus)?;
                items.each().try_for_each(|item| tree.add_atomized(&item, self.fuel))
            }
            _ => sink.add(self.eval(expr, focus)?, self.fuel),
        }
    }

    fn send_declared(
        &mut self,
        index: usize,
        arguments: &[Expr],
        focus: Focus<'_>,
        sink: &mut Sink<'_>,
    ) -> Outcome<()> {
        let function = self.function(index)?;
        let mut send = |sink: &mut Sink<'_>| {
            self.inside(function, arguments, focus, |own| own.send(&function.body.expr, Focus::NONE, sink))
        };
        match (&function.result, &mut *sink) {
            (None, _) => send(sink),
            (Some(declared), Sink::Content(tree, outer)) if !matches!(declared.item, ItemType::Atomic(_)) => {
                let expected = Expected { function, declared, count: Cell::new(0), outer: *outer };
                send(&mut Sink::Content(tree, Some(&expected)))?;
                match expected.count.get() {
                    count if declared.count.contains(&count) => Ok(()),
                    count => {
                        let error = EvalError::new("XPTY0004", format!("expected {declared} but found {count} items"));
                        Err(self.locate(function.wrong_result(error), function.body.at))
                    }
                }
            }
            _ => sink.add(self.call_declared(index, arguments, focus)?, self.fuel),
        }
    }
}
