//! Who may do what: tokens, their roles, and the names that they are limited to.
//!
//! The runtime acts for whoever calls it. Each protocol finds out who its [`Caller`] is, and asks that first.

mod caller;
mod keyring;
mod names;
mod seal;
mod token;
mod vault;

pub use caller::{Caller, Denied};
pub use keyring::{Credential, SESSION_LIFE};
pub(crate) use keyring::{Keyring, keep_current};
pub use names::{Kind, Names};
pub(crate) use seal::Seal;
pub(crate) use token::Hash;
pub use token::{Right, Role, Token};
pub use vault::Vault;
