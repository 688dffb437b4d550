//! Builds a document from events. Whatever the events, the result is well-formed and declares the namespaces
//! that it uses, or `finish` reports the first thing that made that impossible.

use std::collections::BTreeMap;

use super::{
    Document, MAX_BYTES, Node, NodeKind,
    arena::{Arena, NO_NAMESPACE, Text},
};
use crate::{
    excerpt,
    name::{self, QName, XML_NAMESPACE},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("elements nest more than {0} deep, which is the limit")]
    TooDeep(usize),
    #[error("the document is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("more than {0} namespace declarations are in scope, which is the limit")]
    TooManyNamespaces(usize),
    #[error("`{0}` is not a valid XML name")]
    InvalidName(String),
    #[error("the character U+{:04X} is not allowed in XML", u32::from(*.0))]
    InvalidCharacter(char),
    #[error("the prefix `{prefix}` cannot be bound to the namespace `{uri}`")]
    InvalidBinding { prefix: String, uri: String },
    #[error("the attribute or namespace `{0}` must follow the start of an element, before its content")]
    Misplaced(String),
    #[error("a document needs exactly one root element, and no text around it")]
    NotOneRoot,
    #[error("this edit does not apply to a node of kind {0:?}")]
    WrongKind(NodeKind),
}

/// A start tag that can still gain attributes and namespaces.
struct Tag {
    name: QName,
    prefix: Option<String>,
    namespaces: Vec<(String, String)>,
    /// Each attribute's place in the tag, preferred prefix and value.
    attributes: BTreeMap<QName, (usize, String, String)>,
}

/// Makes a document. After an error every call does nothing, and `finish` returns that error.
pub struct Builder {
    arena: Arena,
    tag: Option<Tag>,
    bytes: usize,
    error: Option<BuildError>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    pub fn new() -> Self {
        Self { arena: Arena::new(""), tag: None, bytes: 0, error: None }
    }

    /// The error that `finish` will return, if there is one so far.
    pub fn error(&self) -> Option<&BuildError> {
        self.error.as_ref()
    }

    /// Runs one event, after checking and counting the texts that it adds.
    fn step(&mut self, texts: &[&str], event: impl FnOnce(&mut Self) -> Result<(), BuildError>) -> &mut Self {
        if self.error.is_none() {
            self.bytes += texts.iter().map(|text| text.len() + 2).sum::<usize>();
            self.error = match texts.iter().find_map(|text| name::forbidden_char(text)) {
                Some((_, c)) => Some(BuildError::InvalidCharacter(c)),
                None if self.bytes > MAX_BYTES => Some(BuildError::TooLarge(MAX_BYTES)),
                None => event(self).err(),
            };
        }
        self
    }

    /// Starts an element, using a prefix in scope for its namespace if there is one.
    pub fn start_element(&mut self, name: &QName) -> &mut Self {
        self.start(name, None)
    }

    /// Starts an element with this prefix. The empty prefix makes its namespace the default.
    pub fn start_prefixed(&mut self, prefix: &str, name: &QName) -> &mut Self {
        self.start(name, Some(prefix))
    }

    fn start(&mut self, name: &QName, prefix: Option<&str>) -> &mut Self {
        self.step(&[&name.local, prefix.unwrap_or_default()], |builder| {
            builder.flush()?;
            check_name(prefix.unwrap_or_default(), &name.local)?;
            let prefix = prefix.map(str::to_owned);
            builder.tag = Some(Tag { name: name.clone(), prefix, namespaces: Vec::new(), attributes: BTreeMap::new() });
            Ok(())
        })
    }

    /// Declares a prefix on the element just started. The first declaration of a prefix stands.
    pub fn namespace(&mut self, prefix: &str, uri: &str) -> &mut Self {
        self.step(&[], |builder| {
            check_name(prefix, "xmlns")?;
            let tag = builder.tag.as_mut().ok_or_else(|| BuildError::Misplaced(excerpt(prefix)))?;
            if tag.namespaces.iter().all(|(declared, _)| declared != prefix) {
                tag.namespaces.push((prefix.to_owned(), uri.to_owned()));
            }
            Ok(())
        })
    }

    /// Sets an attribute on the element just started, replacing any of the same name.
    pub fn attribute(&mut self, name: &QName, value: &str) -> &mut Self {
        self.attribute_prefixed("", name, value)
    }

