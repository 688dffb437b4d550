//! What can keep the embedded database from running. Each message names the thing, the cause and the way out.

use std::io;
use std::path::{Path, PathBuf};

const OTHER_WAYS: &str = "name the folder of its programs in BATON_POSTGRES_BIN, or pass --database-url";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "PostgreSQL {oldest} or newer is not installed: found no working `initdb` and `postgres` in {searched}. \
         Install it with `{install}`, {OTHER_WAYS}"
    )]
    NotInstalled { oldest: u32, searched: String, install: String },

    #[error(
        "the database in {cluster} was created by PostgreSQL {needed}, and no other major version can open it \
         (found: {found}). Install it with `{install}`, {OTHER_WAYS}"
    )]
    VersionMissing { cluster: PathBuf, needed: u32, found: String, install: String },

    #[error(
        "the data folder {folder} is in use by another Baton ({holder}). Stop that one, choose another --data-dir, \
         or give both the same --database-url"
    )]
    InUse { folder: PathBuf, holder: String },

    #[error(
        "{cluster} is not a PostgreSQL cluster: its PG_VERSION file is missing or damaged. Restore it from a backup, \
         or choose another --data-dir"
    )]
    NotACluster { cluster: PathBuf },

    #[error(
        "PostgreSQL does not run as root, and this machine has no user `postgres` or `nobody` to run it as. \
         Create one, or start Baton as an ordinary user"
    )]
    NoAccount,

    #[error(
        "{cluster} belongs to user id {owner}, and PostgreSQL runs only as its folder's owner, never as root. \
         Hand the folder over with `chown -R {wanted}`, or choose another --data-dir"
    )]
    WrongOwner { cluster: PathBuf, owner: u32, wanted: u32 },

    #[error(
        "processes of an earlier PostgreSQL are still using {cluster}. Wait for them to end, or find them with \
         `lsof +d` on that folder and stop them"
    )]
    StillRunning { cluster: PathBuf },

    #[error("{program} ended ({status}){output}{advice}")]
    Ended { program: &'static str, status: String, output: String, advice: &'static str },

    #[error("cannot run {program}: {cause}{advice}")]
    Spawn { program: PathBuf, cause: io::Error, advice: &'static str },

    #[error("cannot {action} {path}: {cause}. Make it possible for this user, or choose another --data-dir")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

/// For `map_err`: says what was being done to which file.
pub fn cannot<E: Into<io::Error>>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause: cause.into() }
}
