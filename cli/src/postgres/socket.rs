//! How the embedded database is reached: a Unix socket inside the cluster's folder, which only its owner can enter.
//!
//! PostgreSQL binds the socket by a relative name, so any folder suits the server. Clients need an absolute path that
//! fits a socket address and a URL; where the folder's own does not, they go through a short symbolic link.

use std::env;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::TempDir;

use super::error::{Error, cannot};

pub const SUPERUSER: &str = "baton";
/// No TCP port is opened: the number is only part of the socket's name.
pub const PORT: u16 = 5432;
/// The longest socket path on macOS. Linux allows 107 bytes.
const LONGEST_PATH: usize = 103;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub fn file_name() -> String {
    format!(".s.PGSQL.{PORT}")
}

pub struct Socket {
    folder: String,
    _link: Option<TempDir>,
}

impl Socket {
    pub fn of(cluster: &Path) -> Result<Self, Error> {
        if let Some(folder) = usable(cluster) {
            return Ok(Self { folder, _link: None });
        }
        Self::linked(cluster, &env::temp_dir())
            .or_else(|_| Self::linked(cluster, Path::new("/tmp")))
            .map_err(cannot("make a short link in /tmp to", cluster))
    }

    fn linked(cluster: &Path, parent: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let holder = tempfile::Builder::new().prefix("baton-").permissions(private).tempdir_in(parent)?;
        let link = holder.path().join("db");
        let folder = usable(&link).ok_or(io::ErrorKind::InvalidFilename)?;
        symlink(cluster, &link)?;
        Ok(Self { folder, _link: Some(holder) })
    }

    pub fn path(&self) -> PathBuf {
        Path::new(&self.folder).join(file_name())
    }

    /// Spells out the port and the TLS mode, which a client would otherwise take from `PGPORT` and `PGSSLMODE`.
    pub fn url(&self) -> String {
        let folder = utf8_percent_encode(&self.folder, ESCAPED);
        format!("postgres://{SUPERUSER}@localhost:{PORT}/postgres?sslmode=disable&host={folder}")
    }
}

/// The folder as clients can take it. For `psql` and its relatives a comma would separate two hosts.
fn usable(folder: &Path) -> Option<String> {
    let fits = folder.join(file_name()).as_os_str().len() <= LONGEST_PATH;
    folder.to_str().filter(|text| fits && !text.contains(',')).map(str::to_owned)
}
