//! Reads a query with the modules that it imports, and checks what they say of each other.

use std::collections::HashSet;
use std::sync::Arc;

use super::ast::Location;
use super::module::{Body, Global, Linked, Module, Program, error_at};
use super::{ImportResolver, Options, QueryError, Source};
use crate::xpath::ast::Expr;
use crate::xpath::error::StaticError;
use crate::xpath::functions::BEA_NAMESPACE;
use crate::xpath::parse::Parser;
use crate::xpath::scan::{Parsed, Scanner};
use crate::xpath::{Dialect, ERRORS_NAMESPACE, FUNCTIONS_NAMESPACE};
use crate::{QName, XML_NAMESPACE, XSD_NAMESPACE, XSI_NAMESPACE, name, nesting, source::MAX_SOURCES};

const PREDECLARED: [(&str, &str); 7] = [
    ("xml", XML_NAMESPACE),
    ("xs", XSD_NAMESPACE),
    ("xsi", XSI_NAMESPACE),
    ("fn", FUNCTIONS_NAMESPACE),
    ("local", "http://www.w3.org/2005/xquery-local-functions"),
    ("err", ERRORS_NAMESPACE),
    ("fn-bea", BEA_NAMESPACE),
];

pub(super) fn compile(
    source: &Source,
    options: &Options,
    resolve: &mut ImportResolver<'_>,
) -> Result<Program, QueryError> {
    let dialect = if options.is_xpath { Dialect::XPath2 } else { Dialect::XQuery };
    let mut linked = Linked::default();
    let body = read(source, dialect, &mut linked, |parser| {
        parser.base_uri = options.base_uri.as_deref().map(Arc::from);
        parser
            .namespaces
            .extend(options.namespaces.iter().map(|(prefix, uri)| (Arc::from(&**prefix), Arc::from(&**uri))));
        parser.module().host_namespaces.clone_from(&options.host_namespaces);
        options.variables.iter().for_each(|name| parser.supply(name));
        if !options.is_xpath {
            parser.prolog(None, resolve)?;
        }
        parser.body(|parser| parser.sequence())
    });
    let coded = |code: &str| Some(QName::new(ERRORS_NAMESPACE, code));
    let Linked { sources, functions, globals, failed_in, .. } = linked;
    let body = body.map_err(|StaticError { offset, code, message }| {
        error_at(&sources, Location { module: failed_in.unwrap_or(0), offset }, coded(&code), message)
    })?;
    let mut program = Program { sources, functions: functions.into_iter().flatten().collect(), globals, body, dialect };
    program.mark_used_variables();
    match program.circular_variable() {
        Some(Global { name, at, .. }) => {
            Err(error_at(&program.sources, *at, coded("XQST0054"), format!("the variable ${name} depends on itself")))
        }
        None => Ok(program),
    }
}

