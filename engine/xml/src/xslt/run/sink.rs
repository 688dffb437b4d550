//! Where instructions put what they make: into a tree, a sequence, or the text of a node.
//!
//! An element's content always goes straight into a builder, so that nothing is built twice.

use std::ops::Range;

use crate::atomic::Atomic;
use crate::xpath::eval::{Fuel, Outcome};
use crate::xpath::sequence::Collector;
use crate::xpath::{Item, Sequence};
use crate::{BuildError, Builder, Document, Node, NodeKind, QName, excerpt};

pub(super) struct Sink<'s> {
    top: Top<'s>,
    builder: Option<Box<Builder>>,
    /// How many elements are open, and the document too if it is making one.
    open: usize,
    last: Last,
    error: Option<BuildError>,
    /// For the final result, the parts of its text that are not to be escaped.
    pub unescaped: Option<Vec<Range<usize>>>,
}

/// What becomes of things outside any element.
enum Top<'s> {
    Tree,
    /// Items that will be atomized need no nodes for their text.
    Items {
        items: Collector,
        is_atomized: bool,
    },
    /// XSLT 1.0 takes the text of a tree, where comments are not seen and attributes do not belong.
    Text {
        text: String,
        separator: &'s str,
        is_1: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Nothing,
    Text,
    Atomic,
}

impl<'s> Sink<'s> {
    fn new(top: Top<'s>) -> Self {
        Self { top, builder: None, open: 0, last: Last::Nothing, error: None, unescaped: None }
    }

    pub fn for_tree() -> Self {
        Self { open: 1, ..Self::new(Top::Tree) }
    }

    pub fn for_items(is_atomized: bool) -> Self {
        Self::new(Top::Items { items: Collector::default(), is_atomized })
    }

    pub fn for_text(separator: &'s str, is_1: bool) -> Self {
        Self::new(Top::Text { text: String::new(), separator, is_1 })
    }

    pub fn into_tree(self) -> Result<Document, BuildError> {
        self.builder.unwrap_or_default().finish_fragment()
    }

    pub fn into_items(self) -> Sequence {
        if let Top::Items { items, .. } = self.top { items.finish() } else { Sequence::Empty }
    }

    pub fn into_text(self) -> String {
        if let Top::Text { text, .. } = self.top { text } else { String::new() }
    }

    /// The first thing that could not be made.
    pub fn error(&self) -> Option<&BuildError> {
        self.error.as_ref().or_else(|| self.builder.as_ref()?.error())
    }

    pub fn is_in_tree(&self) -> bool {
        self.open > 0
    }

    /// Whether even a text becomes a tree of its own here.
    pub fn makes_nodes(&self) -> bool {
        self.open == 0 && matches!(self.top, Top::Items { is_atomized: false, .. })
    }

    /// How much text may come with each item.
    pub fn separator_length(&self) -> usize {
        if let Top::Text { separator, .. } = self.top { separator.len() } else { 0 }
    }

    /// The builder of the element that is open.
    pub fn builder(&mut self) -> &mut Builder {
        self.last = Last::Nothing;
        self.builder.get_or_insert_default()
    }

    /// The builder in which to start an element.
    pub fn start_element(&mut self) -> &mut Builder {
        if self.open == 0 {
            self.separate(Last::Atomic);
        }
        self.open += 1;
        self.builder()
    }

    pub fn end_element(&mut self) {
        self.builder().end_element();
        self.open -= 1;
        if let Some(builder) = self.builder.take_if(|_| self.open == 0) {
            self.made(builder.finish_detached());
        }
    }

    fn made(&mut self, node: Result<Node, BuildError>) {
        match (node, &mut self.top) {
            (Err(error), _) => _ = self.error.get_or_insert(error),
            (Ok(node), Top::Items { items, .. }) => items.push(node.into()),
            (Ok(node), Top::Text { text, .. }) => text.push_str(&node.string_value()),
            (Ok(_), Top::Tree) => {}
        }
        self.last = Last::Atomic;
    }

    /// In the text of a node, only what comes from text nodes runs together.
    fn separate(&mut self, next: Last) {
        if let Top::Text { text, separator, .. } = &mut self.top
            && !matches!((self.last, next), (Last::Nothing, _) | (Last::Text, Last::Text))
        {
            text.push_str(separator);
        }
        self.last = next;
    }

