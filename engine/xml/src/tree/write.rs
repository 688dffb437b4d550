//! Writes a tree as markup. Unless a [`Style`] says otherwise, parsing the output gives the same tree back.

use std::borrow::Cow;

use super::{Node, NodeKind};
use crate::QName;

/// Escapes text for element content. A character that XML cannot carry becomes U+FFFD.
pub fn escape_text(text: &str) -> Cow<'_, str> {
    escape(text, false)
}

/// Escapes text for an attribute value in double quotes. A character that XML cannot carry becomes U+FFFD.
pub fn escape_attribute(text: &str) -> Cow<'_, str> {
    escape(text, true)
}

fn escape(text: &str, in_attribute: bool) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let mut out = String::new();
    let mut copied = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        let (replacement, length) = match byte {
            b'<' => ("&lt;", 1),
            b'>' => ("&gt;", 1),
            b'&' => ("&amp;", 1),
            b'\r' => ("&#13;", 1),
            b'"' if in_attribute => ("&quot;", 1),
            b'\n' if in_attribute => ("&#10;", 1),
            b'\t' if in_attribute => ("&#9;", 1),
            0..=8 | 11..=31 => ("\u{FFFD}", 1),
            0xEF if matches!(bytes[at + 1..], [0xBF, 0xBE | 0xBF, ..]) => ("\u{FFFD}", 3),
            _ => continue,
        };
        out.push_str(&text[copied..at]);
        out.push_str(replacement);
        copied = at + length;
    }
    if copied == 0 { text.into() } else { (out + &text[copied..]).into() }
}

/// A node that is being written. It costs less than a [`Node`].
#[derive(Clone, Copy)]
pub(crate) struct Place<'t> {
    top: &'t Node,
    index: u32,
}

impl<'t> Place<'t> {
    pub fn node(self) -> Node {
        self.top.at(self.index)
    }

    pub fn kind(self) -> NodeKind {
        self.top.tree.record(self.index).kind
    }

    pub fn name(self) -> &'t QName {
        self.top.tree.name(self.top.tree.record(self.index))
    }

    pub fn value(self) -> &'t str {
        self.top.tree.value(self.top.tree.record(self.index))
    }

    /// Where its value begins in the tree's text, as [`Builder::stored_text`](super::Builder::stored_text) counts.
    pub fn offset(self) -> usize {
        self.top.tree.record(self.index).start as usize
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.top.tree.content(self.index);
        std::iter::from_fn(move || {
            let index = rest.next()?;
            rest.start = self.top.tree.record(index).end;
            Some(Self { index, ..self })
        })
    }

    #[inline]
    fn write_name(self, out: &mut String) {
        let (tree, record) = (&*self.top.tree, self.top.tree.record(self.index));
        let prefix = tree.prefix(record);
        if !prefix.is_empty() {
            out.push_str(prefix);
            out.push(':');
        }
        out.push_str(&tree.name(record).local);
    }
}

/// The choices that are left in writing a tree. The defaults give plain XML.
pub(crate) trait Style {
    /// Comes before each node that is a child, and says whether to write it.
    fn begin(&mut self, _node: Place<'_>, _out: &mut String) -> bool {
        true
    }

    /// Writes what follows an attribute's name.
    fn attribute(&mut self, _element: Place<'_>, attribute: Place<'_>, out: &mut String) {
        out.extend(["=\"", &escape_attribute(attribute.value()), "\""]);
    }

    /// Ends a start tag, and says whether content and an end tag follow.
    fn open(&mut self, _element: Place<'_>, is_empty: bool, out: &mut String) -> bool {
        out.push_str(if is_empty { "/>" } else { ">" });
        !is_empty
    }

    /// Comes before an end tag.
    fn close(&mut self, _out: &mut String) {}

    fn leaf(&mut self, node: Place<'_>, out: &mut String) {
        leaf(node, out);
    }
}

struct Plain;

impl Style for Plain {}

pub(super) fn write(node: &Node, out: &mut String) {
    write_styled(node, &mut Plain, out);
}

pub(crate) fn write_styled(node: &Node, style: &mut impl Style, out: &mut String) {
    out.reserve(node.size() * 16);
    match node.kind() {
        NodeKind::Document => node.children().for_each(|child| subtree(&child, style, out)),
        NodeKind::Attribute | NodeKind::Namespace => out.push_str(&escape_text(node.value())),
        _ => subtree(node, style, out),
    }
}

fn subtree(top: &Node, style: &mut impl Style, out: &mut String) {
    let tree = &*top.tree;
    let mut open: Vec<u32> = Vec::new();
    let mut index = top.index;
    while index < tree.record(top.index).end {
        let (place, content) = (Place { top, index }, tree.content(index));
        index = content.end;
        match (style.begin(place, out), place.kind()) {
            (false, _) => {}
            (true, NodeKind::Element) => {
                start_tag(place, style, out);
                if style.open(place, content.is_empty(), out) {
                    open.push(place.index);
                    index = content.start;
                }
            }
            (true, _) => style.leaf(place, out),
        }
        while let Some(element) = open.pop_if(|element| tree.record(*element).end == index) {
            style.close(out);
            out.push_str("</");
            Place { top, index: element }.write_name(out);
            out.push('>');
        }
    }
}

fn start_tag(element: Place<'_>, style: &mut impl Style, out: &mut String) {
    let Place { top, index } = element;
    out.push('<');
    element.write_name(out);
    let inherits = index == top.index && top.tree.record(index).parent != 0;
    if inherits {
        top.namespaces().into_iter().for_each(|(prefix, uri)| declaration(prefix, uri, out));
    }
    for part in top.tree.head(index).map(|index| Place { top, index }) {
        if part.kind() == NodeKind::Attribute {
            out.push(' ');
            part.write_name(out);
            style.attribute(element, part, out);
        } else if !inherits && (part.name().local.is_empty() || !part.value().is_empty()) {
            // XML 1.0 cannot undeclare a prefix.
            declaration(&part.name().local, part.value(), out);
        }
    }
}

pub(crate) fn leaf(node: Place<'_>, out: &mut String) {
    let value = node.value();
    match node.kind() {
        NodeKind::Comment => out.extend(["<!--", value, "-->"]),
        NodeKind::ProcessingInstruction => {
            out.extend(["<?", &node.name().local, if value.is_empty() { "" } else { " " }, value, "?>"])
        }
        _ => out.push_str(&escape_text(value)),
    }
}

pub(crate) fn declaration(prefix: &str, uri: &str, out: &mut String) {
    out.extend([" xmlns", if prefix.is_empty() { "" } else { ":" }, prefix, "=\"", &escape_attribute(uri), "\""]);
}
