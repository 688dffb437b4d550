//! Where a server's HTTP calls may go: its named endpoints, and the hosts that a computed URL may name.

use std::net::SocketAddr;

use baton_runtime::{AllowedHosts, Endpoints, HostPattern};

use crate::config::Config;

#[derive(clap::Args)]
#[group(id = "outbound")]
pub struct Options {
    /// Hosts that a URL from a message may name [default: loopback while the server listens only there, else none]
    #[arg(long, env = "BATON_ALLOW_HOSTS", value_name = "HOST[:PORT],...", value_delimiter = ',')]
    allow_hosts: Vec<HostPattern>,
}

pub struct Outbound {
    pub endpoints: Endpoints,
    pub allowed_hosts: AllowedHosts,
}

impl Options {
    /// A server that only its own machine can reach lends no caller a way to anything that the caller lacks.
    pub fn resolve(&self, config: &Config, listening: &[SocketAddr]) -> anyhow::Result<Outbound> {
        let allowed_hosts = match &config.allow_hosts {
            _ if !self.allow_hosts.is_empty() => AllowedHosts::Listed(self.allow_hosts.clone()),
            Some(listed) => AllowedHosts::Listed(listed.clone()),
            None if listening.iter().all(|address| address.ip().to_canonical().is_loopback()) => AllowedHosts::Loopback,
            None => AllowedHosts::default(),
        };
        let endpoints = Endpoints::load(&config.endpoints, &config.folder).map_err(anyhow::Error::msg)?;
        Ok(Outbound { endpoints, allowed_hosts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_default(listening: [&str; 2]) -> AllowedHosts {
        let listening = listening.map(|address| address.parse().unwrap());
        Options { allow_hosts: Vec::new() }.resolve(&Config::default(), &listening).unwrap().allowed_hosts
    }

    #[test]
    fn loopback_is_allowed_only_while_every_port_is_on_loopback() {
        assert!(matches!(by_default(["127.0.0.1:1", "[::1]:2"]), AllowedHosts::Loopback));
        for listening in [["0.0.0.0:1", "127.0.0.1:2"], ["127.0.0.1:1", "[::]:2"], ["192.0.2.1:1", "192.0.2.1:2"]] {
            assert!(matches!(by_default(listening), AllowedHosts::Listed(none) if none.is_empty()));
        }
    }
}
