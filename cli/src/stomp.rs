//! The STOMP options of `baton serve`, and the port that they ask for.

use std::net::TcpListener;

use anyhow::Context;

use crate::listener::bind;

const DEFAULT_ADDRESS: &str = "127.0.0.1:61613";

#[derive(clap::Args)]
#[group(id = "stomp-options")]
pub struct Options {
    /// Address for STOMP over TCP and WebSocket, or `off`; port 0 picks a free port [default: 127.0.0.1:61613]
    #[arg(long, env = "BATON_STOMP", value_name = "HOST:PORT")]
    stomp: Option<String>,
}

impl Options {
    pub async fn bind(&self) -> anyhow::Result<Option<TcpListener>> {
        listen(self.stomp.as_deref().filter(|address| !address.is_empty()), DEFAULT_ADDRESS).await
    }
}

/// A default that is taken is no error, so that a second node on one machine starts without more flags.
async fn listen(asked: Option<&str>, default: &str) -> anyhow::Result<Option<TcpListener>> {
    let address = asked.unwrap_or(default);
    if address == "off" {
        return Ok(None);
    }
    let way_out = "choose a free HOST:PORT with --stomp, or turn it off with --stomp off";
    match bind(address).await.with_context(|| format!("cannot listen for STOMP on {address}; {way_out}")) {
        Err(error) if asked.is_none() => {
            tracing::warn!("Going on without a STOMP port: {error:#}");
            Ok(None)
        }
        bound => bound.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_is_an_error_only_if_it_was_asked_for() {
        let holder = listen(None, "127.0.0.1:0").await.unwrap().unwrap();
        let taken = holder.local_addr().unwrap().to_string();
        assert!(listen(None, &taken).await.unwrap().is_none());
        assert!(listen(Some(&taken), "127.0.0.1:0").await.is_err());
    }
}
