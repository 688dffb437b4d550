//! Process versions and their source files. They change only under the exclusive deployment lock.

use baton_core::{Error, Result, StoredInbound};
use baton_model::{Process, Timestamp, bundle::Bundle, deployment::Definition};
use sha2::{Digest, Sha256};

use crate::{Connection, Time, codec, column};

#[derive(sqlx::FromRow)]
pub struct VersionRow {
    pub process: String,
    #[sqlx(try_from = "i32")]
    pub version: u32,
    pub fingerprint: Vec<u8>,
    pub deployed_at: Time,
    /// Like `inputs`, it is absent if the version has not compiled since it was stored without one.
    pub shape: Option<Vec<u8>>,
    inputs: Option<Vec<u8>>,
}

impl VersionRow {
    /// `None` unless they are stored, and can be read.
    pub fn inputs(&self) -> Option<Vec<StoredInbound>> {
        codec::decode("version", self.inputs.as_ref()?).ok()
    }
}

/// The generation, and the versions that are active in it: each process's newest first.
pub async fn active(db: &mut Connection, only: Option<&[&str]>) -> Result<(i64, Vec<VersionRow>)> {
    // The generation is read first, so a deployment between the two reads only causes another reload.
    let generation = sqlx::query_scalar("select catalog from generations").fetch_one(&mut *db).await?;
    let query = match only {
        None => sqlx::query_as(
            "select process, version, fingerprint, deployed_at, shape, inputs
             from process_versions where active order by process, version desc",
        ),
        Some(processes) => sqlx::query_as(
            "select process, version, fingerprint, deployed_at, shape, inputs
             from process_versions where active and process = any($1) order by process, version desc",
        )
        .bind(processes),
    };
    Ok((generation, query.fetch_all(db).await?))
}

pub async fn version(db: &mut Connection, process: &str, version: u32) -> Result<VersionRow> {
    let query = sqlx::query_as("select * from process_versions where process = $1 and version = $2");
    Ok(query.bind(process).bind(version as i32).fetch_one(db).await?)
}

pub async fn without_shape(db: &mut Connection) -> Result<Vec<VersionRow>> {
    Ok(sqlx::query_as("select * from process_versions where shape is null").fetch_all(db).await?)
}

/// Of a version that has none. It needs no lock, since nothing is decided by the absence of one.
pub async fn set_shape(db: &mut Connection, process: &Process, version: u32) -> Result<()> {
    let query = sqlx::query(
        "update process_versions set shape = $3, inputs = $4 where process = $1 and version = $2 and shape is null",
    );
    let query = query.bind(&*process.name).bind(version as i32).bind(process.shape_digest());
    query.bind(codec::encode(&StoredInbound::all_of(process))).execute(db).await?;
    Ok(())
}

pub async fn sources(db: &mut Connection, version: &VersionRow) -> Result<Bundle> {
    let query = sqlx::query_as(
        "select path, (select content from files where files.digest = version_files.digest)
         from version_files where process = $1 and version = $2",
    );
    let files: Vec<(String, Vec<u8>)> = query.bind(&version.process).bind(version.version as i32).fetch_all(db).await?;
    let mut bundle = Bundle::default();
    for (path, content) in files {
        bundle.insert(&path, content).map_err(|error| Error::corrupt("deployment", error))?;
    }
    Ok(bundle)
}

pub async fn is_from_client(db: &mut Connection, process: &str, version: u32) -> Result<bool> {
    let query = sqlx::query_scalar("select from_client from process_versions where process = $1 and version = $2");
    Ok(query.bind(process).bind(version as i32).fetch_one(db).await?)
}

/// False if a client had deployed it already.
pub async fn mark_from_client(db: &mut Connection, process: &str, version: u32) -> Result<bool> {
    let query = sqlx::query(
        "update process_versions set from_client = true where process = $1 and version = $2 and not from_client",
    );
    Ok(query.bind(process).bind(version as i32).execute(db).await?.rows_affected() > 0)
}

