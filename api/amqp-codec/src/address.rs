//! Destinations as AMQP addresses. A prefix says what kind an address is. Without one, the link's capabilities or the
//! message's annotations may say, and otherwise it is a queue.

use std::borrow::Cow;

use baton_model::{Destination, destination::check_name};

use crate::error::{Condition, Result};

/// In the order of the numbers that JMS's annotations give them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Topic,
    TemporaryQueue,
    TemporaryTopic,
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];

    pub fn of(destination: &Destination) -> Self {
        match destination {
            Destination::Queue(_) => Self::Queue,
            Destination::Topic(_) => Self::Topic,
            Destination::TemporaryQueue(_) => Self::TemporaryQueue,
            Destination::TemporaryTopic(_) => Self::TemporaryTopic,
        }
    }

    pub fn capability(self) -> &'static str {
        ["queue", "topic", "temporary-queue", "temporary-topic"][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["queue://", "topic://", "temp-queue://", "temp-topic://"][self as usize]
    }

    /// As STOMP and HTTP write it.
    fn path(self) -> &'static str {
        ["/queue/", "/topic/", "/temp-queue/", "/temp-topic/"][self as usize]
    }

    pub fn named(self, name: &str) -> Destination {
        match self {
            Self::Queue => Destination::Queue(name.into()),
            Self::Topic => Destination::Topic(name.into()),
            Self::TemporaryQueue => Destination::TemporaryQueue(name.into()),
            Self::TemporaryTopic => Destination::TemporaryTopic(name.into()),
        }
    }
}

fn prefixed(address: &str) -> Option<(Kind, &str)> {
    let name = |kind: Kind| address.strip_prefix(kind.prefix()).or(address.strip_prefix(kind.path()));
    Kind::ALL.into_iter().find_map(|kind| Some((kind, name(kind)?)))
}

fn split(address: &str, said: Option<Kind>) -> (Kind, &str) {
    prefixed(address).unwrap_or((said.unwrap_or(Kind::Queue), address))
}

/// Where to send.
pub fn destination(address: &str, said: Option<Kind>) -> Result<Destination> {
    let (kind, name) = split(address, said);
    check_name(name).map_err(|error| Condition::InvalidField.because(format!("as an address, {error}")))?;
    Ok(kind.named(name))
}

/// What to read. A topic may have wildcards.
pub fn source(address: &str, said: Option<Kind>) -> Result<Destination> {
    match split(address, said) {
        (Kind::Topic, pattern) => Ok(Kind::Topic.named(pattern)),
        _ => destination(address, said),
    }
}

/// The address that means the destination to any client.
pub fn of(destination: &Destination) -> Cow<'_, str> {
    match destination {
        Destination::Queue(name) if prefixed(name).is_none() => Cow::Borrowed(name),
        Destination::Queue(name)
        | Destination::Topic(name)
        | Destination::TemporaryQueue(name)
        | Destination::TemporaryTopic(name) => format!("{}{name}", Kind::of(destination).prefix()).into(),
    }
}
