//! Reads the libraries that some files import from.
//!
//! They are read before any lock is taken. Whoever stores what was compiled with them first checks, under the lock that
//! keeps out other deployments, that they have not been replaced or deleted since.

use baton_core::{Error, ErrorKind, Result};
use baton_model::{
    bundle::Bundle,
    library::{Importing, Libraries},
};
use baton_store::{self as store, Connection};

use super::Deployments;
use crate::node::compute;

/// How often a deployment starts over because a library has changed under it.
pub(super) const ATTEMPTS: usize = 5;

/// Which version of each library to read.
#[derive(Clone, Copy)]
pub(super) enum Choice<'a> {
    Newest,
    /// The one that these files were last deployed with, if there is one.
    LastUsedWith(&'a Bundle),
}

impl Deployments {
    /// The files with their libraries beside them. `known` keeps what has been read, for the next call.
    pub(super) async fn with_libraries(
        &self,
        importing: &Importing<'_>,
        known: &mut Libraries,
        choice: Choice<'_>,
    ) -> Result<Bundle> {
        loop {
            let wanted = known.wanted(importing);
            if wanted.is_empty() {
                return Ok(known.beside(importing));
            }
            let (mut db, names) = (self.database.connection().await?, Vec::from_iter(wanted.iter().map(|it| &**it)));
            let used = match choice {
                Choice::Newest => Vec::new(),
                Choice::LastUsedWith(files) => store::libraries::last_used_with(&mut db, &names, files).await?,
            };
            for newest in store::libraries::newest(&mut db, &names).await? {
                let used = used.iter().find(|(name, _)| *name == newest.library);
                let version = used.map_or(newest.version, |(_, version)| *version as u32);
                let files = store::libraries::files(&mut db, &newest.library, version).await?;
                // It has none if it has been deleted meanwhile.
                if files.files().next().is_some() {
                    compute(|| {
                        known.add(&newest.library, version, &files);
                        Ok(())
                    })?;
                }
            }
        }
    }
}

/// Whether each of these is still the newest version of its library.
pub(super) async fn are_newest(db: &mut Connection, used: &[(&str, u32)]) -> Result<bool> {
    if used.is_empty() {
        return Ok(true);
    }
    let newest = store::libraries::newest(db, &Vec::from_iter(used.iter().map(|(name, _)| *name))).await?;
    Ok(used.iter().all(|used| newest.iter().any(|one| (one.library.as_str(), one.version) == *used)))
}

pub(super) fn keeps_changing() -> Error {
    ErrorKind::Conflict.because("the libraries that these files import kept changing while they compiled; try again")
}
