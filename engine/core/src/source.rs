//! What a source hands over, and what is kept of its work between commits.

use std::sync::Arc;

use baton_model::{Destination, Outgoing, Span};

use crate::{envelope::Address, key::KeyId, queue::QueueName};

pub struct Record {
    pub to: Recipient,
    pub message: Outgoing,
    pub identity: Option<Identity>,
    pub disposition: Disposition,
}

pub enum Recipient {
    Destination(Destination),
    /// With a key, the instance that it starts waits for any other that has the same.
    Operation {
        process: Arc<str>,
        operation: Arc<str>,
        exclusive_key: Option<KeyId>,
    },
}

/// By which a record is known when it comes again.
pub struct Identity {
    pub key: KeyId,
    pub remember: Span,
    /// The peer knows that it has not delivered this before, so a key that has been seen means nothing.
    pub is_first_delivery: bool,
}

pub enum Disposition {
    Forward,
    /// It has come back to a topic that has had it, and is dropped.
    Echo,
    DeadLetter(String),
}

/// How far a source has got. The numbers and bytes mean what the source says.
#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub position: u64,
    pub detail: Vec<u8>,
    /// Nothing more will come, so the checkpoint is forgotten after 30 days.
    pub has_ended: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SourceCounts {
    pub forwarded: u64,
    pub duplicates: u64,
    pub echoes: u64,
    pub dead_letters: u64,
}

/// What one transaction has done with a source's messages.
#[derive(Default)]
pub struct Progress {
    pub counts: SourceCounts,
    /// The latest, to show.
    pub error: Option<String>,
}

impl Progress {
    /// `origin` is where the message was, or was going.
    pub fn count(&mut self, disposition: &Disposition, origin: impl FnOnce() -> Address) {
        match disposition {
            Disposition::Forward => self.counts.forwarded += 1,
            Disposition::Echo => self.counts.echoes += 1,
            Disposition::DeadLetter(reason) => {
                self.counts.dead_letters += 1;
                let queue = QueueName::dead_letters_of(&origin());
                self.error = Some(format!("a message went to {queue}: {reason}"));
            }
        }
    }
}

impl Recipient {
    /// Where its dead letters are said to come from.
    pub fn address(&self) -> Address {
        match self {
            Self::Operation { process, operation, .. } => {
                Address::Operation { process: process.clone(), operation: operation.clone() }
            }
            Self::Destination(Destination::Queue(name) | Destination::Topic(name)) => Address::Queue(name.clone()),
            Self::Destination(Destination::TemporaryQueue(name) | Destination::TemporaryTopic(name)) => {
                QueueName::temporary(name).address()
            }
        }
    }
}
