//! The messaging protocols of `baton serve`: their options, and the ports that those ask for.

use std::{net::TcpListener, sync::Arc};

use anyhow::Context;
use baton_api::{auth::Auth, listener::Protocol};
use baton_runtime::Runtime;

use crate::listener::bind;

/// Makes a protocol's server, given the longest body that it may take.
type NewServer = fn(Runtime, Auth, usize) -> Arc<dyn Protocol>;

pub struct Messaging {
    pub title: &'static str,
    /// Of its flag, and of its port in the metrics.
    pub name: &'static str,
    /// Without one it is off unless it is asked for, so that a broker on the same machine keeps its port.
    default_address: Option<&'static str>,
    /// STOMP has none here, since the HTTP port shares its server.
    pub new_server: Option<NewServer>,
}

const STOMP: Messaging =
    Messaging { title: "STOMP", name: "stomp", default_address: Some("127.0.0.1:61613"), new_server: None };
const OPENWIRE: Messaging = Messaging {
    title: "OpenWire",
    name: "openwire",
    default_address: None,
    new_server: Some(|runtime, auth, limit| Arc::new(baton_api::openwire::Server::new(runtime, auth, limit))),
};
const AMQP: Messaging = Messaging {
    title: "AMQP",
    name: "amqp",
    default_address: None,
    new_server: Some(|runtime, auth, limit| Arc::new(baton_api::amqp::Server::new(runtime, auth, limit))),
};

#[derive(clap::Args)]
#[group(id = "messaging-options")]
pub struct Options {
    /// Address for STOMP over TCP and WebSocket, or `off`; port 0 picks a free port [default: 127.0.0.1:61613]
    #[arg(long, env = "BATON_STOMP", value_name = "HOST:PORT")]
    stomp: Option<String>,

    /// Address for OpenWire, which ActiveMQ's JMS client speaks, such as 127.0.0.1:61616 [default: off]
    #[arg(long, env = "BATON_OPENWIRE", value_name = "HOST:PORT")]
    openwire: Option<String>,

    /// Address for AMQP 1.0, such as 127.0.0.1:5672 [default: off]
    #[arg(long, env = "BATON_AMQP", value_name = "HOST:PORT")]
    amqp: Option<String>,
}

impl Options {
    /// Each protocol, with its socket unless it is off.
    pub async fn bind(&self) -> anyhow::Result<Vec<(Messaging, Option<TcpListener>)>> {
        let mut sockets = Vec::new();
        for (protocol, asked) in [(STOMP, &self.stomp), (OPENWIRE, &self.openwire), (AMQP, &self.amqp)] {
            let socket = protocol.listen(asked.as_deref().filter(|address| !address.is_empty())).await?;
            sockets.push((protocol, socket));
        }
        Ok(sockets)
    }
}

impl Messaging {
    /// A default that is taken is no error, so that a second node on one machine starts without more flags.
    async fn listen(&self, asked: Option<&str>) -> anyhow::Result<Option<TcpListener>> {
        let Self { title, name, default_address, .. } = self;
        let Some(address) = asked.or(*default_address).filter(|address| *address != "off") else { return Ok(None) };
        let way_out = format!("choose a free HOST:PORT with --{name}, or turn it off with --{name} off");
        match bind(address).await.with_context(|| format!("cannot listen for {title} on {address}; {way_out}")) {
            Err(error) if asked.is_none() => {
                tracing::warn!("Going on without a {title} port: {error:#}");
                Ok(None)
            }
            bound => bound.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_is_an_error_only_if_it_was_asked_for() {
        let holder = AMQP.listen(Some("127.0.0.1:0")).await.unwrap().unwrap();
        let taken = holder.local_addr().unwrap().to_string().leak();
        assert!(Messaging { default_address: Some(taken), ..STOMP }.listen(None).await.unwrap().is_none());
        assert!(STOMP.listen(Some(taken)).await.is_err());
    }
}