    /// As [`Builder::attribute`], with the prefix to use if it is free.
    pub fn attribute_prefixed(&mut self, prefix: &str, name: &QName, value: &str) -> &mut Self {
        self.step(&[&name.local, value], |builder| {
            check_name(prefix, &name.local)?;
            if name.is("", "xmlns") {
                return Err(BuildError::InvalidName(name.to_string()));
            }
            let tag = builder.tag.as_mut().ok_or_else(|| BuildError::Misplaced(excerpt(&name.local)))?;
            let place = tag.attributes.get(name).map_or(tag.attributes.len(), |earlier| earlier.0);
            tag.attributes.insert(name.clone(), (place, prefix.to_owned(), value.to_owned()));
            Ok(())
        })
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        if text.is_empty() {
            return self;
        }
        self.step(&[text], |builder| builder.flush().map(|()| builder.arena.text(Text::New(text), 0)))
    }

    /// Adds a comment, with a space after any hyphen that would end it early.
    pub fn comment(&mut self, text: &str) -> &mut Self {
        let text =
            line_feeds(text).replace("--", "- -").replace("--", "- -") + if text.ends_with('-') { " " } else { "" };
        self.step(&["", &text], |builder| builder.leaf(NodeKind::Comment, "", &text))
    }

    pub fn processing_instruction(&mut self, target: &str, data: &str) -> &mut Self {
        self.step(&[target, data], |builder| {
            if !name::is_ncname(target) || target.eq_ignore_ascii_case("xml") {
                return Err(BuildError::InvalidName(excerpt(target)));
            }
            let data = line_feeds(data).trim_start_matches(name::is_space).replace("?>", "? >");
            builder.leaf(NodeKind::ProcessingInstruction, target, &data)
        })
    }

    fn leaf(&mut self, kind: NodeKind, name: &str, value: &str) -> Result<(), BuildError> {
        self.flush().map(|()| self.arena.leaf(kind, NO_NAMESPACE, name, Text::New(value), 0))
    }

    /// Ends the innermost open element.
    pub fn end_element(&mut self) -> &mut Self {
        self.step(&[], |builder| builder.flush().map(|()| builder.arena.close()))
    }

    /// Copies a node and everything in it. An element keeps the namespaces that were in scope around it.
    pub fn copy(&mut self, node: &Node) -> &mut Self {
        self.copy_with(node, &mut |_, _| false)
    }

    /// Copies an element's namespaces and attributes onto the element just started, and then its children.
    pub fn copy_content(&mut self, element: &Node) -> &mut Self {
        self.copy_namespaces(element);
        for node in element.attributes().chain(element.children()) {
            self.copy(&node);
        }
        self
    }

    /// Starts a copy of an element, with the namespaces that its content may rely on.
    pub fn reopen(&mut self, element: &Node) -> &mut Self {
        self.start_prefixed(element.prefix(), element.name()).copy_namespaces(element)
    }

    fn copy_namespaces(&mut self, element: &Node) -> &mut Self {
        for (prefix, uri) in element.namespaces() {
            self.namespace(prefix, uri);
        }
        self
    }

    /// Copies `top`, offering each node to `replace` first, which says whether it has dealt with that node.
    pub(crate) fn copy_with(&mut self, top: &Node, replace: &mut dyn FnMut(&mut Self, &Node) -> bool) -> &mut Self {
        self.copy_node(top, true, replace);
        self
    }

    /// Recursion ends at the depth limit, where the builder fails.
    fn copy_node(&mut self, node: &Node, is_top: bool, replace: &mut dyn FnMut(&mut Self, &Node) -> bool) {
        if self.error.is_some() || replace(self, node) {
            return;
        }
        match node.kind() {
            NodeKind::Document => node.children().for_each(|child| self.copy_node(&child, true, replace)),
            NodeKind::Element => {
                self.start_prefixed(node.prefix(), node.name());
                if is_top {
                    self.copy_namespaces(node);
                } else {
                    node.declarations().for_each(|(prefix, uri)| _ = self.namespace(prefix, uri));
                }
                node.attributes().chain(node.children()).for_each(|part| self.copy_node(&part, false, replace));
                self.end_element();
            }
            NodeKind::Attribute => _ = self.attribute_prefixed(node.prefix(), node.name(), node.value()),
            NodeKind::Namespace => _ = self.namespace(node.local_name(), node.value()),
            NodeKind::Text => _ = self.text(node.value()),
            NodeKind::Comment => _ = self.comment(node.value()),
            NodeKind::ProcessingInstruction => _ = self.processing_instruction(node.local_name(), node.value()),
        }
    }

