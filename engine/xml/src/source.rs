//! The files that schemas and stylesheets are made of. The caller supplies each one; none is ever fetched.

use std::sync::Arc;

use crate::{Node, Position};

/// How many files one set of schemas or one stylesheet may draw on.
pub(crate) const MAX_SOURCES: usize = 2000;

/// Where something is written: an element, and the file it is in.
#[derive(Debug, Clone)]
pub struct SourceNode {
    /// The caller's name for the file: the same every time, and shown in errors.
    pub file: Arc<str>,
    pub node: Node,
}

impl SourceNode {
    pub fn new(file: impl Into<Arc<str>>, node: Node) -> Self {
        Self { file: file.into(), node }
    }

    pub(crate) fn error(&self, message: impl ToString) -> SourceError {
        SourceError { file: self.file.clone(), position: self.node.position(), message: message.to_string() }
    }

    /// Another element of the same file.
    pub fn at(&self, node: &Node) -> Self {
        Self { file: self.file.clone(), node: node.clone() }
    }
}

/// Finds an import or include, given the file that refers to it and the location as written there.
pub type Resolver<'a> = dyn FnMut(&str, &str) -> Option<SourceNode> + 'a;

/// What is wrong with a schema or stylesheet, or what went wrong at a place in one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}, {position}: {message}")]
pub struct SourceError {
    pub file: Arc<str>,
    pub position: Position,
    pub message: String,
}
