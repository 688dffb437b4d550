//! What the files of a deployment compile to.

use crate::{Process, bundle::Bundle, diagnostic::Diagnostic};

#[derive(Debug)]
pub struct Deployment {
    /// In the order of their files' paths.
    pub processes: Vec<Definition>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
pub struct Definition {
    pub process: Process,
    /// The files that the process depends on, its own and those from libraries included.
    pub sources: Bundle,
}
