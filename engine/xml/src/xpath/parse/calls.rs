//! Parses a call, and finds the function that it means.

use std::sync::Arc;

use super::Parser;
use crate::xpath::ast::{Call, Expr, TypeOperator};
use crate::xpath::functions::{self, Function};
use crate::xpath::scan::{Parsed, Scanner};
use crate::xpath::types::{ItemType, SequenceType};
use crate::xpath::{Dialect, FUNCTIONS_NAMESPACE};
use crate::{QName, XSD_NAMESPACE};

/// Besides the kind tests, these are never the name of a function.
const RESERVED: [&str; 4] = ["empty-sequence", "if", "item", "typeswitch"];

/// These go through all the items that they are given.
const AGGREGATES: [&str; 7] = ["avg", "count", "distinct-values", "max", "min", "string-join", "sum"];

impl Dialect {
    /// Whether the dialect has a standard function of this name.
    pub(crate) fn has_function(self, name: &str) -> bool {
        matches!(name, "position" | "last") || functions::find(FUNCTIONS_NAMESPACE, name, self).is_some()
    }
}

impl Parser<'_> {
    pub(super) fn function_call(&mut self) -> Parsed<Expr> {
        let start = self.at;
        if !start.dialect.is_1() && RESERVED.iter().any(|word| start.sees(&[word, "("])) {
            return Err(start.expected("an expression"));
        }
        let name = self.function_name()?;
        self.at.expect("(")?;
        let mut arguments = Vec::new();
        while !self.at.eat(")") {
            if !arguments.is_empty() && !self.at.eat(",") {
                return Err(self.at.expected("`,` or `)`"));
            }
            arguments.push(self.single()?);
        }
        if self.is_skimming { Ok(Expr::EMPTY) } else { self.call(name, arguments, start) }
    }

    /// Outside a query, a name without a prefix stays in no namespace.
    pub fn function_name(&mut self) -> Parsed<QName> {
        let name = self.qname()?;
        Ok(match &self.module {
            Some(module) if name.namespace.is_empty() => QName { namespace: module.function_namespace.clone(), ..name },
            _ => name,
        })
    }

    fn call(&mut self, name: QName, mut arguments: Vec<Expr>, at: Scanner<'_>) -> Parsed<Expr> {
        match &*name.namespace {
            "" if self.host_functions.contains(&&*name.local) => return Ok(Expr::Extension(name, arguments)),
            "" if self.module.is_none() => return self.standard(&name.local, arguments, at),
            FUNCTIONS_NAMESPACE if self.host_functions.contains(&&*name.local) && !at.dialect.is_1() => {
                return Ok(Expr::Extension(QName::new("", name.local), arguments));
            }
            FUNCTIONS_NAMESPACE => return self.standard(&name.local, arguments, at),
            XSD_NAMESPACE => at.require_2(&format!("the constructor xs:{}()", name.local))?,
            _ => {}
        }
        if let Some(target) = self.named_type(&name).filter(|target| !(target.is_abstract() && at.is_strict())) {
            check_count(&target.to_string(), (1, 1), arguments.len(), at)?;
            let target = SequenceType { item: ItemType::Atomic(target), count: 0..=1, text: target.to_string().into() };
            return self.cast(arguments.remove(0), TypeOperator::CastAs, target, at);
        }
        if let Some(function) = functions::find(&name.namespace, &name.local, at.dialect) {
            return self.built_in(function, arguments, at);
        }
        if let Some(refusal) = functions::refusal(&name.namespace, &name.local).filter(|_| !at.dialect.is_1()) {
            return Err(at.coded("XPST0017", refusal));
        }
        match &mut self.module {
            _ if &*name.namespace == XSD_NAMESPACE => {
                Err(at.coded("XPST0017", format!("there is no constructor xs:{}()", name.local)))
            }
            Some(module) if module.host_namespaces.iter().any(|it| **it == *name.namespace) => {
                Ok(Expr::Extension(name, arguments))
            }
            Some(module) => Ok(Expr::Declared(module.refer_to_function(name, arguments.len(), at.offset()), arguments)),
            None => Ok(Expr::Extension(name, arguments)),
        }
    }

    pub fn standard(&self, name: &str, arguments: Vec<Expr>, at: Scanner<'_>) -> Parsed<Expr> {
        match (name, arguments.len()) {
            ("position", 0) => return Ok(Expr::Position),
            ("last", 0) => return Ok(Expr::Last),
            ("position" | "last", _) => return Err(at.coded("XPST0017", format!("{name}() takes no arguments"))),
            _ => {}
        }
        let Some(function) = functions::find(FUNCTIONS_NAMESPACE, name, at.dialect) else {
            if Dialect::XPath2.has_function(name) {
                at.require_2(&format!("the function {name}()"))?;
            }
            return Err(at.coded("XPST0017", format!("the function {name}() is not supported")));
        };
        self.built_in(function, arguments, at)
    }

    fn built_in(&self, function: &'static Function, mut arguments: Vec<Expr>, at: Scanner<'_>) -> Parsed<Expr> {
        check_count(function.name, (function.min, function.max), arguments.len(), at)?;
        if function.defaults_to_context && arguments.len() < function.max {
            let takes_text = matches!(function.name, "string-length" | "normalize-space") && !at.dialect.is_lenient();
            arguments.push(if takes_text { self.standard("string", Vec::new(), at)? } else { Expr::Context });
        }
        let prepared = match function.prepare(&Vec::from_iter(arguments.iter().map(Expr::as_string))) {
            Ok(prepared) => prepared.map(Arc::new),
            // The query may mean to catch the error.
            Err(_) if self.module.as_ref().is_some_and(|module| module.is_in_try) => None,
            Err(error) => {
                let code = error.code().unwrap_or_default().local;
                return Err(at.coded(&code, error.in_dialect(Dialect::XPath1)));
            }
        };
        let mut call = Call { function, arguments, prepared, base_uri: self.base_uri.clone() };
        if call.only_counts() {
            call.arguments = call.arguments.into_iter().map(Expr::with_rank_outside).collect();
        }
        let call = Expr::Call(Box::new(call));
        Ok(if AGGREGATES.contains(&function.name) { self.reusable(call) } else { call })
    }
}

fn check_count(name: &str, (min, max): (usize, usize), given: usize, at: Scanner<'_>) -> Parsed<()> {
    let expected = match (min, max) {
        _ if (min..=max).contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (min, usize::MAX) => format!("{min} or more arguments"),
        (min, max) if min == max => format!("{min} arguments"),
        (min, max) => format!("{min} to {max} arguments"),
    };
    Err(at.coded("XPST0017", format!("{name}() takes {expected}, but is given {given}")))
}
