//! Finding out who a caller is, and making and revoking tokens.
//!
//! The runtime acts for whoever calls it. Each protocol finds out who its [`Caller`] is, and asks that first.

mod cache;
mod store;

use std::sync::Arc;

use baton_core::Result;
use baton_model::{Destination, Outgoing, Span};

use self::cache::TokenCache;
use crate::node::{Database, Definitions, Shutdown, Wakeups};

pub use baton_core::{Caller, Denied, Kind, Names, Right, Role, Token};
pub use cache::{Credential, SESSION_LIFE};
pub use store::TokenStore;

pub struct Access {
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) shutdown: Shutdown,
    pub(crate) cache: TokenCache,
}

impl Access {
    /// False if a node has been shown this password digest before.
    pub async fn spend_nonce(&self, digest: &[u8], keep_for: Span) -> Result<bool> {
        baton_store::nonces::spend(&mut *self.database.connection().await?, digest, keep_for).await
    }

    /// Puts the caller's name on a message, if it may send to `to` and to the message's `replyTo`.
    pub fn authorize_send(
        &self,
        caller: &Caller,
        to: Option<&Destination>,
        message: &mut Outgoing,
    ) -> Result<(), Denied> {
        let Some(name) = caller.name() else { return Ok(()) };
        for destination in to.into_iter().chain(&message.fields.reply_to) {
            caller.may_reach(destination)?;
            if self.definitions.signer().is_none_or(|signer| signer.is_forged(destination)) {
                return Err(Denied(format!("expected the whole `replyTo` of a request, found {destination}")));
            }
        }
        message.fields.sender = Some(name.to_owned());
        Ok(())
    }
}
