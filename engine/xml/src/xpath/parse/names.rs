//! Reads names, and finds what their prefixes and variables stand for.

use std::sync::Arc;

use super::Parser;
use crate::tree::MAX_PREFIXES;
use crate::xpath::FUNCTIONS_NAMESPACE;
use crate::xpath::ast::Expr;
use crate::xpath::scan::{Parsed, Scanner};
use crate::{BuildError, QName, QNameError, XML_NAMESPACE, XSD_NAMESPACE};

/// Prefixes with their namespaces. A later one hides an earlier one, and an empty namespace takes a prefix away.
pub(crate) type Bindings = Vec<(Arc<str>, Arc<str>)>;

impl<'a> Parser<'a> {
    /// The prefix and the local part of a name without wildcards.
    pub fn lexical_name(&mut self) -> Parsed<(&'a str, &'a str)> {
        let start = self.at;
        self.at.name().filter(|&(prefix, local)| prefix != "*" && local != "*").ok_or_else(|| start.expected("a name"))
    }

    /// A name that is in no namespace unless it has a prefix.
    pub fn qname(&mut self) -> Parsed<QName> {
        let start = self.at;
        let (prefix, local) = self.lexical_name()?;
        Ok(QName::new(self.namespace(prefix, start)?, local))
    }

    /// The name of an element or a type.
    pub fn element_name(&mut self) -> Parsed<QName> {
        let start = self.at;
        let (prefix, local) = self.lexical_name()?;
        Ok(QName::new(self.element_namespace(prefix, start)?, local))
    }

    pub fn element_namespace(&self, prefix: &str, at: Scanner<'_>) -> Parsed<Arc<str>> {
        if prefix.is_empty() { Ok(self.bound("").unwrap_or_default()) } else { self.namespace(prefix, at) }
    }

    pub fn namespace(&self, prefix: &str, at: Scanner<'_>) -> Parsed<Arc<str>> {
        let known = if prefix.is_empty() { Some(Arc::default()) } else { self.bound(prefix) };
        known.or_else(|| self.is_skimming.then(|| prefix.into())).ok_or_else(|| match self.is_xquery() {
            true if prefix == "xdt" => at.coded("XPST0081", "the prefix `xdt` is from a draft of XQuery; write `xs`"),
            true => at.coded(
                "XPST0081",
                format!("the prefix `{prefix}` is not declared; add `declare namespace {prefix} = \"...\";`"),
            ),
            false => at.coded("XPST0081", QNameError::UnboundPrefix(prefix.to_owned())),
        })
    }

    pub fn bind_prefix(&mut self, prefix: &str, namespace: &Arc<str>) -> Parsed<()> {
        if self.namespaces.len() >= MAX_PREFIXES {
            return Err(self.at.coded("XPDY0130", BuildError::TooManyNamespaces(MAX_PREFIXES)));
        }
        self.namespaces.push((prefix.into(), namespace.clone()));
        Ok(())
    }

    pub fn bound(&self, prefix: &str) -> Option<Arc<str>> {
        if let Some((_, namespace)) = self.namespaces.iter().rfind(|(known, _)| &**known == prefix) {
            return Some(namespace.clone()).filter(|namespace| !namespace.is_empty());
        }
        let is_lone_2 = !self.at.dialect.is_1() && !self.is_xquery();
        let built_in = match prefix {
            "" => return None,
            "xml" => Some(XML_NAMESPACE),
            "xs" | "xsd" if is_lone_2 => Some(XSD_NAMESPACE),
            "fn" if is_lone_2 => Some(FUNCTIONS_NAMESPACE),
            _ => None,
        };
        (self.outer_namespaces)(prefix).or_else(|| built_in.map(Arc::from))
    }

    pub fn variable_name(&mut self) -> Parsed<QName> {
        self.at.expect("$")?;
        self.qname()
    }

    /// Brings a variable into scope, and gives its slot.
    pub fn declare_local(&mut self, name: QName) -> usize {
        self.locals.push((name, self.slots));
        self.slots += 1;
        self.slots - 1
    }

    pub(super) fn variable(&mut self) -> Parsed<Expr> {
        let start = self.at;
        let name = self.variable_name()?;
        if let Some((_, slot)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return Ok(Expr::Local(*slot));
        }
        match self.module.as_ref().filter(|_| !self.is_skimming).map(|module| module.variables.get(&name)) {
            Some(Some(index)) => Ok(Expr::Global(*index)),
            Some(None) => Err(start.coded("XPST0008", format!("the variable ${name} is not declared"))),
            None => Ok(Expr::Variable(name)),
        }
    }
}
