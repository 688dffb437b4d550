//! A short use of the embedded database, whether or not a server is running it.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::net::UnixStream;

use super::socket::Socket;
use super::{Embedded, Error, POLL};

/// How long the Baton that has the folder may take to start its database, or to let go of it.
const TIMEOUT: Duration = Duration::from_secs(30);

pub enum TemporaryUse {
    Started(Embedded),
    Joined(Socket),
}

impl TemporaryUse {
    pub async fn begin(data_dir: &Path) -> Result<Self, Error> {
        let began = Instant::now();
        loop {
            let cluster = match Embedded::start(data_dir).await {
                Err(Error::InUse { folder, .. }) if began.elapsed() < TIMEOUT => folder.join("postgres"),
                started => return started.map(Self::Started),
            };
            let socket = Socket::of(&cluster)?;
            // The socket is there a moment before PostgreSQL takes connections.
            let status = std::fs::read_to_string(cluster.join("postmaster.pid")).unwrap_or_default();
            if status.lines().any(|line| line.trim() == "ready") && UnixStream::connect(socket.path()).await.is_ok() {
                return Ok(Self::Joined(socket));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Started(embedded) => embedded.url().to_owned(),
            Self::Joined(socket) => socket.url(),
        }
    }

    pub async fn end(self) {
        if let Self::Started(embedded) = self {
            embedded.stop().await;
        }
    }
}
