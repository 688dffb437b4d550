//! Deploying a library, and finding out what its new version means for those that use it.
//!
//! No process changes: each keeps the files that it was compiled with until it is deployed again, so turns go on.

use baton_core::{ErrorKind, Kind, Result};
use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Severity},
    library::{self, Importing, Libraries},
};
use baton_store::{self as store, Connection, libraries::NewLibrary, locks::DeploymentLock};
use futures_util::future::BoxFuture;

use super::{
    DeployError, Deployer, Deployments, fingerprint,
    importing::{ATTEMPTS, Choice, are_newest, keeps_changing},
};
use crate::node::{Purpose, compute};

/// Stands for the number that a version has yet to be given.
const UNNUMBERED: u32 = 0;

#[derive(Debug)]
pub struct DeployedLibrary {
    /// The version that has these files, or that stays in their place. A dry run of new files has none.
    pub version: Option<u32>,
    /// Whether the files are not those of the newest version.
    pub changed: bool,
    pub warnings: Vec<Diagnostic>,
    /// The processes that were compiled with another version, and then the libraries that import from this one.
    pub users: Vec<CheckedUser>,
}

/// The newest version of a process or library, compiled with the new files.
#[derive(Debug)]
pub struct CheckedUser {
    pub kind: Kind,
    pub name: String,
    pub version: u32,
    /// The version of the library that a process has now.
    pub library_version: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

impl CheckedUser {
    pub fn compiles(&self) -> bool {
        self.diagnostics.iter().all(|one| one.severity != Severity::Error)
    }
}

impl Deployments {
    /// Unless it `is_real`, it only reports.
    pub fn deploy_library<'f>(
        &'f self,
        name: &'f str,
        files: &'f Bundle,
        deployer: Deployer,
        is_real: bool,
    ) -> BoxFuture<'f, Result<DeployedLibrary, DeployError>> {
        Box::pin(async move {
            library::check_name(name).map_err(|cause| ErrorKind::Invalid.because(cause))?;
            let fingerprint = compute(|| Ok(fingerprint::of_sources("", files)))?;
            let from_client = deployer == Deployer::Client;
            for _ in 0..ATTEMPTS {
                let new = NewLibrary { name, files, fingerprint: &fingerprint, imports: &[], from_client };
                let Some(mut deployed) = self.check_and_store(new, is_real).await? else { continue };
                if deployed.changed || from_client {
                    deployed.users = self.check_users(name, deployed.version, files).await?;
                }
                return Ok(deployed);
            }
            Err(keeps_changing().into())
        })
    }

    /// `None` if something that it went by has changed before it had the lock.
    async fn check_and_store(
        &self,
        new: NewLibrary<'_>,
        is_real: bool,
    ) -> Result<Option<DeployedLibrary>, DeployError> {
        let kept = kept_version(&mut *self.database.connection().await?, &new).await?;
        let mut deployed =
            DeployedLibrary { version: kept, changed: kept.is_none(), warnings: Vec::new(), users: Vec::new() };
        let mut used = Vec::new();
        // Files that are deployed already stay so, even if a library that they import has since changed for the worse.
        if kept.is_none() {
            let mut libraries = with_only(new.name, new.files)?;
            let bundle = self.with_libraries(&Importing::library(new.name), &mut libraries, Choice::Newest).await?;
            let checked = compute(|| Ok(baton_languages::library::check(&bundle, new.name)))?;
            let checked = checked.map_err(DeployError::Refused)?;
            let imported = bundle.libraries().filter(|(name, _)| checked.imports.contains(*name));
            used.extend(imported.map(|(name, version)| (name.to_owned(), version)));
            deployed.warnings = checked.warnings;
        }
        if !is_real {
            return Ok(Some(deployed));
        }
        let used = Vec::from_iter(used.iter().map(|(name, version)| (name.as_str(), *version)));
        let _alone = self.deploying.lock().await;
        let mut work = self.database.begin(Purpose::Query, DeploymentLock::Unneeded).await?;
        store::locks::lock_out_deployments(&mut work.db).await?;
        if kept_version(&mut work.db, &new).await? != kept || !are_newest(&mut work.db, &used).await? {
            return Ok(None);
        }
        match kept {
            Some(version) if new.from_client => {
                store::libraries::mark_from_client(&mut work.db, new.name, version).await?
            }
            Some(_) => {}
            None => {
                let new = NewLibrary { imports: &Vec::from_iter(used.iter().map(|(name, _)| *name)), ..new };
                deployed.version = Some(store::libraries::add(&mut work.db, &new, work.view.now).await?);
            }
        }
        work.commit().await?;
        Ok(Some(deployed))
    }

    /// It comes after the commit, since from then on no process can be deployed with an older version.
    async fn check_users(&self, name: &str, version: Option<u32>, files: &Bundle) -> Result<Vec<CheckedUser>> {
        let (processes, importers) = {
            let mut db = self.database.connection().await?;
            (store::libraries::users(&mut db, &[name]).await?, store::libraries::importing(&mut db, &[name]).await?)
        };
        let (catalog, syntaxes) = (self.database.catalog().await?, &self.definitions.loader.syntaxes);
        let (mut libraries, mut checked) = (with_only(name, files)?, Vec::new());
        for user in processes.into_iter().filter(|user| user.is_newest && Some(user.library_version) != version) {
            let Some(own) = catalog.version(&user.process, user.version).map(|it| it.sources.own()) else { continue };
            let diagnostics = match compute(|| Ok(Importing::new(&own)))? {
                Ok(importing) => {
                    let bundle = self.with_libraries(&importing, &mut libraries, Choice::Newest).await?;
                    compute(|| Ok(baton_languages::recheck(&bundle, &user.process, syntaxes)))?
                }
                Err(found) => found,
            };
            let (version, library_version) = (user.version, Some(user.library_version));
            checked.push(CheckedUser {
                kind: Kind::Process,
                name: user.process,
                version,
                library_version,
                diagnostics,
            });
        }
        for user in importers {
            let (name, version) = (user.library, user.version);
            let bundle = self.with_libraries(&Importing::library(&name), &mut libraries, Choice::Newest).await?;
            let result = compute(|| Ok(baton_languages::library::check(&bundle, &name)))?;
            let diagnostics = result.map_or_else(|found| found, |checked| checked.warnings);
            checked.push(CheckedUser { kind: Kind::Library, name, version, library_version: None, diagnostics });
        }
        Ok(checked)
    }
}

fn with_only(name: &str, files: &Bundle) -> Result<Libraries> {
    compute(|| {
        let mut libraries = Libraries::default();
        libraries.add(name, UNNUMBERED, files);
        Ok(libraries)
    })
}

/// The newest version, if these files are not to follow it.
async fn kept_version(db: &mut Connection, new: &NewLibrary<'_>) -> Result<Option<u32>> {
    let Some(newest) = store::libraries::newest(db, &[new.name]).await?.pop() else { return Ok(None) };
    // A server's files never undo what a client has deployed since.
    let stays = newest.fingerprint == new.fingerprint
        || (!new.from_client && newest.from_client && store::libraries::has_had(db, new.name, new.fingerprint).await?);
    Ok(stays.then_some(newest.version))
}
