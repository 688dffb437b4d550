//! Libraries: the files that deployments share, their versions, and who uses them.

use axum::{Json, http::StatusCode};
use baton_runtime::{CheckedUser, Deployer, LibraryInfo, access::Kind};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::{IntoParams, ToSchema};

use super::{
    Api, Routes,
    caller::visible,
    deployments::{Upload, refusal, unpack_within_budget},
    input::{self, DateTime, Paging, Path, Payload, Query, Text},
    output::Page,
    problem::{self, Diagnostic, Problem, Result},
    versions::{SourceFile, source_text},
};

pub fn routes() -> Routes {
    routes![
        "libraries": list_libraries, get_library, deploy_library, delete_library, list_library_users,
        list_library_versions, get_library_files, get_library_file
    ]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LibraryVersion {
    version: u32,
    deployed_at: DateTime,
    /// How many it has.
    files: u32,
    /// The size of them all.
    bytes: u64,
    /// The libraries that it imports from.
    imports: Vec<String>,
}

impl From<baton_runtime::LibraryVersion> for LibraryVersion {
    fn from(row: baton_runtime::LibraryVersion) -> Self {
        let baton_runtime::LibraryVersion { version, deployed_at, files, bytes, imports, .. } = row;
        Self { version, deployed_at: Text(deployed_at.into()), files, bytes, imports }
    }
}

#[derive(Serialize, ToSchema)]
struct Library {
    name: String,
    /// The newest version.
    #[serde(flatten)]
    newest: LibraryVersion,
    /// How many versions of processes, and other libraries, use it.
    users: usize,
}

impl From<LibraryInfo> for Library {
    fn from(LibraryInfo { newest, processes, libraries }: LibraryInfo) -> Self {
        Self { name: newest.library.clone(), newest: newest.into(), users: processes.len() + libraries.len() }
    }
}

#[derive(Serialize, ToSchema)]
struct LibraryUsers {
    items: Vec<LibraryUser>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LibraryUser {
    /// `process` or `library`.
    kind: String,
    name: String,
    version: u32,
    /// The version that a process was compiled with. A library always gets the newest.
    library_version: Option<u32>,
    /// Of a process, in this version.
    live_instances: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct LibraryFiles {
    files: Vec<LibraryFile>,
}

#[derive(Serialize, ToSchema)]
struct LibraryFile {
    path: String,
    bytes: u64,
}

#[derive(Serialize, ToSchema)]
struct LibraryDeployment {
    name: String,
    /// The version that has these files. A dry run of new files has none.
    version: Option<u32>,
    /// Whether the files differ from those of the newest version before.
    changed: bool,
    warnings: Vec<Diagnostic>,
    /// The processes whose newest version has another version of the library, and the libraries that import from it.
    users: Vec<CheckedLibraryUser>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CheckedLibraryUser {
    /// `process` or `library`.
    kind: String,
    name: String,
    version: u32,
    /// The version that a process was compiled with, and keeps.
    library_version: Option<u32>,
    /// Whether its files compile with the new ones.
    compiles: bool,
    diagnostics: Vec<Diagnostic>,
}

impl From<CheckedUser> for CheckedLibraryUser {
    fn from(user: CheckedUser) -> Self {
        let compiles = user.compiles();
        let CheckedUser { kind, name, version, library_version, diagnostics } = user;
        let diagnostics = diagnostics.into_iter().map(Diagnostic::from).collect();
        Self { kind: kind.to_string(), name, version, library_version, compiles, diagnostics }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct Trial {
    /// Check the files and their users, and deploy nothing.
    #[param(value_type = Option<bool>)]
    dry_run: Option<Text<bool>>,
}

/// List libraries, by name
#[utoipa::path(get, path = "/libraries", params(Paging), responses(
    (status = 200, body = Page<Library>),
    (status = 422, description = "The cursor is not the name of a library."),
))]
async fn list_libraries(api: Api, query: Query) -> Result<Page<Library>> {
    let (paging, runtime, names): (Paging, _, _) = (query.last()?, &api.runtime, &api.caller.names);
    let read =
        |after: Option<String>, limit| async move { runtime.deployments.libraries(after.as_deref(), limit).await };
    let shown = |one: &LibraryInfo| Some(one.newest.library.clone()).filter(|name| names.has(Kind::Library, name));
    let page = visible(&api.caller, (paging.name().map(String::from), paging.limit()), read, shown).await?;
    Ok(Page::of(page, |info| info.among(names).into()))
}

/// Get a library
#[utoipa::path(get, path = "/libraries/{name}",
    responses((status = 200, description = "The library.", body = Library)))]
async fn get_library(api: Api, Path(name): Path) -> Result<Json<Library>> {
    Ok(Json(api.runtime.deployments.library(&name).await?.among(&api.caller.names).into()))
}

/// Deploy a library, and check those that use it
///
/// No process changes until it is deployed again, so a user that no longer compiles is reported and stops nothing.
#[utoipa::path(put, path = "/libraries/{name}", params(Trial),
    request_body(description = "A zip, or a form of files and zips.", content(
        ("application/zip"), (Object = "multipart/form-data"),
    )),
    responses(
        (status = 201, description = "It has a new version.", body = LibraryDeployment),
        (status = 200, description = "Nothing has changed, or it was a dry run.", body = LibraryDeployment),
        (status = 409, description = "The libraries that it imports kept changing meanwhile."),
        (status = 422, description = "The name is not allowed, or the files have errors, which are in `diagnostics`."),
    ))]
