//! Copies nodes into a builder. What is inside an element has been checked before, so it goes from record to record.

use super::arena::{Arena, NO_NAMESPACE, Text};
use super::storage::{Binding, Tree};
use super::{BuildError, Builder, Node, NodeKind};

impl Builder {
    /// Copies a node and everything in it. An element keeps the namespaces that were in scope around it.
    pub fn copy(&mut self, node: &Node) -> &mut Self {
        self.copy_as(node, true, true)
    }

    /// As [`Builder::copy`], with only the namespaces that names use.
    pub(crate) fn copy_bare(&mut self, node: &Node) -> &mut Self {
        self.copy_as(node, false, true)
    }

    /// `inherits` says whether an element gains the namespaces of the place to which it is copied.
    pub(crate) fn copy_as(&mut self, node: &Node, keeps_unused: bool, inherits: bool) -> &mut Self {
        match node.kind() {
            NodeKind::Document => node.children().fold(self, |own, child| own.copy_as(&child, keeps_unused, inherits)),
            NodeKind::Element => {
                self.start_prefixed(node.prefix(), node.name());
                if !inherits {
                    self.tag.spelled_out(&self.arena).is_isolated = true;
                }
                if keeps_unused {
                    self.copy_namespaces(node);
                }
                let tree = &*node.tree;
                for it in
                    tree.head(node.index).map(|index| tree.record(index)).filter(|it| it.kind == NodeKind::Attribute)
                {
                    self.attribute_prefixed(tree.prefix(it), tree.name(it), tree.value(it));
                }
                self.step(&[], |builder| {
                    builder.flush()?;
                    builder.counting(|arena| copy_content(arena, tree, node.index, keeps_unused))
                });
                self.end_element()
            }
            NodeKind::Attribute => self.attribute_prefixed(node.prefix(), node.name(), node.value()),
            NodeKind::Namespace => self.namespace(node.local_name(), node.value()),
            NodeKind::Text => self.text(node.value()),
            NodeKind::Comment => self.comment(node.value()),
            NodeKind::ProcessingInstruction => self.processing_instruction(node.local_name(), node.value()),
        }
    }

    /// Copies an element's namespaces and attributes onto the element just started, and then its children.
    pub fn copy_content(&mut self, element: &Node) -> &mut Self {
        for (prefix, uri) in element.namespaces() {
            self.namespace(prefix, uri);
        }
        element.attributes().chain(element.children()).fold(self, |own, node| own.copy(&node))
    }

    /// Starts a copy of an element, with the namespaces that its content may rely on.
    pub fn reopen(&mut self, element: &Node) -> &mut Self {
        self.start_prefixed(element.prefix(), element.name()).copy_namespaces(element)
    }

    /// Onto a tag that has none yet.
    fn copy_namespaces(&mut self, element: &Node) -> &mut Self {
        let bindings = || {
            let all = element.enclosing_declarations().map(|declaration| element.tree.binding(declaration));
            all.filter(|it| &*it.prefix != "xml")
        };
        let is_in_scope = |it: &Binding| self.arena.lookup(&it.prefix).is_some_and(|at| *self.arena.uri(at) == *it.uri);
        if self.tag.known.is_some() && bindings().all(is_in_scope) {
            return self;
        }
        self.tag.spelled_out(&self.arena);
        bindings().for_each(|it| self.tag.declare(&it.prefix, &it.uri));
        self.tag.drop_undeclarations();
        self
    }

    /// Copies `top`, offering each node to `replace` first, which says whether it has dealt with that node.
    pub(crate) fn copy_with(&mut self, top: &Node, replace: &mut dyn FnMut(&mut Self, &Node) -> bool) -> &mut Self {
        self.copy_node(top, true, replace);
        self
    }

    /// Recursion ends at the depth limit, where the builder fails.
    fn copy_node(&mut self, node: &Node, is_top: bool, replace: &mut dyn FnMut(&mut Self, &Node) -> bool) {
        if self.error().is_some() || replace(self, node) {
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
            _ => _ = self.copy(node),
        }
    }
}

/// Gives how many bytes it has added, as a builder counts them.
fn copy_content(arena: &mut Arena, from: &Tree, element: u32, keeps_unused: bool) -> Result<usize, BuildError> {
    let (content, depth, mut bytes) = (from.content(element), arena.depth(), 0);
    let bind = |arena: &mut Arena, index: u32| match from.name(from.record(index)) {
        name if name.namespace.is_empty() && from.record(index).kind == NodeKind::Attribute => Ok(NO_NAMESPACE),
        name => arena.declare(from.prefix(from.record(index)), &name.namespace, 0),
    };
    let (mut index, mut parent) = (content.start, element);
    while index < content.end {
        let record = from.record(index);
        while record.parent != parent {
            arena.close();
            parent = from.record(parent).parent;
        }
        let (local, value) = (&*from.name(record).local, from.value(record));
        bytes += local.len() + value.len() + 2;
        match record.kind {
            NodeKind::Element => {
                arena.open(0)?;
                let head = || from.head(index).map(|at| (at, from.record(at)));
                for (at, _) in head().filter(|(_, it)| it.kind == NodeKind::Namespace && keeps_unused) {
                    arena.redeclare(&from.binding(at).prefix, &from.binding(at).uri)?;
                }
                let binding = bind(arena, index)?;
                arena.name_element(binding, local);
                let attributes = || head().filter(|(_, it)| it.kind == NodeKind::Attribute);
                attributes().try_for_each(|(at, _)| bind(arena, at).map(drop))?;
                for (at, it) in attributes() {
                    let binding = bind(arena, at)?;
                    arena.leaf(it.kind, binding, &from.name(it).local, Text::New(from.value(it)), 0);
                    bytes += from.name(it).local.len() + from.value(it).len() + 4;
                }
                arena.start_content();
                (bytes, parent) = (bytes + from.prefix(record).len() + 2, index);
            }
            NodeKind::Text => arena.text(Text::New(value), 0),
            kind => arena.leaf(kind, NO_NAMESPACE, local, Text::New(value), 0),
        }
        index = from.content(index).start;
    }
    while arena.depth() > depth {
        arena.close();
    }
    Ok(bytes)
}
