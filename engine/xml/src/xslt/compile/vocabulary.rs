//! The elements, attributes and functions of XSLT, each with the version that brought it.

use crate::xpath::{Dialect, FUNCTIONS_NAMESPACE, functions};
use crate::xslt::XSLT_NAMESPACE;
use crate::xslt::element::{Compiled, Element, setting, words};
use crate::xslt::program::Function;
use crate::{QName, SourceError, XSD_NAMESPACE, atomic, trim};

/// An element, its attributes in 1.0 if that version has it, and those that 2.0 adds.
type Entry = (&'static str, Option<&'static str>, &'static str);

const INSTRUCTIONS: &[Entry] = &[
    ("analyze-string", None, "select regex flags"),
    ("apply-imports", Some(""), ""),
    ("apply-templates", Some("select mode"), ""),
    ("attribute", Some("name namespace"), "select separator type validation"),
    ("call-template", Some("name"), ""),
    ("choose", Some(""), ""),
    ("comment", Some(""), "select"),
    ("copy", Some("use-attribute-sets"), "copy-namespaces inherit-namespaces type validation"),
    ("copy-of", Some("select"), "copy-namespaces type validation"),
    ("document", None, "type validation"),
    ("element", Some("name namespace use-attribute-sets"), "inherit-namespaces type validation"),
    ("fallback", Some(""), ""),
    ("for-each", Some("select"), ""),
    ("for-each-group", None, "select group-by group-adjacent group-starting-with group-ending-with collation"),
    ("if", Some("test"), ""),
    ("message", Some("terminate"), "select"),
    ("namespace", None, "name select"),
    ("next-match", None, ""),
    (
        "number",
        Some("level count from value format grouping-separator grouping-size"),
        "select ordinal lang letter-value",
    ),
    ("perform-sort", None, "select"),
    ("processing-instruction", Some("name"), "select"),
    ("sequence", None, "select"),
    ("text", Some("disable-output-escaping"), ""),
    ("value-of", Some("select disable-output-escaping"), "separator"),
    ("variable", Some("name select"), "as"),
];

const STYLESHEET: &str = "id version extension-element-prefixes exclude-result-prefixes";

const OTHERS: &[Entry] = &[
    ("attribute-set", Some("name use-attribute-sets"), ""),
    ("character-map", None, "name use-character-maps"),
    (
        "decimal-format",
        Some(
            "name decimal-separator grouping-separator infinity minus-sign NaN percent per-mille zero-digit digit \
             pattern-separator",
        ),
        "",
    ),
    ("function", None, "name as override"),
    ("import", Some("href"), ""),
    ("include", Some("href"), ""),
    ("key", Some("name match use"), "collation"),
    ("matching-substring", None, ""),
    ("namespace-alias", Some("stylesheet-prefix result-prefix"), ""),
    ("non-matching-substring", None, ""),
    ("otherwise", Some(""), ""),
    (
        "output",
        Some(
            "method version encoding omit-xml-declaration standalone doctype-public doctype-system \
             cdata-section-elements indent media-type",
        ),
        "name byte-order-mark escape-uri-attributes include-content-type normalization-form undeclare-prefixes \
         use-character-maps",
    ),
    ("output-character", None, "character string"),
    ("param", Some("name select"), "as required tunnel"),
    ("preserve-space", Some("elements"), ""),
    ("sort", Some("select lang data-type order case-order"), "collation stable"),
    ("strip-space", Some("elements"), ""),
    ("stylesheet", Some(STYLESHEET), "default-validation input-type-annotations"),
    ("template", Some("match name priority mode"), "as"),
    ("transform", Some(STYLESHEET), "default-validation input-type-annotations"),
    ("when", Some("test"), ""),
    ("with-param", Some("name select"), "as tunnel"),
];

/// What any element may have in 2.0.
pub(super) const STANDARD_ATTRIBUTES: &str =
    "version exclude-result-prefixes extension-element-prefixes xpath-default-namespace default-collation use-when";

/// What a literal result element may have in the XSLT namespace.
const LITERAL: Entry = (
    "",
    Some("version use-attribute-sets exclude-result-prefixes extension-element-prefixes"),
    "inherit-namespaces type validation",
);

/// Each function with the least and the most arguments that it takes in 2.0, and the most in 1.0 if that has it.
const FUNCTIONS: [(&str, Function, usize, usize, Option<usize>); 14] = [
    ("current", Function::Current, 0, 0, Some(0)),
    ("current-group", Function::CurrentGroup, 0, 0, None),
    ("current-grouping-key", Function::CurrentGroupingKey, 0, 0, None),
    ("doc", Function::Document, 1, 1, None),
    ("doc-available", Function::DocumentAvailable, 1, 1, None),
    ("document", Function::Document, 1, 1, Some(1)),
    ("element-available", Function::ElementAvailable, 1, 1, Some(1)),
    ("format-number", Function::FormatNumber, 2, 3, Some(3)),
    ("function-available", Function::FunctionAvailable, 1, 2, Some(1)),
    ("generate-id", Function::GenerateId, 0, 1, Some(1)),
    ("key", Function::Key, 2, 3, Some(2)),
    ("regex-group", Function::RegexGroup, 1, 1, None),
    ("system-property", Function::SystemProperty, 1, 1, Some(1)),
    ("type-available", Function::TypeAvailable, 1, 1, None),
];

/// Functions that would read what is not deployed.
pub(super) const READERS: [&str; 5] =
    ["collection", "unparsed-text", "unparsed-text-available", "unparsed-entity-uri", "unparsed-entity-public-id"];

pub(super) fn is_standard(function: &QName) -> bool {
    matches!(&*function.namespace, "" | FUNCTIONS_NAMESPACE)
}

impl Element {
    /// The name of an XSLT element, once its attributes are checked. It is empty for any other element.
    pub(super) fn xslt_name(&self) -> Compiled<&str> {
        if self.node.namespace() != XSLT_NAMESPACE {
            return Ok("");
        }
        let name = self.node.local_name();
        let entry = match INSTRUCTIONS.iter().chain(OTHERS).find(|known| known.0 == name) {
            Some((_, None, _)) if !self.allows_2() => return Err(self.needs_2(&format!("<xsl:{name}>"))),
            Some(entry) => entry,
            None if name == "import-schema" => return Err(self.needs_schemas("XTSE1650", "<xsl:import-schema>")),
            None if name == "result-document" => {
                return Err(self.error("<xsl:result-document> is not supported, since a stylesheet has one result"));
            }
            None => return Err(self.unsupported()),
        };
        self.check_attributes(entry, "").map(|()| name)
    }

    pub(super) fn check_literal(&self) -> Compiled<()> {
        self.check_attributes(&LITERAL, XSLT_NAMESPACE)
    }

    fn check_attributes(&self, &(element, in_1, in_2): &Entry, namespace: &str) -> Compiled<()> {
        for attribute in self.node.attributes().filter(|attribute| attribute.namespace() == namespace) {
            let (name, value) = (attribute.local_name(), trim(attribute.value()));
            let is_in = |names| words(names).any(|known| known == name);
            let described = || match element {
                "" => format!("the attribute xsl:{name}"),
                _ => format!("the attribute `{name}` of xsl:{element}"),
            };
            match name {
                _ if in_1.is_some_and(is_in) => {}
                _ if !is_in(in_2) && !is_in(STANDARD_ATTRIBUTES) => {
                    let code = if element.is_empty() { "XTSE0805" } else { "XTSE0090" };
                    return Err(self.coded(code, format!("{} is not supported", described())));
                }
                _ if !self.allows_2() => return Err(self.needs_2(&described())),
                "validation" | "default-validation" if matches!(value, "strip" | "preserve") => {}
                "type" | "validation" | "default-validation" => {
                    return Err(self.needs_schemas("XTSE1660", &described()));
                }
                "default-collation" => self.check_collation("XTSE0125", name, value)?,
                _ => {}
            }
        }
        let is_number = setting(&self.node, "version").is_none_or(|version| trim(version).parse::<f64>().is_ok());
        self.require(is_number, "XTSE0110", || "the version must be a number, such as 2.0".to_owned())
    }

    fn needs_2(&self, what: &str) -> SourceError {
        self.error(format!("{what} is not supported in XSLT 1.0; give the stylesheet version=\"2.0\""))
    }

    fn needs_schemas(&self, code: &str, what: &str) -> SourceError {
        self.coded(code, format!("{what} is not supported, since it needs schema awareness; validate in the process"))
    }

    pub(in crate::xslt) fn has_instruction(&self, name: &QName) -> bool {
        INSTRUCTIONS
            .iter()
            .any(|(local, in_1, _)| name.is(XSLT_NAMESPACE, local) && (in_1.is_some() || self.allows_2()))
    }

    /// The names of the functions that the parser leaves to the stylesheet.
    pub(super) fn function_names(&self) -> Vec<&'static str> {
        let known = FUNCTIONS.iter().filter(|row| row.4.is_some() || self.allows_2()).map(|row| row.0);
        known.chain(READERS.into_iter().filter(|_| self.allows_2())).collect()
    }

    /// A function of XSLT, with the numbers of arguments that it takes here.
    pub(super) fn function(&self, name: &QName) -> Option<(Function, std::ops::RangeInclusive<usize>)> {
        // These are the names that EXSLT, Xalan and MSXML give it.
        if name.is("http://exslt.org/common", "node-set")
            || name.is("http://xml.apache.org/xalan", "nodeset")
            || name.is("urn:schemas-microsoft-com:xslt", "node-set")
        {
            return Some((Function::NodeSet, 1..=1));
        }
        let &(_, function, min, max, max_in_1) =
            FUNCTIONS.iter().find(|row| is_standard(name) && row.0 == &*name.local)?;
        Some((function, min..=if self.allows_2() { max } else { max_in_1? }))
    }

    /// Whether XSLT or XPath has the function here, with that many arguments if a number is given.
    pub(in crate::xslt) fn has_function(&self, name: &QName, arity: Option<usize>) -> bool {
        let dialect = if self.allows_2() { Dialect::XPath2 } else { Dialect::XPath1 };
        let namespace = if is_standard(name) { FUNCTIONS_NAMESPACE } else { &name.namespace };
        let counts = match (namespace, &*name.local) {
            (FUNCTIONS_NAMESPACE, "position" | "last") => Some(0..=0),
            (FUNCTIONS_NAMESPACE, local) if READERS.contains(&local) => None,
            (XSD_NAMESPACE, local) if self.allows_2() => {
                atomic::Type::named(local).filter(|known| !known.is_abstract()).map(|_| 1..=1)
            }
            (_, local) => (self.function(name).map(|known| known.1))
                .or_else(|| functions::find(namespace, local, dialect).map(|known| known.min..=known.max)),
        };
        counts.is_some_and(|counts| arity.is_none_or(|arity| counts.contains(&arity)))
    }
}
