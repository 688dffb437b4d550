//! Rewrites Oracle's extensions as standard WS-BPEL 2.0, so that analysis checks what is in them.
//!
//! What the standard cannot say is left as a note for the compiler, in the namespace [`NOTE`]. What is not supported is
//! left as it is, for analysis to refuse.

mod activity;
mod data;
mod subprocess;

use std::collections::{BTreeSet, HashMap};

use baton_model::{bundle::Bundle, diagnostic::Diagnostics, wsdl::ns};
use baton_xml::{Node, QName, Rewriter, SourceNode};
pub use subprocess::arguments;

use super::{
    component::{Component, location, parse},
    names::{BPELX, NOTE, is_yes},
};
use crate::bpel::{dialect::Rewritten, document::is_bpel_namespace};

/// JDeveloper lets these be without an activity.
const MAY_BE_EMPTY: [&str; 10] =
    ["catch", "catchAll", "compensationHandler", "else", "elseif", "if", "onMessage", "onAlarm", "scope", "while"];

struct Writer<'a> {
    out: Rewriter,
    process: &'a SourceNode,
    diagnostics: &'a mut Diagnostics,
    /// The standalone subprocesses that are called.
    standalone: Vec<SourceNode>,
    /// The subprocesses around what is being written, the outermost first.
    called: Vec<Node>,
    calls: usize,
    /// For the innermost of them, the partner link that each of its parameters stands for.
    links: HashMap<String, String>,
}

pub fn rewrite(process: &SourceNode, bundle: &Bundle, diagnostics: &mut Diagnostics) -> Option<Rewritten> {
    let root = Some(&process.node).filter(|root| is_bpel_namespace(root.namespace()))?;
    let (component, standalone) = (Component::find(bundle, process), subprocess::standalone(process, bundle));
    let files = component.files().chain(standalone.iter().map(|it| it.file.clone())).collect();
    let (out, called, links) = (Rewriter::new(root), Vec::new(), HashMap::new());
    let mut writer = Writer { out, process, diagnostics, standalone, called, calls: 0, links };
    writer.open(root);
    root.members_named("extensions").chain(root.members_named("import")).for_each(|it| writer.node(&it));
    writer.imports(&component, bundle);
    root.children().filter(|it| !is_preamble(it)).for_each(|it| writer.node(&it));
    let written = writer.out.finish().map_err(|error| {
        diagnostics.error(&process.file, root.position(), "tooLarge", format!("with its subprocesses, {error}"));
    });
    Some(Rewritten { root: written.ok()?.root_element(), files })
}

fn is_standard(node: &Node, names: &[&str]) -> bool {
    node.is_element() && is_bpel_namespace(node.namespace()) && names.contains(&node.local_name())
}

fn is_preamble(node: &Node) -> bool {
    is_standard(node, &["extensions", "import"])
}

fn is_java_import(node: &Node) -> bool {
    is_standard(node, &["import"]) && node.token("importType").is_some_and(|kind| kind.starts_with(BPELX))
}

