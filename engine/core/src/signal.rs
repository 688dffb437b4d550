//! What a commit wakes: the tasks that wait for something, and the lanes that have stored work.

use std::sync::Arc;

use baton_model::MessageId;

use crate::{call::HTTP, change::ChangeSet, key::KeyId, queue::QueueName};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// It may have a message for a consumer.
    Queue(QueueName),
    Reply(MessageId),
    /// Calls of this kind are waiting to be made.
    Calls(Arc<str>),
    /// The processes, the schedules, the jobs or the nodes have changed.
    Changed,
    /// The tokens have changed. The transaction that changes them tells every node itself.
    Tokens,
    /// Another node's clients have made or deleted temporary destinations.
    Temporaries,
    /// For clients that follow what happens.
    Changes(ChangeSet),
}

impl Signal {
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Queue(queue) => Some(format!("queue {queue}")),
            Self::Reply(message) => Some(format!("reply {message}")),
            Self::Changed => Some("changed ".to_owned()),
            Self::Temporaries => Some("temporaries ".to_owned()),
            Self::Changes(changes) => Some(format!("news {}", changes.0)),
            // The node that stored an HTTP call can nearly always make it.
            Self::Calls(kind) => (**kind != *HTTP).then(|| format!("calls {kind}")),
            Self::Tokens => None,
        }
    }

    pub fn from_text(text: &str) -> Option<Self> {
        match text.split_once(' ')? {
            ("queue", name) => Some(Self::Queue(QueueName::from_stored(name))),
            ("reply", message) => message.parse().ok().map(Self::Reply),
            ("calls", kind) => Some(Self::Calls(kind.into())),
            ("tokens", _) => Some(Self::Tokens),
            ("changed", _) => Some(Self::Changed),
            ("temporaries", _) => Some(Self::Temporaries),
            ("news", bits) => bits.parse().ok().map(|bits| Self::Changes(ChangeSet(bits))),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Queue(QueueName),
    Internal,
    Timers,
    Busy,
    Parked,
    /// Delays, leases and expiry in queues. It involves no process, so it takes no turn.
    Sweep,
    /// Queues that keep alarms waiting. They are only read, so this takes no turn either.
    Survey,
}

impl Lane {
    /// Its names among the failures that last.
    pub fn task(&self) -> (&'static str, &str) {
        match self {
            Self::Queue(queue) => ("queue", queue.as_str()),
            Self::Internal => ("mail", ""),
            Self::Timers => ("timers", ""),
            Self::Busy => ("busy", ""),
            Self::Parked => ("parked", ""),
            Self::Sweep => ("sweep", ""),
            Self::Survey => ("survey", ""),
        }
    }

    pub fn lock(&self) -> KeyId {
        match self {
            Self::Queue(queue) => KeyId::queue(queue.as_str()),
            Self::Internal => KeyId::job("mail"),
            Self::Timers => KeyId::job("timers"),
            Self::Busy => KeyId::job("busy"),
            Self::Parked => KeyId::job("parked"),
            Self::Sweep => KeyId::job("sweep"),
            Self::Survey => KeyId::job("survey"),
        }
    }
}
