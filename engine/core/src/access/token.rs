//! A token, what its role allows, and the secrets that stand for it.

use std::{fmt::Write, str::FromStr};

use baton_model::{Timestamp, excerpt};
use ring::rand::{self, SystemRandom};
use sha2::{Digest, Sha256};

use super::names::Names;
use crate::{Error, ErrorKind, Result};

/// Tells a token from a password that was meant for another broker, and lets scanners find one that has leaked.
pub const PREFIX: &str = "baton_";
const MAX_NAME_BYTES: usize = 100;

#[derive(Clone, Debug)]
pub struct Token {
    /// No other token has it until this one is revoked.
    pub name: String,
    pub role: Role,
    pub names: Names,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Viewer,
    /// It cannot look around, so it suits a partner.
    Sender,
    Operator,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    View,
    /// To send messages and to take them.
    Send,
    Operate,
    Administer,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Sender, Self::Operator, Self::Admin];

    pub fn has(self, right: Right) -> bool {
        match self {
            Self::Viewer => right == Right::View,
            Self::Sender => right == Right::Send,
            Self::Operator => right != Right::Administer,
            Self::Admin => true,
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|role| <&str>::from(role) == text).ok_or_else(|| {
            let found = excerpt(text);
            ErrorKind::Invalid.because(format!("expected the role viewer, sender, operator or admin, found {found:?}"))
        })
    }
}

impl Right {
    pub fn roles(self) -> Vec<&'static str> {
        Role::ALL.into_iter().filter(|role| role.has(self)).map(Into::into).collect()
    }
}

/// Of a secret. That has 256 random bits, so neither a salt nor a slow hash would add anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

pub fn new_secret() -> Result<String> {
    let random = rand::generate::<[u8; 32]>(&SystemRandom::new());
    let random = random.map_err(|_| ErrorKind::Internal.because("the system gives no random numbers"))?;
    let mut secret = PREFIX.to_owned();
    random.expose().iter().try_for_each(|byte| write!(secret, "{byte:02x}")).ok();
    Ok(secret)
}

/// The errors do not repeat the text, which may be a token that was put in the wrong place.
pub fn check_name(name: &str) -> Result<()> {
    let is_allowed = |character: char| character.is_alphanumeric() || "._-@".contains(character);
    if name.starts_with(PREFIX) {
        return Err(ErrorKind::Invalid.because(format!("expected a token's name, found what starts with `{PREFIX}`")));
    }
    if !name.starts_with(char::is_alphanumeric) || name.len() > MAX_NAME_BYTES || !name.chars().all(is_allowed) {
        return Err(ErrorKind::Invalid.because(format!(
            "expected a token's name: a letter or digit, then those or any of `._-@`, up to {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(())
}
