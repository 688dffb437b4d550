//! What every check shares: the process, its definitions, name resolution that reports, and bounded reporting.

use std::collections::{BTreeMap, HashSet};

use baton_model::{
    diagnostic::{Diagnostics, Severity, nearest},
    wsdl::{DataType, Definitions, ns},
};
use baton_xml::{Node, QName, SourceNode};

use crate::bpel::{
    dialect::Support,
    document::{Edition, Kind, ProcessDocument, is_bpel_namespace},
    earlier,
};

/// How many errors, and how many warnings, one process gets.
const MOST_REPORTS: usize = 1000;
/// How many spellings are suggested. Each costs a pass over all the names of its kind.
const MOST_HINTS: usize = 100;

pub(super) struct Context<'a> {
    pub process: &'a ProcessDocument,
    pub definitions: &'a Definitions,
    diagnostics: &'a mut Diagnostics,
    /// The variables that some `onEvent` declares.
    event_variables: HashSet<String>,
    errors: usize,
    warnings: usize,
    hints: usize,
}

impl<'a> Context<'a> {
    pub fn new(process: &'a ProcessDocument, definitions: &'a Definitions, diagnostics: &'a mut Diagnostics) -> Self {
        let events = process.constructs().iter().filter(|node| node.local_name() == "onEvent");
        let event_variables = events.flat_map(event_variables).map(|(_, name)| name).collect();
        Self { process, definitions, diagnostics, event_variables, errors: 0, warnings: 0, hints: 0 }
    }

