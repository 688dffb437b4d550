//! What differs from one broker to the next, as far as the names that they give tell them apart.

use crate::error::RouteError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Baton,
    ActiveMq,
    RabbitMq,
    Other,
}

/// How brokers word the refusal of a message for what it is.
const MESSAGE_IS_AT_FAULT: [&str; 8] = [
    "expected a body of at most",
    "bytes of command and headers",
    "have a process send the message on a timer",
    "maximum data length was exceeded",
    "maximum header length was exceeded",
    "maximum number of headers was exceeded",
    "maximum frame size was exceeded",
    "is larger than configured max size",
];
/// How they word a refusal for want of room, which says nothing of the message.
const PEER_IS_FULL: [&str; 4] =
    ["ResourceAllocationException", "producer-flow-control", "its maxDepth is", RABBIT_HUNG_UP];
const RABBIT_HUNG_UP: &str = "as happens when RabbitMQ stops, or a full queue rejects a message";

pub fn blames_message(error: &str) -> bool {
    MESSAGE_IS_AT_FAULT.iter().any(|words| error.contains(words))
}

pub fn blames_room(error: &str) -> bool {
    PEER_IS_FULL.iter().any(|words| error.contains(words))
}

pub fn is_rabbit_hanging_up(error: &str) -> bool {
    error.contains(RABBIT_HUNG_UP)
}

/// RabbitMQ would take a property of this name for an instruction: on how to declare the queue, where else to route
/// the message, or when to discard it.
pub fn instructs_rabbit(name: &str) -> bool {
    const NAMES: [&str; 14] = [
        "durable",
        "auto-delete",
        "exclusive",
        "expiration",
        "CC",
        "BCC",
        "x-expires",
        "x-message-ttl",
        "x-overflow",
        "x-delivery-limit",
        "x-single-active-consumer",
        "x-initial-cluster-size",
        "x-stream-filter-size-bytes",
        "x-stream-max-segment-size-bytes",
    ];
    const FAMILIES: [&str; 4] = ["x-dead-letter-", "x-max-", "x-queue-", "x-quorum-"];
    NAMES.contains(&name) || FAMILIES.iter().any(|start| name.starts_with(start))
}

impl Dialect {
    pub fn of(server: Option<&str>) -> Self {
        match server.and_then(|server| server.split('/').next()) {
            Some("Baton") => Self::Baton,
            Some("ActiveMQ") => Self::ActiveMq,
            Some("RabbitMQ") => Self::RabbitMq,
            _ => Self::Other,
        }
    }

    /// RabbitMQ's `message-id` names one delivery on one channel, and another broker's may too.
    pub fn has_stable_ids(self) -> bool {
        matches!(self, Self::Baton | Self::ActiveMq)
    }

    /// ActiveMQ forgets in a crash what it has delivered. Baton does not, and keeps the id of a message that an
    /// operator sends again, which must not be taken for a duplicate.
    pub fn knows_first_deliveries(self) -> bool {
        self == Self::Baton
    }

    /// For a connection that ended without an ERROR. RabbitMQ sends one if a message is at fault, but for its size.
    pub fn explain(self, failure: RouteError) -> RouteError {
        match failure {
            RouteError::Refused(how) if self == Self::RabbitMq => {
                RouteError::Refused(format!("{how}, {RABBIT_HUNG_UP}"))
            }
            other => other,
        }
    }
}
