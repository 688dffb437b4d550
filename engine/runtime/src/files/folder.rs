//! The folders that a node may use, and which of them a process's path leads to.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use baton_model::file::FilePath;
use cap_std::{ambient_authority, fs::Dir};
use rustix::io::Errno;

#[derive(Clone, Debug)]
pub struct Folder {
    /// What a path starts with to mean this folder: its name, and its own path as given and without links.
    prefixes: Vec<String>,
    root: PathBuf,
    /// It was given no name, so it also takes the relative paths that mean no other folder.
    is_default: bool,
}

impl Folder {
    /// From `NAME=PATH`, or a `PATH` that is named after its last part. The folder is made if it does not exist.
    pub fn new(setting: &str) -> io::Result<Self> {
        let named = setting.split_once('=').filter(|(name, _)| !name.contains('/'));
        if named.is_some_and(|(name, _)| matches!(name, "" | "." | "..")) {
            return Err(io::Error::other("expected a name before the `=`"));
        }
        let path = std::path::absolute(named.map_or(setting, |(_, path)| path))?;
        std::fs::create_dir_all(&path)?;
        let root = path.canonicalize()?;
        let name = named.map(|(name, _)| name).or_else(|| path.file_name()?.to_str());
        let prefixes = [name, path.to_str(), root.to_str()].into_iter().flatten();
        let prefixes = prefixes.map(|prefix| format!("{}/", prefix.trim_end_matches('/'))).collect();
        Ok(Self { prefixes, root, is_default: named.is_none() })
    }

    pub(super) fn top(&self) -> Place {
        Place { root: self.root.clone(), inside: PathBuf::new() }
    }
}

/// The paths that [`locate`] finds, for the database to choose by: these prefixes, and perhaps every relative path.
pub fn reach(folders: &[Folder]) -> (Vec<&str>, bool) {
    let prefixes = folders.iter().flat_map(|folder| &folder.prefixes).map(String::as_str).collect();
    (prefixes, folders.iter().any(|folder| folder.is_default))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    root: PathBuf,
    inside: PathBuf,
}

pub fn locate(folders: &[Folder], path: &FilePath) -> Option<Place> {
    let path = format!("{}/", path.as_str());
    let by_prefix = folders.iter().find_map(|folder| {
        Some((folder, folder.prefixes.iter().find_map(|prefix| path.strip_prefix(prefix.as_str()))?))
    });
    let is_relative = path == "/" || !path.starts_with('/');
    let by_default = || Some((folders.iter().find(|folder| folder.is_default && is_relative)?, path.as_str()));
    let (folder, inside) = by_prefix.or_else(by_default)?;
    Some(Place { root: folder.root.clone(), inside: inside.trim_matches('/').into() })
}

impl Place {
    /// As a folder, which is made if need be. The configured one is not: its disk may have gone.
    pub fn open(&self) -> io::Result<Dir> {
        self.open_inside(&self.inside)
    }

    /// As a folder, which is not made.
    pub fn open_existing(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.root, ambient_authority())?.open_dir(Path::new(".").join(&self.inside))
    }

    /// As a file: the folder that it is in, and its name.
    pub fn open_parent(&self) -> io::Result<(Dir, &Path)> {
        let (Some(parent), Some(name)) = (self.inside.parent(), self.inside.file_name()) else {
            return Err(io::Error::other("it is a folder; add a file's name to the path"));
        };
        Ok((self.open_inside(parent)?, Path::new(name)))
    }

    /// The configured folder that it is in.
    pub fn top(&self) -> Self {
        Self { root: self.root.clone(), inside: PathBuf::new() }
    }

    pub fn parent(&self) -> Self {
        Self { root: self.root.clone(), inside: self.inside.parent().unwrap_or(Path::new("")).to_owned() }
    }

    fn open_inside(&self, path: &Path) -> io::Result<Dir> {
        let root = Dir::open_ambient_dir(&self.root, ambient_authority())?;
        path.ancestors().collect::<Vec<_>>().iter().rev().skip(1).try_for_each(|part| ensure(&root, part))?;
        if path.as_os_str().is_empty() { Ok(root) } else { root.open_dir(path) }
    }
}

/// Makes a folder, for good, unless something of its name is there.
pub fn ensure(dir: &Dir, path: impl AsRef<Path>) -> io::Result<()> {
    match dir.create_dir(&path) {
        Ok(()) => sync(dir, Path::new(".").join(path).parent().unwrap_or(Path::new("."))),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes the names in a folder survive a loss of power. A folder that may only be written to cannot be synced.
pub fn sync(dir: &Dir, path: impl AsRef<Path>) -> io::Result<()> {
    match dir.open(path).and_then(|folder| sync_file(&folder.into_std())) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}

/// A file system that has no such operation, as many have none for folders, has done all that it can.
pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

pub fn is_unsupported(error: &io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|code| [Errno::INVAL, Errno::NOTSUP, Errno::NOSYS].contains(&code))
}

/// For the system calls that take only a path.
#[cfg(target_os = "linux")]
pub fn path_of_open(file: &impl std::os::fd::AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// `None` if the file is not there, as when another node was quicker.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
