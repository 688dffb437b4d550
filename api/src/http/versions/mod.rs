//! A process's versions: their structure and their source files. A version never changes once it is deployed.

mod sample;
mod structure;

use std::{collections::BTreeMap, sync::Arc};

use axum::Json;
use baton_model::bundle::is_version_record;
use baton_runtime::{Version, VersionInfo};
use serde::Serialize;
use structure::{ProcessLink, ProcessNode};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::{
    Api, Context, Routes,
    input::{self, DateTime, Paging, Path, Query, Text},
    output::{Page, by_status},
    problem::{self, Problem, Result},
};

pub fn routes() -> Routes {
    [routes!["processes": list_versions, get_structure, get_source_file], sample::routes()].concat()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ProcessVersion {
    version: u32,
    deployed_at: DateTime,
    /// Its instances, by status. Every status is present.
    counts: BTreeMap<String, u64>,
}

impl From<VersionInfo> for ProcessVersion {
    fn from(info: VersionInfo) -> Self {
        let counts = by_status(info.counts);
        Self { version: info.number, deployed_at: Text(info.deployed_at), counts }
    }
}

#[derive(Serialize, ToSchema)]
struct Structure {
    process: String,
    version: u32,
    /// The one of `files` that the nodes' lines are in.
    file: String,
    /// The paths of all the files that it was compiled from. A library's begin with `library:NAME/`.
    files: Vec<String>,
    /// The versions of the libraries that those are from.
    libraries: Vec<UsedLibrary>,
    /// Parents come before their children. The first is the process itself.
    nodes: Vec<ProcessNode>,
    links: Vec<ProcessLink>,
}

#[derive(Serialize, ToSchema)]
struct UsedLibrary {
    name: String,
    version: u32,
}

#[derive(Serialize, ToSchema)]
pub struct SourceFile {
    pub path: String,
    /// Decoded from whatever encoding it was saved in.
    pub text: String,
}

async fn version(api: &Context, process: &str, number: &str) -> Result<Arc<Version>> {
    Ok(api.runtime.deployments.version(process, input::version_number(number)?).await?)
}

fn paths(version: &Version) -> impl Iterator<Item = &str> {
    version.sources.files().map(|(path, _)| path).filter(|path| !is_version_record(path))
}

/// List a process's versions, newest first
#[utoipa::path(get, path = "/processes/{name}/versions", params(Paging),
    responses((status = 200, body = Page<ProcessVersion>)))]
async fn list_versions(api: Api, Path(name): Path, query: Query) -> Result<Page<ProcessVersion>> {
    let paging: Paging = query.last()?;
    let page = api.runtime.deployments.versions(&name, paging.cursor(str::parse)?, paging.limit()).await?;
    Ok(Page::of(page, ProcessVersion::from))
}

/// Get a version's activities, links and files
#[utoipa::path(get, path = "/processes/{name}/versions/{version}",
    responses((status = 200, description = "Its structure.", body = Structure)))]
async fn get_structure(api: Api, Path((name, number)): Path<(String, String)>) -> Result<Json<Structure>> {
    let version = version(&api, &name, &number).await?;
    Ok(Json(block_in_place(|| Structure {
        process: name,
        version: version.number,
        file: version.process.file.clone(),
        files: paths(&version).map(String::from).collect(),
        libraries: version
            .sources
            .libraries()
            .map(|(name, version)| UsedLibrary { name: name.into(), version })
            .collect(),
        nodes: structure::nodes(&version.process),
        links: structure::links(&version.process),
    })))
}

/// Get one of a version's source files
#[utoipa::path(get, path = "/processes/{name}/versions/{version}/files/{*path}", responses(
    (status = 200, description = "The file.", body = SourceFile),
    (status = 404, description = "There is no such process, version or file."),
))]
async fn get_source_file(
    api: Api,
    Path((name, number, path)): Path<(String, String, String)>,
) -> Result<Json<SourceFile>> {
    let version = version(&api, &name, &number).await?;
    let Some(bytes) = version.sources.get(&path).filter(|_| !is_version_record(&path)) else {
        let known = Vec::from_iter(paths(&version));
        return Err(Problem::not_found(problem::unknown("file", &path, &known)));
    };
    Ok(Json(SourceFile { path, text: block_in_place(|| source_text(bytes)) }))
}

/// For showing. A file that does not compile may not decode either.
pub fn source_text(bytes: &[u8]) -> String {
    baton_xml::decode(bytes, None).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}
