mod diagnostics;
mod formulas;
mod patterns;
mod xml;

use baton_model::{Process, bundle::Bundle, deployment::Deployment, diagnostic::Diagnostic};

const START: &str = r#"<receive operation="go" variable="x" createInstance="yes"/>"#;

fn deploy(files: &[(&str, &[u8])]) -> Result<Deployment, Vec<Diagnostic>> {
    let mut bundle = Bundle::default();
    for (path, content) in files {
        bundle.insert(path, content.to_vec()).unwrap();
    }
    crate::compile(&bundle, &[])
}

/// A process that receives `$x`, with `activities` from line 2.
fn source(activities: &str) -> String {
    format!("<process name=\"p\" xmlns=\"urn:baton:process\">{START}\n{activities}</process>")
}

fn compile(activities: &str) -> Result<Process, Vec<Diagnostic>> {
    Ok(deploy(&[("p.xml", source(activities).as_bytes())])?.processes.remove(0).process)
}
