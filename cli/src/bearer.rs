//! The token that a client command shows. It does not cross a network in the clear unless the user says so.

use anyhow::ensure;
use baton_api::auth::is_loopback;

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Bearer {
    /// A token, if the server demands one
    #[arg(long, global = true, env = "BATON_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// Send the token to another machine without TLS, where the network is private
    #[arg(long, global = true, env = "BATON_ALLOW_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    allow_plaintext: bool,
}

impl Bearer {
    /// The token to show to `host`, if there is one.
    pub fn token_for(&self, host: &str, is_tls: bool) -> anyhow::Result<Option<String>> {
        let token = self.token.as_deref().map(str::trim);
        ensure!(
            token.is_none_or(str::is_empty) || is_tls || is_loopback(host) || self.allow_plaintext,
            Exit::Usage.because(format!(
                "the token would go to {host} without TLS; use TLS, or add --allow-plaintext if the network is private"
            ))
        );
        Ok(token.map(str::to_owned))
    }

    /// As [`Self::token_for`], for a plain connection to `HOST:PORT`.
    pub fn token_for_plain(&self, address: &str) -> anyhow::Result<Option<String>> {
        self.token_for(address.rsplit_once(':').map_or(address, |(host, _)| host), false)
    }
}
