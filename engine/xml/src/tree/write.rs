//! Serialises a tree. Parsing the output gives the same tree back.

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

pub(super) fn write(node: &Node, out: &mut String) {
    write_with_cdata(node, &[], out);
}

/// The text directly in the elements that `cdata` names is written as CDATA.
pub(crate) fn write_with_cdata(node: &Node, cdata: &[QName], out: &mut String) {
    out.reserve(node.size() * 16);
    match node.kind() {
        NodeKind::Document => node.children().for_each(|child| subtree(&child, cdata, out)),
        NodeKind::Attribute | NodeKind::Namespace => out.push_str(&escape_text(node.value())),
        _ => subtree(node, cdata, out),
    }
}

fn subtree(top: &Node, cdata: &[QName], out: &mut String) {
    let tree = &*top.tree;
    let name = |index: u32, out: &mut String| {
        let record = tree.record(index);
        if !tree.prefix(record).is_empty() {
            out.extend([tree.prefix(record), ":"]);
        }
        out.push_str(&tree.name(record).local);
    };
    let mut open: Vec<u32> = Vec::new();
    let mut index = top.index;
    while index < tree.record(top.index).end {
        let record = tree.record(index);
        if record.kind == NodeKind::Element {
            out.push('<');
            name(index, out);
            let inherits = index == top.index && record.parent != 0;
            if inherits {
                top.namespaces().into_iter().for_each(|(prefix, uri)| declaration(prefix, uri, out));
            }
            for at in tree.head(index) {
                let part = tree.record(at);
                if part.kind == NodeKind::Attribute {
                    out.push(' ');
                    name(at, out);
                    out.extend(["=\"", &escape_attribute(tree.value(part)), "\""]);
                } else if !inherits {
                    declaration(&tree.name(part).local, tree.value(part), out);
                }
            }
            if tree.content(index).is_empty() {
                out.push_str("/>");
            } else {
                out.push('>');
                open.push(index);
            }
        } else if record.kind == NodeKind::Text
            && cdata.iter().any(|name| name == tree.name(tree.record(record.parent)))
        {
            // Nothing within a section can keep a CR from becoming a line feed.
            let text = tree.value(record).replace("]]>", "]]]]><![CDATA[>").replace('\r', "]]>&#13;<![CDATA[");
            out.extend(["<![CDATA[", &text, "]]>"]);
        } else {
            leaf(record.kind, &tree.name(record).local, tree.value(record), out);
        }
        index = tree.content(index).start;
        while let Some(element) = open.pop_if(|element| tree.record(*element).end == index) {
            out.push_str("</");
            name(element, out);
            out.push('>');
        }
    }
}

fn leaf(kind: NodeKind, target: &str, value: &str, out: &mut String) {
    match kind {
        NodeKind::Comment => out.extend(["<!--", value, "-->"]),
        NodeKind::ProcessingInstruction => {
            out.extend(["<?", target, if value.is_empty() { "" } else { " " }, value, "?>"])
        }
        _ => out.push_str(&escape_text(value)),
    }
}

pub(crate) fn declaration(prefix: &str, uri: &str, out: &mut String) {
    out.extend([" xmlns", if prefix.is_empty() { "" } else { ":" }, prefix, "=\"", &escape_attribute(uri), "\""]);
}
