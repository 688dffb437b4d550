//! Whom a request or a connection acts for, and the checks that all protocols share.

use std::sync::Arc;

use baton_model::{Destination, InstanceId, Outgoing};

use super::{Hash, Kind, Names, Right, Role, Token};
use crate::{Result, Runtime, catalog::no_such_process, excerpt, instances::no_such_instance, store};

#[derive(Clone, Debug)]
pub struct Caller {
    /// With the hash of the secret that was shown for it.
    pub(super) token: Option<(Arc<Token>, Hash)>,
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

impl Runtime {
    /// Puts the caller's name on a message, if it may send to `to` and to the message's `replyTo`.
    pub fn vouch(&self, caller: &Caller, to: Option<&Destination>, message: &mut Outgoing) -> Result<(), Denied> {
        let Some(name) = caller.name() else { return Ok(()) };
        for destination in to.into_iter().chain(&message.fields.reply_to) {
            caller.may_reach(destination)?;
            if self.node.cache.seal().is_none_or(|seal| seal.is_forged(destination)) {
                return Err(Denied(format!("expected the whole `replyTo` of a request, found {destination}")));
            }
        }
        message.fields.sender = Some(name.to_owned());
        Ok(())
    }

    /// Fails if there is no such process, without the usual hint, which could be another's name.
    pub async fn check_deployed(&self, process: &str) -> Result<()> {
        if self.recent_catalog().has(process) || self.catalog().await?.has(process) {
            return Ok(());
        }
        Err(no_such_process(process, "deploy it first"))
    }

    /// An instance of a process beyond `names` is reported as one that does not exist.
    pub async fn check_instances(&self, names: &Names, ids: &[InstanceId]) -> Result<()> {
        if !names.is_limited() {
            return Ok(());
        }
        let processes = store::instances::processes(&mut *self.node.connection().await?, ids).await?;
        let is_hidden = |id: &&InstanceId| !processes.get(*id).is_some_and(|process| names.has(Kind::Process, process));
        ids.iter().find(is_hidden).map_or(Ok(()), |id| Err(no_such_instance(*id)))
    }
}
