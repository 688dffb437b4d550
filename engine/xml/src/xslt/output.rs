//! `xsl:output`: how a result is written out.

use super::Output;
use super::syntax::{Compiled, words};
use crate::tree::write::write_with_cdata;
use crate::{Charset, Document, QName, SourceNode, nesting, trim};

/// What all the `xsl:output` elements of a stylesheet say together.
#[derive(Default)]
pub(super) struct Form {
    pub is_text: bool,
    /// Absent for UTF-8.
    charset: Option<Charset>,
    omits_declaration: Option<bool>,
    standalone: Option<bool>,
    public_id: Option<String>,
    system_id: Option<String>,
    cdata: Vec<QName>,
}

impl Form {
    /// A later element overrides an earlier one.
    pub fn add(&mut self, at: &SourceNode) -> Compiled<()> {
        match at.node.attribute("method").map(trim) {
            Some(method @ ("xml" | "text")) => self.is_text = method == "text",
            Some(other) => return Err(at.invalid("method", other, "xml or text")),
            None => {}
        }
        // A stylesheet that is already deployed has to load, whatever these say.
        self.add_details(at).or_else(|error| if nesting::is_lifted() { Ok(()) } else { Err(error) })
    }

    fn add_details(&mut self, at: &SourceNode) -> Compiled<()> {
        let given = |name| at.node.attribute(name);
        let flag = |name| given(name).map(|_| at.flag(name)).transpose();
        self.public_id = given("doctype-public").map(str::to_owned).or(self.public_id.take());
        self.system_id = given("doctype-system").map(str::to_owned).or(self.system_id.take());
        if let Some(label) = given("encoding") {
            let charset = Charset::named(label).map_err(|error| at.error(error))?;
            self.charset = Some(charset).filter(|charset| !charset.is_utf_8());
        }
        self.omits_declaration = flag("omit-xml-declaration")?.or(self.omits_declaration);
        self.standalone = flag("standalone")?.or(self.standalone);
        // Here alone in XSLT, a name without a prefix is in the default namespace.
        for name in words(given("cdata-section-elements").unwrap_or_default()) {
            self.cdata.push(at.node.resolve_qname(name).map_err(|error| at.error(error))?);
        }
        Ok(())
    }

    pub fn charset(&self) -> Option<&Charset> {
        self.charset.as_ref()
    }

    pub fn write(&self, output: Output) -> String {
        let (mut xml, tree) = match output {
            Output::Text(text) => return text,
            Output::Document(document) => (self.prolog(&document), document),
            Output::Fragment(fragment) => (String::new(), fragment),
        };
        write_with_cdata(&tree.node(), &self.cdata, &mut xml);
        match &self.charset {
            // With nothing to declare the charset, only ASCII is read rightly both as that and as UTF-8.
            Some(_) if self.omits_declaration == Some(true) => Charset::ascii().with_references(&xml),
            Some(charset) => charset.with_references(&xml),
            None => xml,
        }
    }

    /// A declaration that would say nothing is written only when asked for, so that a result can go into other XML.
    fn prolog(&self, document: &Document) -> String {
        let mut prolog = String::new();
        let says_something = self.charset.is_some() || self.standalone.is_some() || self.system_id.is_some();
        if self.omits_declaration.map_or(says_something, |omits| !omits) {
            prolog.extend(["<?xml version=\"1.0\" encoding=\"", self.charset().map_or("UTF-8", Charset::name), "\""]);
            prolog.extend(self.standalone.map(|yes| if yes { " standalone=\"yes\"" } else { " standalone=\"no\"" }));
            prolog.push_str("?>\n");
        }
        if let Some(system) = &self.system_id {
            let kind = self.public_id.as_deref().map_or("SYSTEM".to_owned(), |id| format!("PUBLIC {}", quoted(id)));
            let root = document.root_element();
            prolog.push_str(&format!("<!DOCTYPE {} {kind} {}>\n", root.qualified_name(), quoted(system)));
        }
        prolog
    }
}

fn quoted(id: &str) -> String {
    format!("\"{}\"", id.replace('"', "%22"))
}
