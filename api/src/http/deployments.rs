//! Deploying. The body's content says whether it is a zip, a multipart form or one file; its type is not trusted.

use axum::{Json, body::Body, http::StatusCode};
use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    archive::{self, ArchiveError, Limits},
    bundle::Bundle,
    diagnostic::Severity,
    library,
};
use baton_runtime::{
    DeployError, Deployer,
    memory::{SMALL_BYTES, Share, parsed_size},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::{IntoParams, ToSchema};

use super::{
    Api, Routes,
    input::{Payload, Query},
    problem::{Diagnostic, Particulars, Problem, Result, excerpt, unknown},
};

/// What diagnostics call a file that came without a name.
const LONE_FILE: &str = "process.xml";
/// Its files are compiled together, and then each process's alone.
const COMPILED_COPIES: usize = 2;

pub fn routes() -> Routes {
    routes!["processes": deploy, unpack_files]
}

#[derive(Serialize, ToSchema)]
struct Deployment {
    processes: Vec<DeployedProcess>,
    warnings: Vec<Diagnostic>,
}

#[derive(Serialize, ToSchema)]
struct DeployedProcess {
    name: String,
    version: u32,
    /// With `include=changed`: whether that version is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Inclusion {
    /// `changed` adds that field to each process.
    include: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct UnpackedFiles {
    items: Vec<UnpackedFile>,
}

#[derive(Serialize, ToSchema)]
struct UnpackedFile {
    /// As a deployment and its diagnostics have it.
    path: String,
    /// Its bytes.
    base64: String,
    /// Decoded as the file declares.
    text: String,
}

/// Deploy processes, all or none
#[utoipa::path(post, path = "/deployments", params(Inclusion),
    request_body(description = "One XML file, a zip, or a form of files and zips.", content(
        (String = "application/xml"), ("application/zip"), (Object = "multipart/form-data"),
    )),
    responses(
        (status = 201, description = "At least one process has a new version.", body = Deployment),
        (status = 200, description = "Nothing has changed.", body = Deployment),
        (status = 422, description = "The files have errors, all of which are in `diagnostics`."),
    ))]
async fn deploy(api: Api, query: Query, payload: Payload) -> Result<(StatusCode, Json<Deployment>)> {
    let tells_changes = match query.last::<Inclusion>()?.include.as_deref() {
        None | Some("") => false,
        Some("changed") => true,
        Some(other) => return Err(Problem::bad_request(unknown("value of `include`", other, &["changed"]))),
    };
    let (bundle, _share) = unpack_within_budget(&api, payload, Upload::Processes).await?;
    let deployed = api.runtime.deployments.deploy(&bundle, Deployer::Client).await.map_err(refusal)?;
    let processes = deployed.processes.into_iter().map(|(name, version)| DeployedProcess {
        changed: tells_changes.then(|| deployed.changed.contains(&name)),
        name: name.to_string(),
        version,
    });
    let deployment = Deployment {
        processes: processes.collect(),
        warnings: deployed.warnings.into_iter().map(Diagnostic::from).collect(),
    };
    Ok((if deployed.changed.is_empty() { StatusCode::OK } else { StatusCode::CREATED }, Json(deployment)))
}

/// Show the files that a deployment would have, and deploy nothing
#[utoipa::path(post, path = "/deployments/unpack",
    request_body(description = "As for a deployment.", content(
        (String = "application/xml"), ("application/zip"), (Object = "multipart/form-data"),
    )),
    responses((status = 200, description = "The files, by path.", body = UnpackedFiles)))]
async fn unpack_files(api: Api, payload: Payload) -> Result<Json<UnpackedFiles>> {
    let (bundle, _share) = unpack_within_budget(&api, payload, Upload::Processes).await?;
    let file = |(path, bytes): (&str, &Bytes)| UnpackedFile {
        path: path.to_owned(),
        base64: STANDARD.encode(bytes),
        text: super::versions::source_text(bytes),
    };
    Ok(Json(UnpackedFiles { items: block_in_place(|| bundle.files().map(file).collect()) }))
}

pub fn refusal(error: DeployError) -> Problem {
    let found = match error {
        DeployError::Refused(found) => found,
        DeployError::Failed(error) => return error.into(),
    };
    let mut errors = found.iter().filter(|one| one.severity == Severity::Error);
    let first = errors.next().map(|it| format!("{}:{}:{}: {}", it.file, it.line, it.column, it.message));
    let others = match errors.count() {
        0 => String::new(),
        count => format!(" (and {count} more in `diagnostics`)"),
    };
    let detail = format!("nothing was deployed: {}{others}", first.unwrap_or_default());
    let diagnostics = Some(found.into_iter().map(Diagnostic::from).collect());
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).with(Particulars { diagnostics, ..Particulars::default() })
}