    /// Ends any open elements and returns the document.
    pub fn finish(self) -> Result<Document, BuildError> {
        let document = self.finish_fragment()?;
        let top = document.node();
        if top.elements().count() != 1 || top.children().any(|child| child.kind() == NodeKind::Text) {
            return Err(BuildError::NotOneRoot);
        }
        Ok(document)
    }

    /// As [`Builder::finish`], but allows text and any number of elements at the top.
    pub fn finish_fragment(mut self) -> Result<Document, BuildError> {
        self.error.take().map_or_else(|| self.flush(), Err)?;
        while self.arena.depth() > 0 {
            self.arena.close();
        }
        Ok(self.arena.finish())
    }

    /// Stores the pending start tag, with the declarations that its names need.
    fn flush(&mut self) -> Result<(), BuildError> {
        let Some(tag) = self.tag.take() else { return Ok(()) };
        self.arena.open(0)?;
        let uri = &*tag.name.namespace;
        let prefix = self.element_prefix(&tag);
        for (declared, other) in tag.namespaces.iter().filter(|(declared, other)| *declared != prefix || other == uri) {
            self.declare(declared, other)?;
        }
        let binding = self.declare(&prefix, uri)?;
        self.arena.name_element(binding, &tag.name.local);
        let mut attributes = Vec::with_capacity(tag.attributes.len());
        for (name, (place, prefix, value)) in &tag.attributes {
            attributes.push((place, self.attribute_binding(prefix, &name.namespace)?, name, value));
        }
        attributes.sort_unstable_by_key(|attribute| attribute.0);
        for (_, binding, name, value) in attributes {
            self.arena.leaf(NodeKind::Attribute, binding, &name.local, Text::New(value), 0);
        }
        self.arena.start_content();
        Ok(())
    }

    fn declare(&mut self, prefix: &str, uri: &str) -> Result<u32, BuildError> {
        let known = self.arena.tree.bindings.len();
        let binding = self.arena.declare(prefix, uri, 0)?;
        if self.arena.tree.bindings.len() > known {
            self.step(&[prefix, uri], |_| Ok(()));
        }
        self.error.take().map_or(Ok(binding), Err)
    }

    /// A prefix for the element that takes none of its declarations away, since content may depend on them.
    fn element_prefix(&self, tag: &Tag) -> String {
        let uri = &*tag.name.namespace;
        match uri {
            "" => return String::new(),
            XML_NAMESPACE => return "xml".to_owned(),
            _ => {}
        }
        let usable = |prefix: &&str| {
            !matches!(*prefix, "xml" | "xmlns") && tag.namespaces.iter().all(|(p, other)| p != prefix || other == uri)
        };
        let inherited = || {
            let default = self.arena.lookup("").filter(|&binding| self.arena.uri(binding) == uri);
            default
                .or_else(|| self.arena.prefixed_binding(uri))
                .map(|at| &*self.arena.tree.bindings[at as usize].prefix)
        };
        (tag.prefix.as_deref().filter(usable))
            .or_else(|| tag.namespaces.iter().find(|(_, other)| other == uri).map(|(prefix, _)| &**prefix))
            .or_else(|| inherited().filter(usable))
            .or(Some("").filter(usable))
            .map_or_else(|| self.fresh_prefix(&tag.namespaces), str::to_owned)
    }

    fn attribute_binding(&mut self, prefix: &str, uri: &str) -> Result<u32, BuildError> {
        if uri.is_empty() {
            return Ok(NO_NAMESPACE);
        }
        let is_free = self.arena.lookup(prefix).is_none_or(|binding| self.arena.uri(binding) == uri);
        if is_free && !matches!(prefix, "" | "xmlns") && uri != XML_NAMESPACE {
            return self.declare(prefix, uri);
        }
        self.arena.prefixed_binding(uri).map_or_else(|| self.declare(&self.fresh_prefix(&[]), uri), Ok)
    }

    fn fresh_prefix(&self, pending: &[(String, String)]) -> String {
        (1..)
            .map(|number| format!("ns{number}"))
            .find(|prefix| self.arena.lookup(prefix).is_none() && pending.iter().all(|(taken, _)| taken != prefix))
            .expect("only so many prefixes are in scope")
    }
}

/// Outside text and attributes a carriage return cannot be escaped, so a parser would read it as a line feed.
fn line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn check_name(prefix: &str, local: &str) -> Result<(), BuildError> {
    match (prefix.is_empty() || name::is_ncname(prefix), name::is_ncname(local)) {
        (true, true) => Ok(()),
        (false, _) => Err(BuildError::InvalidName(excerpt(prefix))),
        (_, false) => Err(BuildError::InvalidName(excerpt(local))),
    }
}
