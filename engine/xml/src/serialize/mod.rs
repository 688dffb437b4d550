//! Writes the result of a stylesheet or a query as text, by the parameters that `xsl:output` has.
//!
//! The text is still UTF-8. It has references for what its charset lacks, so that it can be encoded as it is.

mod html;
mod style;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use crate::tree::{MAX_BYTES, write::write_styled};
use crate::xpath::{EvalError, Item};
use crate::{BuildError, Builder, Charset, Node, NodeKind, QName, excerpt, trim};
use style::Markup;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Xml,
    Xhtml,
    Html,
    Text,
}

#[derive(Debug, Clone, Copy)]
enum Normalization {
    C,
    D,
    Kc,
    Kd,
}

/// The parameters of serialisation. The default is XML with no declaration.
#[derive(Debug, Clone, Default)]
pub struct Serializer {
    pub(crate) method: Option<Method>,
    /// Absent for UTF-8.
    charset: Option<Charset>,
    media_type: Option<String>,
    version: Option<String>,
    public_id: Option<String>,
    system_id: Option<String>,
    normalization: Option<Normalization>,
    indents: Option<bool>,
    omits_declaration: Option<bool>,
    standalone: Option<bool>,
    has_mark: Option<bool>,
    escapes_uris: Option<bool>,
    includes_content_type: Option<bool>,
    /// The elements whose text is written as CDATA.
    pub(crate) cdata: Vec<QName>,
    /// The character map.
    pub(crate) characters: BTreeMap<char, String>,
}

