//! The document tree. A document never changes for anyone who holds it, and its nodes are stored in document order: an
//! element, its namespace declarations, its attributes, then its content.

mod arena;
mod build;
mod copy;
mod detached;
mod edit;
mod gap;
mod list;
mod members;
mod node;
mod parse;
mod prolog;
mod revisions;
mod rewrite;
mod storage;
mod stored;
mod tag;
pub(crate) mod write;

use std::fmt;
use std::sync::Arc;

pub(crate) use arena::MAX_PREFIXES;
pub use build::{BuildError, Builder};
pub use edit::Edit;
pub(crate) use list::{NodeList, Places};
pub use node::{Node, NodeKind};
pub(crate) use revisions::{Move, Names, Reads};
pub use rewrite::Rewriter;
use storage::Tree;
pub(crate) use storage::next_serial;
pub(crate) use stored::Stored;
pub use write::{escape_attribute, escape_text};

use crate::encoding;

/// Of a document that is parsed or built, roughly as text. It keeps offsets well within their 32 bits.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// A place in a source text. Both numbers start at 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn of(text: &str, offset: usize) -> Self {
        Self::START.after(&text.as_bytes()[..text.floor_char_boundary(offset)])
    }

    /// Where UTF-8 text that starts here ends.
    pub fn after(self, text: &[u8]) -> Self {
        text.iter().fold(self, |Self { line, column }, byte| match byte {
            b'\n' => Self { line: line + 1, column: 1 },
            // These continue a character.
            0x80..=0xBF => Self { line, column },
            _ => Self { line, column: column + 1 },
        })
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

/// An immutable XML document. Clones share it. Two documents are equal when they serialise alike.
#[derive(Clone)]
pub struct Document(Arc<Tree>);

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::parse_with_charset(bytes, None)
    }

    /// Parses a message whose `Content-Type` may have named a charset.
    pub fn parse_with_charset(bytes: &[u8], charset: Option<&str>) -> Result<Self, ParseError> {
        Self::parse_str(&encoding::read(bytes, charset)?.0)
    }

    /// Parses text that is already decoded, whatever encoding its declaration names.
    pub fn parse_str(text: &str) -> Result<Self, ParseError> {
        parse::parse(&encoding::normalise(text))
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
