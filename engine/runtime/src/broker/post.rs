//! Sending messages and settling received ones.

use baton_core::{QueueName, Result};
use baton_decide::{Answer, Input, Post, Posted};
use baton_model::Destination;

use super::{Broker, manage::check_addressable};

impl Broker {
    /// Fails as [`Full`] if a message would take a queue or the server past its depth limit.
    pub async fn post(&self, post: Post) -> Result<Posted> {
        for (to, message) in &post.sends {
            message.fields.reply_to.iter().chain([to]).try_for_each(check_addressable)?;
        }
        match self.turns.submit(Input::Post(post)).await? {
            Answer::Posted(posted) => Ok(posted),
            other => Err(other.unexpected()),
        }
    }

    /// Whether what is sent to `to` can enter `queue`, as far as this node has seen.
    pub fn feeds(&self, to: &Destination, queue: &QueueName) -> bool {
        self.definitions.topology().feeds(to, queue)
    }
}
