//! Validation against XML Schema 1.0. Nothing of the library that does it shows outside [`library`].

mod expansion;
mod gather;
mod library;

use std::sync::Arc;

use gather::Text;

use crate::{Node, QName, Resolver, SourceError, SourceNode, effort, nesting};

/// What validating costs for each byte, in units of [`effort`].
const EFFORT_PER_BYTE: usize = 10;

/// What an element is validated against.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    /// A global element declaration, whose name the element must have.
    Element(&'a QName),
    /// A named or built-in type. The element may have any name.
    Type(&'a QName),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValidationError {
    #[error("no schema defines {0}; import the schema that does")]
    Undefined(QName),
    /// The first thing that is wrong, and where.
    #[error("{0}")]
    Invalid(String),
}

/// Schemas that were checked together. Clones share them, and any thread may validate.
#[derive(Debug, Clone)]
pub struct Schemas(Arc<Vec<Text>>);

impl Schemas {
    /// Compiles `xsd:schema` elements, each a file's root or part of a WSDL, with all that they import and include.
    /// With no sources, the built-in types remain.
    pub fn compile(sources: &[SourceNode], resolve: &mut Resolver<'_>) -> Result<Self, SourceError> {
        let mut compile = |translates| {
            let texts = Arc::new(gather::gather(sources, resolve, translates)?);
            library::check(&texts).map(|()| Self(texts))
        };
        // Schemas that are already deployed have to load, even if a pattern is too large once it is translated.
        compile(true).or_else(|error| if nesting::is_lifted() { compile(false) } else { Err(error) })
    }

    pub fn validate(&self, element: &Node, target: Target<'_>) -> Result<(), ValidationError> {
        let xml = element.to_xml();
        effort::record(xml.len() * EFFORT_PER_BYTE);
        library::validate(&self.0, &xml, target)
    }
}