    pub fn text(&mut self, text: &str, is_unescaped: bool) {
        if self.open == 0 {
            return self.leaf(NodeKind::Text, "", None, text);
        }
        let end = self.builder().text(text).stored_text();
        if let Some(parts) = self.unescaped.as_mut().filter(|_| is_unescaped && !text.is_empty()) {
            parts.push(end.saturating_sub(text.len())..end);
        }
    }

    /// Makes a node that has no children.
    pub fn leaf(&mut self, kind: NodeKind, prefix: &str, name: Option<&QName>, value: &str) {
        let local = name.map_or("", |name| &*name.local);
        match (&mut self.top, kind, name) {
            (_, NodeKind::Attribute, Some(name)) if self.open > 0 => {
                self.builder().attribute_prefixed(prefix, name, value);
            }
            (_, NodeKind::Namespace, _) if self.open > 0 => _ = self.builder().namespace(local, value),
            (_, NodeKind::Comment, _) if self.open > 0 => _ = self.builder().comment(value),
            (_, NodeKind::ProcessingInstruction, _) if self.open > 0 => {
                self.builder().processing_instruction(local, value);
            }
            _ if self.open > 0 => _ = self.builder().text(value),
            (Top::Text { .. }, NodeKind::Text, _) if value.is_empty() => {}
            (Top::Text { is_1: true, .. }, NodeKind::Comment | NodeKind::ProcessingInstruction, _) => {}
            (Top::Text { is_1: true, .. }, NodeKind::Attribute | NodeKind::Namespace, _) => {
                self.made(Err(BuildError::Misplaced(excerpt(local))));
            }
            (Top::Text { .. }, ..) => self.join(if kind == NodeKind::Text { Last::Text } else { Last::Atomic }, value),
            (Top::Items { items, is_atomized: true }, NodeKind::Text, _) => items.push(Atomic::untyped(value).into()),
            _ => self.made(Node::detached(kind, prefix, &name.cloned().unwrap_or_default(), value)),
        }
    }

    fn join(&mut self, next: Last, value: &str) {
        self.separate(next);
        if let Top::Text { text, .. } = &mut self.top {
            text.push_str(value);
        }
    }

    /// Adds the items themselves, which within a tree means copies of them.
    pub fn extend(&mut self, value: Sequence, fuel: &Fuel) -> Outcome<()> {
        match &mut self.top {
            Top::Items { items, .. } if self.open == 0 => items.add(value, fuel),
            _ => self.copy_all(&value, true, fuel),
        }
    }

    pub fn copy_all(&mut self, value: &Sequence, has_namespaces: bool, fuel: &Fuel) -> Outcome<()> {
        let separator = self.separator_length() / 16;
        value.each().try_for_each(|item| {
            fuel.burn(separator + 2 * item.text_weight()).map(|()| self.copy(&item, has_namespaces))
        })
    }

    pub fn copy(&mut self, item: &Item, has_namespaces: bool) {
        let copy =
            |builder: &mut Builder, node| _ = if has_namespaces { builder.copy(node) } else { builder.copy_bare(node) };
        match (item, &mut self.top) {
            (Item::Node(node), _) if self.open > 0 => copy(self.builder(), node),
            (Item::Atomic(atomic), _) if self.open > 0 => {
                let separator = if self.last == Last::Atomic { " " } else { "" };
                self.builder().text(separator).text(&atomic.text());
                self.last = Last::Atomic;
            }
            (Item::Node(node), _) if !matches!(node.kind(), NodeKind::Element | NodeKind::Document) => {
                self.leaf(node.kind(), node.prefix(), Some(node.name()), node.value());
            }
            (Item::Node(node), Top::Items { is_atomized: false, .. }) => {
                let mut builder = Builder::new();
                copy(&mut builder, node);
                let is_element = node.is_element();
                self.made(if is_element {
                    builder.finish_detached()
                } else {
                    builder.finish_fragment().map(|it| it.node())
                });
            }
            (_, Top::Items { items, .. }) => items.push(item.clone()),
            _ => self.join(Last::Atomic, &item.string()),
        }
    }
}