    /// The process's elements that have one of these names, in document order.
    pub fn all(&self, names: &'a [&'a str]) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.process.constructs().iter().filter(move |node| names.contains(&node.local_name()))
    }

    pub fn error(&mut self, node: &Node, code: &'static str, message: impl Into<String>) {
        self.report(Severity::Error, &self.process.origin(node), code, message);
    }

    pub fn warning(&mut self, node: &Node, code: &'static str, message: impl Into<String>) {
        self.report(Severity::Warning, &self.process.origin(node), code, message);
    }

    /// Reports on an element of any file.
    pub fn report(&mut self, severity: Severity, at: &SourceNode, code: &'static str, message: impl Into<String>) {
        let severity = match severity {
            Severity::Error if let Some(eased) = self.process.dialect.severity(code, &at.node) => eased,
            Severity::Error => return,
            Severity::Warning => severity,
        };
        let severity = match (self.process.edition, severity) {
            (Edition::Bpel4ws, _) if let Some(eased) = earlier::severity(code, severity) => eased,
            (Edition::Bpel4ws, _) => return,
            _ => severity,
        };
        let count = if severity == Severity::Error { &mut self.errors } else { &mut self.warnings };
        *count += 1;
        let (code, message) = match *count {
            ..=MOST_REPORTS => (code, message.into()),
            count if count == MOST_REPORTS + 1 => {
                ("tooManyDiagnostics", format!("only the first {MOST_REPORTS} are listed; fix those and check again"))
            }
            _ => return,
        };
        self.diagnostics.add(severity, &at.file, at.node.position(), code, message);
    }

    /// Whether the dialect has an opinion on an attribute or element. A refusal is reported.
    pub fn is_vendors(&mut self, node: &Node) -> bool {
        let name = if node.is_element() {
            format!("<{}>", node.qualified_name())
        } else {
            format!("`{}`", node.qualified_name())
        };
        self.settles(node, self.process.dialect.extension(node), &name)
    }

    /// Whether that is the last word on `what`. A refusal is reported.
    pub fn settles(&mut self, at: &Node, support: Support, what: &str) -> bool {
        if let Support::Refused(instead) = &support {
            self.error(at, "vendorExtension", format!("{what} is not supported; {instead}"));
        }
        support != Support::Foreign
    }

    /// The way out for an unknown name: its likely spelling, or else `otherwise`.
    pub fn advice<'n>(&mut self, word: &str, known: impl IntoIterator<Item = &'n str>, otherwise: &str) -> String {
        self.hints += 1;
        let spelling = (self.hints <= MOST_HINTS).then(|| nearest(word, known)).flatten();
        spelling.map_or_else(|| otherwise.to_owned(), |spelling| format!("did you mean `{spelling}`?"))
    }

    /// The declaration of `name` as seen from `at`. If there is none, that is reported under `code`.
    pub fn declaration(&mut self, at: &Node, kind: Kind, name: &str, code: &'static str) -> Option<&'a Node> {
        let process = self.process;
        let found = process.resolve(at, kind, name);
        if found.is_none() {
            let holder = if kind == Kind::Link { "flow" } else { "scope or the process" };
            let otherwise = format!("declare it in the <{}> of an enclosing {holder}", kind.wrapper());
            let advice = self.advice(name, process.visible_names(at, kind), &otherwise);
            self.error(at, code, format!("the {} `{name}` is not declared here; {advice}", kind.noun()));
        }
        found
    }

    /// The type of a variable. One that is not declared is reported.
    pub fn variable(&mut self, at: &Node, name: &str) -> Option<DataType> {
        if self.event_variables.contains(name) && self.process.resolve(at, Kind::Variable, name).is_none() {
            let message = format!(
                "the variable `{name}` belongs to an <onEvent> and exists only in its scope; copy it to an outer variable"
            );
            self.error(at, "SA00095", message);
            return None;
        }
        let declaration = self.declaration(at, Kind::Variable, name, "undeclaredVariable")?;
        self.process.variable_type(declaration, self.definitions)
    }

    /// A definition from WSDL or XML Schema. If there is none, that is reported.
    pub fn defined<T>(&mut self, at: &Node, noun: &str, name: &QName, table: &'a BTreeMap<QName, T>) -> Option<&'a T> {
        let found = table.get(name);
        if found.is_none() {
            let siblings = table.keys().filter(|known| known.namespace == name.namespace).map(|known| &*known.local);
            let advice = self.advice(&name.local, siblings, "check its prefix, or import the file that defines it");
            self.error(at, "SA00010", format!("no imported file defines the {noun} `{name}`; {advice}"));
        }
        found
    }

    /// Reports a message type, element or type that nothing defines.
    pub fn require_type(&mut self, at: &Node, data: &DataType) {
        let Definitions { messages, schemas, .. } = self.definitions;
        match data {
            _ if self.is_defined(data) => {}
            DataType::Message(name) => _ = self.defined(at, "message", name, messages),
            DataType::Element(name) => _ = self.defined(at, "element", name, &schemas.elements),
            DataType::Type(name) => _ = self.defined(at, "type", name, &schemas.types),
        }
    }

    pub fn is_defined(&self, data: &DataType) -> bool {
        let Definitions { messages, schemas, .. } = self.definitions;
        match data {
            DataType::Message(name) => messages.contains_key(name),
            DataType::Element(name) => schemas.elements.contains_key(name) || needs_no_import(name),
            DataType::Type(name) => schemas.has_type(name) || needs_no_import(name),
        }
    }

    /// Checks that a property is defined, and can be read from a variable of the given type.
    pub fn require_property(&mut self, at: &Node, property: &QName, variable: Option<DataType>) {
        if let (Some(_), Some(data)) = (self.defined(at, "property", property, &self.definitions.properties), variable)
        {
            self.require_alias(at, property, &data, "SA00021");
        }
    }

    /// Checks that a property can be read from data of the given type, and says whether it can.
    pub fn require_alias(&mut self, at: &Node, property: &QName, subject: &DataType, code: &'static str) -> bool {
        let Some(alias) = self.definitions.alias(property, subject) else {
            // A dialect may have aliases that apply to every type.
            let mut general = self
                .definitions
                .aliases
                .iter()
                .filter(|it| it.subject.is_none() && it.property.as_ref() == Some(property));
            if general.any(|it| self.process.dialect.severity("SA00020", &it.origin.node).is_none()) {
                return true;
            }
            let message = format!(
                "no alias says where the property `{property}` is in the {subject}; add a <propertyAlias> to an imported WSDL"
            );
            self.error(at, code, message);
            return false;
        };
        if let (DataType::Message(name), Some(part)) = (subject, &alias.part)
            && self.definitions.messages.get(name).is_some_and(|message| message.part(part).is_none())
        {
            let message = format!("the alias names the part `{part}`, which `{name}` does not have; correct it");
            self.report(Severity::Error, &alias.origin, code, message);
            return false;
        }
        true
    }

    /// What a part of a variable holds. A part that the variable does not have is reported.
    pub fn part(&mut self, at: &Node, variable: &str, data: &DataType, part: &str) -> Option<DataType> {
        let DataType::Message(name) = data else {
            let message =
                format!("`{variable}` is of the {data}, and only messages have parts; remove the part `{part}`");
            self.error(at, "SA00034", message);
            return None;
        };
        self.message_part(at, name, part, "unknownPart")
    }

    /// What a part of a message holds. A part that the message does not have is reported under `code`.
    pub fn message_part(&mut self, at: &Node, message: &QName, part: &str, code: &'static str) -> Option<DataType> {
        let definition = self.definitions.messages.get(message)?;
        let found = definition.part(part);
        if found.is_none() {
            let known = definition.parts.iter().map(|part| part.name.as_str());
            let advice = self.advice(part, known, "use a part that its WSDL lists");
            self.error(at, code, format!("the message `{message}` has no part `{part}`; {advice}"));
        }
        found?.content.clone()
    }
}

/// The variables that an `onEvent` declares, each with the element that names it.
pub(super) fn event_variables(event: &Node) -> Vec<(Node, String)> {
    let parts = event.listed("fromParts").map(|part| (part, "toVariable"));
    let namers = parts.chain([(event.clone(), "variable")]);
    namers.filter_map(|(node, attribute)| Some((node.clone(), node.token(attribute)?.to_owned()))).collect()
}

/// An element as a message names it: its tag and, if it has one, its name.
pub(super) fn label(node: &Node) -> String {
    match node.token("name") {
        Some(name) => format!("<{}> `{name:.80}`", node.local_name()),
        None => format!("<{}>", node.local_name()),
    }
}

/// Names from SOAP and WS-Addressing are taken on trust. A name in the namespace of XML Schema or WS-BPEL is more
/// likely a misspelling, or lacks its prefix.
fn needs_no_import(name: &QName) -> bool {
    let is_suspect = &*name.namespace == ns::XSD || is_bpel_namespace(&name.namespace);
    ns::is_well_known(&name.namespace) && (!is_suspect || &*name.local == "service-ref")
}
