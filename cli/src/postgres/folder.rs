//! The data folder and its lock. The kernel holds the lock, so it ends with the process, however that ends.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::error::{Error, cannot};

pub const LOCK_FILE: &str = "baton.lock";

pub struct DataFolder {
    pub path: PathBuf,
    _lock: File,
}

impl DataFolder {
    /// Creates the folder if it is missing. One that exists keeps its owner and mode.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("create the data folder", path))?;
        let path = path.canonicalize().map_err(cannot("open", path))?;
        let lock_path = path.join(LOCK_FILE);
        // Not truncated on opening: until the lock is ours, the content names its holder.
        let opened = File::options().write(true).create(true).truncate(false).open(&lock_path);
        let mut lock = opened.map_err(cannot("write", &lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::InUse { folder: path, holder: holder(&lock_path) }),
            Err(TryLockError::Error(cause)) => return Err(cannot("lock", &lock_path)(cause)),
        }
        lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id())).map_err(cannot("write", &lock_path))?;
        Ok(Self { path, _lock: lock })
    }
}

fn holder(lock_path: &Path) -> String {
    match fs::read_to_string(lock_path).unwrap_or_default().trim().parse::<u32>() {
        Ok(pid) => format!("process {pid}"),
        Err(_) => "one that is just starting".to_owned(),
    }
}
