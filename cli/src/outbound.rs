//! Where a server's HTTP calls may go: its named endpoints, and the hosts that a computed URL may name.

use baton_runtime::{AllowedHosts, Endpoints, HostPattern};

use crate::config::Config;

#[derive(clap::Args)]
#[group(id = "outbound")]
pub struct Options {
    /// Hosts that a URL from a message may name [default: none]
    #[arg(long, env = "BATON_ALLOW_HOSTS", value_name = "HOST[:PORT],...", value_delimiter = ',')]
    allow_hosts: Vec<HostPattern>,
}

pub struct Outbound {
    pub endpoints: Endpoints,
    pub allowed_hosts: AllowedHosts,
}

impl Options {
    pub fn resolve(&self, config: &Config) -> anyhow::Result<Outbound> {
        let flags = Some(&self.allow_hosts).filter(|listed| !listed.is_empty());
        let allowed_hosts = AllowedHosts(flags.or(config.allow_hosts.as_ref()).cloned().unwrap_or_default());
        let endpoints = Endpoints::load(&config.endpoints, &config.folder).map_err(anyhow::Error::msg)?;
        Ok(Outbound { endpoints, allowed_hosts })
    }
}