async fn deploy_library(
    api: Api,
    Path(name): Path,
    query: Query,
    payload: Payload,
) -> Result<(StatusCode, Json<LibraryDeployment>)> {
    let is_real = query.last::<Trial>()?.dry_run.is_none_or(|Text(is_dry)| !is_dry);
    let (files, _share) = unpack_within_budget(&api, payload, Upload::Library(&name)).await?;
    let deployed = api.runtime.deployments.deploy_library(&name, &files, Deployer::Client, is_real).await;
    let deployed = deployed.map_err(refusal)?;
    let status = if deployed.changed && is_real { StatusCode::CREATED } else { StatusCode::OK };
    let deployment = LibraryDeployment {
        name,
        version: deployed.version,
        changed: deployed.changed,
        warnings: deployed.warnings.into_iter().map(Diagnostic::from).collect(),
        users: deployed.users.into_iter().map(CheckedLibraryUser::from).collect(),
    };
    Ok((status, Json(deployment)))
}

/// Delete a library with all its versions
#[utoipa::path(delete, path = "/libraries/{name}", responses(
    (status = 204, description = "It is deleted."),
    (status = 409, description = "A process or another library uses it."),
))]
async fn delete_library(api: Api, Path(name): Path) -> Result<StatusCode> {
    api.runtime.deployments.delete_library(&name, &api.caller.names).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List what uses a library
///
/// These are the versions of processes that start instances or have live ones, and the libraries that import from it.
#[utoipa::path(get, path = "/libraries/{name}/users",
    responses((status = 200, description = "The processes by name, and then the libraries.", body = LibraryUsers)))]
async fn list_library_users(api: Api, Path(name): Path) -> Result<Json<LibraryUsers>> {
    let info = api.runtime.deployments.library(&name).await?.among(&api.caller.names);
    let processes = info.processes.into_iter().map(|user| LibraryUser {
        kind: Kind::Process.to_string(),
        name: user.process,
        version: user.version,
        library_version: Some(user.library_version),
        live_instances: Some(user.live_instances),
    });
    let libraries = info.libraries.into_iter().map(|user| LibraryUser {
        kind: Kind::Library.to_string(),
        name: user.library,
        version: user.version,
        library_version: None,
        live_instances: None,
    });
    Ok(Json(LibraryUsers { items: processes.chain(libraries).collect() }))
}

/// List a library's versions, newest first
#[utoipa::path(get, path = "/libraries/{name}/versions", params(Paging),
    responses((status = 200, body = Page<LibraryVersion>)))]
async fn list_library_versions(api: Api, Path(name): Path, query: Query) -> Result<Page<LibraryVersion>> {
    let paging: Paging = query.last()?;
    let page = api.runtime.deployments.library_versions(&name, paging.cursor(str::parse)?, paging.limit()).await?;
    Ok(Page::of(page, LibraryVersion::from))
}

/// List the files of a library's version
#[utoipa::path(get, path = "/libraries/{name}/versions/{version}", responses(
    (status = 200, description = "The files, by path.", body = LibraryFiles),
    (status = 404, description = "There is no such library or version."),
))]
async fn get_library_files(api: Api, Path((name, number)): Path<(String, String)>) -> Result<Json<LibraryFiles>> {
    let files = api.runtime.deployments.library_files(&name, input::version_number(&number)?).await?;
    Ok(Json(LibraryFiles { files: files.into_iter().map(|(path, bytes)| LibraryFile { path, bytes }).collect() }))
}

/// Get one of a library's files
#[utoipa::path(get, path = "/libraries/{name}/versions/{version}/files/{*path}", responses(
    (status = 200, description = "The file.", body = SourceFile),
    (status = 404, description = "There is no such library, version or file."),
))]
async fn get_library_file(
    api: Api,
    Path((name, number, path)): Path<(String, String, String)>,
) -> Result<Json<SourceFile>> {
    let (deployments, version) = (&api.runtime.deployments, input::version_number(&number)?);
    let Some(bytes) = deployments.library_file(&name, version, &path).await? else {
        let files = deployments.library_files(&name, version).await?;
        let known = Vec::from_iter(files.iter().map(|(path, _)| path.as_str()));
        return Err(Problem::not_found(problem::unknown("file", &path, &known)));
    };
    Ok(Json(SourceFile { path, text: block_in_place(|| source_text(&bytes)) }))
}
