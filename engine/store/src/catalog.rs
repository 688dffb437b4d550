//! Process versions and their source files. Versions change only under the exclusive deployment lock, and are added
//! by one deployment at a time.

use std::collections::HashSet;

use baton_core::{Error, Result, StoredInbound};
use baton_model::{Process, Timestamp, bundle::Bundle};
use sha2::{Digest, Sha256};

use crate::{
    Connection, Time,
    changes::{self, Subject},
    codec, column,
};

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

/// The versions that are active: each process's newest first.
pub async fn active(db: &mut Connection, only: Option<&[&str]>) -> Result<Vec<VersionRow>> {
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
    Ok(query.fetch_all(db).await?)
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

/// Stores the files of a version that is yet to be added. `stored` has the digests of those that the transaction has
/// sent already.
pub async fn add_files(
    db: &mut Connection,
    (process, version): (&str, u32),
    sources: &Bundle,
    stored: &mut HashSet<Vec<u8>>,
) -> Result<()> {
    let files = Vec::from_iter(sources.files().map(|(path, it)| (path, Sha256::digest(it).to_vec(), &it[..])));
    let query = sqlx::query(
        "insert into version_files (process, version, path, digest)
         select $1, $2, * from unnest($3::text[], $4::bytea[])",
    );
    let query = query.bind(process).bind(version as i32).bind(column(&files, |(path, ..)| *path));
    query.bind(column(&files, |(_, digest, _)| &digest[..])).execute(&mut *db).await?;
    add_contents(db, &files, stored).await
}

/// Each file is its path, digest and content. A content is stored once, whoever has it.
pub(crate) async fn add_contents(
    db: &mut Connection,
    files: &[(&str, Vec<u8>, &[u8])],
    stored: &mut HashSet<Vec<u8>>,
) -> Result<()> {
    let new = Vec::from_iter(files.iter().filter(|(_, digest, _)| stored.insert(digest.clone())));
    // This also repairs a stored file that has been damaged.
    let query = sqlx::query(
        "insert into files (digest, content) select * from unnest($1::bytea[], $2::bytea[])
         on conflict (digest) do update set content = excluded.content where files.content <> excluded.content",
    );
    let query = query.bind(column(&new, |(_, digest, _)| &digest[..])).bind(column(&new, |(.., content)| *content));
    query.execute(db).await?;
    Ok(())
}

/// All that the row of a version has, worked out before the lock is taken.
pub struct NewVersion<'a> {
    pub process: &'a Process,
    number: u32,
    fingerprint: &'a [u8],
    shape: [u8; 32],
    inputs: Vec<u8>,
}

impl<'a> NewVersion<'a> {
    pub fn new(process: &'a Process, number: u32, fingerprint: &'a [u8]) -> Self {
        let (shape, inputs) = (process.shape_digest(), codec::encode(&StoredInbound::all_of(process)));
        Self { process, number, fingerprint, shape, inputs }
    }
}

pub async fn add(db: &mut Connection, versions: &[NewVersion<'_>], from_client: bool, now: Timestamp) -> Result<()> {
    let query = sqlx::query(
        "insert into process_versions (active, deployed_at, from_client, process, version, fingerprint, shape, inputs)
         select true, $1, $2, * from unnest($3::text[], $4::integer[], $5::bytea[], $6::bytea[], $7::bytea[])",
    );
    let query = query
        .bind(crate::time(now))
        .bind(from_client)
        .bind(column(versions, |new| &*new.process.name))
        .bind(column(versions, |new| new.number as i32))
        .bind(column(versions, |new| new.fingerprint))
        .bind(column(versions, |new| &new.shape[..]))
        .bind(column(versions, |new| &new.inputs[..]));
    query.execute(db).await?;
    Ok(())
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

/// Deactivates the versions, and starts the generation in which this transaction's changes to the processes count.
pub async fn advance(db: &mut Connection, processes: &[&str], spent: &[(String, i32)]) -> Result<()> {
    let query = sqlx::query(
        "with deactivated as (
             update process_versions set active = false
             where (process, version) in (select * from unnest($1::text[], $2::integer[]))
         )
         update generations set catalog = catalog + 1",
    );
    query.bind(column(spent, |row| row.0.as_str())).bind(column(spent, |row| row.1)).execute(&mut *db).await?;
    changes::record(db, Subject::Catalog, processes).await
}
