//! Static analysis: the standard's grammar and its rules SA00001 to SA00095 (WS-BPEL 2.0, appendix B).
//!
//! Each check runs whatever the others found and passes over what it cannot resolve, so one run reports every
//! error. If none is reported, every name in the process resolves and every required child is there.

mod assign;
mod context;
mod control;
mod correlation;
mod declarations;
mod exchanges;
mod expressions;
mod extensions;
mod grammar;
mod graph;
mod handlers;
mod imported;
mod links;
mod messaging;
mod repeats;
mod start;
mod structure;
#[cfg(test)]
mod tests;

use baton_model::{diagnostic::Diagnostics, wsdl::Definitions};
use context::Context;

use super::document::{Edition, ProcessDocument};

/// Checks a process against the definitions that [`Importer::definitions`](super::imports::Importer::definitions)
/// found for it.
pub fn check(process: &ProcessDocument, definitions: &Definitions, diagnostics: &mut Diagnostics) {
    let cx = &mut Context::new(process, definitions, diagnostics);
    if let Some(refusal) = refusal(process.edition) {
        return cx.error(&process.root, "unsupportedDialect", refusal);
    }
    structure::check(cx);
    extensions::check(cx);
    imported::check(cx);
    repeats::check(cx);
    declarations::check(cx);
    messaging::check(cx);
    exchanges::check(cx);
    correlation::check(cx);
    assign::check(cx);
    expressions::check(cx);
    handlers::check(cx);
    let links = links::check(cx);
    let order = control::check(cx, &links);
    start::check(cx, &order);
}

fn refusal(edition: Edition) -> Option<&'static str> {
    match edition {
        Edition::Executable | Edition::Draft | Edition::Bpel4ws => None,
        Edition::Abstract => Some(
            "this is an abstract process, which cannot run; fill in its opaque parts and give it the namespace \
             `http://docs.oasis-open.org/wsbpel/2.0/process/executable`",
        ),
        Edition::First => Some(
            "this is a BPEL4WS 1.0 process, and Baton runs 1.1 and WS-BPEL 2.0; convert it, starting with the \
             namespace, <containers> to <variables> and <partners> to <partnerLinks>",
        ),
    }
}
