//! Standard WS-BPEL 2.0: a view on a process file, and the documents that it imports.

pub mod document;
pub mod imports;
