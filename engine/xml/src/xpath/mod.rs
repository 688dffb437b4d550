//! XPath 1.0 and 2.0, on one evaluator that also runs XQuery and XSLT.
//!
//! An [`XPath`] is compiled once, with its prefixes resolved, and can then be evaluated from any thread. Every
//! evaluation is bounded in work and in the size of what it makes.

pub(crate) mod arguments;
pub(crate) mod ast;
pub(crate) mod direct;
mod environment;
pub(crate) mod error;
pub(crate) mod eval;
pub(crate) mod filter;
mod fuel;
pub(crate) mod functions;
mod inspect;
mod item;
pub(crate) mod keys;
mod lists;
mod lookup;
mod memo;
mod operators;
pub(crate) mod parse;
pub(crate) mod path;
pub(crate) mod predicate;
mod rank;
pub(crate) mod scan;
pub(crate) mod sequence;
pub(crate) mod types;
pub(crate) mod value;
mod walk;

use std::fmt;

use chrono::{DateTime, Utc};

pub use crate::atomic::Atomic;
use crate::{Node, QName};
use ast::Expr;
pub(crate) use environment::{Draws, Hosted};
pub use error::{DynamicError, ERRORS_NAMESPACE, EvalError, SyntaxError};
use eval::{Evaluator, Focus, Fuel};
pub(crate) use inspect::call as extension_call;
pub use inspect::{Call, Origin, SimplePath, SimpleStep};
pub use item::Item;
pub use memo::MemoScope;
use parse::Parser;
pub(crate) use sequence::Sequence;
pub use value::{Value, number_to_string};

pub const FUNCTIONS_NAMESPACE: &str = "http://www.w3.org/2005/xpath-functions";

/// As the default namespace of elements, it makes a step without a prefix match its name in every namespace.
pub const ANY_NAMESPACE: &str = "*";

/// The work that one evaluation may do. A unit is about one node visited, or 16 bytes of text made.
const FUEL: usize = 20_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dialect {
    XPath1,
    /// XPath 2.0 with the conversions of its 1.0 compatibility mode, in which decimals stay exact.
    XPath2Compatible,
    XPath2,
    XQuery,
}

impl Dialect {
    pub fn is_1(self) -> bool {
        self == Self::XPath1
    }

    /// Whether it converts a value that has the wrong type, and takes the first of too many items.
    pub(crate) fn is_lenient(self) -> bool {
        self <= Self::XPath2Compatible
    }
}

/// Gives the namespace that a prefix has where an expression is written.
pub type Namespaces<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

/// What is known where an expression is written.
#[derive(Clone, Copy)]
pub struct StaticContext<'a, 'n> {
    pub dialect: Dialect,
    pub namespaces: &'a Namespaces<'n>,
    /// Of the names of elements and types that have no prefix.
    pub default_element_namespace: &'a str,
    pub base_uri: Option<&'a str>,
    /// Functions that have no prefix and are left to the host.
    pub host_functions: &'a [&'a str],
}

impl<'a, 'n> StaticContext<'a, 'n> {
    pub fn new(dialect: Dialect, namespaces: &'a Namespaces<'n>) -> Self {
        Self { dialect, namespaces, default_element_namespace: "", base_uri: None, host_functions: &[] }
    }
}

/// What an expression can ask of the program or the stylesheet that evaluates it. An error ends the evaluation.
pub trait Host {
    /// `$order.item` is the one name `order.item`.
    fn variable(&mut self, name: &QName) -> Result<Value, EvalError>;

    /// Calls a function that is not XPath's own. One that takes arguments may depend on no more of the context than
    /// its document.
    fn call(&mut self, name: &QName, _arguments: Vec<Value>, _context: Option<&Node>) -> Result<Value, EvalError> {
        Err(EvalError::UnknownFunction(name.clone()))
    }

    /// The time for `current-dateTime()`, which fails without one.
    fn now(&self) -> Option<DateTime<Utc>> {
        None
    }

    /// Bits that differ at each call, for `fn-bea:uuid()`, which fails without them.
    fn random(&self) -> Option<u128> {
        None
    }
}

/// Variables by their names, with no functions or clock.
pub type Variables = Vec<(QName, Value)>;

impl Host for Variables {
    fn variable(&mut self, name: &QName) -> Result<Value, EvalError> {
        let found = self.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| EvalError::UnknownVariable(name.clone()))
    }
}

/// A compiled expression.
#[derive(Clone)]
pub struct XPath {
    source: Box<str>,
    pub(crate) dialect: Dialect,
    pub(crate) expr: Expr,
}

impl XPath {
    /// Compiles `text`. A name without a prefix is in no namespace.
    pub fn compile(text: &str, dialect: Dialect, namespaces: &Namespaces<'_>) -> Result<Self, SyntaxError> {
        Self::compile_with_functions(text, dialect, namespaces, &[])
    }

    /// As [`XPath::compile`], with further functions that have no prefix and are left to the host.
    pub fn compile_with_functions(
        text: &str,
        dialect: Dialect,
        namespaces: &Namespaces<'_>,
        host_functions: &[&str],
    ) -> Result<Self, SyntaxError> {
        Self::compile_in(text, &StaticContext { host_functions, ..StaticContext::new(dialect, namespaces) })
    }

    pub fn compile_in(text: &str, context: &StaticContext<'_, '_>) -> Result<Self, SyntaxError> {
        let expr = Parser::whole(text, context, |parser| parser.sequence())?;
        Ok(Self { source: text.into(), dialect: context.dialect, expr })
    }

    pub fn evaluate(&self, context: Option<&Node>, host: &mut dyn Host) -> Result<Value, EvalError> {
        self.run(context, host, Sequence::into_value)
    }

    /// Its value as a condition. That costs no more if it selects many nodes.
    pub fn holds(&self, context: Option<&Node>, host: &mut dyn Host) -> Result<bool, EvalError> {
        self.run(context, host, |value, _| value.boolean())
    }

    fn run<T>(
        &self,
        context: Option<&Node>,
        host: &mut dyn Host,
        read: fn(Sequence, &Fuel) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        let focus = context.map_or(Focus::NONE, |node| Focus::on(node, 1, 1));
        let (fuel, _memo) = (&Fuel::new(FUEL), MemoScope::open());
        let value = Evaluator::new(&mut Hosted { host, fuel }, fuel, self.dialect).eval(&self.expr, focus);
        value.and_then(|value| read(value, fuel)).map_err(|error| error.in_dialect(self.dialect))
    }
}

impl fmt::Debug for XPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "XPath({})", self.source)
    }
}