#[derive(Clone, Copy)]
pub enum Upload<'a> {
    Processes,
    /// With its name. Others name its files by their paths, so each needs one, and a zip's folders count.
    Library(&'a str),
}

/// A large deployment waits for other large ones, and a small one for none.
pub async fn unpack_within_budget(api: &Api, payload: Payload, upload: Upload<'_>) -> Result<(Bundle, Share)> {
    let Payload { bytes, mut share, .. } = payload;
    let is_large = bytes.len() > SMALL_BYTES;
    let bundle = unpack(bytes, api.options.deployment, upload).await?;
    let contents = || bundle.files().map(|(_, content)| content);
    if is_large || contents().map(Bytes::len).sum::<usize>() > SMALL_BYTES {
        let weight = COMPILED_COPIES * block_in_place(|| contents().map(|it| parsed_size(it)).sum::<usize>());
        if is_large {
            share.resize(weight);
        } else {
            drop(share);
            share = api.runtime.budget().deployments.take(weight).await;
        }
    } else {
        share.resize(0);
    }
    Ok((bundle, share))
}

async fn unpack(body: Bytes, limits: Limits, upload: Upload<'_>) -> Result<Bundle> {
    if matches!(upload, Upload::Library(_)) && !archive::is_zip(&body) && boundary(&body).is_none() {
        let detail = "expected a zip or a multipart form, since a library's files need names; try `curl -F file=@NAME`";
        return Err(Problem::bad_request(detail));
    }
    if body.is_empty() {
        return Err(Problem::bad_request("expected an XML file, a zip or a multipart form, found an empty body"));
    }
    let mut files = Files { bundle: Bundle::default(), count: 0, bytes: 0, limits, upload };
    let Some(boundary) = boundary(&body) else {
        files.add(LONE_FILE, body)?;
        return Ok(files.bundle);
    };
    let malformed = |error| Problem::bad_request(format!("expected a multipart form of files, but {error}"));
    let mut form = multer::Multipart::new(Body::from(body).into_data_stream(), boundary);
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        let name = field.file_name().filter(|name| !name.is_empty()).or(field.name()).unwrap_or(LONE_FILE).to_owned();
        files.add(&name, field.bytes().await.map_err(malformed)?)?;
    }
    Ok(files.bundle)
}

/// A multipart body opens with its boundary, and no XML file or zip starts as that does.
fn boundary(body: &[u8]) -> Option<String> {
    let line = body.trim_ascii_start().strip_prefix(b"--")?.split(|byte| *byte == b'\n').next()?;
    String::from_utf8(line.trim_ascii_end().to_vec()).ok()
}

/// A bundle that stays within the limits, however many zips go into it.
struct Files<'a> {
    bundle: Bundle,
    count: usize,
    bytes: u64,
    limits: Limits,
    upload: Upload<'a>,
}

impl Files<'_> {
    fn add(&mut self, name: &str, content: Bytes) -> Result<()> {
        if !archive::is_zip(&content) {
            return if archive::is_litter(name) { Ok(()) } else { self.insert(name, content) };
        }
        let unzip = || match self.upload {
            Upload::Processes => archive::unzip(&content, self.limits),
            Upload::Library(name) => Ok(library::from_its_top(name, &archive::unzip_whole(&content, self.limits)?)),
        };
        let unpacked = block_in_place(unzip).map_err(|error| match error {
            ArchiveError::TooLarge { .. } | ArchiveError::TooManyFiles(_) => {
                Problem::new(StatusCode::PAYLOAD_TOO_LARGE, error.to_string())
            }
            _ => Problem::bad_request(error.to_string()),
        })?;
        unpacked.files().try_for_each(|(name, content)| self.insert(name, content.clone()))
    }

    fn insert(&mut self, name: &str, content: Bytes) -> Result<()> {
        self.count += 1;
        self.bytes += content.len() as u64;
        let Limits { bytes, files } = self.limits;
        if self.count > files || self.bytes > bytes {
            let name = excerpt(name);
            let detail = format!("with {name:?}, the deployment is over the limit of {files} files or {bytes} bytes");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        self.bundle.insert(name, content).map_err(|error| Problem::bad_request(error.to_string()))
    }
}
