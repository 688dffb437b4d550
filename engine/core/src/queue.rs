//! The names of queues, the messages in them and in their journals, and the ways to end a message's lease.

use std::{fmt, str::FromStr, sync::Arc};

use baton_model::{
    Destination, Timestamp,
    destination::{MAX_NAME_BYTES, check_name},
    excerpt,
};

use crate::{
    Error, ErrorKind, Result,
    envelope::{Address, Envelope},
};

/// No ordinary name has this character.
const TEMPORARY: char = '*';
pub const DEAD_LETTERS: &str = "DLQ.";

/// An ordinary queue or a temporary one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueName(Arc<str>);

impl QueueName {
    pub fn named(name: &str) -> Result<Self> {
        check_name(name).map_err(|error| ErrorKind::Invalid.because(format!("for a queue, {error}")))?;
        Ok(Self(name.into()))
    }

    /// `None` for a topic.
    pub fn of(destination: &Destination) -> Option<Self> {
        match destination {
            Destination::Queue(name) => Some(Self(name.clone())),
            Destination::TemporaryQueue(name) => Some(Self::temporary(name)),
            Destination::Topic(_) | Destination::TemporaryTopic(_) => None,
        }
    }

    pub fn temporary(name: &str) -> Self {
        Self(format!("{TEMPORARY}{name}").into())
    }

    pub fn from_stored(name: &str) -> Self {
        Self(name.into())
    }

    pub fn dead_letters_of(origin: &Address) -> Self {
        let (Address::Queue(name) | Address::Operation { process: name, .. } | Address::Topic { process: name, .. }) =
            origin;
        let name = format!("{DEAD_LETTERS}{name}");
        Self(name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim_end().into())
    }

    pub fn destination(&self) -> Destination {
        match self.0.strip_prefix(TEMPORARY) {
            Some(name) => Destination::TemporaryQueue(name.into()),
            None => Destination::Queue(self.0.clone()),
        }
    }

    pub fn is_temporary(&self) -> bool {
        self.0.starts_with(TEMPORARY)
    }

    pub fn holds_dead_letters(&self) -> bool {
        self.0.starts_with(DEAD_LETTERS)
    }

    pub fn address(&self) -> Address {
        Address::Queue(self.0.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn stored(&self) -> &Arc<str> {
        &self.0
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub struct NewMessage {
    pub queue: QueueName,
    pub envelope: Envelope,
    pub hidden_until: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct QueuedMessage {
    pub queue: QueueName,
    pub seq: i64,
    /// Its delivery count is of the deliveries so far.
    pub envelope: Envelope,
    pub leased: bool,
    /// When its delay or its lease ends.
    pub hidden_until: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct JournalEntry {
    pub envelope: Envelope,
    pub at: Timestamp,
    /// It expired, and was not consumed.
    pub expired: bool,
}

pub struct NewEntry {
    pub queue: QueueName,
    pub entry: JournalEntry,
    pub keep_until: Timestamp,
}

/// Names one delivery of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Receipt {
    pub seq: i64,
    pub delivery: u32,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.seq, self.delivery)
    }
}

impl FromStr for Receipt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse =
            |(seq, delivery): (&str, &str)| Some(Self { seq: seq.parse().ok()?, delivery: delivery.parse().ok()? });
        text.split_once('-').and_then(parse).ok_or_else(|| {
            let found = excerpt(text);
            ErrorKind::Invalid.because(format!("expected the receipt of a received message, found {found:?}"))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    /// The consumer could not handle it: it comes again after the queue's next delay, or is a dead letter.
    Nack,
    /// The consumer will never handle it: it is a dead letter at once.
    Reject,
    /// The consumer has gone, perhaps without seeing it: it comes again at once. That makes it a dead letter only on a
    /// queue that sets `max_deliveries`, because all that a consumer had prefetched is released together.
    Release,
    /// The consumer has left in good order, so the message is not what stopped it: it comes again at once.
    Return,
    /// The consumer never got it: it comes again at once, and this delivery does not count.
    Undelivered,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub queue: QueueName,
    pub receipt: Receipt,
    pub verdict: Verdict,
    /// Why the consumer rejects it, for the dead letter.
    pub cause: Option<Arc<str>>,
}

/// A message that a consumer has been given.
#[derive(Clone, Debug)]
pub struct Received {
    pub envelope: Envelope,
    pub receipt: Receipt,
    /// The length of its body while that is left in the database, so that it takes no memory before it can be sent.
    pub unread: usize,
    /// About what it takes besides its body.
    pub head_size: usize,
}

impl Received {
    /// Its body counts wherever that is.
    pub fn size(&self) -> usize {
        self.head_size + self.envelope.size() + self.unread
    }

    /// Frees the memory of its body, which has to be read again.
    pub fn forget_body(&mut self) {
        self.unread += self.envelope.size();
        let body = &mut self.envelope.message.body;
        *body = baton_model::Value::from_stored(body.stored().0, Default::default());
    }
}
