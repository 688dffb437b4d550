//! Standard WS-BPEL 2.0: a view on a process file, the documents that it imports, its static analysis and compiler,
//! and its data at run time.

pub mod analysis;
pub mod compile;
pub mod data;
pub mod descriptor;
pub mod document;
pub mod imports;
