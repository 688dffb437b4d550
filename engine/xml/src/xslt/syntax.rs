//! The elements of XSLT with the attributes that each takes, and helpers that read them.

use super::XSLT_NAMESPACE;
use crate::{Node, QName, SourceError, SourceNode, excerpt, is_space, name::split, trim, xpath::Dialect};

pub(super) type Compiled<T> = Result<T, SourceError>;

const INSTRUCTIONS: &[(&str, &str)] = &[
    ("apply-imports", ""),
    ("apply-templates", "select mode"),
    ("attribute", "name namespace"),
    ("call-template", "name"),
    ("choose", ""),
    ("comment", ""),
    ("copy", "use-attribute-sets"),
    ("copy-of", "select"),
    ("element", "name namespace use-attribute-sets"),
    ("fallback", ""),
    ("for-each", "select"),
    ("if", "test"),
    ("message", "terminate"),
    ("number", "level count from value format grouping-separator grouping-size"),
    ("processing-instruction", "name"),
    ("text", "disable-output-escaping"),
    ("value-of", "select disable-output-escaping"),
    ("variable", "name select"),
];

const OTHERS: &[(&str, &str)] = &[
    ("attribute-set", "name use-attribute-sets"),
    (
        "decimal-format",
        "name decimal-separator grouping-separator infinity minus-sign NaN percent per-mille zero-digit digit \
         pattern-separator",
    ),
    ("import", "href"),
    ("include", "href"),
    ("key", "name match use"),
    ("namespace-alias", "stylesheet-prefix result-prefix"),
    ("otherwise", ""),
    (
        "output",
        "method version encoding omit-xml-declaration standalone doctype-public doctype-system \
         cdata-section-elements indent media-type",
    ),
    ("param", "name select"),
    ("preserve-space", "elements"),
    ("sort", "select lang data-type order case-order"),
    ("strip-space", "elements"),
    ("stylesheet", "id version extension-element-prefixes exclude-result-prefixes"),
    ("template", "match name priority mode"),
    ("transform", "id version extension-element-prefixes exclude-result-prefixes"),
    ("when", "test"),
    ("with-param", "name select"),
];

pub(super) fn is_instruction(name: &QName) -> bool {
    INSTRUCTIONS.iter().any(|(local, _)| name.is(XSLT_NAMESPACE, local))
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// A setting on this element or one around it: `xsl:name` on a literal element, or `name` on the stylesheet.
fn setting<'a>(element: &'a Node, name: &str) -> Option<&'a str> {
    match (element.namespace(), element.local_name()) {
        (XSLT_NAMESPACE, "stylesheet" | "transform") => element.attribute(name),
        _ => element.attribute_ns(XSLT_NAMESPACE, name),
    }
}

impl SourceNode {
    /// The name of an XSLT element, once its attributes are checked. It is empty for any other element.
    pub(super) fn xslt_name(&self) -> Compiled<&str> {
        if self.node.namespace() != XSLT_NAMESPACE {
            return Ok("");
        }
        let name = self.node.local_name();
        let (_, allowed) =
            INSTRUCTIONS.iter().chain(OTHERS).find(|known| known.0 == name).ok_or_else(|| self.unsupported())?;
        let is_unknown = |attribute: &Node| {
            attribute.namespace().is_empty() && words(allowed).all(|known| known != attribute.local_name())
        };
        match self.node.attributes().find(is_unknown) {
            Some(unknown) => {
                Err(self.error(format!("the attribute `{}` of xsl:{name} is not supported", unknown.local_name())))
            }
            None => Ok(name),
        }
    }

    pub(super) fn unsupported(&self) -> SourceError {
        self.error(format!("<{}> is not supported", self.node.qualified_name()))
    }

    pub(super) fn misplaced(&self) -> SourceError {
        self.error(format!("<{}> is not allowed here", self.node.qualified_name()))
    }

    pub(super) fn invalid(&self, attribute: &str, value: &str, advice: &str) -> SourceError {
        self.error(format!("{attribute}=\"{}\" is not supported; use {advice}", excerpt(value)))
    }

    /// The child elements, where no text belongs.
    pub(super) fn parts(&self) -> Compiled<Vec<SourceNode>> {
        if self.node.children().any(|child| child.kind() == crate::NodeKind::Text && !trim(child.value()).is_empty()) {
            return Err(self.error(format!("text is not allowed directly in <{}>", self.node.qualified_name())));
        }
        Ok(self.node.elements().map(|child| self.at(&child)).collect())
    }

    pub(super) fn required(&self, attribute: &str) -> Compiled<&str> {
        let missing = || self.error(format!("<{}> needs the attribute `{attribute}`", self.node.qualified_name()));
        self.node.attribute(attribute).ok_or_else(missing)
    }

    pub(super) fn flag(&self, attribute: &str) -> Compiled<bool> {
        match self.node.attribute(attribute).map(trim) {
            None | Some("no") => Ok(false),
            Some("yes") => Ok(true),
            Some(other) => Err(self.invalid(attribute, other, "yes or no")),
        }
    }

    /// Resolves a name, which without a prefix is in no namespace.
    pub(super) fn qname(&self, text: &str) -> Compiled<QName> {
        match split(trim(text)) {
            Ok(("", local)) => Ok(QName::new("", local)),
            _ => self.node.resolve_qname(text).map_err(|error| self.error(error)),
        }
    }

    pub(super) fn name(&self) -> Compiled<QName> {
        self.qname(self.required("name")?)
    }

    /// The name in an attribute, or the empty name.
    pub(super) fn optional_name(&self, attribute: &str) -> Compiled<QName> {
        self.node.attribute(attribute).map_or_else(|| Ok(QName::default()), |text| self.qname(text))
    }

    /// The namespace of a prefix in a list of them, where `#default` stands for no prefix.
    pub(super) fn listed_namespace(&self, prefix: &str) -> Compiled<&str> {
        match prefix {
            "#default" => Ok(self.node.lookup_namespace("").unwrap_or_default()),
            _ => self
                .node
                .lookup_namespace(prefix)
                .ok_or_else(|| self.error(crate::QNameError::UnboundPrefix(excerpt(prefix)))),
        }
    }

    /// The namespaces that a list of prefixes names, here and around this element.
    pub(super) fn designated(&self, list: &str) -> Compiled<Vec<String>> {
        let mut namespaces = Vec::new();
        for at in self.node.lineage().map(|element| self.at(&element)) {
            for prefix in words(setting(&at.node, list).unwrap_or_default()) {
                match prefix {
                    "#all" => namespaces.extend(at.node.namespaces().into_iter().map(|(_, uri)| uri.to_owned())),
                    _ => namespaces.push(at.listed_namespace(prefix)?.to_owned()),
                }
            }
        }
        Ok(namespaces)
    }

    /// A stylesheet that declares version 2.0 or later gets the 2.0 dialect of XPath.
    pub(super) fn dialect(&self) -> Dialect {
        let version = self.node.lineage().find_map(|element| trim(setting(&element, "version")?).parse::<f64>().ok());
        if version.is_some_and(|version| version >= 2.0) { Dialect::XPath2 } else { Dialect::XPath1 }
    }
}
