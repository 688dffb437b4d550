//! Clears away what a killed Baton or a killed PostgreSQL left behind.
//!
//! A process id read from a file is never signalled, since another process may have it by now. The only id trusted is
//! the one that the kernel gives for the listener on the cluster's own socket.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::UnixStream;

use super::POLL;
use super::error::{Error, cannot};
use super::socket::{self, Socket};

/// Long enough for the checkpoint that a busy server writes when it stops.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Locks `folder` once no process of an earlier PostgreSQL is left in it, and stops the one that listens on `socket`.
pub async fn claim(folder: &Path, mut socket: Option<&Socket>) -> Result<File, Error> {
    let claim = File::open(folder).map_err(cannot("open", folder))?;
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        match claim.try_lock() {
            Ok(()) => return Ok(claim),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(cause)) => return Err(cannot("lock", folder)(cause)),
        }
        if let Some(pid) = listener(socket).await {
            tracing::info!("Stopping the PostgreSQL that an earlier Baton left running (process {pid})");
            // If this fails the process has just ended, or the deadline will report it.
            let _ = kill(pid, Signal::SIGINT);
            socket = None;
        }
        tokio::time::sleep(POLL).await;
    }
    Err(Error::StillRunning { cluster: folder.to_owned() })
}

async fn listener(socket: Option<&Socket>) -> Option<Pid> {
    let connection = UnixStream::connect(socket?.path()).await.ok()?;
    // A listener in another container has the id 0, which as a target would mean our own process group.
    connection.peer_cred().ok()?.pid().filter(|pid| *pid > 0).map(Pid::from_raw)
}

/// Removes PostgreSQL's own lock files if they are certainly stale, which it cannot tell once their process id has
/// been reused. In doubt they stay for PostgreSQL to judge: someone may have started a server here by hand.
pub fn remove_stale_locks(cluster: &Path) -> Result<(), Error> {
    let pid_file = cluster.join("postmaster.pid");
    let pid = fs::read_to_string(&pid_file).ok().and_then(|text| text.lines().next()?.parse::<i32>().ok());
    // A server in single-user mode writes its id negated.
    if pid.is_some_and(|pid| may_work_in(cluster, pid.unsigned_abs())) {
        return Ok(());
    }
    for path in [pid_file, cluster.join(format!("{}.lock", socket::file_name()))] {
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(cannot("remove", &path)(error)),
            _ => {}
        }
    }
    Ok(())
}

/// A postmaster's working directory is always its cluster.
fn may_work_in(cluster: &Path, pid: u32) -> bool {
    match (fs::metadata(format!("/proc/{pid}/cwd")), fs::metadata(cluster)) {
        (Ok(theirs), Ok(ours)) => (theirs.dev(), theirs.ino()) == (ours.dev(), ours.ino()),
        (Err(error), _) if error.kind() == ErrorKind::NotFound => !Path::new("/proc/self/cwd").exists(),
        _ => true,
    }
}
