//! The libraries with their versions, files and users, and deleting one that has no users.

use baton_core::{Error, ErrorKind, Kind, Names, Page, Result};
use baton_model::{excerpt, library::check_name};
use baton_store::{
    self as store, Connection,
    libraries::{LibraryVersion, ProcessUser},
    locks::DeploymentLock,
};

use super::Deployments;
use crate::node::Purpose;

/// How many users a refusal names.
const NAMED_USERS: usize = 5;

pub struct LibraryInfo {
    pub newest: LibraryVersion,
    /// The versions of processes that start instances or have live ones.
    pub processes: Vec<ProcessUser>,
    /// The newest versions that import from it.
    pub libraries: Vec<LibraryVersion>,
}

impl LibraryInfo {
    /// Leaves out the users that are not among the names.
    pub fn among(mut self, names: &Names) -> Self {
        self.processes.retain(|user| names.has(Kind::Process, &user.process));
        self.libraries.retain(|user| names.has(Kind::Library, &user.library));
        self
    }

    fn is_used(&self) -> bool {
        !self.processes.is_empty() || !self.libraries.is_empty()
    }
}

impl Deployments {
    /// By name.
    pub async fn libraries(&self, after: Option<&str>, limit: usize) -> Result<Page<LibraryInfo, String>> {
        after
            .map_or(Ok(()), check_name)
            .map_err(|cause| ErrorKind::Invalid.because(format!("as the cursor, {cause}")))?;
        let mut db = self.database.connection().await?;
        let newest = store::libraries::list(&mut db, after.unwrap_or_default(), limit + 1).await?;
        Ok(Page::cut(with_users(&mut db, newest).await?, limit, |info| info.newest.library.clone()))
    }

    pub async fn library(&self, name: &str) -> Result<LibraryInfo> {
        info(&mut *self.database.connection().await?, name).await
    }

    /// Newest first.
    pub async fn library_versions(
        &self,
        name: &str,
        before: Option<u32>,
        limit: usize,
    ) -> Result<Page<LibraryVersion, u32>> {
        let mut db = self.database.connection().await?;
        newest(&mut db, name).await?;
        let rows = store::libraries::versions(&mut db, name, before.map_or(i64::MAX, i64::from), limit + 1).await?;
        Ok(Page::cut(rows, limit, |row| row.version))
    }

    /// The path and size of each file.
    pub async fn library_files(&self, name: &str, version: u32) -> Result<Vec<(String, u64)>> {
        let mut db = self.database.connection().await?;
        let newest = newest(&mut db, name).await?.version;
        let files = store::libraries::sizes(&mut db, name, version).await?;
        if files.is_empty() {
            let cause = format!("the library {name:?} has no version {version}; its newest is {newest}");
            return Err(ErrorKind::NotFound.because(cause));
        }
        Ok(files.into_iter().map(|(path, size)| (path, size as u64)).collect())
    }

    /// `None` if that version has no such file, or does not exist.
    pub async fn library_file(&self, name: &str, version: u32, path: &str) -> Result<Option<Vec<u8>>> {
        // PostgreSQL takes no such text.
        if check_name(name).is_err() || path.contains('\0') {
            return Ok(None);
        }
        store::libraries::file(&mut *self.database.connection().await?, name, version, path).await
    }

    /// With all its versions. A refusal names only the users that are among `shown`.
    pub async fn delete_library(&self, name: &str, shown: &Names) -> Result<()> {
        let _alone = self.deploying.lock().await;
        let mut work = self.database.begin(Purpose::Query, DeploymentLock::Unneeded).await?;
        store::locks::lock_out_deployments(&mut work.db).await?;
        let info = info(&mut work.db, name).await?;
        if info.is_used() {
            return Err(in_use(&info.among(shown)));
        }
        store::libraries::remove(&mut work.db, name).await?;
        work.commit().await?;
        tracing::info!(library = name, "Deleted a library");
        Ok(())
    }
}

async fn newest(db: &mut Connection, name: &str) -> Result<LibraryVersion> {
    let found = if check_name(name).is_ok() { store::libraries::newest(db, &[name]).await?.pop() } else { None };
    found
        .ok_or_else(|| ErrorKind::NotFound.because(format!("there is no library {:?}; deploy it first", excerpt(name))))
}

async fn info(db: &mut Connection, name: &str) -> Result<LibraryInfo> {
    let newest = newest(db, name).await?;
    Ok(with_users(db, vec![newest]).await?.swap_remove(0))
}

async fn with_users(db: &mut Connection, newest: Vec<LibraryVersion>) -> Result<Vec<LibraryInfo>> {
    let names = Vec::from_iter(newest.iter().map(|one| one.library.as_str()));
    let (processes, importers) =
        (store::libraries::users(db, &names).await?, store::libraries::importing(db, &names).await?);
    let mut infos = Vec::from_iter(newest.into_iter().map(|newest| LibraryInfo {
        libraries: importers.iter().filter(|user| user.imports.contains(&newest.library)).cloned().collect(),
        processes: Vec::new(),
        newest,
    }));
    for user in processes {
        if let Ok(at) = infos.binary_search_by(|info| info.newest.library.cmp(&user.library)) {
            infos[at].processes.push(user);
        }
    }
    Ok(infos)
}

fn in_use(LibraryInfo { newest, processes, libraries }: &LibraryInfo) -> Error {
    let processes = processes.iter().map(|user| format!("version {} of the process {}", user.version, user.process));
    let mut users =
        Vec::from_iter(processes.chain(libraries.iter().map(|user| format!("the library {}", user.library))));
    if users.len() > NAMED_USERS {
        let more = users.drain(NAMED_USERS..).count();
        users.push(format!("{more} more"));
    }
    let users = if users.is_empty() { "names beyond this token's patterns".to_owned() } else { users.join(", ") };
    ErrorKind::Conflict.because(format!(
        "the library {:?} is used by {users}; deploy those without it or retire them, and let their instances end",
        newest.library
    ))
}