/// Reads one module to its end.
fn read<T>(
    source: &Source,
    dialect: Dialect,
    linked: &mut Linked,
    parse: impl FnOnce(&mut Parser<'_>) -> Parsed<T>,
) -> Parsed<T> {
    let text = source.text.strip_prefix('\u{FEFF}').unwrap_or(&source.text);
    let text =
        if dialect == Dialect::XQuery { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() };
    let index = linked.sources.len();
    linked.sources.push(Source::new(source.file.clone(), &*text));
    linked.namespaces.push(None);
    let mut parser = Parser::new(&text, dialect);
    parser.namespaces.extend(PREDECLARED.map(|(prefix, uri)| (prefix.into(), uri.into())));
    parser.module = Some(Box::new(Module::new(index, std::mem::take(linked))));
    let parsed = match name::forbidden_char(&text) {
        Some((offset, c)) => Err(parser.error_at(offset, "XPST0003", crate::BuildError::InvalidCharacter(c))),
        None => parse(&mut parser).and_then(|parsed| parser.end().and_then(|()| parser.check_calls()).map(|()| parsed)),
    };
    *linked = std::mem::take(&mut parser.module().linked);
    linked.namespaces[index] = Some(parser.module().namespace.clone().unwrap_or_default());
    if parsed.is_err() {
        linked.failed_in.get_or_insert(index);
    }
    parsed
}

impl Parser<'_> {
    /// For the parts of the grammar that only a query has.
    pub(super) fn module(&mut self) -> &mut Module {
        self.module.get_or_insert_with(|| Box::new(Module::new(0, Linked::default())))
    }

    pub(super) fn location(&self) -> Location {
        Location { module: self.module.as_ref().map_or(0, |module| module.index), offset: self.at.offset() }
    }

    /// In a query, an expression whose errors say where it is.
    pub(super) fn located(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let (at, expr) = (self.location(), parse(self)?);
        let cannot_fail = matches!(expr, Expr::Literal(_) | Expr::Local(_) | Expr::At(..));
        Ok(if self.module.is_none() || cannot_fail { expr } else { Expr::At(at, Box::new(expr)) })
    }

    /// Reads an expression that has a frame of its own, which begins with the variables that are in scope.
    pub(super) fn body(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Body> {
        let (at, expr) = (self.location(), self.located(parse)?);
        self.locals.clear();
        Ok(Body { expr, slots: std::mem::take(&mut self.slots), at })
    }

    fn error_at(&self, offset: usize, code: &'static str, message: impl ToString) -> StaticError {
        self.at.moved_to(offset).coded(code, message)
    }

    fn supply(&mut self, name: &QName) {
        let (at, module) = (self.location(), self.module());
        module.variables.insert(name.clone(), module.linked.globals.len());
        let global =
            Global { name: name.clone(), declared: None, is_external: true, is_wanted: false, value: None, at };
        module.linked.globals.push(global);
    }

    /// Reads a library module unless that has been done, and brings its declarations into scope.
    pub(super) fn import(
        &mut self,
        source: &Source,
        namespace: &str,
        at: Scanner<'_>,
        resolve: &mut ImportResolver<'_>,
    ) -> Parsed<()> {
        let module = self.module();
        let linked = &mut module.linked;
        let known = linked.sources.iter().position(|known| known.file == source.file);
        let index = known.unwrap_or(linked.sources.len());
        if known.is_none() {
            if index >= MAX_SOURCES || linked.namespaces.iter().filter(|it| it.is_none()).count() > nesting::limit() {
                return Err(at.coded("XPDY0130", "the query imports too many modules, or imports nest too deep"));
            }
            read(source, Dialect::XQuery, linked, |parser| parser.prolog(Some(namespace), resolve))?;
        }
        match &linked.namespaces[index] {
            None if module.namespace.as_deref() == Some(namespace) => return Ok(()),
            None => return Err(at.coded("XQST0093", format!("{} imports this module in turn", source.file))),
            Some(found) if &**found != namespace => {
                return Err(
                    at.coded("XQST0059", format!("{} is not a module of the namespace {namespace}", source.file))
                );
            }
            Some(_) if module.imports.contains(&index) => return Ok(()),
            Some(_) => module.imports.push(index),
        }
        for (global_index, global) in linked.globals.iter().enumerate().filter(|(_, it)| it.at.module == index) {
            if module.variables.insert(global.name.clone(), global_index).is_some_and(|it| linked.globals[it].is_wanted)
            {
                return Err(at.coded("XQST0049", format!("the variable ${} is declared twice", global.name)));
            }
        }
        Ok(())
    }

    fn check_calls(&self) -> Parsed<()> {
        let Some(Module { calls, linked, imports, index: own, .. }) = self.module.as_deref() else { return Ok(()) };
        let is_visible = |index: usize| {
            linked.functions[index]
                .as_ref()
                .is_some_and(|it| it.body.at.module == *own || imports.contains(&it.body.at.module))
        };
        let Some((index, offset)) = calls.iter().find(|(index, _)| !is_visible(*index)) else { return Ok(()) };
        let known = || linked.function_indexes.iter();
        let Some(((name, given), _)) = known().find(|(_, it)| *it == index) else { return Ok(()) };
        let written =
            self.at.moved_to(*offset).rest().split(|c| c != ':' && !name::is_name_char(c)).next().unwrap_or_default();
        let message =
            match known().filter(|((other, _), it)| other == name && is_visible(**it)).map(|((_, n), _)| n).min() {
                Some(wanted) => format!(
                    "{written}() takes {wanted} argument{}, but is given {given}",
                    if *wanted == 1 { "" } else { "s" }
                ),
                None => format!("the function {written}() is not declared"),
            };
        Err(self.error_at(*offset, "XPST0017", message))
    }
}

impl Program {
    fn mark_used_variables(&mut self) {
        let mut used = Vec::new();
        for body in self.bodies() {
            body.expr.walk(true, &mut |expr, _| {
                used.extend(if let Expr::Global(index) = expr { Some(*index) } else { None })
            });
        }
        used.into_iter().for_each(|index| self.globals[index].is_wanted = true);
    }

    /// A variable can refer only to earlier ones, so a circle leads through a function.
    fn circular_variable(&self) -> Option<&Global> {
        // Functions are numbered after the variables.
        let first_function = self.globals.len();
        let bodies =
            self.globals.iter().map(|it| it.value.as_ref()).chain(self.functions.iter().map(|it| Some(&it.body)));
        let references = |body: Option<&Body>| {
            let mut found = Vec::new();
            body.into_iter().for_each(|body| {
                body.expr.walk(true, &mut |expr, _| match expr {
                    Expr::Global(index) => found.push(*index),
                    Expr::Declared(index, _) => found.push(first_function + index),
                    _ => {}
                });
            });
            found
        };
        let references = Vec::from_iter(bodies.map(references));
        let reaches_itself = |start: &usize| {
            let (mut seen, mut pending) = (HashSet::new(), references[*start].clone());
            while let Some(next) = pending.pop() {
                pending.extend(seen.insert(next).then(|| &references[next]).into_iter().flatten());
            }
            seen.contains(start)
        };
        let mut calling = (0..first_function).filter(|index| references[*index].iter().any(|to| *to >= first_function));
        calling.find(reaches_itself).map(|index| &self.globals[index])
    }
}
