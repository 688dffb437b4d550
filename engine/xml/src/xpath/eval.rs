//! Evaluates a compiled expression. Whatever does work in proportion to its input pays for it in [`Fuel`].

use super::arguments::Arguments;
use super::ast::{Call, Expr, Operator};
pub(crate) use super::environment::{Environment, Focus};
pub(crate) use super::fuel::Fuel;
use super::predicate::Plan;
use super::sequence::Collector;
use super::{Dialect, EvalError, Item, Sequence, operators};
use crate::atomic::Atomic;
use crate::xquery::run::Query;
use crate::xquery::sink::Sink;
use crate::{NodeKind, QName};

pub(crate) type Outcome<T = Sequence> = Result<T, EvalError>;

pub(crate) struct Evaluator<'a> {
    pub(super) host: &'a mut dyn Environment,
    pub fuel: &'a Fuel,
    pub dialect: Dialect,
    /// The variables of all the functions that are running. Each has a slot of its own in its function's frame.
    pub locals: Vec<Sequence>,
    /// Where the innermost function's slots begin.
    pub frame: usize,
    /// For each [`Expr::Reused`] by its id, what it last depended on and what it then gave.
    pub reused: Vec<(u64, Vec<Sequence>, Sequence)>,
    /// The functions and global variables, if this is a query.
    pub query: Option<Box<Query<'a>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(host: &'a mut dyn Environment, fuel: &'a Fuel, dialect: Dialect) -> Self {
        Self { host, fuel, dialect, locals: Vec::new(), frame: 0, reused: Vec::new(), query: None }
    }

    pub fn eval(&mut self, expr: &Expr, focus: Focus<'_>) -> Outcome {
        self.fuel.burn(1)?;
        match expr {
            Expr::Literal(atomic) => Ok(atomic.clone().into()),
            Expr::Variable(name) => self.variable(name),
            Expr::Local(slot) => Ok(self.local(*slot).clone()),
            Expr::Global(index) => self.global(*index),
            Expr::Context => focus.item().map(Sequence::One),
            Expr::Root => self.root(focus),
            Expr::Position => focus.present().map(|focus| self.dialect.whole(focus.position)),
            Expr::Last => focus.present().map(|focus| self.dialect.whole(focus.size)),
            Expr::Operators(first, rest) => self.operators(first, rest, focus),
            Expr::Signed { operand, is_minus } => self
                .eval(operand, focus)
                .and_then(|value| operators::signed(&value, *is_minus, self.dialect, self.fuel)),
            Expr::Filter(base, predicates) => {
                self.eval(base, focus).and_then(|items| self.filter(items, predicates, false))
            }
            Expr::Path(start, steps) => self.path(start, steps, focus),
            Expr::Call(call) => self.call(call, focus),
            Expr::Extension(name, arguments) => self.extension(name, arguments, focus),
            Expr::Declared(index, arguments) => self.call_declared(*index, arguments, focus),
            Expr::Typed(operand, operator, target) => {
                self.eval(operand, focus).and_then(|value| target.apply(*operator, value, self.fuel))
            }
            Expr::Quantified(quantified) => self.quantified(quantified, focus).map(Sequence::from),
            Expr::Choice(choice) => self.choose(choice, focus).and_then(|branch| self.eval(branch, focus)),
            Expr::Try(attempt) => self.attempt(attempt, focus),
            Expr::Reused(reused) => self.reuse(reused, focus),
            Expr::At(location, inner) => self.eval(inner, focus).map_err(|error| self.locate(error, *location)),
            Expr::Construct(constructor) => self.construct(constructor, focus),
            Expr::Sequence(_) | Expr::Flwor(_) => self.collect(expr, focus),
        }
    }

    /// The effective boolean value.
    pub fn holds(&mut self, expr: &Expr, focus: Focus<'_>) -> Outcome<bool> {
        self.eval(expr, focus)?.boolean()
    }

    #[inline]
    pub fn local(&self, slot: usize) -> &Sequence {
        &self.locals[self.frame + slot]
    }

    #[inline]
    pub fn bind(&mut self, slot: usize, value: Sequence) {
        // A function's frame is made whole beforehand. That of a lone expression grows.
        if self.frame + slot >= self.locals.len() {
            self.locals.resize(self.frame + slot + 1, Sequence::Empty);
        }
        self.locals[self.frame + slot] = value;
    }

    fn variable(&mut self, name: &QName) -> Outcome {
        let value = self.host.variable(name)?;
        self.fuel.burn(value.weight()).map(|()| value)
    }

    fn root(&self, focus: Focus<'_>) -> Outcome {
        let root = focus.node()?.root();
        if root.kind() == NodeKind::Document || self.dialect.is_1() {
            return Ok(root.into());
        }
        Err(EvalError::new("XPDY0050", "a path starts with `/`, but the context node is not in a document"))
    }

    fn collect(&mut self, expr: &Expr, focus: Focus<'_>) -> Outcome {
        let mut items = Collector::default();
        self.send(expr, focus, &mut Sink::Items(&mut items))?;
        Ok(items.finish())
    }

    fn call(&mut self, call: &Call, focus: Focus<'_>) -> Outcome {
        match &call.arguments[..] {
            [Expr::Operators(left, rest)]
                if let ("count", [(Operator::Union, right)]) = (call.function.name, &rest[..]) =>
            {
                self.count_union(left, right, focus).map(|count| self.dialect.whole(count))
            }
            [Expr::Filter(base, predicates)]
                if let [rank] = &predicates[..]
                    && rank.plan == Plan::Rank
                    && call.only_counts() =>
            {
                self.eval(base, focus).and_then(|items| self.call_ranked(call, items, rank))
            }
            [Expr::Local(slot)] if let one @ Sequence::One(_) = self.local(*slot) => {
                self.run(call, std::slice::from_ref(one))
            }
            [only] => match self.eval(only, focus)? {
                Sequence::List(list) => self.call_with_list(call, list),
                value => self.run(call, &[value]),
            },
            several => self.call_with_several(call, several, focus),
        }
    }

    fn call_with_several(&mut self, call: &Call, arguments: &[Expr], focus: Focus<'_>) -> Outcome {
        let mut few = [const { Sequence::Empty }; 4];
        if let Some(values) = few.get_mut(..arguments.len()) {
            for (value, argument) in values.iter_mut().zip(arguments) {
                *value = self.eval(argument, focus)?;
            }
            return self.run(call, values);
        }
        let values = arguments.iter().map(|argument| self.eval(argument, focus)).collect::<Outcome<Vec<_>>>()?;
        self.run(call, &values)
    }

    pub(super) fn run(&self, call: &Call, values: &[Sequence]) -> Outcome {
        let (prepared, base_uri) = (call.prepared.as_deref(), call.base_uri.as_deref());
        let (fuel, dialect) = (self.fuel, self.dialect);
        let result = call.function.call(&Arguments { values, prepared, base_uri, fuel, dialect, host: &*self.host })?;
        fuel.burn(result.weight())?;
        Ok(match result {
            Sequence::One(Item::Atomic(Atomic::Integer(whole, _))) if dialect.is_1() => (whole as f64).into(),
            other => other,
        })
    }

    fn extension(&mut self, name: &QName, arguments: &[Expr], focus: Focus<'_>) -> Outcome {
        let arguments = arguments.iter().map(|argument| self.eval(argument, focus)).collect::<Outcome<_>>()?;
        let value = self.host.call(name, arguments, focus)?;
        self.fuel.burn(value.weight()).map(|()| value)
    }

    fn operators(&mut self, first: &Expr, rest: &[(Operator, Expr)], focus: Focus<'_>) -> Outcome {
        let mut left = self.eval(first, focus)?;
        for (operator, operand) in rest {
            left = match operator {
                Operator::Or => (left.boolean()? || self.holds(operand, focus)?).into(),
                Operator::And => (left.boolean()? && self.holds(operand, focus)?).into(),
                _ => self.eval(operand, focus).and_then(|right| self.operator(*operator, left, right))?,
            };
        }
        Ok(left)
    }
}
