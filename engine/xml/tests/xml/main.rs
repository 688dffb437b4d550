//! Tests of the crate through its public interface.

mod differential;
mod edit;
mod generate;
mod growth;
mod parse;
mod schema;
mod xpath;
mod xslt;