/// A version in which a file was found, at `path`, with all of its files.
#[derive(sqlx::FromRow)]
pub struct Listing {
    pub version: i32,
    pub path: String,
    pub paths: Vec<String>,
    pub digests: Vec<Vec<u8>>,
}

/// The versions before `before` that have a file with this content, newest first.
pub async fn with_file(db: &mut Connection, process: &str, content: &[u8], before: u32) -> Result<Vec<Listing>> {
    let query = sqlx::query_as(
        "select found.version, found.path, listed.*
         from version_files found,
         lateral (select array_agg(path) as paths, array_agg(digest) as digests
                  from version_files where process = $1 and version = found.version) listed
         where found.process = $1 and found.version < $2 and found.digest = $3
         order by found.version desc",
    );
    Ok(query.bind(process).bind(before as i32).bind(Sha256::digest(content).to_vec()).fetch_all(db).await?)
}

/// Adds the process's next version, and gives its number.
pub async fn add(
    db: &mut Connection,
    Definition { process, sources }: &Definition,
    fingerprint: &[u8],
    from_client: bool,
    now: Timestamp,
) -> Result<u32> {
    let files: Vec<_> = sources.files().collect();
    let query = sqlx::query_scalar::<_, i32>(
        "with added as (
             insert into process_versions (process, version, fingerprint, active, deployed_at, from_client)
             select $1, coalesce(max(version), 0) + 1, $2, true, $3, $7 from process_versions where process = $1
             returning process, version
         ), paths as (
             insert into version_files (process, version, path, digest)
             select process, version, path, digest from added, unnest($4::text[], $5::bytea[]) file (path, digest)
         ), contents as (
             -- This also repairs a stored file that has been damaged.
             insert into files (digest, content)
             select distinct on (digest) * from unnest($5::bytea[], $6::bytea[]) file (digest, content)
             on conflict (digest) do update set content = excluded.content where files.content <> excluded.content
         )
         select version from added",
    );
    let query = query.bind(&*process.name).bind(fingerprint).bind(crate::time(now));
    let query = query
        .bind(column(&files, |(path, _)| *path))
        .bind(column(&files, |(_, content)| Sha256::digest(content).to_vec()))
        .bind(column(&files, |(_, content)| &content[..]));
    let version = query.bind(from_client).fetch_one(&mut *db).await? as u32;
    set_shape(db, process, version).await.map(|()| version)
}

/// Brings a version that was spent back, for an instance that is migrated to it.
pub async fn activate(db: &mut Connection, process: &str, version: u32) -> Result<()> {
    let query = sqlx::query("update process_versions set active = true where process = $1 and version = $2");
    query.bind(process).bind(version as i32).execute(db).await?;
    Ok(())
}

/// The active versions of these processes that are not the newest and have no live instance.
pub async fn spent(db: &mut Connection, processes: &[&str]) -> Result<Vec<(String, i32)>> {
    let query = sqlx::query_as(
        "select process, version
         from (select process, version, lead(process) over (order by process, version) = process as is_old
               from process_versions where active and process = any($1) offset 0) old
         where case when is_old then 0 = (
                   select coalesce(sum(amount), 0) from counters
                   where kind = 'process' and name = old.process and counters.version = old.version
                     and counter in ('running', 'incident', 'suspended')) end",
    );
    Ok(query.bind(processes).fetch_all(db).await?)
}

/// Deactivates the versions, and starts the generation in which this transaction's changes count.
pub async fn advance(db: &mut Connection, spent: &[(String, i32)]) -> Result<()> {
    let query = sqlx::query(
        "with deactivated as (
             update process_versions set active = false
             where (process, version) in (select * from unnest($1::text[], $2::integer[]))
         )
         update generations set catalog = catalog + 1",
    );
    query.bind(column(spent, |row| row.0.as_str())).bind(column(spent, |row| row.1)).execute(db).await?;
    Ok(())
}
