//! Clients' connections to `baton serve`: opening a port, and the options for TLS, timeouts and the cap.

use std::io;
use std::path::PathBuf;

use baton_api::listener::{Listener, REJECTIONS_AT_ONCE, Timeouts, Tls, TlsFiles};
use baton_model::Span;
use baton_runtime::Settings;
use tokio::net::TcpSocket;

use crate::limits::{count, positive};

/// Open files that are neither clients' connections nor counted by a setting: ports, logs, folders, background work.
const OTHER_FILES: usize = 64;
/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
#[group(id = "listener-options")]
#[command(next_help_heading = "Connections")]
pub struct Options {
    /// PEM certificate chain, the server's own first. With it, both ports speak only TLS
    #[arg(long, env = "BATON_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// PEM key of that certificate
    #[arg(long, env = "BATON_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// PEM authorities, from one of which every client must show a certificate
    #[arg(long, env = "BATON_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,

    /// Clients' connections to both ports together
    #[arg(long, env = "BATON_MAX_CONNECTIONS", value_name = "N", value_parser = count::<usize>())]
    #[arg(default_value_t = 10_000)]
    max_connections: usize,

    /// How long a new connection may take over TLS and its first headers or CONNECT
    #[arg(long, env = "BATON_HANDSHAKE_TIMEOUT", value_name = "DURATION", value_parser = positive)]
    #[arg(default_value = "10s")]
    handshake_timeout: Span,

    /// How long an HTTP connection is kept for its next request, and an AMQP connection may be silent
    #[arg(long, env = "BATON_IDLE_TIMEOUT", value_name = "DURATION", value_parser = positive, default_value = "2m")]
    idle_timeout: Span,

    /// How long a client may take over each 16 KiB of a body or frame
    #[arg(long, env = "BATON_READ_TIMEOUT", value_name = "DURATION", value_parser = positive, default_value = "60s")]
    read_timeout: Span,

    /// How long a client may leave its answer or messages unread, and send nothing either
    #[arg(long, env = "BATON_WRITE_TIMEOUT", value_name = "DURATION", value_parser = positive, default_value = "5m")]
    write_timeout: Span,
}

impl Options {
    pub fn open(&self, settings: &Settings) -> anyhow::Result<Listener> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let files =
            files.map(|(certificate, key)| TlsFiles { certificate, key, client_roots: self.tls_client_ca.clone() });
        let tls = files.map(Tls::follow).transpose().map_err(anyhow::Error::msg)?;
        let timeouts = Timeouts {
            handshake: self.handshake_timeout.to_std(),
            idle: self.idle_timeout.to_std(),
            read: self.read_timeout.to_std(),
            write: self.write_timeout.to_std(),
        };
        Ok(Listener::new(self.affordable_connections(settings), timeouts, tls))
    }

    /// Clients must not use up the files that the database and calls need.
    fn affordable_connections(&self, settings: &Settings) -> usize {
        let database = settings.connections as usize + 2 * settings.workers;
        let reserved = settings.max_calls + database + REJECTIONS_AT_ONCE + OTHER_FILES;
        let wanted = self.max_connections + reserved;
        let limit = rlimit::increase_nofile_limit(u64::MAX).ok().and_then(|limit| usize::try_from(limit).ok());
        let Some(limit) = limit.filter(|limit| *limit < wanted) else { return self.max_connections };
        let affordable = limit.saturating_sub(reserved).max(limit / 4).min(self.max_connections);
        tracing::warn!(
            "Taking at most {affordable} connections, since the limit on open files is {limit}; \
             raise it to {wanted}, or lower --max-connections"
        );
        affordable
    }
}

pub async fn bind(address: &str) -> io::Result<std::net::TcpListener> {
    let mut bound = Err(io::Error::other("the host has no address"));
    for address in tokio::net::lookup_host(address).await? {
        bound = bound.or_else(|_| {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)?.into_std()
        });
    }
    bound
}
