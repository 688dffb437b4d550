//! An element of a stylesheet, with the version that holds for it, and helpers that read its attributes.

use std::fmt::Display;
use std::ops::Deref;

use super::XSLT_NAMESPACE;
use crate::name::split;
use crate::xpath::Dialect;
use crate::xpath::functions::CODEPOINT_COLLATION;
use crate::{Node, NodeKind, QName, QNameError, SourceError, SourceNode, excerpt, is_space, nesting, trim};

pub(super) type Compiled<T> = Result<T, SourceError>;

#[derive(Clone)]
pub(super) struct Element {
    source: SourceNode,
    /// Whether the `version` that is nearest to it is 2.0 or later.
    is_2: bool,
    /// Whether it, or anything that it is part of, has such a version.
    allows_2: bool,
}

impl Deref for Element {
    type Target = SourceNode;

    fn deref(&self) -> &SourceNode {
        &self.source
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// A standard attribute: `name` on an XSLT element, and `xsl:name` on any other.
pub(super) fn setting<'a>(element: &'a Node, name: &str) -> Option<&'a str> {
    match element.namespace() {
        // That one is the version of the result.
        XSLT_NAMESPACE if name == "version" && element.local_name() == "output" => None,
        XSLT_NAMESPACE => element.attribute(name),
        _ => element.attribute_ns(XSLT_NAMESPACE, name),
    }
}

impl Element {
    /// The outermost element of a file.
    pub fn root(source: SourceNode, allows_2: bool) -> Self {
        let node = source.node.clone();
        Self { source, is_2: false, allows_2 }.child(&node)
    }

    pub fn child(&self, node: &Node) -> Self {
        let version = setting(node, "version").and_then(|version| trim(version).parse::<f64>().ok());
        let is_2 = version.map_or(self.is_2, |version| version >= 2.0);
        Self { source: self.at(node), is_2, allows_2: self.allows_2 || is_2 }
    }

    pub fn is_2(&self) -> bool {
        self.is_2
    }

    pub fn allows_2(&self) -> bool {
        self.allows_2
    }

    pub fn dialect(&self) -> Dialect {
        if self.is_2 { Dialect::XPath2 } else { Dialect::XPath1 }
    }

    /// Whether it is the XSLT element of this name.
    pub fn is(&self, name: &str) -> bool {
        self.node.is(XSLT_NAMESPACE, name)
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.node.attribute(attribute)
    }

    /// An error with its code. Version 1.0 has no codes.
    pub fn coded(&self, code: &str, message: impl Display) -> SourceError {
        if self.allows_2 { self.error(format!("{code}: {message}")) } else { self.error(message) }
    }

    /// Checks a rule that only version 2.0 has. A stylesheet that is already deployed has to load all the same.
    pub fn require(&self, holds: bool, code: &str, message: impl FnOnce() -> String) -> Compiled<()> {
        if holds || !self.is_2 || nesting::is_lifted() { Ok(()) } else { Err(self.coded(code, message())) }
    }

    pub fn unsupported(&self) -> SourceError {
        self.coded("XTSE0010", format!("<{}> is not supported", self.node.qualified_name()))
    }

    pub fn misplaced(&self) -> SourceError {
        self.coded("XTSE0010", format!("<{}> is not allowed here", self.node.qualified_name()))
    }

    pub fn invalid(&self, code: &str, attribute: &str, value: &str, advice: &str) -> SourceError {
        self.coded(code, format!("{attribute}=\"{}\" is not supported; use {advice}", excerpt(value)))
    }

    pub fn required(&self, attribute: &str) -> Compiled<&str> {
        let missing = || format!("<{}> needs the attribute `{attribute}`", self.node.qualified_name());
        self.get(attribute).ok_or_else(|| self.coded("XTSE0010", missing()))
    }

    pub fn flag(&self, attribute: &str, default: bool) -> Compiled<bool> {
        match self.get(attribute).map(trim) {
            None => Ok(default),
            Some(word @ ("yes" | "no")) => Ok(word == "yes"),
            Some(other) => Err(self.invalid("XTSE0020", attribute, other, "yes or no")),
        }
    }

    /// A standard attribute of this element, or of the nearest around it that has one.
    pub fn inherited(&self, name: &str) -> Option<String> {
        self.node.lineage().find_map(|element| setting(&element, name).map(|value| trim(value).to_owned()))
    }

    /// Resolves a name, which without a prefix is in no namespace.
    pub fn resolve(&self, text: &str) -> Result<QName, QNameError> {
        match split(trim(text)) {
            Ok(("", local)) => Ok(QName::new("", local)),
            _ => self.node.resolve_qname(text),
        }
    }

    pub fn qname(&self, text: &str) -> Compiled<QName> {
        self.resolve(text).map_err(|error| match error {
            QNameError::Malformed(_) => self.coded("XTSE0020", error),
            QNameError::UnboundPrefix(_) => self.coded("XTSE0280", error),
        })
    }

    pub fn name(&self) -> Compiled<QName> {
        self.qname(self.required("name")?)
    }

    /// The name in an attribute, or the empty name.
    pub fn optional_name(&self, attribute: &str) -> Compiled<QName> {
        self.get(attribute).map_or_else(|| Ok(QName::default()), |text| self.qname(text))
    }

    /// The prefix and name of what `xsl:element` or `xsl:attribute` makes.
    pub fn result_name(&self, kind: NodeKind, text: &str, namespace: Option<&str>) -> Compiled<(String, QName)> {
        let [malformed, unbound] =
            if kind == NodeKind::Element { ["XTDE0820", "XTDE0830"] } else { ["XTDE0850", "XTDE0860"] };
        let (prefix, local) = split(trim(text)).map_err(|error| self.coded(malformed, error))?;
        let name = match namespace {
            Some(namespace) => Ok(QName::new(namespace, local)),
            None if kind == NodeKind::Attribute => self.resolve(text),
            None => self.node.resolve_qname(text),
        };
        Ok((prefix.to_owned(), name.map_err(|error| self.coded(unbound, format!("in `{}`: {error}", excerpt(text))))?))
    }

    /// The namespace of a prefix in a list of them, where `#default` stands for no prefix.
    pub fn listed_namespace(&self, prefix: &str, code: &str) -> Compiled<&str> {
        match (prefix, self.node.lookup_namespace(prefix)) {
            ("#default", _) => Ok(self.node.lookup_namespace("").unwrap_or_default()),
            (_, found) => found.ok_or_else(|| self.coded(code, QNameError::UnboundPrefix(excerpt(prefix)))),
        }
    }

    /// The namespaces that a list of prefixes names, here and around this element.
    pub fn designated(&self, list: &str, code: &str) -> Compiled<Vec<String>> {
        let mut namespaces = Vec::new();
        for at in self.node.lineage().map(|element| self.child(&element)) {
            for prefix in words(setting(&at.node, list).unwrap_or_default()) {
                match prefix {
                    "#all" => namespaces.extend(at.node.namespaces().into_iter().map(|(_, uri)| uri.to_owned())),
                    _ => namespaces.push(at.listed_namespace(prefix, code)?.to_owned()),
                }
            }
        }
        Ok(namespaces)
    }

    pub fn check_collation(&self, code: &str, attribute: &str, uri: &str) -> Compiled<()> {
        if uri.is_empty() || words(uri).any(|one| one == CODEPOINT_COLLATION) {
            return Ok(());
        }
        Err(self.invalid(code, attribute, uri, CODEPOINT_COLLATION))
    }
}
