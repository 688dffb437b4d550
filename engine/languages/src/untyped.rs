//! The warnings about a stylesheet of version 2.0 that calculates with a node's text, or orders it.

use baton_model::diagnostic::{Diagnostic, Diagnostics};
use baton_xml::{SourceError, xslt::Stylesheet};

const CODE: &str = "untypedNumber";

pub fn report(stylesheet: &Stylesheet, diagnostics: &mut Diagnostics) {
    for SourceError { file, position, message } in stylesheet.warnings() {
        diagnostics.warning(file, *position, CODE, message);
    }
}

/// A stored version may never have been deployed with these warnings, so its node names the first.
pub fn log(process: &str, warnings: &[Diagnostic]) {
    if let Some(Diagnostic { file, line, message, .. }) = warnings.iter().find(|it| it.code == CODE) {
        tracing::warn!(process, "{file}:{line}: {message}; `baton check` lists all such places");
    }
}
