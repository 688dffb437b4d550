//! The cluster on disk: creates it, and starts PostgreSQL's programs on it.
//!
//! `postgres/` is complete or absent: it is built under another name and renamed.
//!
//! Every program inherits a locked descriptor of its folder, which does two jobs. The lock lasts exactly as long as
//! any of PostgreSQL's processes does, so a later Baton can tell whether some are left. And through `/proc/self/fd`
//! the descriptor is a path to the folder that needs no right to its parents, so another user can run a cluster under
//! `/root` without any permission being loosened.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use tokio::process::{Child, Command};

use super::account::Account;
use super::error::{Error, cannot};
use super::folder::DataFolder;
use super::socket::{SUPERUSER, Socket};
use super::{leftovers, programs};

/// Written once into `postgresql.conf`, where the user may change them.
const TUNING: &str = "
# Baton's defaults for a busy engine.
shared_buffers = 256MB
max_wal_size = 4GB
min_wal_size = 256MB
jit = off
max_locks_per_transaction = 256
autovacuum_naptime = 10s
autovacuum_vacuum_cost_limit = 1000
timezone = 'UTC'
";

pub struct Cluster {
    pub path: PathBuf,
    pub account: Account,
    pub socket: Socket,
    programs: PathBuf,
    folder: DataFolder,
}

impl Cluster {
    /// Locks the data folder, and creates the cluster in it if there is none.
    pub async fn open(data_dir: &Path) -> Result<Self, Error> {
        let folder = DataFolder::lock(data_dir)?;
        let path = folder.path.join("postgres");
        let (account, created_by) = match fs::metadata(&path) {
            Ok(found) => (Account::for_owner(&path, found.uid(), found.gid())?, Some(major_version(&path)?)),
            Err(error) if error.kind() == ErrorKind::NotFound => (Account::for_new_cluster()?, None),
            Err(error) => return Err(cannot("read", &path)(error)),
        };
        let programs = programs::find(&path, created_by)?;
        let cluster = Self { socket: Socket::of(&path)?, path, programs, account, folder };
        if created_by.is_none() {
            cluster.create().await?;
        }
        Ok(cluster)
    }

    async fn create(&self) -> Result<(), Error> {
        tracing::info!("Creating a database in {}", self.path.display());
        let draft = self.folder.path.join("postgres.new");
        if draft.exists() {
            // The `initdb` of a Baton that was killed may still be writing there.
            leftovers::claim(&draft, None).await?;
            fs::remove_dir_all(&draft).map_err(cannot("remove", &draft))?;
        }
        DirBuilder::new().mode(0o700).create(&draft).map_err(cannot("create", &draft))?;
        self.account.take_over(&draft)?;
        self.initdb(&draft).await?;

        let settings = draft.join("postgresql.conf");
        (File::options().append(true).open(&settings))
            .and_then(|mut file| file.write_all(TUNING.as_bytes()).and_then(|()| file.sync_all()))
            .map_err(cannot("write", &settings))?;
        fs::rename(&draft, &self.path)
            .and_then(|()| File::open(&self.folder.path)?.sync_all())
            .map_err(cannot("create", &self.path))
    }

    async fn initdb(&self, draft: &Path) -> Result<(), Error> {
        let flags = ["--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject", "-U", SUPERUSER];
        let initdb = self.spawn("initdb", draft, leftovers::claim(draft, None).await?, &flags)?;
        let result = initdb.wait_with_output().await.map_err(cannot("run initdb in", draft))?;
        if result.status.success() {
            return Ok(());
        }
        let output = format!(":\n{}", String::from_utf8_lossy(&result.stderr).trim_end());
        let advice = self.account.advice(&output);
        Err(Error::Ended { program: "initdb", status: result.status.to_string(), output, advice })
    }

    /// Starts one of PostgreSQL's programs on `folder`, and leaves it the only holder of `claim`, that folder's lock.
    pub fn spawn(&self, name: &str, folder: &Path, claim: File, flags: &[&str]) -> Result<Child, Error> {
        fcntl(&claim, FcntlArg::F_SETFD(FdFlag::empty())).map_err(cannot("pass on", folder))?;
        let program = self.programs.join(name);
        let mut command = Command::new(&program);
        let mut reachable = folder.to_owned();
        if let Account::Other { uid, gid } = self.account {
            command.uid(uid).gid(gid);
            let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", claim.as_raw_fd()));
            if by_descriptor.exists() {
                reachable = by_descriptor;
            }
        }
        // Baton's environment may hold secrets, and `PG*` variables that are meant for another database.
        let kept = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env("LC_ALL", "C");
        command.arg("-D").arg(reachable).args(flags).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Out of reach of the terminal's Ctrl-C, so that Baton can finish its work before the database goes.
        command.process_group(0);
        command.spawn().map_err(|cause| Error::Spawn {
            advice: self.account.advice(&cause.to_string()),
            program,
            cause,
        })
    }
}

fn major_version(cluster: &Path) -> Result<u32, Error> {
    let path = cluster.join("PG_VERSION");
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(cannot("read", &path)(error)),
        read => read.unwrap_or_default(),
    };
    text.trim().parse().map_err(|_| Error::NotACluster { cluster: cluster.to_owned() })
}
