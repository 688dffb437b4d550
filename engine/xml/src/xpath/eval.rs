//! Evaluates a compiled expression. Whatever does work in proportion to its input pays for it in [`Fuel`].

use std::cell::Cell;

use regex::Regex;

use super::ast::{Expr, Loop, Operator};
use super::functions::{Arguments, Function};
use super::{Dialect, EvalError, Host, Value, cast, operators};
use crate::{Node, effort};

pub(crate) type Outcome<T = Value> = Result<T, EvalError>;

/// A step of XPath takes about as long as this many units of [`effort`].
const EFFORT_PER_STEP: usize = 4;

/// The work that is left. Since text and items are paid for as they are made, it also bounds memory.
pub(crate) struct Fuel {
    limit: usize,
    left: Cell<usize>,
}

impl Fuel {
    pub fn new(limit: usize) -> Self {
        Self { limit, left: Cell::new(limit) }
    }

    pub fn burn(&self, units: usize) -> Outcome<()> {
        let left = self.left.get().checked_sub(units).ok_or(EvalError::Limit(self.limit, "steps of work"))?;
        self.left.set(left);
        Ok(())
    }

    pub fn burn_text(&self, bytes: usize) -> Outcome<()> {
        self.burn(1 + bytes / 16)
    }
}

impl Drop for Fuel {
    fn drop(&mut self) {
        effort::record((self.limit - self.left.get()) * EFFORT_PER_STEP);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Focus<'a> {
    item: Option<Item<'a>>,
    position: usize,
    size: usize,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Node(&'a Node),
    Value(&'a Value),
}

impl<'a> Focus<'a> {
    pub const NONE: Self = Self { item: None, position: 0, size: 0 };

    pub fn on(node: &'a Node, position: usize, size: usize) -> Self {
        Self { item: Some(Item::Node(node)), position, size }
    }

    pub fn on_item(item: &'a Value, position: usize, size: usize) -> Self {
        Self { item: Some(Item::Value(item)), position, size }
    }

    fn item(self) -> Outcome<Item<'a>> {
        self.item.ok_or(EvalError::NoContext)
    }

    pub fn node(self) -> Outcome<&'a Node> {
        match self.item()? {
            Item::Node(node) => Ok(node),
            Item::Value(Value::Nodes(nodes)) => nodes.first().ok_or(EvalError::NoContext),
            Item::Value(other) => Err(other.is_not("a node")),
        }
    }
}

pub(crate) struct Evaluator<'a> {
    host: &'a mut dyn Host,
    pub(super) fuel: &'a Fuel,
    dialect: Dialect,
    locals: Vec<Value>,
}

impl<'a> Evaluator<'a> {
    pub fn new(host: &'a mut dyn Host, fuel: &'a Fuel, dialect: Dialect) -> Self {
        Self { host, fuel, dialect, locals: Vec::new() }
    }

    pub fn eval(&mut self, expr: &Expr, focus: Focus<'_>) -> Outcome {
        let value = match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Variable(name) => self.host.variable(name),
            Expr::Local(depth) => Ok(self.locals[*depth].clone()),
            Expr::Context => focus.item().map(|item| match item {
                Item::Node(node) => node.clone().into(),
                Item::Value(value) => value.clone(),
            }),
            Expr::Root => focus.node().map(|node| node.document().node().into()),
            Expr::Position => focus.item().map(|_| self.dialect.whole(focus.position)),
            Expr::Last => focus.item().map(|_| self.dialect.whole(focus.size)),
            Expr::Sequence(parts) => self.all(parts, focus).map(Value::from_iter),
            Expr::Operators(first, rest) => self.operators(first, rest, focus),
            Expr::Filter(base, predicates) => self.filter(base, predicates, focus),
            Expr::Path(start, steps) => self.path(start, steps, focus),
            Expr::Call(function, arguments, regex) => self.call(function, arguments, regex.as_deref(), focus),
            Expr::Extension(name, arguments) => {
                self.all(arguments, focus).and_then(|arguments| self.host.call(name, arguments, focus.node().ok()))
            }
            Expr::If(parts) => self.conditional(parts, focus),
            Expr::Loop(kind, parts) => self.repeat(*kind, parts, focus),
            Expr::Typed(operand, operator, target) => self.eval(operand, focus).and_then(|value| {
                self.fuel.burn(value.first_text_weight())?;
                cast::apply(value, *operator, target)
            }),
        }?;
        self.fuel.burn(1 + value.weight())?;
        Ok(value)
    }

    fn all(&mut self, exprs: &[Expr], focus: Focus<'_>) -> Outcome<Vec<Value>> {
        exprs.iter().map(|expr| self.eval(expr, focus)).collect()
    }

    fn call(&mut self, function: &Function, arguments: &[Expr], regex: Option<&Regex>, focus: Focus<'_>) -> Outcome {
        let values = self.all(arguments, focus)?;
        let (fuel, dialect, host) = (self.fuel, self.dialect, &*self.host);
        function.call(&Arguments { values: &values, regex, fuel, dialect, host })
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], focus: Focus<'_>) -> Outcome {
        let branch = if self.eval(condition, focus)?.boolean() { then } else { otherwise };
        self.eval(branch, focus)
    }

    fn operators(&mut self, first: &Expr, rest: &[(Operator, Expr)], focus: Focus<'_>) -> Outcome {
        let mut left = self.eval(first, focus)?;
        for (operator, operand) in rest {
            left = match operator {
                Operator::Or if left.boolean() => true.into(),
                Operator::And if !left.boolean() => false.into(),
                _ => operators::apply(*operator, left, self.eval(operand, focus)?, self.dialect, self.fuel)?,
            };
        }
        Ok(left)
    }

    fn repeat(&mut self, kind: Loop, [items, body]: &[Expr; 2], focus: Focus<'_>) -> Outcome {
        let mut results = Vec::new();
        for item in self.eval(items, focus)?.into_items() {
            self.locals.push(item);
            let result = self.eval(body, focus)?;
            self.locals.pop();
            match kind {
                Loop::For => results.push(result),
                Loop::Some if result.boolean() => return Ok(true.into()),
                Loop::Every if !result.boolean() => return Ok(false.into()),
                Loop::Some | Loop::Every => {}
            }
        }
        Ok(if kind == Loop::For { Value::from_iter(results) } else { (kind == Loop::Every).into() })
    }
}
