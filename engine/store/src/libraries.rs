//! Libraries, their versions and files, and who uses them. They change only while other deployments are locked out.

use std::collections::HashSet;

use baton_core::{Error, Result};
use baton_model::{Timestamp, bundle::Bundle};
use sha2::{Digest, Sha256};

use crate::{Connection, Time, catalog, column};

#[derive(Clone, sqlx::FromRow)]
pub struct LibraryVersion {
    pub library: String,
    #[sqlx(try_from = "i32")]
    pub version: u32,
    pub fingerprint: Vec<u8>,
    pub from_client: bool,
    pub deployed_at: Time,
    /// The libraries that it imports from.
    pub imports: Vec<String>,
    #[sqlx(try_from = "i32")]
    pub files: u32,
    #[sqlx(try_from = "i64")]
    pub bytes: u64,
}

/// The newest version of each library, by name.
pub async fn list(db: &mut Connection, after: &str, limit: usize) -> Result<Vec<LibraryVersion>> {
    let query = sqlx::query_as(
        "select library_versions.* from libraries join library_versions on library = name and version = newest
         where name > $1 order by name limit $2",
    );
    Ok(query.bind(after).bind(limit as i64).fetch_all(db).await?)
}

/// The newest version of those of the libraries that exist.
pub async fn newest(db: &mut Connection, names: &[&str]) -> Result<Vec<LibraryVersion>> {
    let query = sqlx::query_as(
        "select library_versions.* from libraries join library_versions on library = name and version = newest
         where name = any($1)",
    );
    Ok(query.bind(names).fetch_all(db).await?)
}

/// The newest versions that import from one of the libraries, by name.
pub async fn importing(db: &mut Connection, names: &[&str]) -> Result<Vec<LibraryVersion>> {
    let query = sqlx::query_as(
        "select library_versions.* from libraries join library_versions on library = name and version = newest
         where imports && $1::text[] order by name",
    );
    Ok(query.bind(names).fetch_all(db).await?)
}

/// Newest first.
pub async fn versions(db: &mut Connection, name: &str, before: i64, limit: usize) -> Result<Vec<LibraryVersion>> {
    let query = sqlx::query_as(
        "select * from library_versions where library = $1 and version < $2 order by version desc limit $3",
    );
    Ok(query.bind(name).bind(before).bind(limit as i64).fetch_all(db).await?)
}

pub async fn has_had(db: &mut Connection, name: &str, fingerprint: &[u8]) -> Result<bool> {
    let query =
        sqlx::query_scalar("select exists (select from library_versions where library = $1 and fingerprint = $2)");
    Ok(query.bind(name).bind(fingerprint).fetch_one(db).await?)
}

/// It is empty if there is no such version.
pub async fn files(db: &mut Connection, name: &str, version: u32) -> Result<Bundle> {
    let query = sqlx::query_as(
        "select path, (select content from files where files.digest = library_files.digest)
         from library_files where library = $1 and version = $2",
    );
    let files: Vec<(String, Vec<u8>)> = query.bind(name).bind(i64::from(version)).fetch_all(db).await?;
    let mut bundle = Bundle::default();
    for (path, content) in files {
        bundle.insert(&path, content).map_err(|error| Error::corrupt("library", error))?;
    }
    Ok(bundle)
}

/// The path and size of each file, in the order of the paths.
pub async fn sizes(db: &mut Connection, name: &str, version: u32) -> Result<Vec<(String, i32)>> {
    let query = sqlx::query_as(
        "select path, (select octet_length(content) from files where files.digest = library_files.digest)
         from library_files where library = $1 and version = $2 order by number",
    );
    Ok(query.bind(name).bind(i64::from(version)).fetch_all(db).await?)
}

pub async fn file(db: &mut Connection, name: &str, version: u32, path: &str) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar(
        "select (select content from files where files.digest = library_files.digest)
         from library_files where library = $1 and version = $2 and path = $3",
    );
    Ok(query.bind(name).bind(i64::from(version)).bind(path).fetch_optional(db).await?)
}

pub struct NewLibrary<'a> {
    pub name: &'a str,
    pub files: &'a Bundle,
    pub fingerprint: &'a [u8],
    pub imports: &'a [&'a str],
    pub from_client: bool,
}

