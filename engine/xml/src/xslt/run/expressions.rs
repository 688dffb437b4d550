//! Evaluates a stylesheet's expressions, and gives them its variables and functions.

use std::borrow::Cow;

use chrono::{DateTime, Utc};

use super::sink::Sink;
use super::{Cause, Context, Failure, Ran, Run};
use crate::QName;
use crate::xpath::eval::{Environment, Evaluator, Focus, Outcome};
use crate::xpath::{EvalError, Sequence, direct};
use crate::xslt::element::Element;
use crate::xslt::program::{Avt, Callee, Expression, Piece, Variable};

impl<'a> Run<'a> {
    pub(super) fn with_evaluator<T>(
        &mut self,
        expression: &Expression,
        context: &Context<'_>,
        evaluate: impl FnOnce(&mut Evaluator<'_>) -> Outcome<T>,
    ) -> Ran<T> {
        let fuel = self.fuel;
        let mut scope = Scope { run: self, expression, context, failure: None };
        let result = evaluate(&mut Evaluator::new(&mut scope, fuel, expression.xpath.dialect));
        result.map_err(|error| scope.failure.unwrap_or_else(|| expression.at.failure(error)))
    }

    pub(super) fn evaluate(&mut self, expression: &Expression, context: &Context<'_>) -> Ran<Sequence> {
        self.with_evaluator(expression, context, |evaluator| evaluator.eval(&expression.xpath.expr, context.focus))
    }

    pub(super) fn holds(&mut self, expression: &Expression, context: &Context<'_>) -> Ran<bool> {
        self.with_evaluator(expression, context, |evaluator| evaluator.holds(&expression.xpath.expr, context.focus))
    }

    /// Gives `read` an expression's text: that of its first item in version 1.0, and of all its items in later versions.
    #[inline]
    pub(super) fn with_text<T>(
        &mut self,
        expression: &Expression,
        context: &Context<'_>,
        read: impl FnOnce(&Self, &str) -> T,
    ) -> Ran<T> {
        let at = &expression.at;
        if let Some((text, work)) = context.focus.as_node().and_then(|node| direct::text(&expression.xpath.expr, node))
        {
            return self.burn(work, at).map(|()| read(self, text));
        }
        let value = self.evaluate(expression, context)?;
        if value.len() < 2 || !at.is_2() {
            self.burn(value.first_text_weight(), at)?;
            return Ok(read(self, &value.string_in(expression.xpath.dialect)));
        }
        let mut out = Sink::for_text(" ", false);
        at.place(out.extend(value, self.fuel)).map(|()| read(self, &out.into_text()))
    }

    pub(super) fn avt(&mut self, avt: &'a Avt, at: &Element, context: &Context<'_>) -> Ran<Cow<'a, str>> {
        let mut text = Cow::Borrowed("");
        for piece in avt {
            match piece {
                Piece::Text(fixed) if avt.len() == 1 => text = Cow::Borrowed(fixed),
                Piece::Text(fixed) => text.to_mut().push_str(fixed),
                Piece::Value(expression) => {
                    self.with_text(expression, context, |_, more| text.to_mut().push_str(more))?
                }
            }
        }
        self.burn(avt.len() + text.len() / 16, at).map(|()| text)
    }
}

/// What one expression sees of the transformation.
struct Scope<'s, 'a> {
    run: &'s mut Run<'a>,
    expression: &'s Expression,
    context: &'s Context<'s>,
    /// Why a variable or function failed, kept aside while the evaluator unwinds.
    failure: Option<Failure>,
}

impl Scope<'_, '_> {
    fn keep(&mut self, result: Ran<Sequence>) -> Outcome {
        result.map_err(|failure| {
            // What has failed halfway must not be asked again.
            let cause = if failure.cause == Cause::Value { Cause::Other } else { failure.cause };
            self.failure = Some(Failure { cause, ..failure });
            EvalError::Invalid(String::new())
        })
    }
}

impl Environment for Scope<'_, '_> {
    fn transformation(&self) -> u64 {
        self.run.serial
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        self.run.input.at.now
    }

    fn random(&self) -> Option<u128> {
        self.run.draws.next(self.run.input.at.seed)
    }

    fn variable(&mut self, name: &QName) -> Outcome {
        match self.expression.variables.iter().find(|(known, _)| known == name) {
            Some((_, Variable::Local(place))) => Ok(self.run.locals[self.run.frame + place].clone()),
            Some((_, Variable::Global(number))) => {
                let value = self.run.global(*number);
                self.keep(value)
            }
            None => Err(EvalError::UnknownVariable(name.clone())),
        }
    }

    fn call(&mut self, name: &QName, arguments: Vec<Sequence>, focus: Focus<'_>) -> Outcome {
        let found = self.expression.calls.iter().find(|(known, arity, _)| *arity == arguments.len() && known == name);
        let value = match found.ok_or_else(|| EvalError::UnknownFunction(name.clone()))?.2 {
            Callee::Declared(number) => self.run.call_function(number, arguments, &self.expression.at),
            Callee::BuiltIn(function) => self.run.built_in(function, &arguments, self.expression, focus, self.context),
            Callee::Extension => {
                let (fuel, call) = (self.run.fuel, self.run.input.extensions);
                let values = arguments.into_iter().map(|it| it.into_value(fuel)).collect::<Outcome<Vec<_>>>()?;
                let value = Sequence::from(call(name, &values).map_err(EvalError::Invalid)?);
                return fuel.burn(value.first_text_weight()).map(|()| value);
            }
        };
        self.keep(value)
    }
}
