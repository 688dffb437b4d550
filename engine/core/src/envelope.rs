//! A message together with where it is going and where it has been.

use std::{fmt, sync::Arc};

use baton_interpreter::{Outcome, Withdrawal};
use baton_model::{CallId, Channel, InstanceId, Message, MessageId, ReturnAddress, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::key::{ChannelTag, KeyId};

/// The properties that a dead letter gains.
pub const DEAD_LETTER_PROPERTIES: [&str; 3] = ["deadLetterReason", "deadLetterOrigin", "deadLetterDeliveries"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub message: Message,
    /// The topic that it was published to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Arc<str>>,
    /// Where a dead letter died, and so where resubmitting sends it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Address>,
    /// An instance that it starts owns this key, and none starts while another does.
    #[serde(rename = "gate", default, skip_serializing_if = "Option::is_none")]
    pub exclusive_key: Option<Uuid>,
    /// When it became ready where it is now, if that is not when it was sent: it had a delay, or it has been moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<Timestamp>,
    /// Why its stored form cannot be read. The rest is then only what could be saved.
    #[serde(skip)]
    pub damage: Option<Arc<str>>,
}

impl Envelope {
    pub fn new(message: Message) -> Self {
        Self { message, topic: None, origin: None, exclusive_key: None, ready_at: None, damage: None }
    }

    /// The time by which it takes part in races.
    pub fn arrived_at(&self) -> Timestamp {
        self.ready_at.unwrap_or(self.message.timestamp)
    }

    pub fn arrive(&mut self, at: Timestamp) {
        self.ready_at = Some(at).filter(|at| *at != self.message.timestamp);
    }

    /// Makes a dead letter what it was before, and says where it died. Any other message stays as it is.
    pub fn revive(&mut self) -> Option<Address> {
        let origin = self.origin.take()?;
        let message = &mut self.message;
        message.fields.properties.retain(|name, _| !DEAD_LETTER_PROPERTIES.contains(&name.as_str()));
        (message.delivery_count, message.expires_at) = (1, None);
        Some(origin)
    }

    /// Of its body, in bytes.
    pub fn size(&self) -> usize {
        self.message.body.stored().1.len()
    }

    /// About what its fields and its content type take. A JMS message's may come to megabytes.
    pub fn head_size(&self) -> usize {
        crate::codec::size(&self.message.fields) + self.message.body.stored().0.map_or(0, str::len)
    }

    /// A damaged one has, since all that is left for it is to become a dead letter.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.damage.is_some() || self.message.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

/// A place where processes get messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    Operation {
        process: Arc<str>,
        operation: Arc<str>,
    },
    /// Any process that listens to the queue may take the message.
    Queue(Arc<str>),
    /// One process's copy of a message published to the topic.
    Topic {
        process: Arc<str>,
        topic: Arc<str>,
    },
}

impl Address {
    pub fn process(&self) -> Option<&Arc<str>> {
        match self {
            Self::Operation { process, .. } | Self::Topic { process, .. } => Some(process),
            Self::Queue(_) => None,
        }
    }

    pub fn queue(&self) -> Option<&Arc<str>> {
        match self {
            Self::Queue(name) => Some(name),
            Self::Operation { .. } | Self::Topic { .. } => None,
        }
    }

    pub fn tag(&self) -> ChannelTag {
        match self {
            Self::Operation { operation, .. } => ChannelTag::of(&Channel::Operation(operation.clone())),
            Self::Queue(name) => ChannelTag::of(&Channel::Queue(name.clone())),
            Self::Topic { .. } => ChannelTag::TOPICS,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operation { process, operation } => write!(f, "/processes/{process}/operations/{operation}"),
            Self::Queue(name) => write!(f, "/queue/{name}"),
            Self::Topic { topic, .. } => write!(f, "/topic/{topic}"),
        }
    }
}

/// A place where input waits that has been accepted, and that no turn has routed yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Backlog {
    Queue(Arc<str>),
    /// The rest have internal messages. This has calls from other processes, ticks, and requests that had a delay.
    Operation {
        process: Arc<str>,
        operation: Arc<str>,
    },
    /// One process's copies, from all its topics.
    Topics(Arc<str>),
    Answers(InstanceId),
}

impl Backlog {
    pub fn at(address: &Address) -> Self {
        match address.clone() {
            Address::Operation { process, operation } => Self::Operation { process, operation },
            Address::Queue(name) => Self::Queue(name),
            Address::Topic { process, .. } => Self::Topics(process),
        }
    }

    /// What its internal messages are filed under. It is stored, so it must never change.
    pub fn recipient(&self) -> Uuid {
        match self {
            Self::Queue(name) => KeyId::queue(name).0,
            Self::Operation { process, operation } => KeyId::internal(process, Some(operation)).0,
            Self::Topics(process) => KeyId::internal(process, None).0,
            Self::Answers(instance) => instance.0,
        }
    }
}

/// Input that one turn leaves for a later one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum InternalMessage {
    Message {
        address: Address,
        envelope: Box<Envelope>,
    },
    /// What a process, or a queue's consumer, answered to an `invoke`.
    Answer {
        instance: InstanceId,
        call: CallId,
        outcome: Outcome,
    },
    /// A call has ended, and the turn that ended it could not take its request back from `holder`.
    Withdrawal {
        withdrawal: Withdrawal,
        holder: Holder,
    },
    /// A key has been given up, and the messages under it that come after this number have yet to be routed again.
    Reroute {
        key: Uuid,
        after: i64,
    },
}

/// Who has the request of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Holder {
    Instance(InstanceId),
    /// It is parked, as this number and under these keys.
    Parked {
        seq: i64,
        keys: Vec<Uuid>,
    },
    /// It was on its way from one place to another.
    Unknown,
}

impl InternalMessage {
    /// The key of the `invoke` whose request it is.
    pub fn call_key(&self) -> Option<MessageId> {
        if let Self::Message { envelope, .. } = self { envelope.message.call_key() } else { None }
    }

    /// `None` if it takes part in no race.
    pub fn backlog(&self) -> Option<Backlog> {
        match self {
            Self::Message { address, .. } => Some(Backlog::at(address)),
            Self::Answer { instance, .. } => Some(Backlog::Answers(*instance)),
            Self::Withdrawal { .. } | Self::Reroute { .. } => None,
        }
    }

    /// Those of one partition are handled in order, by one node at a time. `None` stands for that of its backlog.
    ///
    /// An instance's calls and their withdrawals are in the same as the answers that it gets.
    pub fn partition(&self) -> Option<Uuid> {
        match self {
            Self::Message { address: Address::Operation { .. }, envelope } => match envelope.message.return_to {
                Some(ReturnAddress::Call { instance, .. }) => Some(instance.0),
                _ => None,
            },
            Self::Message { .. } | Self::Answer { .. } => None,
            Self::Withdrawal { withdrawal, .. } => withdrawal.by.map(|instance| instance.0),
            Self::Reroute { key, .. } => Some(*key),
        }
    }

    /// Of its body, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Message { envelope, .. } => envelope.size(),
            Self::Answer { outcome: Outcome::Answered(response), .. } => {
                response.body.as_ref().map_or(0, |body| body.stored().1.len())
            }
            Self::Answer { .. } | Self::Withdrawal { .. } | Self::Reroute { .. } => 0,
        }
    }
}
