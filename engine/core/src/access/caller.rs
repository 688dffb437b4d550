//! Whom a request or a connection acts for, and the checks that all protocols share.

use std::sync::Arc;

use baton_model::{Destination, excerpt};

use super::{
    names::{Kind, Names},
    token::{Hash, Right, Role, Token},
};
use crate::Result;

#[derive(Clone, Debug)]
pub struct Caller {
    /// With the hash of the secret that was shown for it.
    pub token: Option<(Arc<Token>, Hash)>,
    pub names: Names,
}

/// The caller is known, and may not do this.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

impl Caller {
    /// On a server that demands no token. It may do everything.
    pub const ANONYMOUS: Self = Self { token: None, names: Names::ALL };

    pub fn name(&self) -> Option<&str> {
        self.token.as_ref().map(|(token, _)| token.name.as_str())
    }

    pub fn role(&self) -> Role {
        self.token.as_ref().map_or(Role::Admin, |(token, _)| token.role)
    }

    pub fn may(&self, right: Right) -> Result<(), Denied> {
        if self.role().has(right) {
            return Ok(());
        }
        let (roles, role) = (right.roles().join(" or "), self.role());
        Err(self.denied(&format!("has the role {role}; this needs the role {roles}")))
    }

    pub fn may_use(&self, kind: Kind, name: &str) -> Result<(), Denied> {
        if self.names.has(kind, name) {
            return Ok(());
        }
        Err(self.limited(&format!("which does not cover the {kind} {:?}", excerpt(name))))
    }

    pub fn may_reach(&self, destination: &Destination) -> Result<(), Denied> {
        match destination {
            Destination::Queue(name) => self.may_use(Kind::Queue, name),
            Destination::Topic(name) => self.may_use(Kind::Topic, name),
            Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => Ok(()),
        }
    }

    /// For what concerns the whole server.
    pub fn may_use_all(&self) -> Result<(), Denied> {
        if self.names.is_limited() { Err(self.limited("and this concerns all names")) } else { Ok(()) }
    }

    fn limited(&self, consequence: &str) -> Denied {
        self.denied(&format!("is limited to `{}`, {consequence}", self.names.patterns().join("`, `")))
    }

    fn denied(&self, cause: &str) -> Denied {
        Denied(format!("the token {:?} {cause}", self.name().unwrap_or_default()))
    }
}
