//! Changes values in the text of an XML file, so that all else in it stays on its line.

use std::collections::BTreeMap;

use baton_xml::{Document, Node, escape_attribute, escape_text};

pub struct Patch<'t> {
    text: &'t str,
    pub root: Node,
    lines: Vec<usize>,
    /// By the offset of an element: its attributes, its text, and the properties that it gains.
    elements: BTreeMap<usize, Changes>,
}

struct Changes {
    node: Node,
    attributes: BTreeMap<String, String>,
    text: Option<String>,
    properties: BTreeMap<String, String>,
}

impl<'t> Patch<'t> {
    pub fn new(text: &'t str) -> Option<Self> {
        let lines = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Some(Self { text, root: Document::parse_str(text).ok()?.root_element(), lines, elements: BTreeMap::new() })
    }

    fn offset(&self, node: &Node) -> usize {
        let position = node.position();
        let line = self.lines.get(position.line as usize - 1).copied().unwrap_or_default();
        line + self.text[line..].char_indices().nth(position.column as usize - 1).map_or(0, |(at, _)| at)
    }

    fn of(&mut self, node: &Node) -> &mut Changes {
        let fresh =
            Changes { node: node.clone(), attributes: BTreeMap::new(), text: None, properties: BTreeMap::new() };
        self.elements.entry(self.offset(node)).or_insert(fresh)
    }

    /// `change` gets the value as it is by now, and gives `None` to leave it.
    pub fn attribute(&mut self, node: &Node, name: &str, change: impl FnOnce(&str) -> Option<String>) {
        let attributes = &mut self.of(node).attributes;
        let changed = change(attributes.get(name).map(String::as_str).or(node.attribute(name)).unwrap_or_default());
        attributes.extend(changed.map(|value| (name.to_owned(), value)));
    }

    /// The same for the text of a `property` child, which is added if there is none.
    pub fn property(&mut self, owner: &Node, name: &str, change: impl FnOnce(&str) -> Option<String>) {
        let typed = owner.member("componentType");
        let mut all = [owner].into_iter().chain(&typed).flat_map(|it| it.members_named("property"));
        match all.find(|it| it.token("name") == Some(name)).filter(|it| it.elements().next().is_none()) {
            Some(property) => {
                let text = &mut self.of(&property).text;
                *text = change(&text.clone().unwrap_or_else(|| property.text())).or(text.take());
            }
            None => {
                let properties = &mut self.of(owner).properties;
                let changed = change(properties.get(name).map_or("", String::as_str));
                properties.extend(changed.map(|value| (name.to_owned(), value)));
            }
        }
    }

    /// The end of the start tag at `start`, after its `>`.
    fn tag_end(&self, start: usize) -> usize {
        let mut quote = None;
        let length = self.text[start..].find(|c| {
            match quote {
                None if c == '"' || c == '\'' => quote = Some(c),
                Some(open) if open == c => quote = None,
                _ => {}
            }
            quote.is_none() && c == '>'
        });
        length.map_or(self.text.len(), |length| start + length + 1)
    }

    pub fn finish(self) -> String {
        let (mut out, mut done) = (String::new(), 0);
        for (start, Changes { node, attributes, text, properties }) in &self.elements {
            let end = self.tag_end(*start);
            let is_empty = self.text[..end].ends_with("/>");
            let mut replace = |from: usize, to: usize, with: &str| {
                out.extend([self.text.get(done..from).unwrap_or_default(), with]);
                done = to;
            };
            for attribute in node.attributes().filter(|it| it.namespace().is_empty()) {
                let Some(value) = attributes.get(attribute.local_name()) else { continue };
                let from = self.offset(&attribute);
                let open = from + self.text[from..].find(['"', '\'']).unwrap_or_default();
                let close = open + 2 + self.text[open + 1..].find(&self.text[open..=open]).unwrap_or_default();
                replace(open, close, &format!("\"{}\"", escape_attribute(value)));
            }
            let added =
                attributes.iter().filter(|(name, _)| node.attribute(name).is_none() && baton_xml::is_ncname(name));
            let mut rest = String::from_iter(added.map(|(name, it)| format!(" {name}=\"{}\"", escape_attribute(it))));
            rest.push('>');
            let name = node.qualified_name();
            let prefix = name.strip_suffix(node.local_name()).unwrap_or_default();
            for (name, value) in properties {
                let (name, value) = (escape_attribute(name), escape_text(value));
                rest.push_str(&format!("<{prefix}property name=\"{name}\">{value}</{prefix}property>"));
            }
            rest.extend(text.as_deref().map(escape_text));
            let close = format!("</{name}");
            let until = match text {
                Some(_) if !is_empty => end + self.text[end..].find(&close).unwrap_or_default(),
                _ => end,
            };
            rest.extend(is_empty.then(|| close + ">"));
            replace(end - if is_empty { 2 } else { 1 }, until, &rest);
        }
        out + &self.text[done..]
    }
}
