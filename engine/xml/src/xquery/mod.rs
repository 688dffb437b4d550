//! XQuery 1.0, with `||`, `group by`, `switch` and `try` from 3.0. It runs on the evaluator of [`crate::xpath`].
//!
//! An [`XQuery`] is compiled once and can then be evaluated from any thread. The caller supplies every file, and an
//! evaluation is bounded in depth and work.

pub(crate) mod ast;
mod choices;
mod construct;
mod flwor;
mod joins;
mod link;
pub(crate) mod module;
mod parse;
mod reuse;
pub(crate) mod run;
pub(crate) mod schemas;
pub(crate) mod sink;

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::atomic::Type;
use crate::xpath::error::code_name;
use crate::xpath::types::ItemType;
use crate::xpath::{Call, Host, Item};
use crate::{Node, Position, QName, SourceError};
use module::Program;

/// A query, a library module or a schema.
#[derive(Debug, Clone)]
pub struct Source {
    /// The caller's name for the file: the same every time, and shown in errors.
    pub file: Arc<str>,
    pub text: String,
}

impl Source {
    pub fn new(file: impl Into<Arc<str>>, text: impl Into<String>) -> Self {
        Self { file: file.into(), text: text.into() }
    }
}

/// What a query or one of its schemas asks for.
#[derive(Debug, Clone, Copy)]
pub struct Import<'a> {
    pub kind: ImportKind,
    /// The file that asks.
    pub from: &'a str,
    pub namespace: &'a str,
    /// As they are written. There may be none.
    pub locations: &'a [String],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImportKind {
    Module,
    Schema,
}

/// Finds the files of an import. None means that it is not found.
pub type ImportResolver<'a> = dyn FnMut(&Import<'_>) -> Vec<Source> + 'a;

/// What the main module knows without declaring it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub base_uri: Option<String>,
    /// By prefix. The empty prefix gives the default namespace of elements.
    pub namespaces: Vec<(String, String)>,
    /// Further external variables.
    pub variables: Vec<QName>,
    /// Functions in these namespaces are left to the host.
    pub host_namespaces: Vec<String>,
    /// The text is an expression of XPath 2.0.
    pub is_xpath: bool,
}

/// All that an evaluation can see.
#[derive(Debug, Clone, Default)]
pub struct Input {
    pub context: Option<Item>,
    /// Each is converted to its declared type as an argument is, and a document stands for its root element where an
    /// element is declared. One that the query does not declare has no effect.
    pub variables: Vec<(QName, Vec<Item>)>,
    /// For `current-dateTime()`, which fails without it.
    pub now: Option<DateTime<Utc>>,
    /// Random bits for `fn-bea:uuid()`, which fails without them.
    pub seed: Option<u128>,
    /// For `doc()`, by absolute URI.
    pub documents: Vec<(String, Node)>,
    /// For `collection()`. The default collection has the empty URI.
    pub collections: Vec<(String, Vec<Node>)>,
}

/// What is wrong with a query, or what went wrong at a place in one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}, {position}: {}", self.coded_message())]
pub struct QueryError {
    pub file: Arc<str>,
    pub position: Position,
    /// There is none if an evaluation has reached a limit.
    pub code: Option<QName>,
    pub message: String,
}

impl QueryError {
    /// Such as "XPTY0004: expected a node but found ...".
    pub fn coded_message(&self) -> String {
        self.code.as_ref().map_or_else(|| self.message.clone(), |code| format!("{}: {}", code_name(code), self.message))
    }
}

impl From<QueryError> for SourceError {
    fn from(error: QueryError) -> Self {
        Self { message: error.coded_message(), file: error.file, position: error.position }
    }
}

/// What the type of an external variable asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Declared {
    Nodes,
    Atomics,
    Anything,
}

/// A compiled query.
pub struct XQuery(Program);

impl XQuery {
    pub fn compile(source: &Source, options: &Options, resolve: &mut ImportResolver<'_>) -> Result<Self, QueryError> {
        link::compile(source, options, resolve).map(Self)
    }

    /// An element of the result that the query has made has no parent. [`Node::into_document`] gives it a document.
    pub fn evaluate(&self, input: &Input) -> Result<Vec<Item>, QueryError> {
        self.evaluate_with(input, &mut Vec::new())
    }

    /// The host is asked only for the functions of [`XQuery::calls`].
    pub fn evaluate_with(&self, input: &Input, host: &mut dyn Host) -> Result<Vec<Item>, QueryError> {
        run::evaluate(&self.0, input, host)
    }

    /// Those of functions in [`Options::host_namespaces`].
    pub fn calls(&self) -> Vec<Call<'_>> {
        self.0.calls()
    }

    pub fn declared(&self, variable: &QName) -> Declared {
        let global = self.0.globals.iter().find(|global| global.name == *variable && global.is_external);
        match global.and_then(|global| global.declared.as_ref()).map(|declared| &declared.item) {
            Some(ItemType::Node(_)) => Declared::Nodes,
            None | Some(ItemType::Any | ItemType::Atomic(Type::AnyAtomic)) => Declared::Anything,
            Some(ItemType::Atomic(_)) => Declared::Atomics,
        }
    }

    /// The variables that the caller may give a value. Those of [`Options::variables`] are among them if they are used.
    pub fn external_variables(&self) -> impl Iterator<Item = &QName> {
        self.0.globals.iter().filter(|global| global.is_external && global.is_wanted).map(|global| &global.name)
    }

    /// Whether the query reads the context item.
    pub fn uses_context(&self) -> bool {
        self.0
            .globals
            .iter()
            .filter_map(|global| global.value.as_ref())
            .chain([&self.0.body])
            .any(|it| it.expr.uses_focus())
    }
}

impl fmt::Debug for XQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "XQuery({})", self.0.sources[0].file)
    }
}
