//! `baton libraries`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use baton_model::{archive, library};
use reqwest::Method;

use super::{
    api::{Api, Json},
    deploy::deploy_library,
    show, show_list,
};
use crate::{
    libraries::{self, Library},
    limits::DeploymentLimits,
    sources::{self, Sources},
    table::table,
};

const TITLES: [&str; 5] = ["NAME", "VERSION", "FILES", "USERS", "DEPLOYED"];

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the libraries; this is the default
    List,
    /// Show a library with its files and its users
    Show { name: String },
    /// Deploy a folder or zip as one library, which needs no library.xml
    Deploy {
        path: PathBuf,
        /// The library's name [default: the one in its library.xml, or else the folder's]
        #[arg(long)]
        name: Option<String>,
        /// Deploy nothing, and fail if the library has errors or one of its users would not compile
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        limits: DeploymentLimits,
    },
    /// Delete a library that nothing uses, with all its versions
    Delete { name: String },
}

fn row(library: &Json) -> [String; 5] {
    ["name", "version", "files", "users", "deployedAt"].map(|field| library.text(field))
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    match options.action.unwrap_or(Action::List) {
        Action::List => show_list(api, &api.list(api.url(&["libraries"], &[]), None).await?, TITLES, row),
        Action::Show { name } => show_one(api, &name).await,
        Action::Deploy { path, name, dry_run, limits } => {
            let mut sources = sources::read(&path, limits.get())?;
            let declared =
                sources.bundle.get(library::MANIFEST).and_then(|it| library::declared_name(library::MANIFEST, it));
            let name = name.or(declared).or_else(|| libraries::name_of(&path).filter(|_| path.is_dir()));
            let name = name.with_context(|| format!("{} does not name its library; pass --name", path.display()))?;
            library::check_name(&name).map_err(anyhow::Error::msg)?;
            if let Some(zip) = std::fs::read(&path).ok().filter(|content| archive::is_zip(content)) {
                sources = Sources::new(library::from_its_top(&name, &archive::unzip_whole(&zip, limits.get())?), path);
            }
            let all_compile = deploy_library(api, &Library { name, sources }, dry_run).await?;
            ensure!(all_compile || !dry_run, "not all its users would compile");
            Ok(())
        }
        Action::Delete { name } => {
            api.successful(api.request(Method::DELETE, api.url(&["libraries", &name], &[]))).await?;
            eprintln!("Deleted the library {name}.");
            Ok(())
        }
    }
}

async fn show_one(api: &Api, name: &str) -> Result<()> {
    let library = api.get(api.url(&["libraries", name], &[])).await?;
    if api.wants_json {
        return show(api, &library, |_| String::new());
    }
    let files = api.get(api.url(&["libraries", name, "versions", &library.text("version")], &[])).await?.items("files");
    let users = api.get(api.url(&["libraries", name, "users"], &[])).await?.items("items");
    let mut parts = vec![table(TITLES, [row(&library)])];
    parts.push(table(["FILE", "BYTES"], files.iter().map(|file| ["path", "bytes"].map(|field| file.text(field)))));
    if !users.is_empty() {
        let fields = ["name", "kind", "version", "libraryVersion", "liveInstances"];
        let rows = users.iter().map(|user| fields.map(|field| user.text(field)));
        parts.push(table(["USER", "KIND", "VERSION", "USES", "LIVE"], rows));
    }
    show(api, &library, |_| parts.join("\n"))
}
