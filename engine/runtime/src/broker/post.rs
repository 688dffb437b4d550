//! Sending messages and settling received ones.

use baton_model::{Destination, MessageId, Outgoing};
use serde::{Deserialize, Serialize};

use super::{QueueName, Receipt, Settlement, manage::check_addressable};
use crate::{
    Result, Runtime,
    turn::{Answer, Input},
};

/// One atomic step: all of it happens, or none.
#[derive(Clone, Debug, Default)]
pub struct Post {
    /// They enter their queues in this order.
    pub sends: Vec<(Destination, Outgoing)>,
    pub settlements: Vec<Settlement>,
    /// Counts together with the destination of the first message.
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Posted {
    /// Of the messages sent, in order.
    pub ids: Vec<MessageId>,
    /// How many of them were published to a topic and wanted by nobody, and so are not stored.
    #[serde(default)]
    pub unrouted: usize,
    /// Receipts that settled nothing, because their lease had ended. They fail a post that also sends, since
    /// the messages will be delivered again, and do not fail one that only settles.
    #[serde(skip)]
    pub stale: Vec<Receipt>,
}

impl Runtime {
    /// Fails as [`crate::ErrorKind::Full`] if a message would take a queue or the server past its depth limit.
    pub async fn post(&self, post: Post) -> Result<Posted> {
        for (to, message) in &post.sends {
            message.fields.reply_to.iter().chain([to]).try_for_each(check_addressable)?;
        }
        match self.node.broker_lane.submit(&self.node, Input::Post(post)).await? {
            Answer::Posted(posted) => Ok(posted),
            other => Err(other.unexpected()),
        }
    }

    /// Whether what is sent to `to` can enter `queue`, as far as this node has seen.
    pub fn feeds(&self, to: &Destination, queue: &QueueName) -> bool {
        self.node.cache.topology().feeds(to, queue)
    }
}
