//! One run of the PostgreSQL server, as a child process whose log goes to Baton's.
//!
//! It is signalled only while it has not been waited for, so its id cannot have passed to another process.

use std::collections::VecDeque;
use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::account::Account;
use super::cluster::Cluster;
use super::socket::PORT;
use super::{Error, POLL, leftovers};

/// A clean shutdown, then one that leaves recovery to the next start, then force; with the time that each may take.
const WAYS_TO_STOP: [(Signal, Duration); 3] = [
    (Signal::SIGINT, Duration::from_secs(60)),
    (Signal::SIGQUIT, Duration::from_secs(10)),
    (Signal::SIGKILL, Duration::from_secs(5)),
];
const KEPT_LINES: usize = 8;
const LONGEST_LINE: u64 = 4096;

pub struct Postmaster {
    child: Child,
    account: Account,
    last_lines: watch::Receiver<VecDeque<String>>,
}

impl Postmaster {
    pub async fn spawn(cluster: &Cluster) -> Result<Self, Error> {
        let claim = leftovers::claim(&cluster.path, Some(&cluster.socket)).await?;
        leftovers::remove_stale_locks(&cluster.path)?;
        // Flags beat the configuration files, so durability and privacy do not depend on those.
        let flags = [
            "--fsync=on",
            "--synchronous_commit=on",
            "--listen_addresses=",
            "--unix_socket_directories=.",
            &format!("--port={PORT}"),
            "--log_line_prefix=",
        ];
        let mut child = cluster.spawn("postgres", &cluster.path, claim, &flags)?;
        let (lines, last_lines) = watch::channel(VecDeque::new());
        tokio::spawn(forward_log(child.stderr.take().expect("standard error is piped"), lines));
        Ok(Self { child, account: cluster.account, last_lines })
    }

    /// Waits until it accepts connections or has ended. Recovery after a crash takes as long as it takes.
    pub async fn ready(&mut self, cluster: &Cluster) -> Result<(), Error> {
        let pid_file = cluster.path.join("postmaster.pid");
        let pid = self.child.id().unwrap_or_default().to_string();
        loop {
            // The file has the process id on its first line and the server's state on its eighth.
            let text = fs::read_to_string(&pid_file).unwrap_or_default();
            if text.lines().next() == Some(&pid) && text.lines().nth(7).map(str::trim) == Some("ready") {
                return Ok(());
            }
            if timeout(POLL, self.child.wait()).await.is_ok() {
                return Err(self.exited().await);
            }
        }
    }

    /// Waits until it has ended, and says how.
    pub async fn exited(&mut self) -> Error {
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        // Its last words may still be in the pipe, which closes only when its children have gone too.
        tokio::select! {
            _ = self.last_lines.wait_for(|_| false) => {}
            () = sleep(Duration::from_millis(500)) => {}
        }
        let output: String = self.last_lines.borrow().iter().map(|line| format!("\n  {line}")).collect();
        Error::Ended { program: "PostgreSQL", status, advice: self.account.advice(&output), output }
    }

    pub async fn stop(mut self) {
        for (signal, allowed) in WAYS_TO_STOP {
            self.signal(signal);
            if timeout(allowed, self.child.wait()).await.is_ok() {
                return;
            }
            tracing::warn!("The embedded PostgreSQL is still running {allowed:?} after {signal}");
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.child.id()
            && let Err(error) = kill(Pid::from_raw(pid.cast_signed()), signal)
        {
            tracing::warn!("Cannot send {signal} to the embedded PostgreSQL (process {pid}): {error}");
        }
    }
}

impl Drop for Postmaster {
    /// A start that is cancelled halfway leaves no server running.
    fn drop(&mut self) {
        self.signal(Signal::SIGINT);
    }
}

async fn forward_log(log: ChildStderr, last_lines: watch::Sender<VecDeque<String>>) {
    let mut log = BufReader::new(log);
    let mut bytes = Vec::new();
    while let Ok(1..) = (&mut log).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        bytes.clear();
        // An ERROR or a FATAL also reaches the client or the supervisor, which know whether it matters.
        if line.starts_with("WARNING:") || line.starts_with("PANIC:") || line.contains("was terminated by signal") {
            tracing::warn!(target: "postgres", "{line}");
        } else {
            tracing::debug!(target: "postgres", "{line}");
        }
        last_lines.send_modify(|lines| {
            if lines.len() == KEPT_LINES {
                lines.pop_front();
            }
            lines.push_back(line);
        });
    }
}
