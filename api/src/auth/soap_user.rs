//! Who a UsernameToken stands for: a `[soap-users.NAME]` of the configuration, or else a token, given as the password.
//!
//! Baton keeps only the hash of a token, so a digest can be checked only for a user of the configuration.

use baton_model::{
    Span,
    soap::security::{self, LIFE, Password, UsernameToken},
    wildcard::Wildcards,
};
use baton_runtime::{
    access::{Caller, Credential},
    credentials::Secret,
};
use ring::digest::{SHA256, digest};
use serde::Deserialize;

use super::{Auth, Peer, Unidentified};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SoapUser {
    password: Secret,
    /// Without it, every process that asks for a UsernameToken.
    processes: Option<Vec<String>>,
}

pub(crate) enum SoapCaller {
    Token(Caller),
    User(String),
}

/// By their hashes, so that the time it takes says nothing of the secret.
fn is_same(one: &[u8], other: &[u8]) -> bool {
    digest(&SHA256, one).as_ref() == digest(&SHA256, other).as_ref()
}

impl Auth {
    /// `None` if the password is wrong, the digest has been used before, or the user may not call the process.
    pub(crate) async fn identify_soap(
        &self,
        shown: &UsernameToken,
        process: &str,
        peer: Peer,
    ) -> Result<Option<SoapCaller>, Unidentified> {
        // A digest too, since whoever reads one can try passwords against it, or use it first.
        self.check_secrecy(peer)?;
        let allows = |user: &&SoapUser| {
            user.processes.as_ref().is_none_or(|all| all.iter().any(|it| Wildcards::STAR.matches(it, process)))
        };
        let own = self.policy.soap_users.get(&shown.user).filter(allows).map(|user| user.password.expose());
        let is_right = match (&shown.password, own) {
            (Password::Text(text), Some(own)) if is_same(text.as_bytes(), own.as_bytes()) => true,
            (Password::Text(text), _) => {
                return Ok(self.runtime.access.identify(Credential::Token(text.trim())).await?.map(SoapCaller::Token));
            }
            (Password::Digest { digest: found, nonce, created }, Some(own)) => {
                // The digest stands for the nonce, whose end could otherwise be moved into the time. It may be dated
                // ahead by as much as it lasts.
                is_same(found, &security::digest(nonce, created, own))
                    && self.runtime.access.spend_nonce(found, Span::from_millis(3 * LIFE.millis)).await?
            }
            (Password::Digest { .. }, None) => false,
        };
        Ok(is_right.then(|| SoapCaller::User(shown.user.clone())))
    }
}
