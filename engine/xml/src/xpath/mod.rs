//! XPath 1.0, and a 2.0 dialect with the additions that processes commonly use.
//!
//! An [`XPath`] is compiled once, with its prefixes resolved, and can then be evaluated from any thread. Every
//! evaluation is bounded in work and in the size of what it makes.

pub(crate) mod ast;
mod cast;
pub(crate) mod decimal;
pub(crate) mod eval;
mod functions;
mod inspect;
mod operators;
mod parse;
pub(crate) mod path;
mod scan;
pub(crate) mod value;

use std::convert::Infallible;
use std::fmt;

use chrono::{DateTime, Utc};

use crate::{Node, QName};
use ast::Expr;
use eval::{Environment, Evaluator, Focus, Fuel};
pub use inspect::{Call, Origin, SimplePath, SimpleStep};
pub use value::{Value, number_to_string};

/// The work that one evaluation may do. A unit is about one node visited, or 16 bytes of text made.
const FUEL: usize = 20_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dialect {
    XPath1,
    XPath2,
}

/// Where an expression's prefixes are declared: the element it is written in, or a list of (prefix, namespace).
pub trait Namespaces {
    fn namespace_of(&self, prefix: &str) -> Option<&str>;
}

impl Namespaces for Node {
    fn namespace_of(&self, prefix: &str) -> Option<&str> {
        self.lookup_namespace(prefix)
    }
}

impl<P: AsRef<str>, N: AsRef<str>> Namespaces for [(P, N)] {
    fn namespace_of(&self, prefix: &str) -> Option<&str> {
        self.iter().find(|(declared, _)| declared.as_ref() == prefix).map(|(_, namespace)| namespace.as_ref())
    }
}

/// What an expression can ask of the program that evaluates it.
pub trait Host {
    /// Ends the evaluation, and comes back as [`Error::Host`].
    type Error;

    /// The variable's value, or `None` if there is no such variable. `$order.item` is the one name `order.item`.
    fn variable(&mut self, name: &QName) -> Result<Option<Value>, Self::Error>;

    /// Calls a function in a namespace other than XPath's own, or gives `None` if there is no such function.
    fn call(&mut self, _name: &QName, _arguments: &[Value]) -> Result<Option<Value>, Self::Error> {
        Ok(None)
    }

    /// The time for `current-dateTime()`, which fails without one.
    fn now(&self) -> Option<DateTime<Utc>> {
        None
    }
}

/// A host with no variables, functions or clock.
pub struct NoHost;

impl Host for NoHost {
    type Error = Infallible;

    fn variable(&mut self, _: &QName) -> Result<Option<Value>, Infallible> {
        Ok(None)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at character {} of the expression)", .offset + 1)]
pub struct SyntaxError {
    /// How many characters of the expression come before the error.
    pub offset: usize,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("there is no context node here; start the path with a variable")]
    NoContext,
    #[error("the variable ${0} is not defined")]
    UnknownVariable(QName),
    #[error("the function {0}() is not supported")]
    UnknownFunction(QName),
    #[error("the limit of {0} {1} is exceeded")]
    Limit(usize, &'static str),
    /// A value has the wrong type or form, or the expression called `error()`.
    #[error("{0}")]
    Invalid(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error<E> {
    #[error("{0}")]
    Host(E),
    #[error(transparent)]
    Eval(EvalError),
}

/// A compiled expression.
#[derive(Clone)]
pub struct XPath {
    source: Box<str>,
    pub(crate) dialect: Dialect,
    pub(crate) expr: Expr,
}

impl XPath {
    /// Compiles `text`. As XPath 1.0 has it, a name without a prefix is in no namespace.
    pub fn compile(text: &str, dialect: Dialect, namespaces: &(impl Namespaces + ?Sized)) -> Result<Self, SyntaxError> {
        Self::compile_with_functions(text, dialect, namespaces, &[])
    }

    /// As [`XPath::compile`], with further functions that have no prefix and are left to the host.
    pub fn compile_with_functions(
        text: &str,
        dialect: Dialect,
        namespaces: &(impl Namespaces + ?Sized),
        functions: &[&str],
    ) -> Result<Self, SyntaxError> {
        let expr = parse::parse(text, dialect, &|prefix| namespaces.namespace_of(prefix), functions)?;
        Ok(Self { source: text.into(), dialect, expr })
    }

    pub fn evaluate<H: Host + ?Sized>(&self, context: Option<&Node>, host: &mut H) -> Result<Value, Error<H::Error>> {
        let mut environment = Hosted { host, error: None };
        let focus = context.map_or(Focus::NONE, |node| Focus::on(node, 1, 1));
        let result = Evaluator::new(&mut environment, &Fuel::new(FUEL), self.dialect).eval(&self.expr, focus);
        result.map_err(|error| environment.error.map_or(Error::Eval(error), Error::Host))
    }
}

impl fmt::Debug for XPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "XPath({})", self.source)
    }
}

/// Keeps the host's own error aside while the evaluator unwinds, so that the evaluator need not be generic.
struct Hosted<'a, H: Host + ?Sized> {
    host: &'a mut H,
    error: Option<H::Error>,
}

impl<H: Host + ?Sized> Hosted<'_, H> {
    fn keep(&mut self, answer: Result<Option<Value>, H::Error>) -> Option<Value> {
        answer.unwrap_or_else(|error| {
            self.error = Some(error);
            None
        })
    }
}

impl<H: Host + ?Sized> Environment for Hosted<'_, H> {
    fn variable(&mut self, name: &QName) -> Result<Value, EvalError> {
        let answer = self.host.variable(name);
        self.keep(answer).ok_or_else(|| EvalError::UnknownVariable(name.clone()))
    }

    fn call(&mut self, name: &QName, arguments: Vec<Value>, _: Focus<'_>) -> Result<Value, EvalError> {
        let answer = self.host.call(name, &arguments);
        self.keep(answer).ok_or_else(|| EvalError::UnknownFunction(name.clone()))
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        self.host.now()
    }
}
