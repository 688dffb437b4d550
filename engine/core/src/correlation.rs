//! What stands under a key: its owner, its former owner, its listeners and the messages that are parked.

use baton_model::{InstanceId, Timestamp};

use crate::{
    Error, ErrorKind,
    envelope::{Address, Envelope},
    key::{ChannelTag, KeyId},
};

pub struct KeyRow {
    pub key: KeyId,
    pub owner: Option<InstanceId>,
    pub ended: Option<EndedKey>,
    pub has_parked: bool,
    pub has_listeners: bool,
}

/// What is kept of a key that its owner has given up.
#[derive(Clone, Copy)]
pub struct EndedKey {
    pub instance: InstanceId,
    pub ended_at: Timestamp,
    /// No other instance may have the key before then.
    pub taken_until: Option<Timestamp>,
    /// When the message came that gave the key its next owner.
    pub reused_at: Option<Timestamp>,
    /// A message that arrives before then is late.
    pub keep_until: Timestamp,
}

#[derive(Clone)]
pub struct ListenerRow {
    pub key: KeyId,
    pub instance: InstanceId,
    pub selector: Option<String>,
}

/// A message's place in the order of parking.
pub type Seq = i64;

#[derive(Clone)]
pub struct ParkedRow {
    pub address: Address,
    pub envelope: Envelope,
    pub keys: Vec<KeyId>,
    pub held_until: Option<Timestamp>,
}

impl ParkedRow {
    pub fn review_at(&self) -> Option<Timestamp> {
        self.held_until.into_iter().chain(self.envelope.message.expires_at).min()
    }
}

/// The next messages under a key, on one channel or on all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageRequest {
    pub key: KeyId,
    pub channel: Option<ChannelTag>,
    pub after: Seq,
}

pub fn not_held(number: i64) -> Error {
    ErrorKind::NotFound.because(format!("no message number {number} is held; it may have been taken or have expired"))
}
