//! What the prologs of a query declare: while one module is read, and once all are.

use std::collections::HashMap;
use std::sync::Arc;

use super::ast::{Copying, Location};
use super::schemas::Declarations;
use super::{QueryError, Source};
use crate::xpath::ast::Expr;
use crate::xpath::parse::Bindings;
use crate::xpath::types::SequenceType;
use crate::xpath::{Call, Dialect, EvalError, FUNCTIONS_NAMESPACE, extension_call};
use crate::{Position, QName};

pub(crate) struct Program {
    /// The main module is first.
    pub sources: Vec<Source>,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    pub body: Body,
    pub dialect: Dialect,
}

impl Program {
    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let values = self.globals.iter().filter_map(|global| global.value.as_ref());
        values.chain(self.functions.iter().map(|function| &function.body)).chain([&self.body])
    }

    /// Those of the host's functions.
    pub fn calls(&self) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        for body in self.bodies() {
            body.expr.walk(true, &mut |expr, _| calls.extend(extension_call(expr)));
        }
        calls
    }
}

/// An expression that has a frame of its own.
pub(crate) struct Body {
    pub expr: Expr,
    pub slots: usize,
    pub at: Location,
}

pub(crate) struct Function {
    /// As it is written.
    pub name: String,
    /// They have the first slots.
    pub parameters: Vec<(QName, Option<SequenceType>)>,
    pub result: Option<SequenceType>,
    pub body: Body,
}

impl Function {
    pub fn wrong_result(&self, error: EvalError) -> EvalError {
        error.prefixed(format_args!("the result of {}()", self.name))
    }
}

pub(crate) struct Global {
    pub name: QName,
    pub declared: Option<SequenceType>,
    pub is_external: bool,
    /// It is declared in a prolog, or else is used.
    pub is_wanted: bool,
    pub value: Option<Body>,
    pub at: Location,
}

pub(super) fn error_at(sources: &[Source], at: Location, code: Option<QName>, message: String) -> QueryError {
    let source = &sources[at.module];
    QueryError { file: source.file.clone(), position: Position::of(&source.text, at.offset), code, message }
}

/// What all the modules that have been read so far have in common.
#[derive(Default)]
pub(crate) struct Linked {
    pub sources: Vec<Source>,
    /// For each source, its namespace. It is `None` while the module is being read.
    pub namespaces: Vec<Option<Arc<str>>>,
    /// By name and number of arguments.
    pub function_indexes: HashMap<(QName, usize), usize>,
    /// One that is `None` has been called but not yet declared.
    pub functions: Vec<Option<Function>>,
    pub globals: Vec<Global>,
    /// The module in which compiling has failed.
    pub failed_in: Option<usize>,
}

/// The module that is being read.
pub(crate) struct Module {
    pub index: usize,
    /// That of a library module.
    pub namespace: Option<Arc<str>>,
    pub function_namespace: Arc<str>,
    pub host_namespaces: Vec<String>,
    /// The global variables in scope.
    pub variables: HashMap<QName, usize>,
    pub schemas: Declarations,
    pub keeps_boundary_space: bool,
    pub is_empty_greatest: bool,
    pub copying: Copying,
    /// What the direct constructors around the present place declare.
    pub constructed_namespaces: Bindings,
    pub is_in_try: bool,
    /// The modules that it imports.
    pub imports: Vec<usize>,
    /// The functions that it calls, each with the offset of the call.
    pub calls: Vec<(usize, usize)>,
    pub linked: Linked,
}

impl Module {
    pub fn new(index: usize, linked: Linked) -> Self {
        Self {
            index,
            namespace: None,
            function_namespace: FUNCTIONS_NAMESPACE.into(),
            host_namespaces: Vec::new(),
            variables: HashMap::new(),
            schemas: Declarations::default(),
            keeps_boundary_space: false,
            is_empty_greatest: false,
            copying: Copying::default(),
            constructed_namespaces: Vec::new(),
            is_in_try: false,
            imports: Vec::new(),
            calls: Vec::new(),
            linked,
        }
    }

    pub fn function_index(&mut self, name: QName, arity: usize) -> usize {
        let functions = &mut self.linked.functions;
        *self.linked.function_indexes.entry((name, arity)).or_insert_with(|| {
            functions.push(None);
            functions.len() - 1
        })
    }

    /// A function may be declared after a call of it, so calls are checked at the end of the module.
    pub fn refer_to_function(&mut self, name: QName, arity: usize, offset: usize) -> usize {
        let index = self.function_index(name, arity);
        self.calls.push((index, offset));
        index
    }
}
