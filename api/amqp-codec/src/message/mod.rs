//! An AMQP message as one of Baton's, and back, by the mapping that Qpid JMS uses.
//!
//! Baton's fields cannot hold all that AMQP can say. So a message also keeps its sections as they came, less a body that
//! can be written again, and leaves with those wherever the fields still agree with them.

mod body;
mod incoming;
mod outgoing;
mod outline;
mod sections;
#[cfg(test)]
mod tests;

pub use incoming::{Incoming, read};
pub use outgoing::{Delivery, write};
pub use sections::MAX_HEAD_BYTES;

const MESSAGE_TYPE: &str = "x-opt-jms-msg-type";
const DESTINATION_KIND: &str = "x-opt-jms-dest";
const REPLY_KIND: &str = "x-opt-jms-reply-to";
const DELIVERY_TIME: &str = "x-opt-delivery-time";
const DELIVERY_DELAY: &str = "x-opt-delivery-delay";
/// How programs that were written for ActiveMQ delay a message.
const SCHEDULED_DELAY: &str = "AMQ_SCHEDULED_DELAY";
/// Application properties that would be taken for what the broker itself says.
const RESERVED: [&str; 5] = ["JMSXGroupID", "JMSXGroupSeq", "JMSXUserID", "JMSXDeliveryCount", SCHEDULED_DELAY];

/// The positions of the fields in a message's properties.
mod field {
    pub const MESSAGE_ID: usize = 0;
    pub const USER_ID: usize = 1;
    pub const TO: usize = 2;
    pub const SUBJECT: usize = 3;
    pub const REPLY_TO: usize = 4;
    pub const CORRELATION_ID: usize = 5;
    pub const CONTENT_TYPE: usize = 6;
    pub const CONTENT_ENCODING: usize = 7;
    pub const EXPIRY_TIME: usize = 8;
    pub const CREATION_TIME: usize = 9;
    pub const GROUP_ID: usize = 10;
    pub const GROUP_SEQUENCE: usize = 11;
    pub const COUNT: usize = 13;
}
