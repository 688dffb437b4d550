//! Drafts of XML bodies. Each element of a sequence appears once, and of a choice the first.

use std::sync::Arc;

use baton_xml::{Node, QName, SourceNode, escape_attribute};

use super::draft::{DEEPEST, Draft, MOST_STEPS, Slot};
use crate::{
    Value,
    bundle::Bundle,
    value::XML,
    wsdl::{DataType, Message, Part, Schema, Schemas, ns},
};

/// In the form that the process has it: its only part, or else a `<message>` of all.
pub fn of_message(schemas: &Schemas, message: &Message) -> Draft {
    let mut writer = Writer::new(schemas);
    match &message.parts[..] {
        [part] => writer.part(part, false),
        parts => writer.element(&QName::new("", "message"), |writer| {
            parts.iter().for_each(|part| writer.part(part, true));
        }),
    }
    writer.draft
}

/// Of the element `root`, or else of the first that the file declares.
pub fn of_file(sources: &Bundle, path: &str, root: Option<&QName>) -> Option<Draft> {
    let (mut schemas, mut first) = (Schemas::default(), None);
    for (file, content) in sources.files() {
        let value = Value::from_body(XML, content.clone());
        let Some(node) = value.xml().ok().map(|document| document.root_element()) else { continue };
        if node.name().is(ns::XSD, "schema") {
            let namespace = node.target_namespace().to_owned();
            if file == path {
                first = node.member("element").and_then(|one| Some(QName::new(namespace.as_str(), one.token("name")?)));
            }
            schemas.add(Schema { namespace, origin: SourceNode { file: Arc::from(file), node } });
        }
    }
    let mut writer = Writer::new(&schemas);
    writer.global(root.or(first.as_ref())?);
    Some(writer.draft)
}

struct Writer<'a> {
    schemas: &'a Schemas,
    draft: Draft,
    /// The namespace of each element that is open.
    open: Vec<String>,
    /// Where in the text the start tag of the innermost one ends, and how many values came before it.
    tag_end: (usize, usize),
    /// The definitions that are being written. One that contains itself is not entered again.
    entered: Vec<Node>,
    steps: usize,
}

impl<'a> Writer<'a> {
    fn new(schemas: &'a Schemas) -> Self {
        let draft = Draft { is_xml: true, ..Draft::default() };
        Self { schemas, draft, open: Vec::new(), tag_end: (0, 0), entered: Vec::new(), steps: 0 }
    }

    fn new_line(&mut self) {
        if !self.draft.text.is_empty() {
            self.draft.text += &format!("\n{}", "  ".repeat(self.open.len()));
        }
    }

    fn element(&mut self, name: &QName, content: impl FnOnce(&mut Self)) {
        let (namespace, local) = (name.namespace.to_string(), &name.local);
        self.new_line();
        self.draft.text += &format!("<{local}");
        if self.open.last().map_or("", String::as_str) != namespace {
            self.draft.text += &format!(" xmlns=\"{}\"", escape_attribute(&namespace));
        }
        let outer = std::mem::replace(&mut self.tag_end, (self.draft.text.len(), self.draft.values.len()));
        self.draft.text += ">";
        self.open.push(namespace);
        content(self);
        self.open.pop();
        if self.draft.text[self.tag_end.0..].contains('\n') {
            self.new_line();
        }
        self.draft.text += &format!("</{local}>");
        self.tag_end = outer;
    }

    fn part(&mut self, part: &Part, is_wrapped: bool) {
        let name = QName::new("", part.name.as_str());
        match &part.content {
            Some(DataType::Element(element)) if is_wrapped => self.element(&name, |writer| writer.global(element)),
            Some(DataType::Element(element)) => self.global(element),
            Some(other) => self.element(&name, |writer| writer.named_type(other.name())),
            None => {}
        }
    }

    fn global(&mut self, name: &QName) {
        let schemas = self.schemas;
        if let Some(found) = schemas.elements.get(name) {
            self.declared(name, &found.origin.node);
        }
    }

    fn declared(&mut self, name: &QName, declaration: &Node) {
        if self.open.len() >= 2 * DEEPEST || self.entered.contains(declaration) {
            return;
        }
        self.entered.push(declaration.clone());
        self.element(name, |writer| match (declaration.qname("type"), declaration.member("complexType")) {
            (Some(name), _) if writer.schemas.is_simple(&name) == Some(false) => writer.named_type(&name),
            (_, Some(inline)) => writer.content(&inline),
            _ => writer.text(writer.example_of(declaration)),
        });
        self.entered.pop();
    }