impl Serializer {
    /// Sets a parameter by the name of its attribute in `xsl:output`. The error says what would be right.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let invalid = |advice| format!("{name}=\"{}\" is not supported; use {advice}", excerpt(value));
        let flag = || match trim(value) {
            word @ ("yes" | "no") => Ok(Some(word == "yes")),
            _ => Err(invalid("yes or no")),
        };
        match (name, trim(value)) {
            ("method", "xml") => self.method = Some(Method::Xml),
            ("method", "xhtml") => self.method = Some(Method::Xhtml),
            ("method", "html") => self.method = Some(Method::Html),
            ("method", "text") => self.method = Some(Method::Text),
            ("method", _) => return Err(invalid("xml, xhtml, html or text")),
            ("encoding", label) => {
                let charset = Charset::named(label).map_err(|error| error.to_string())?;
                self.charset = Some(charset).filter(|charset| !charset.is_utf_8());
            }
            ("media-type", given) => {
                let essence = trim(given.split(';').next().unwrap_or_default());
                let is_plain = essence.contains('/') && essence.bytes().all(|byte| byte.is_ascii_graphic());
                self.media_type = is_plain.then(|| essence.to_owned());
            }
            ("version", version) => self.version = Some(version.to_owned()),
            ("doctype-public", _) => self.public_id = Some(value.to_owned()),
            ("doctype-system", _) => self.system_id = Some(value.to_owned()),
            ("normalization-form", "none") => self.normalization = None,
            ("normalization-form", "NFC") => self.normalization = Some(Normalization::C),
            ("normalization-form", "NFD") => self.normalization = Some(Normalization::D),
            ("normalization-form", "NFKC") => self.normalization = Some(Normalization::Kc),
            ("normalization-form", "NFKD") => self.normalization = Some(Normalization::Kd),
            ("normalization-form", _) => return Err(invalid("NFC, NFD, NFKC, NFKD or none")),
            ("indent", _) => self.indents = flag()?,
            ("omit-xml-declaration", _) => self.omits_declaration = flag()?,
            ("standalone", "omit") => self.standalone = None,
            ("standalone", _) => self.standalone = flag()?,
            ("byte-order-mark", _) => self.has_mark = flag()?,
            ("escape-uri-attributes", _) => self.escapes_uris = flag()?,
            ("include-content-type", _) => self.includes_content_type = flag()?,
            ("undeclare-prefixes", "no") => {}
            ("undeclare-prefixes", _) => return Err(invalid("no, since the result is XML 1.0")),
            _ => return Err(format!("`{}` is not a parameter of serialisation", excerpt(name))),
        }
        Ok(())
    }

    /// The `encoding`, unless it is UTF-8.
    pub fn charset(&self) -> Option<&Charset> {
        self.charset.as_ref()
    }

    /// The media type of what the `html` and `xhtml` methods write.
    pub fn page_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("text/html")
    }

    /// The method that XSLT chooses for a result when none is named.
    pub(crate) fn method_for(top: &Node) -> Method {
        let is_content = |child: &Node| child.is_element() || child.kind() == NodeKind::Text && !is_blank(child);
        match top.children().find(is_content) {
            Some(root) if root.is(html::XHTML_NAMESPACE, "html") => Method::Xhtml,
            Some(root) if root.namespace().is_empty() && root.local_name().eq_ignore_ascii_case("html") => Method::Html,
            _ => Method::Xml,
        }
    }

    /// Whether parsing what it writes might give other names or values than the tree has.
    pub(crate) fn alters_text(&self) -> bool {
        !self.characters.is_empty() || self.normalization.is_some()
    }

    /// Refuses a tree of which the character map would make more than a document may have.
    pub(crate) fn check_mapped_size(&self, top: &Node) -> Result<(), BuildError> {
        if self.characters.is_empty() {
            return Ok(());
        }
        let mapped = |node: Node| node.value().chars().filter_map(|c| self.characters.get(&c)).map(String::len).sum();
        let nodes = top.descendants().flat_map(|node| node.attributes().chain([node]));
        let bytes = nodes.filter(|node| matches!(node.kind(), NodeKind::Text | NodeKind::Attribute)).map(mapped);
        if bytes.fold(0, usize::saturating_add) > MAX_BYTES { Err(BuildError::TooLarge(MAX_BYTES)) } else { Ok(()) }
    }

    /// Writes the result of a query. Atomic values have a space between them.
    pub fn write(&self, items: &[Item]) -> Result<String, EvalError> {
        let method = self.method.unwrap_or(Method::Xml);
        if let [Item::Node(top)] = items
            && matches!(top.kind(), NodeKind::Document | NodeKind::Element)
        {
            return Ok(self.write_tree(top, method, &[]));
        }
        let (mut builder, mut separator) = (Builder::new(), "");
        for item in items {
            match item {
                Item::Node(node) if matches!(node.kind(), NodeKind::Attribute | NodeKind::Namespace) => {
                    let message = format!("`{}` cannot be written outside an element", node.qualified_name());
                    return Err(EvalError::new("SENR0001", message));
                }
                Item::Node(node) => builder.copy(node),
                Item::Atomic(atomic) => builder.text(separator).text(&atomic.text()),
            };
            separator = if item.as_node().is_some() { "" } else { " " };
        }
        let tree = builder.finish_fragment().map_err(|error| EvalError::Invalid(error.to_string()))?;
        Ok(self.write_tree(&tree.node(), method, &[]))
    }

    /// Writes a document or an element. `unescaped` has the parts of its tree's text that are written as they are.
    pub(crate) fn write_tree(&self, top: &Node, method: Method, unescaped: &[Range<usize>]) -> String {
        let mut out = String::new();
        if self.has_mark == Some(true) && self.charset.is_none() {
            out.push('\u{FEFF}');
        }
        if method == Method::Text {
            self.map_characters(&top.string_value(), &mut out, |unmapped, out| out.push_str(unmapped));
            return out;
        }
        let parts: Vec<_> = if top.is_element() { vec![top.clone()] } else { top.children().collect() };
        let has_text = parts.iter().any(|part| part.kind() == NodeKind::Text && !is_blank(part));
        let elements: Vec<_> = parts.iter().filter(|part| part.is_element()).collect();
        if let ([root], false) = (&elements[..], has_text) {
            self.prolog(root, method, &mut out);
        }
        let is_inline = |element: &&Node| method != Method::Xml && !html::is_block(element.local_name());
        let is_indented = self.indents.unwrap_or(method != Method::Xml)
            && !has_text
            && (elements.len() == 1 || !elements.iter().any(is_inline));
        // With nothing to declare the charset, only ASCII is read rightly both as that and as UTF-8.
        let is_undeclared = self.charset.is_some() && self.omits_declaration == Some(true) && method == Method::Xml;
        let ascii = is_undeclared.then(Charset::ascii);
        let mut style = Markup::new(self, method, ascii.as_ref().or(self.charset()), unescaped, is_indented, out.len());
        write_styled(top, &mut style, &mut out);
        out
    }

    /// A declaration that would say nothing is written only when asked for, so that a result can go into other XML.
    fn prolog(&self, root: &Node, method: Method, out: &mut String) {
        let says_something = self.charset.is_some() || self.standalone.is_some() || self.system_id.is_some();
        if method != Method::Html && self.omits_declaration.map_or(says_something, |omits| !omits) {
            out.extend(["<?xml version=\"1.0\" encoding=\"", self.charset().map_or("UTF-8", Charset::name), "\""]);
            out.extend(self.standalone.map(|yes| if yes { " standalone=\"yes\"" } else { " standalone=\"no\"" }));
            out.push_str("?>\n");
        }
        let quoted = |id: &str| format!(" \"{}\"", id.replace('"', "%22"));
        let identifiers = match (&self.public_id, &self.system_id) {
            (Some(public), Some(system)) => format!(" PUBLIC{}{}", quoted(public), quoted(system)),
            (None, Some(system)) => format!(" SYSTEM{}", quoted(system)),
            (Some(public), None) if method == Method::Html => format!(" PUBLIC{}", quoted(public)),
            (None, None) if method == Method::Html && matches!(self.version.as_deref(), Some("5" | "5.0")) => {
                String::new()
            }
            _ => return,
        };
        let name = if method == Method::Html { "html".into() } else { root.qualified_name() };
        out.extend(["<!DOCTYPE ", &name, &identifiers, ">\n"]);
    }

    fn normalized<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.normalization {
            None => text.into(),
            Some(Normalization::C) => text.nfc().collect(),
            Some(Normalization::D) => text.nfd().collect(),
            Some(Normalization::Kc) => text.nfkc().collect(),
            Some(Normalization::Kd) => text.nfkd().collect(),
        }
    }

    /// Writes what the character map has for each of its characters, and leaves the text between them to `write`.
    fn map_characters(&self, text: &str, out: &mut String, mut write: impl FnMut(&str, &mut String)) {
        let mut written = 0;
        if !self.characters.is_empty() {
            for (at, c) in text.char_indices() {
                let Some(instead) = self.characters.get(&c) else { continue };
                write(&self.normalized(&text[written..at]), out);
                out.push_str(instead);
                written = at + c.len_utf8();
            }
        }
        write(&self.normalized(&text[written..]), out);
    }
}

fn is_blank(text: &Node) -> bool {
    trim(text.value()).is_empty()
}