/// Gives the number of the version.
pub async fn add(db: &mut Connection, new: &NewLibrary<'_>, now: Timestamp) -> Result<u32> {
    let files = Vec::from_iter(new.files.files().map(|(path, it)| (path, Sha256::digest(it).to_vec(), &it[..])));
    catalog::add_contents(db, &files, &mut HashSet::new()).await?;
    let query = sqlx::query_scalar(
        "with numbered as (
             insert into libraries (name, newest) values ($1, 1)
             on conflict (name) do update set newest = libraries.newest + 1 returning newest
         ), paths as (
             insert into library_files (library, version, path, digest, number)
             select $1, newest, listed.* from numbered, unnest($2::text[], $3::bytea[]) with ordinality listed
         )
         insert into library_versions (library, version, fingerprint, from_client, deployed_at, imports, files, bytes)
         select $1, newest, $4, $5, $6, $7, cardinality($2::text[]), $8 from numbered
         returning version",
    );
    let query = query
        .bind(new.name)
        .bind(column(&files, |(path, ..)| *path))
        .bind(column(&files, |(_, digest, _)| &digest[..]))
        .bind(new.fingerprint)
        .bind(new.from_client)
        .bind(crate::time(now))
        .bind(new.imports)
        .bind(files.iter().map(|(.., content)| content.len() as i64).sum::<i64>());
    let version: i32 = query.fetch_one(db).await?;
    Ok(version as u32)
}

pub async fn mark_from_client(db: &mut Connection, name: &str, version: u32) -> Result<()> {
    let query = sqlx::query("update library_versions set from_client = true where library = $1 and version = $2");
    query.bind(name).bind(i64::from(version)).execute(db).await?;
    Ok(())
}

/// All its versions, with the content that no process and no other library has.
pub async fn remove(db: &mut Connection, name: &str) -> Result<()> {
    let query = sqlx::query(
        "with versions as (delete from library_versions where library = $1),
              paths as (delete from library_files where library = $1 returning digest)
         delete from files
         where digest = any(array(select digest from paths))
           and not exists (select from version_files where digest = files.digest)
           and not exists (select from library_files where digest = files.digest and library <> $1)",
    );
    query.bind(name).execute(db).await?;
    Ok(())
}

/// Records the libraries that the sources of a new version are from.
pub async fn add_user(db: &mut Connection, (process, version): (&str, u32), sources: &Bundle) -> Result<()> {
    let used = Vec::from_iter(sources.libraries());
    if !used.is_empty() {
        let query = sqlx::query(
            "insert into library_users (process, version, library, library_version)
             select $1, $2, * from unnest($3::text[], $4::integer[])",
        );
        let query = query.bind(process).bind(version as i32);
        query.bind(column(&used, |it| it.0)).bind(column(&used, |it| it.1 as i32)).execute(db).await?;
    }
    Ok(())
}

/// A version of a process that uses a library: it starts instances, or has live ones.
#[derive(sqlx::FromRow)]
pub struct ProcessUser {
    pub library: String,
    #[sqlx(try_from = "i32")]
    pub library_version: u32,
    pub process: String,
    #[sqlx(try_from = "i32")]
    pub version: u32,
    pub is_newest: bool,
    #[sqlx(try_from = "i64")]
    pub live_instances: u64,
}

/// By library and process, the newest version first.
pub async fn users(db: &mut Connection, names: &[&str]) -> Result<Vec<ProcessUser>> {
    let query = sqlx::query_as(
        "select * from (
             select used.*,
                    not exists (select from process_versions
                                where process = used.process and version > used.version) as is_newest,
                    (select greatest(sum(amount), 0)::bigint from counters
                     where kind = 'process' and name = used.process and counters.version = used.version
                       and counter in ('running', 'incident', 'suspended')) as live_instances
             from library_users used join process_versions using (process, version)
             where library = any($1) and active offset 0
         ) found
         where live_instances > 0
            or is_newest and not exists (select from retirements
                                         where process = found.process and version = found.version)
         order by library, process, version desc",
    );
    Ok(query.bind(names).fetch_all(db).await?)
}

/// Of each of the libraries, the latest version that any process whose own files are among these was compiled with.
pub async fn last_used_with(db: &mut Connection, names: &[&str], files: &Bundle) -> Result<Vec<(String, i32)>> {
    let digests = Vec::from_iter(files.files().map(|(_, content)| Sha256::digest(content).to_vec()));
    let query = sqlx::query_as(
        "select library, max(library_version) from library_users used
         where library = any($1)
           and not exists (select from version_files
                           where process = used.process and version = used.version
                             and path not like 'library:%' and digest <> all($2))
         group by library",
    );
    Ok(query.bind(names).bind(digests).fetch_all(db).await?)
}
