//! The vendor's operations of an `assign`, and its message properties, with a standard `from` and `to` in each.

use baton_xml::{Node, QName, is_ncname};

use super::Writer;
use crate::bpel::{
    document::is_bpel_namespace,
    vendors::oracle::names::{BPELX, NOTE, is_yes, written},
};

pub const OPERATIONS: [&str; 6] = ["append", "copyList", "insertAfter", "insertBefore", "remove", "rename"];

/// JDeveloper writes these in either namespace.
pub fn child(element: &Node, name: &str) -> Option<Node> {
    element.elements().find(|it| it.local_name() == name && is_syntax(it))
}

/// The variable, if a `from` or `to` is nothing but `$variable`. JDeveloper writes that for a whole message too.
pub fn whole_variable(end: &Node) -> Option<String> {
    let is_expression = end.attributes().all(|it| it.local_name() == "expressionLanguage");
    let text = end.own_text();
    let name = text.trim().strip_prefix('$').filter(|name| is_expression && is_ncname(name) && !name.contains('.'));
    name.map(str::to_owned)
}

fn is_syntax(element: &Node) -> bool {
    element.namespace() == BPELX || is_bpel_namespace(element.namespace())
}

impl Writer<'_> {
    pub(super) fn operation(&mut self, operation: &Node) {
        self.start("copy", operation);
        self.note("operation", operation.local_name());
        for name in ["ignoreMissingFromData", "keepSrcElementName", "insertMissingToData"] {
            if is_yes(operation, name) {
                self.set(name, "yes");
            }
        }
        for name in ["elementTo", "typeCastTo"] {
            written(operation, name).inspect(|value| self.note(name, &value.own_text()));
        }
        if let Some(from) = child(operation, "from") {
            self.end("from", &from);
        } else if matches!(operation.local_name(), "remove" | "rename") {
            self.start("from", operation);
            self.out.text("''").end_element();
        }
        child(operation, "to").or_else(|| child(operation, "target")).inspect(|to| self.end("to", to));
        self.out.end_element();
    }

    pub(super) fn property(&mut self, property: &Node) {
        let is_of_reply = property.parent().is_some_and(|it| it.local_name() == "reply");
        let is_sent = is_of_reply || matches!(property.local_name(), "toProperty" | "inputProperty");
        self.out.at(property).start_element(&QName::new(NOTE, if is_sent { "sends" } else { "takes" }));
        self.keep(property, &["name"]);
        self.end(if is_sent { "from" } else { "to" }, property);
        self.out.end_element();
    }

    /// A `from` or `to` that selects what `origin` does, which has the form of BPEL 1.1 or of 2.0.
    pub(super) fn end(&mut self, name: &str, origin: &Node) {
        self.start(name, origin);
        self.keep(origin, &["variable", "part", "property", "partnerLink", "endpointReference", "expressionLanguage"]);
        let literal = child(origin, "literal").map(|it| Vec::from_iter(it.children()));
        if let Some(content) = literal.or_else(|| origin.elements().find(|it| !is_syntax(it)).map(|it| vec![it])) {
            self.start("literal", origin);
            content.iter().for_each(|it| _ = self.out.copy(it));
            self.out.end_element();
        } else if let Some(query) = written(origin, "query").or_else(|| child(origin, "query")) {
            self.expression("query", &query);
        } else {
            self.out.text(&written(origin, "expression").as_ref().unwrap_or(origin).own_text());
        }
        self.out.end_element();
    }
}
