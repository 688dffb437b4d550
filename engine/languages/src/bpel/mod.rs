//! WS-BPEL: a view on a process file, the documents that it imports, its static analysis and compiler, its data at
//! run time, and the dialects of vendors.

pub mod analysis;
pub mod compile;
pub mod data;
pub mod descriptor;
pub mod dialect;
pub mod document;
pub mod earlier;
pub mod http_binding;
pub mod imports;
pub mod leftovers;
pub mod project;
pub mod tree;
pub mod vendors;
