//! Edits, as WS-BPEL's `copy` defines them. Each returns a new document and leaves the old one as it was.

use super::{BuildError, Builder, Document, Node, NodeKind};

impl Node {
    /// This element as a document of its own. A root element gives its document, without a copy.
    pub fn to_document(&self) -> Result<Document, BuildError> {
        if self.kind() == NodeKind::Document || *self == self.document().root_element() {
            return Ok(self.document());
        }
        let mut builder = Builder::new();
        builder.copy(self);
        builder.finish()
    }

    /// The document with `source`, name and all, in place of this element.
    pub fn replace_element(&self, source: &Node) -> Result<Document, BuildError> {
        check_elements(self, source)?;
        self.rebuild(|builder| _ = builder.copy(source))
    }

    /// The document in which this element keeps its name, and has the attributes and children of `source`.
    pub fn replace_content(&self, source: &Node) -> Result<Document, BuildError> {
        check_elements(self, source)?;
        self.rebuild(|builder| {
            _ = builder.start_prefixed(self.prefix(), self.name()).copy_content(source).end_element()
        })
    }

    /// The document in which this element, attribute or text node holds `text`. An element keeps its attributes.
    pub fn replace_text(&self, text: &str) -> Result<Document, BuildError> {
        match self.kind() {
            NodeKind::Element => self.rebuild(|builder| {
                builder.reopen(self);
                self.attributes().for_each(|attribute| _ = builder.copy(&attribute));
                builder.text(text).end_element();
            }),
            NodeKind::Attribute => {
                self.rebuild(|builder| _ = builder.attribute_prefixed(self.prefix(), self.name(), text))
            }
            NodeKind::Text => self.rebuild(|builder| _ = builder.text(text)),
            kind => Err(BuildError::WrongKind(kind)),
        }
    }

    /// The document with whatever `replacement` builds in place of this node.
    pub fn rebuild(&self, replacement: impl FnOnce(&mut Builder)) -> Result<Document, BuildError> {
        let mut replacement = Some(replacement);
        let mut builder = Builder::new();
        builder.copy_with(&self.document().node(), &mut |builder, node| {
            replacement.take_if(|_| node == self).map(|replacement| replacement(builder)).is_some()
        });
        builder.finish()
    }
}

fn check_elements(target: &Node, source: &Node) -> Result<(), BuildError> {
    [target, source]
        .iter()
        .find(|node| !node.is_element())
        .map_or(Ok(()), |node| Err(BuildError::WrongKind(node.kind())))
}
