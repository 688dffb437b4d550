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
use reqwest::{Method, RequestBuilder};

use super::{
    api::{Api, Json, refusal},
    show,
};
use crate::{
    libraries::{self, Library},
    limits::DeploymentLimits,
    plan::Plan,
    snippets,
    sources::Sources,
    table::{escape_controls, table},
};

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or zip; each is one deployment, which is accepted or refused as a whole. Folders with a
    /// library.xml are deployed first, each as a library
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    plan: Plan,

    #[command(flatten)]
    limits: DeploymentLimits,
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    let projects = options.paths.iter().map(|path| options.plan.add_to(libraries::read(path, options.limits.get())?));
    let projects = projects.collect::<Result<Vec<_>>>()?;
    for library in libraries::in_order(&projects)? {
        deploy_library(api, library, false).await?;
    }
    for (path, project) in options.paths.iter().zip(&projects) {
        if let Some(sources) = &project.processes {
            deploy_processes(api, path, sources).await?;
        }
    }
    Ok(())
}

async fn deploy_processes(api: &Api, path: &Path, sources: &Sources) -> Result<()> {
    let request = api.request(Method::POST, api.url(&["deployments"], &[]));
    let (is_new, answer) = upload(api, request, path, sources).await?;
    if !is_new {
        eprintln!("Nothing in {} has changed.", path.display());
    }
    let rows = answer.items("processes").into_iter().map(|one| [one.text("name"), one.text("version")]);
    show(api, &answer, |_| table(["PROCESS", "VERSION"], rows))
}

/// Says whether all its users compile with it.
pub async fn deploy_library(api: &Api, Library { name, sources }: &Library, is_dry_run: bool) -> Result<bool> {
    let url = api.url(&["libraries", name], &[("dryRun", is_dry_run.then(|| "true".to_owned()))]);
    let (_, answer) = upload(api, api.request(Method::PUT, url), sources.root.components().as_path(), sources).await?;
    if answer.text("changed") == "false" {
        eprintln!("Nothing in the library {name} has changed.");
    }
    let users = answer.items("users");
    let compiles = |user: &Json| user.text("compiles") == "true";
    for user in users.iter().filter(|user| !compiles(user)) {
        eprintln!(
            "The {} {} does not compile with these files:\n",
            user.text("kind"),
            escape_controls(&user.text("name"))
        );
        let found = Vec::from_iter(user.items("diagnostics").into_iter().map(diagnostic));
        let elsewhere = Sources::new(Bundle::default(), PathBuf::new());
        eprint!("{}", snippets::render(&elsewhere, &found, io::stderr().is_terminal()));
    }
    show(api, &answer, |answer| {
        let own = table(["LIBRARY", "VERSION"], [[answer.text("name"), answer.text("version")]]);
        let rows = users.iter().map(|user| {
            let [name, kind, version, uses] = ["name", "kind", "version", "libraryVersion"].map(|it| user.text(it));
            [name, kind, version, uses, if compiles(user) { "yes" } else { "no" }.to_owned()]
        });
        if users.is_empty() {
            own
        } else {
            format!("{own}\n{}", table(["USER", "KIND", "VERSION", "USES", "COMPILES"], rows))
        }
    })?;
    Ok(users.iter().all(compiles))
}

/// Sends the files and shows their diagnostics. Gives the answer, and whether it tells of a new version.
async fn upload(api: &Api, request: RequestBuilder, path: &Path, sources: &Sources) -> Result<(bool, Json)> {
    let (boundary, form) = form(&sources.bundle)?;
    let request = request.header("content-type", format!("multipart/form-data; boundary={boundary}"));
    let response = api.exchange(request.body(form)).await?;
    let (status, text) = (response.status(), response.text().await?);
    let answer =
        Json::parse(text.clone()).ok().filter(|answer| status.is_success() || answer.at("diagnostics").is_some());
    let answer = answer.ok_or_else(|| refusal(status.as_u16(), &text))?;

    let found =
        Vec::from_iter(["diagnostics", "warnings"].iter().flat_map(|field| answer.items(field)).map(diagnostic));
    eprint!("{}", snippets::render(sources, &found, io::stderr().is_terminal()));
    if !status.is_success() {
        show(api, &answer, |_| String::new())?;
        bail!("{} has errors, so none of it was deployed", path.display());
    }
    Ok((status.as_u16() == 201, answer))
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
