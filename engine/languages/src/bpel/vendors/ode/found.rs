//! What the files beside `deploy.xml` say of one partner link.

use baton_model::Span;

#[derive(Default)]
pub struct Found {
    pub address: Option<String>,
    pub timeout: Option<Span>,
    pub addressing: Option<bool>,
    pub headers: Vec<(String, String)>,
    /// What Baton cannot apply.
    pub unapplied: Vec<String>,
}
