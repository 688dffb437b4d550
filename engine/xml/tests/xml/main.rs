//! Tests of the crate through its public interface.

mod differential;
mod edit;
mod functions;
mod generate;
mod growth;
mod mappings;
mod output;
mod parse;
mod saxon;
mod schema;
mod xpath;
mod xquery;
mod xquery_growth;
mod xslt;
mod xslt2;
