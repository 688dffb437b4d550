//! Who gets in, by any protocol. A server is open only to its own machine, while it is on loopback and has never had a
//! token, unless it has been told to be open to all. A secret that crossed a network in the clear opens nothing.

mod peer;
mod sites;
mod soap_user;
mod webhook;

use std::{collections::BTreeMap, sync::Arc};

use baton_runtime::{
    Runtime,
    access::{Caller, Credential},
};
pub(crate) use peer::Peer;
pub use peer::is_loopback;
pub(crate) use sites::PageOrigin;
pub use sites::Sites;
pub(crate) use soap_user::SoapCaller;
pub use soap_user::SoapUser;
pub use webhook::Webhook;
pub(crate) use webhook::WebhookTarget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anonymous {
    /// Until the first token is made.
    AtFirst,
    Never,
    Always,
}

/// It is given the URL and the process.
pub type CheckUrl = Arc<dyn Fn(&str, &str) -> Result<(), String> + Send + Sync>;

pub struct Policy {
    pub anonymous: Anonymous,
    /// Secrets may come from beyond loopback without TLS.
    pub allows_plaintext: bool,
    pub sites: Sites,
    pub webhooks: BTreeMap<String, Webhook>,
    pub soap_users: BTreeMap<String, SoapUser>,
    /// Refuses a URL to which a caller may not have the replies of a process sent.
    pub check_reply_url: CheckUrl,
    /// The option and value that lead `baton token` to the server's database. It has no password.
    pub database: (&'static str, String),
}

/// Clones share the policy.
#[derive(Clone)]
pub struct Auth {
    runtime: Runtime,
    policy: Arc<Policy>,
}

/// No variant repeats what was shown.
#[derive(Debug, thiserror::Error)]
pub enum Unidentified {
    #[error("expected a token, found none; `baton token create` makes one")]
    Missing,
    #[error("expected a token, found one that is unknown or revoked")]
    WrongToken,
    #[error("expected a token, since the request came through a proxy, found none; `baton token create` makes one")]
    Proxied,
    #[error(
        "expected TLS, which a token needs beyond loopback, found a plain connection; \
         start the server with --tls-cert, or with --allow-plaintext if its network is private"
    )]
    Plaintext,
    #[error("the session has ended; sign in again")]
    EndedSession,
    #[error("the token cannot be checked: {0}")]
    Unchecked(#[from] baton_runtime::Error),
}

impl Auth {
    pub fn new(runtime: Runtime, policy: Policy) -> Self {
        Self { runtime, policy: Arc::new(policy) }
    }

    /// Whether a caller without a token may do everything.
    pub fn is_open(&self) -> bool {
        match self.policy.anonymous {
            Anonymous::AtFirst => !self.runtime.access.is_guarded(),
            Anonymous::Never => false,
            Anonymous::Always => true,
        }
    }

    pub(crate) fn sites(&self) -> &Sites {
        &self.policy.sites
    }

    pub(crate) fn database(&self) -> &(&'static str, String) {
        &self.policy.database
    }

    pub(crate) fn webhook(&self, name: &str) -> Option<&Webhook> {
        self.policy.webhooks.get(name)
    }

    pub(crate) fn check_reply_url(&self, url: &str, process: &str) -> Result<(), String> {
        (self.policy.check_reply_url)(url, process)
    }

    /// Refuses a connection on which others could read a secret.
    pub(crate) fn check_secrecy(&self, peer: Peer) -> Result<(), Unidentified> {
        if peer.is_readable && !self.policy.allows_plaintext { Err(Unidentified::Plaintext) } else { Ok(()) }
    }

    /// An open server ignores a stale cookie, and a password such as STOMP clients send by default.
    pub(crate) async fn identify(&self, shown: Option<Credential<'_>>, peer: Peer) -> Result<Caller, Unidentified> {
        // Also without a secret, or the answer would ask for one. Whether a secret is right must not show either.
        if !self.is_open() || shown.is_some_and(|credential| credential.looks_genuine()) {
            self.check_secrecy(peer)?;
        }
        let known = match shown {
            Some(credential) => self.runtime.access.identify(credential).await?,
            None => None,
        };
        match (known, shown) {
            (Some(caller), _) => Ok(caller),
            (None, Some(token @ Credential::Token(_))) if token.looks_genuine() => Err(Unidentified::WrongToken),
            _ if self.is_open() && peer.is_proxied && self.policy.anonymous != Anonymous::Always => {
                Err(Unidentified::Proxied)
            }
            _ if self.is_open() => Ok(Caller::ANONYMOUS),
            (None, Some(Credential::Token(_))) => Err(Unidentified::WrongToken),
            (None, Some(Credential::Session(_))) => Err(Unidentified::EndedSession),
            (None, None) => Err(Unidentified::Missing),
        }
    }

    /// Resolves once a caller who got in would no longer.
    pub(crate) async fn revoked(&self, caller: &Caller) -> Unidentified {
        if caller.name().is_some() {
            self.runtime.access.revoked(caller).await;
            return Unidentified::WrongToken;
        }
        match self.policy.anonymous {
            Anonymous::Always => std::future::pending().await,
            Anonymous::AtFirst | Anonymous::Never => self.runtime.access.guarded().await,
        }
        Unidentified::Missing
    }
}
