//! The built-in functions. Each is a row in a table, found and checked when the expression is compiled.
//!
//! A function is written once for all dialects, since [`Arguments`] converts what it is given by the dialect's rules.
//! Reading an argument pays for its size, and a function pays itself for whatever it does beyond that.

mod basic;
mod dates;
mod names;
mod nodes;
mod numbers;
mod patterns;
mod sequences;
mod service_bus;
mod strings;
pub(crate) mod uris;

use std::{ops::Range, sync::Arc};

use super::arguments::Arguments;
use super::eval::Outcome;
use super::{Dialect, EvalError, FUNCTIONS_NAMESPACE};
use crate::atomic::number::round;
use crate::{date_format::java, excerpt, pattern::Regex};
pub(crate) use patterns::regex;
pub(crate) use service_bus::{BEA_NAMESPACE, refusal};

pub(crate) const CODEPOINT_COLLATION: &str = "http://www.w3.org/2005/xpath-functions/collation/codepoint";
const MANY: usize = usize::MAX;

type Run = fn(&Arguments<'_>) -> Outcome;
type Prepare = fn(&Function, &[Option<&str>]) -> Outcome<Option<Prepared>>;

pub(crate) struct Function {
    pub name: &'static str,
    pub min: usize,
    pub max: usize,
    /// Whether the context item stands in for the last argument when that is left out.
    pub defaults_to_context: bool,
    is_pure: bool,
    /// Whether the last argument, which is optional, names a collation.
    is_collated: bool,
    prepare: Option<Prepare>,
    run: Run,
}

/// What a call has made of its literal arguments when it was compiled.
pub(crate) enum Prepared {
    Regex(Arc<Regex>),
    DatePattern(java::Pattern),
}

const fn function(name: &'static str, min: usize, max: usize, run: Run) -> Function {
    Function { name, min, max, defaults_to_context: false, is_pure: true, is_collated: false, prepare: None, run }
}

const fn contextual(name: &'static str, max: usize, run: Run) -> Function {
    Function { defaults_to_context: true, ..function(name, max - 1, max, run) }
}

/// Takes a collation after `count` other arguments.
const fn collated(name: &'static str, count: usize, run: Run) -> Function {
    Function { is_collated: true, ..function(name, count, count + 1, run) }
}

impl Function {
    const fn impure(self) -> Self {
        Self { is_pure: false, ..self }
    }

    const fn prepared_by(self, prepare: Prepare) -> Self {
        Self { prepare: Some(prepare), ..self }
    }

    /// Whether the same arguments always give the same result, and nothing else happens.
    pub(crate) fn is_pure(&self) -> bool {
        self.is_pure
    }

    /// `literals` has an entry for each argument, with its text if it is a string literal.
    pub(crate) fn prepare(&self, literals: &[Option<&str>]) -> Outcome<Option<Prepared>> {
        self.prepare.map_or(Ok(None), |prepare| prepare(self, literals))
    }

    pub(crate) fn call(&self, arguments: &Arguments<'_>) -> Outcome {
        if self.is_collated && arguments.has(self.min) {
            check_collation(arguments, self.min).map_err(|error| error.about(self.name))?;
        }
        // What a query raises keeps its own words.
        (self.run)(arguments)
            .map_err(|error| if self.name == "error" && is_strict(arguments) { error } else { error.about(self.name) })
    }
}

pub(crate) fn find(namespace: &str, local: &str, dialect: Dialect) -> Option<&'static Function> {
    let standard = [
        dates::FUNCTIONS,
        names::FUNCTIONS,
        nodes::FUNCTIONS,
        numbers::FUNCTIONS,
        patterns::FUNCTIONS,
        sequences::FUNCTIONS,
        strings::FUNCTIONS,
        uris::FUNCTIONS,
        basic::FUNCTIONS,
    ];
    let named = |table: &'static [Function]| table.iter().find(|function| function.name == local);
    match (namespace, dialect) {
        (FUNCTIONS_NAMESPACE, Dialect::XPath1) => named(basic::FUNCTIONS),
        (FUNCTIONS_NAMESPACE, Dialect::XPath2Compatible) if let Some(found) = named(strings::COMPATIBLE) => Some(found),
        (FUNCTIONS_NAMESPACE, _) => standard.into_iter().find_map(named),
        (BEA_NAMESPACE, _) if !dialect.is_1() => service_bus::find(local),
        _ => None,
    }
}

pub(crate) fn is_codepoint_collation(uri: &str, base: Option<&str>) -> bool {
    uri == CODEPOINT_COLLATION
        || base.and_then(|base| uris::resolve(uri, base)).is_some_and(|uri| uri == CODEPOINT_COLLATION)
}

fn check_collation(arguments: &Arguments<'_>, index: usize) -> Outcome<()> {
    let uri = arguments.required_string(index)?;
    if is_codepoint_collation(&uri, arguments.base_uri) {
        return Ok(());
    }
    Err(EvalError::new(
        "FOCH0002",
        format!("the collation `{}` is unknown; strings compare by code point", excerpt(&uri)),
    ))
}

/// Whether a wrong type is an error, where the other dialects convert.
fn is_strict(arguments: &Arguments<'_>) -> bool {
    !arguments.dialect.is_lenient()
}

/// The places, counted from 0, that the second and third arguments choose by a position and a length.
fn window(arguments: &Arguments<'_>) -> Outcome<Range<usize>> {
    let start = round(arguments.double(1)?);
    let end = if arguments.has(2) { start + round(arguments.double(2)?) } else { f64::INFINITY };
    // These casts saturate.
    Ok(if start < end { (start - 1.0) as usize..(end - 1.0) as usize } else { 0..0 })
}