impl Writer<'_> {
    /// Those of its subprocesses, and the WSDL that only the descriptors name.
    fn imports(&mut self, component: &Component, bundle: &Bundle) {
        let (process, standalone) = (self.process, self.standalone.clone());
        let path = |from: &str, import: &Node| Some(bundle.resolve(from, import.token("location")?)?.0.to_owned());
        let mut known: BTreeSet<_> =
            process.node.members_named("import").filter_map(|it| path(&process.file, &it)).collect();
        for SourceNode { file, node } in &standalone {
            for import in node.elements().filter(|it| is_standard(it, &["import"]) && !is_java_import(it)) {
                let found = path(file, &import);
                if found.as_ref().is_none_or(|found| known.insert(found.clone())) {
                    self.start("import", &import);
                    self.keep(&import, &["namespace", "importType", "location"]);
                    found.inspect(|found| self.set("location", &location(&process.file, found)));
                    self.out.end_element();
                }
            }
        }
        for SourceNode { file, node } in
            component.wsdl_locations().iter().filter_map(|(from, it)| parse(bundle, from, it))
        {
            if node.is(ns::WSDL, "definitions") && known.insert(file.to_string()) {
                self.start("import", &process.node);
                self.set("namespace", node.target_namespace());
                self.set("importType", ns::WSDL);
                self.set("location", &location(&process.file, &file));
                self.out.end_element();
            }
        }
    }

    fn node(&mut self, node: &Node) {
        match (node.namespace(), node.local_name()) {
            _ if !node.is_element() => _ = self.out.at(node).copy(node),
            (BPELX, "annotation" | "inlineSubProcess") => {}
            _ if is_java_import(node) => {}
            _ if activity::is_activity(node) => self.activity(node),
            (BPELX, name) if data::OPERATIONS.contains(&name) => self.operation(node),
            (BPELX, "toProperties" | "fromProperties") => node.elements().for_each(|it| self.node(&it)),
            (BPELX, "toProperty" | "inputProperty" | "fromProperty" | "outputProperty" | "property") => {
                self.property(node);
            }
            _ if is_standard(node, &["extensionAssignOperation"])
                && node.elements().all(|it| it.namespace() == BPELX) =>
            {
                node.elements().for_each(|it| self.node(&it));
            }
            _ if is_standard(node, &["from", "to"])
                && let Some(variable) = data::whole_variable(node) =>
            {
                self.start(node.local_name(), node);
                self.set("variable", &variable);
                self.out.end_element();
            }
            (namespace, name) if !is_bpel_namespace(namespace) || matches!(name, "literal" | "documentation") => {
                self.out.at(node).copy(node);
            }
            _ => self.element(node, true),
        }
    }

    /// An element of the standard, less what has been written around it.
    fn element(&mut self, element: &Node, with_links: bool) {
        self.open(element);
        self.content(element, with_links);
        self.out.end_element();
    }

    fn content(&mut self, element: &Node, with_links: bool) {
        let mut is_lacking = MAY_BE_EMPTY.contains(&element.local_name()) && !element.elements().any(|it| may_act(&it));
        for child in element.children().filter(|child| !activity::is_rewritten(element, child)) {
            if is_standard(&child, &["elseif", "else"]) && std::mem::take(&mut is_lacking) {
                self.leaf("empty", element);
            }
            if element.local_name() == "onMessage" && activity::is_activity(&child) {
                self.after_assertions(element, &child);
            } else if with_links || !is_standard(&child, &["sources", "targets"]) {
                self.node(&child);
            }
        }
        if is_lacking {
            self.leaf("empty", element);
        }
    }

    fn open(&mut self, element: &Node) {
        self.out.at(element).reopen(element);
        self.attributes(element);
    }

    fn attributes(&mut self, element: &Node) {
        for attribute in element.attributes().filter(|it| !activity::is_rewritten(element, it)) {
            match (attribute.namespace(), attribute.local_name()) {
                (BPELX, name @ ("ignoreMissingFromData" | "keepSrcElementName" | "validate")) => {
                    self.set(name, if is_yes(element, name) { "yes" } else { "no" });
                }
                ("", "partnerLink") => self.keep(element, &["partnerLink"]),
                _ => _ = self.out.copy(&attribute),
            }
        }
    }

    /// Starts an element of the standard, in which prefixes mean what they do at `origin`.
    fn start(&mut self, name: &str, origin: &Node) {
        let root = &self.process.node;
        self.out.at(origin).start_prefixed(root.prefix(), &QName::new(root.namespace(), name));
        let holder = origin.lineage().find(Node::is_element);
        for (prefix, namespace) in holder.iter().flat_map(Node::namespaces).filter(|it| it.0 != root.prefix()) {
            self.out.namespace(prefix, namespace);
        }
    }

    fn leaf(&mut self, name: &str, origin: &Node) {
        self.start(name, origin);
        self.out.end_element();
    }

    /// An element with the text of an attribute or of another element.
    fn expression(&mut self, name: &str, written: &Node) {
        self.start(name, written);
        self.keep(written, &["expressionLanguage", "queryLanguage"]);
        self.out.text(&written.own_text()).end_element();
    }

    fn set(&mut self, attribute: &str, value: &str) {
        self.out.attribute(&QName::new("", attribute), value);
    }

    fn note(&mut self, attribute: &str, value: &str) {
        self.out.attribute(&QName::new(NOTE, attribute), value);
    }

    fn keep(&mut self, element: &Node, attributes: &[&str]) {
        for (name, value) in attributes.iter().filter_map(|name| Some((*name, element.token(name)?))) {
            let passed = self.links.get(value).filter(|_| name == "partnerLink").cloned();
            self.set(name, passed.as_deref().unwrap_or(value));
        }
    }

    fn error(&mut self, at: &Node, message: String) {
        let file = self.standalone.iter().find(|it| it.node.root() == at.root()).unwrap_or(self.process);
        self.diagnostics.error(&file.file, at.position(), "vendorExtension", message);
    }
}

/// Whether it is an activity, even one that is refused.
fn may_act(node: &Node) -> bool {
    activity::is_activity(node) || is_standard(node, &["then"])
}
