//! `baton deploy`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Severity},
};
use reqwest::Method;

use super::{
    api::{Api, Json, refusal},
    show,
};
use crate::{limits::DeploymentLimits, snippets, sources, table::table};

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or zip; each is one deployment, which is accepted or refused as a whole
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    limits: DeploymentLimits,
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    for path in &options.paths {
        deploy(api, path, &options.limits).await?;
    }
    Ok(())
}

async fn deploy(api: &Api, path: &Path, limits: &DeploymentLimits) -> Result<()> {
    let sources = sources::read(path, limits.get())?;
    let (boundary, form) = form(&sources.bundle)?;
    let request = api.request(Method::POST, api.url(&["deployments"], &[]));
    let request = request.header("content-type", format!("multipart/form-data; boundary={boundary}"));
    let response = api.exchange(request.body(form)).await?;
    let (status, text) = (response.status(), response.text().await?);
    let answer =
        Json::parse(text.clone()).ok().filter(|answer| status.is_success() || answer.at("diagnostics").is_some());
    let answer = answer.ok_or_else(|| refusal(status.as_u16(), &text))?;

    let found =
        Vec::from_iter(["diagnostics", "warnings"].iter().flat_map(|field| answer.items(field)).map(diagnostic));
    eprint!("{}", snippets::render(&sources, &found, io::stderr().is_terminal()));
    if !status.is_success() {
        show(api, &answer, |_| String::new())?;
        bail!("{} has errors, so none of it was deployed", path.display());
    }
    if status.as_u16() == 200 {
        eprintln!("Nothing in {} has changed.", path.display());
    }
    let rows = answer.items("processes").into_iter().map(|one| [one.text("name"), one.text("version")]);
    show(api, &answer, |_| table(["PROCESS", "VERSION"], rows))
}

fn diagnostic(json: Json) -> Diagnostic {
    let [line, column] = ["line", "column"].map(|field| json.text(field).parse().unwrap_or(1));
    let severity = if json.text("severity") == "warning" { Severity::Warning } else { Severity::Error };
    let code = json.text("code").leak();
    Diagnostic { file: json.text("file"), line, column, severity, code, message: json.text("message") }
}

/// With its boundary.
fn form(bundle: &Bundle) -> Result<(String, Vec<u8>)> {
    let (boundary, mut form) = (uuid::Uuid::new_v4().simple().to_string(), Vec::new());
    for (path, content) in bundle.files() {
        ensure!(!path.contains(char::is_control), "the name of the file {path:?} has a control character; rename it");
        let name = path.replace('"', "\\\"");
        form.extend(
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n")
                .bytes(),
        );
        form.extend(content.iter().chain(b"\r\n"));
    }
    form.extend(format!("--{boundary}--\r\n").bytes());
    Ok((boundary, form))
}
