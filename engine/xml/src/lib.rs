//! XML for Baton: a tree, XPath, XQuery, XSLT and schema validation.
//!
//! Nothing here reads a file, the network or the clock, and every input is bounded in depth and work.

pub mod atomic;
mod charset;
pub mod date_format;
pub mod effort;
mod encoding;
mod excerpt;
mod name;
pub mod nesting;
mod numerals;
mod pattern;
mod picture;
pub mod scan;
pub mod schema;
mod serialize;
mod source;
pub mod time;
mod tree;
pub mod xpath;
pub mod xquery;
pub mod xslt;

pub use charset::{Charset, CharsetError};
pub use encoding::{declared_encoding, decode, encoding_of, has_declaration};
pub use excerpt::excerpt;
pub use name::{QName, QNameError, XML_NAMESPACE, XSD_NAMESPACE, XSI_NAMESPACE, is_ncname, is_space, trim};
pub use serialize::{Method, Serializer};
pub use source::{Resolver, SourceError, SourceNode};
pub use tree::{
    BuildError, Builder, Document, Edit, Node, NodeKind, ParseError, Position, Rewriter, escape_attribute, escape_text,
};
