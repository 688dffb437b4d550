//! A process as a tree that can be changed. Each element remembers where its author wrote it, or what led to it.

use baton_xml::{Node, QName, Rewriter};

/// The prefix of an element that has moved to another namespace. The author's prefixes keep their meaning.
const MOVED: &str = "wsbpel-2";

pub struct Element {
    /// It has the position and the prefixes of this.
    pub origin: Node,
    pub name: QName,
    /// Each with its prefix.
    attributes: Vec<(String, QName, String)>,
    /// Prefixes that only the values of new attributes use.
    prefixes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
    /// It is data, and is copied from `origin` as it is.
    pub is_data: bool,
}

impl Element {
    pub fn read(origin: &Node) -> Self {
        let mut element = Self::new(origin, origin.name().clone());
        let attribute = |it: Node| (it.prefix().to_owned(), it.name().clone(), it.value().to_owned());
        element.attributes = origin.attributes().map(attribute).collect();
        element.text = origin.own_text();
        element.children = origin.elements().map(|child| Self::read(&child)).collect();
        element
    }

    fn new(origin: &Node, name: QName) -> Self {
        let (attributes, prefixes, text, children) = Default::default();
        Self { origin: origin.clone(), name, attributes, prefixes, text, children, is_data: false }
    }

    /// A new element in the same namespace and at the same position.
    pub fn beside(&self, local: &str) -> Self {
        Self::new(&self.origin, QName::new(self.name.namespace.clone(), local))
    }

    pub fn local(&self) -> &str {
        &self.name.local
    }

    pub fn rename(&mut self, local: &str) {
        self.name.local = local.into();
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(_, known, _)| known.is("", name)).map(|(.., value)| value.trim())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.attributes.iter().position(|(_, known, _)| known.is("", name))?;
        Some(self.attributes.remove(index).2)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.take(name);
        self.attributes.push((String::new(), QName::new("", name), value.to_owned()));
    }

    pub fn set_name(&mut self, attribute: &str, value: &QName) {
        if value.namespace.is_empty() {
            self.prefixes.push(Default::default());
            return self.set(attribute, &value.local);
        }
        let prefix = format!("{MOVED}-{attribute}");
        self.set(attribute, &format!("{prefix}:{}", value.local));
        self.prefixes.push((prefix, value.namespace.to_string()));
    }

    pub fn take_attributes_of(&mut self, other: &mut Self) {
        self.attributes.append(&mut other.attributes);
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.set(name, value);
        self
    }

    pub fn saying(self, text: String) -> Self {
        Self { text, ..self }
    }

    pub fn holding(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }

    /// Removes the children that have this name, and gives them.
    pub fn extract(&mut self, name: &QName) -> Vec<Self> {
        self.children.extract_if(.., |child| child.name == *name).collect()
    }

    pub fn child(&mut self, local: &str) -> Option<&mut Self> {
        let namespace = &self.name.namespace;
        self.children.iter_mut().find(|child| child.name.is(namespace, local))
    }

    /// The root of a new document. `None` if that would pass a limit of XML.
    pub fn build(&self) -> Option<Node> {
        let mut rewriter = Rewriter::new(&self.origin);
        self.write(&mut rewriter, None);
        Some(rewriter.finish().ok()?.root_element())
    }

    fn write(&self, rewriter: &mut Rewriter, parent: Option<&Self>) {
        let (origin, builder) = (&self.origin, rewriter.at(&self.origin));
        if self.is_data {
            builder.copy(origin);
            return;
        }
        let prefix = if origin.namespace() == &*self.name.namespace { origin.prefix() } else { MOVED };
        builder.start_prefixed(prefix, &self.name);
        self.prefixes.iter().for_each(|(prefix, namespace)| _ = builder.namespace(prefix, namespace));
        let around = parent.filter(|parent| parent.prefixes.is_empty()).map(|parent| &parent.origin);
        if origin.lookup_namespace("").is_none() && around.is_some_and(|it| it.lookup_namespace("").is_some()) {
            builder.namespace("", "");
        }
        for (prefix, namespace) in origin.namespaces() {
            if around.and_then(|it| it.lookup_namespace(prefix)) != Some(namespace) {
                builder.namespace(prefix, namespace);
            }
        }
        self.attributes.iter().for_each(|(prefix, name, value)| _ = builder.attribute_prefixed(prefix, name, value));
        builder.text(&self.text);
        self.children.iter().for_each(|child| child.write(rewriter, Some(self)));
        rewriter.end_element();
    }
}
