//! The options of `baton serve` that say who gets in without a token, and from which sites.

use std::net::SocketAddr;

use baton_api::auth::{Anonymous, Auth, Policy, Sites};
use baton_runtime::Runtime;
use clap::builder::BoolishValueParser;

use crate::{connectors::Inbound, database::Database};

#[derive(clap::Args)]
#[group(id = "access-options")]
pub struct Options {
    /// Let requests without a token do everything, on any address and whatever tokens there are
    #[arg(long, env = "BATON_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    allow_anonymous: bool,

    /// Take tokens from other machines without TLS, where the network is private
    #[arg(long, env = "BATON_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,

    /// Origin of other sites' pages that may use HTTP and WebSocket, or `*`; repeatable
    #[arg(long, env = "BATON_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = Sites::origin)]
    allow_origin: Vec<String>,

    /// Host name under which the server is reached, such as a proxy's, or `*`; repeatable
    #[arg(long, env = "BATON_SERVER_NAME", value_name = "NAME", value_delimiter = ',', value_parser = Sites::host)]
    server_name: Vec<String>,
}

impl Options {
    /// `addresses` are all that the server listens on.
    pub fn auth(
        &self,
        runtime: &Runtime,
        Inbound { webhooks, soap_users, check_reply_url }: Inbound,
        database: &Database,
        addresses: &[SocketAddr],
        has_tls: bool,
    ) -> Auth {
        let policy =
            Policy { webhooks, soap_users, check_reply_url, database: database.as_option(), ..self.policy(addresses) };
        match (policy.anonymous, runtime.access.is_guarded()) {
            (Anonymous::Always, _) => {
                tracing::warn!("Whoever reaches this server may do everything (--allow-anonymous)")
            }
            (Anonymous::AtFirst, false) => {
                tracing::info!("Open to this machine until `baton token create` is first run")
            }
            (Anonymous::Never, false) => tracing::warn!(
                "Beyond loopback a token is needed, and there is none yet: run `baton token create NAME --role admin`"
            ),
            (Anonymous::AtFirst | Anonymous::Never, true) => {}
        }
        if policy.sites.is_exposed && !has_tls && !policy.allows_plaintext {
            tracing::warn!("Tokens from other machines are refused: turn on TLS with --tls-cert, or --allow-plaintext");
        }
        Auth::new(runtime.clone(), policy)
    }

    fn policy(&self, addresses: &[SocketAddr]) -> Policy {
        let is_exposed = addresses.iter().any(|address| !address.ip().to_canonical().is_loopback());
        let anonymous = match (self.allow_anonymous, is_exposed) {
            (true, _) => Anonymous::Always,
            (false, true) => Anonymous::Never,
            (false, false) => Anonymous::AtFirst,
        };
        Policy {
            anonymous,
            allows_plaintext: self.allow_plaintext,
            webhooks: Default::default(),
            soap_users: Default::default(),
            check_reply_url: std::sync::Arc::new(|_, _| Err("no host is allowed".to_owned())),
            database: Default::default(),
            sites: Sites { origins: self.allow_origin.clone(), hosts: self.server_name.clone(), is_exposed },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anonymous(allow_anonymous: bool, addresses: &[&str]) -> Anonymous {
        let options =
            Options { allow_anonymous, allow_plaintext: false, allow_origin: Vec::new(), server_name: Vec::new() };
        options.policy(&Vec::from_iter(addresses.iter().map(|text| text.parse().unwrap()))).anonymous
    }

    #[test]
    fn one_address_beyond_loopback_demands_a_token_unless_told_otherwise() {
        assert_eq!(anonymous(false, &["127.0.0.1:1", "[::1]:2", "[::ffff:127.0.0.1]:3"]), Anonymous::AtFirst);
        for other in ["0.0.0.0:2", "[::]:2", "192.0.2.1:2"] {
            assert_eq!(anonymous(false, &["127.0.0.1:1", other]), Anonymous::Never);
            assert_eq!(anonymous(false, &[other]), Anonymous::Never);
            assert_eq!(anonymous(true, &[other]), Anonymous::Always);
        }
    }
}