    fn named_type(&mut self, name: &QName) {
        let schemas = self.schemas;
        match schemas.types.get(name).filter(|found| !found.simple) {
            Some(found) => self.content(&found.origin.node),
            None if name.is(ns::XSD, "anyType") => {}
            None => self.text(self.example(Some(name), None)),
        }
    }

    /// Any part of a complex type's definition.
    fn content(&mut self, node: &Node) {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return;
        }
        let schemas = self.schemas;
        match (node.local_name(), node.qname("ref")) {
            ("element", Some(name)) => self.global(&name),
            ("element", None) => {
                let schema = node.lineage().find(|outer| outer.local_name() == "schema");
                let form = node.token("form").or_else(|| schema.as_ref()?.token("elementFormDefault"));
                let namespace = schema.as_ref().filter(|_| form == Some("qualified")).map(Node::target_namespace);
                self.declared(&QName::new(namespace.unwrap_or(""), node.token("name").unwrap_or("")), node);
            }
            ("attribute", None) if node.token("use") != Some("prohibited") => self.attribute(node),
            ("group" | "attributeGroup", Some(name)) => {
                let space = if node.local_name() == "group" { "group" } else { "attributeGroup" };
                schemas.component(space, &name).into_iter().for_each(|found| self.inside(&found.node, usize::MAX));
            }
            ("choice", _) => self.inside(node, 1),
            ("extension" | "restriction", _) => {
                let base = node.qname("base");
                let is_inherited =
                    |base: &&QName| node.local_name() == "extension" || schemas.built_in_base(base).is_some();
                base.iter().filter(is_inherited).for_each(|base| self.named_type(base));
                self.inside(node, usize::MAX);
            }
            ("complexType" | "complexContent" | "simpleContent" | "sequence" | "all", _) => {
                self.inside(node, usize::MAX);
            }
            _ => {}
        }
    }

    fn inside(&mut self, node: &Node, most: usize) {
        if self.entered.len() < 10 * DEEPEST {
            self.entered.push(node.clone());
            node.members().filter(|one| one.local_name() != "annotation").take(most).for_each(|one| self.content(&one));
            self.entered.pop();
        }
    }

    fn text(&mut self, example: String) {
        let mark = self.draft.next_mark();
        self.draft.text += &mark;
        self.draft.values.push(Slot { mark, example });
    }

    fn attribute(&mut self, declaration: &Node) {
        let (mark, name) = (self.draft.next_mark(), declaration.token("name").unwrap_or_default());
        let (written, example) = (format!(" {name}=\"{mark}\""), self.example_of(declaration));
        let (end, before) = self.tag_end;
        self.draft.text.insert_str(end, &written);
        self.draft.values.insert(before, Slot { mark, example });
        self.tag_end = (end + written.len(), before + 1);
    }

    /// For an element or an attribute of a simple type.
    fn example_of(&self, declaration: &Node) -> String {
        match declaration.token("fixed").or(declaration.token("default")) {
            Some(given) => escape_attribute(given).into_owned(),
            None => self.example(declaration.qname("type").as_ref(), declaration.member("simpleType")),
        }
    }

    fn example(&self, name: Option<&QName>, inline: Option<Node>) -> String {
        let definition = inline.or_else(|| Some(self.schemas.types.get(name?)?.origin.node.clone()));
        let restriction = definition.and_then(|definition| definition.member("restriction"));
        let facet = restriction.as_ref().and_then(|it| it.member("enumeration").or_else(|| it.member("minInclusive")));
        if let Some(value) = facet.as_ref().and_then(|facet| facet.attribute("value")) {
            return escape_attribute(value).into_owned();
        }
        let base = name.cloned().or_else(|| restriction?.qname("base"));
        let example = match base.and_then(|base| self.schemas.built_in_base(&base)).unwrap_or("string") {
            "boolean" => "false",
            "date" => "2030-01-31",
            "time" => "12:00:00",
            "dateTime" => "2030-01-31T12:00:00Z",
            "duration" => "P1D",
            "hexBinary" | "base64Binary" => "",
            "negativeInteger" | "nonPositiveInteger" => "-1",
            "decimal" | "float" | "double" | "integer" | "long" | "int" | "short" | "byte" => "1",
            other if other.ends_with("Integer") || other.starts_with("unsigned") => "1",
            _ => "text",
        };
        example.to_owned()
    }
}
