//! The document tree. A document never changes once made, and its nodes are stored in document order: an
//! element, its namespace declarations, its attributes, then its content.

mod arena;
mod build;
mod edit;
mod node;
mod parse;
mod prolog;
pub(crate) mod write;

use std::fmt;
use std::sync::Arc;

use arena::Tree;
pub use build::{BuildError, Builder};
pub use node::{Node, NodeKind};
pub use write::{escape_attribute, escape_text};

use crate::{encoding, nesting};

/// A place in a source text. Both numbers start at 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn of(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Self { line: before.matches('\n').count() as u32 + 1, column: line.chars().count() as u32 + 1 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{position}: {message}")]
pub struct ParseError {
    pub position: Position,
    pub message: String,
}

/// Bounds on a document that is parsed or built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How deeply elements may nest.
    pub depth: usize,
    /// Roughly the size of the document as text.
    pub bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: nesting::limit(), bytes: 64 << 20 }
    }
}

impl Limits {
    /// Offsets are stored in 32 bits, and unescaped text is stored after the source.
    fn max_bytes(self) -> usize {
        self.bytes.min(1 << 30)
    }
}

/// An immutable XML document. Clones share it. Two documents are equal when they serialise alike.
#[derive(Clone)]
pub struct Document(Arc<Tree>);

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::parse_with_charset(bytes, None)
    }

    /// Parses a message whose `Content-Type` may have named a charset.
    pub fn parse_with_charset(bytes: &[u8], charset: Option<&str>) -> Result<Self, ParseError> {
        Self::parse_with_limits(bytes, charset, Limits::default())
    }

    pub fn parse_with_limits(bytes: &[u8], charset: Option<&str>, limits: Limits) -> Result<Self, ParseError> {
        parse::parse(&encoding::normalise(&encoding::decode_raw(bytes, charset)?), limits)
    }

    /// Parses text that is already decoded, whatever encoding its declaration names.
    pub fn parse_str(text: &str) -> Result<Self, ParseError> {
        parse::parse(&encoding::normalise(text), Limits::default())
    }

    /// The document node, which is the parent of the root element.
    pub fn node(&self) -> Node {
        Node::new(self.0.clone(), 0)
    }

    /// The root element. A fragment that holds no element gives its document node.
    pub fn root_element(&self) -> Node {
        let node = self.node();
        node.elements().next().unwrap_or(node)
    }

    /// The document as text, without an XML declaration.
    pub fn to_xml(&self) -> String {
        self.node().to_xml()
    }
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.to_xml() == other.to_xml()
    }
}

impl Eq for Document {}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_xml())
    }
}
