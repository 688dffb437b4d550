//! Standard WS-BPEL 2.0: a view on a process file, the documents that it imports, and its static analysis.

pub mod analysis;
pub mod document;
pub mod imports;
