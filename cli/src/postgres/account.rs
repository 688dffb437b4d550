//! Whom PostgreSQL runs as: the current user, unless that is root, whom PostgreSQL refuses.

use std::os::unix::fs::chown;
use std::path::Path;

use nix::unistd::{Uid, User};

use super::error::{Error, cannot};

#[derive(Clone, Copy)]
pub enum Account {
    Current,
    Other { uid: u32, gid: u32 },
}

impl Account {
    pub fn for_new_cluster() -> Result<Self, Error> {
        if !Uid::effective().is_root() {
            return Ok(Self::Current);
        }
        let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        user.map(|user| Self::Other { uid: user.uid.as_raw(), gid: user.gid.as_raw() }).ok_or(Error::NoAccount)
    }

    /// An existing cluster is run by its owner.
    pub fn for_owner(cluster: &Path, uid: u32, gid: u32) -> Result<Self, Error> {
        let current = Uid::effective();
        match (current.is_root(), uid) {
            (true, 1..) => Ok(Self::Other { uid, gid }),
            (false, _) if uid == current.as_raw() => Ok(Self::Current),
            _ => {
                let wanted = match Self::for_new_cluster()? {
                    Self::Current => current.as_raw(),
                    Self::Other { uid, .. } => uid,
                };
                Err(Error::WrongOwner { cluster: cluster.to_owned(), owner: uid, wanted })
            }
        }
    }

    pub fn take_over(self, path: &Path) -> Result<(), Error> {
        match self {
            Self::Current => Ok(()),
            Self::Other { uid, gid } => chown(path, Some(uid), Some(gid)).map_err(cannot("change the owner of", path)),
        }
    }

    /// What to add to the report of a failure that switching users may have caused.
    pub fn advice(self, failure: &str) -> &'static str {
        match self {
            Self::Other { .. } if failure.contains("Permission denied") => {
                "\nPostgreSQL does not run as root, so Baton runs it as another user, who must be able to reach its \
                 programs and the data folder. Move them, or start Baton as an ordinary user"
            }
            _ => "",
        }
    }
}
