//! Writing the elements of a scenario file.

use std::fmt;

use baton_xml::{Node, escape_attribute};

#[derive(Clone)]
pub struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// Markup that is written as it is.
    Verbatim(String),
    Children(Vec<Element>),
}

impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), attributes: Vec::new(), content: Content::Children(Vec::new()) }
    }

    pub fn of(node: &Node) -> Self {
        let attributes = node.attributes().filter(|attribute| attribute.namespace().is_empty());
        let attributes = attributes.map(|attribute| (attribute.local_name().to_owned(), attribute.value().to_owned()));
        let content = Content::Verbatim(node.children().map(|child| child.to_xml()).collect());
        Self { attributes: attributes.collect(), content, ..Self::new(node.local_name()) }
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        self.with_some(name, Some(value))
    }

    /// `None` removes the attribute.
    pub fn with_some(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.attributes.retain(|(known, _)| known != name);
        self.attributes.extend(value.map(|value| (name.to_owned(), value.to_string())));
        self
    }

    pub fn with_markup(self, markup: impl Into<String>) -> Self {
        Self { content: Content::Verbatim(markup.into()), ..self }
    }

    pub fn with_children(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { content: Content::Children(children.into_iter().collect()), ..self }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}<{}", "", self.name)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{}\"", escape_attribute(value))?;
        }
        match &self.content {
            Content::Verbatim(markup) if !markup.is_empty() => writeln!(f, ">{markup}</{}>", self.name),
            Content::Children(children) if !children.is_empty() => {
                writeln!(f, ">")?;
                children.iter().try_for_each(|child| child.write(f, indent + 2))?;
                writeln!(f, "{:indent$}</{}>", "", self.name)
            }
            _ => writeln!(f, "/>"),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
