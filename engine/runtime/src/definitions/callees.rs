//! Warns of what a deployment invokes and nobody has. It is no error, as the callee may come later.

use std::collections::BTreeSet;

use baton_core::call::endpoint_names;
use baton_decide::Catalog;
use baton_model::{
    deployment::Definition,
    diagnostic::{Diagnostic, Severity, nearest},
    process::Callee,
};

/// One for each process and callee. The catalog has the deployment already, and the routes are those of all nodes.
pub fn warnings(deployed: &[Definition], catalog: &Catalog, routes: &[String]) -> Vec<Diagnostic> {
    let endpoints = BTreeSet::from_iter(endpoint_names(routes));
    let mut warnings = Vec::new();
    for Definition { process, .. } in deployed {
        let mut seen = BTreeSet::new();
        for (callee, at) in process.callees.iter().filter(|(callee, _)| seen.insert(callee)) {
            if let Some((code, message)) = missing(callee, catalog, &endpoints) {
                let (file, severity) = (process.file.clone(), Severity::Warning);
                warnings.push(Diagnostic { file, line: at.line, column: at.column, severity, code, message });
            }
        }
    }
    warnings
}

fn missing(callee: &Callee, catalog: &Catalog, endpoints: &BTreeSet<&str>) -> Option<(&'static str, String)> {
    let (code, cause) = match callee {
        Callee::Endpoint(name) if endpoints.contains(&**name) => return None,
        Callee::Endpoint(name) => {
            let hint = match nearest(name, endpoints.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("add [endpoints.{name}] to the file of --config"),
            };
            ("unknownEndpoint", format!("no running node has the endpoint `{name}`; {hint}"))
        }
        Callee::Process { name, operation } => match catalog.versions(name) {
            Err(error) => ("unknownProcess", error.detail),
            Ok(_) => ("unknownOperation", catalog.declared_operation(name, operation.as_ref()?).err()?.detail),
        },
    };
    Some((code, format!("this call will fail: {cause}")))
}
