//! Keeps one person's change from undoing another's. A thing's tag is a digest of what can be changed in it, and a
//! change is compared with it under the lock that the change takes.

use std::{fmt, sync::Arc};

use baton_model::{Value, excerpt};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Error, ErrorKind, Result};

/// Shown as HTTP has it, in double quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Etag(u128);

impl Etag {
    fn of_digest(hash: Sha256) -> Self {
        Self(hash.finalize().iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte)))
    }

    pub fn of(thing: &impl Serialize) -> Self {
        Self::of_digest(Sha256::new_with_prefix(rmp_serde::to_vec_named(thing).unwrap_or_default()))
    }

    /// Of a setting or a variable.
    pub fn of_value(name: &str, value: &Value) -> Self {
        let (content_type, bytes) = value.body();
        let head = Sha256::new_with_prefix(name).chain_update([0]).chain_update(content_type).chain_update([0]);
        Self::of_digest(head.chain_update(bytes))
    }

    /// Of all the variables of an instance together.
    pub fn of_variables(variables: &[(Arc<str>, Value)]) -> Self {
        let tags = variables.iter().map(|(name, value)| Self::of_value(name, value).0.to_be_bytes());
        Self::of_digest(tags.fold(Sha256::new(), |hash, tag| hash.chain_update(tag)))
    }
}

impl fmt::Display for Etag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{:032x}\"", self.0)
    }
}

/// What a caller takes a thing to be before changing it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    #[default]
    Anything,
    Absent,
    Present,
    /// It has one of these tags.
    Tagged(Vec<String>),
}

impl Expected {
    fn allows(&self, found: Option<Etag>) -> bool {
        match self {
            Self::Anything => true,
            Self::Absent => found.is_none(),
            Self::Present => found.is_some(),
            Self::Tagged(tags) => found.is_some_and(|tag| tags.contains(&tag.to_string())),
        }
    }

    fn refusal(&self, kind: &str, name: &str, exists: bool) -> Error {
        let change = match (self, exists) {
            (Self::Absent, _) => "exists already",
            (_, true) => "has been changed since it was read",
            (_, false) => "does not exist",
        };
        let name = excerpt(name);
        ErrorKind::Stale.because(format!("the {kind} {name:?} {change}; read it again, and decide on that"))
    }

    /// `found` is the tag of the `kind` of thing with this name, if there is one.
    pub fn check(&self, kind: &str, name: &str, found: Option<Etag>) -> Result<()> {
        if self.allows(found) { Ok(()) } else { Err(self.refusal(kind, name, found.is_some())) }
    }

    /// It takes the tag of all the `variables` together, or a tag for each of the `changed` ones that is set.
    pub fn check_variables(&self, variables: &[(Arc<str>, Value)], changed: &[(String, Value)]) -> Result<()> {
        let is_tagged = matches!(self, Self::Tagged(_));
        if is_tagged && self.allows(Some(Etag::of_variables(variables))) {
            return Ok(());
        }
        let tag = |name: &str| {
            variables.iter().find(|(known, _)| **known == *name).map(|(_, value)| Etag::of_value(name, value))
        };
        let found = Vec::from_iter(changed.iter().map(|(name, _)| (name, tag(name))));
        // One that is not set has no tag to give, so beside others it is expected to be as it is.
        let passes_unset = is_tagged && found.iter().any(|(_, tag)| tag.is_some());
        let mut checked = found.into_iter().filter(|(_, tag)| tag.is_some() || !passes_unset);
        checked.try_for_each(|(name, tag)| self.check("variable", name, tag))
    }
}
