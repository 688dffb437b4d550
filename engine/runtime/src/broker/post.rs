//! Sending messages and settling received ones.

use std::collections::BTreeMap;

use baton_core::{KeyId, QueueName, Result, clock};
use baton_decide::{Answer, Input, Post, Posted};
use baton_model::{Destination, MessageId};
use baton_store as store;
use uuid::Uuid;

use super::{Broker, manage::check_addressable};

/// The queues that a post is for, so that room for it can be awaited without its bodies.
pub struct Recipients {
    /// Once for each copy.
    queues: Vec<QueueName>,
    topology: Option<i64>,
}

impl Broker {
    /// As far as this node has seen.
    pub fn recipients(&self, post: &Post) -> Recipients {
        let (topology, now) = (self.definitions.topology(), clock::now());
        let messages = post.sends.iter().map(|(to, message)| (to, message.clone().stamp(MessageId(Uuid::nil()), now)));
        let queues = messages.flat_map(|(to, message)| topology.queues_for(to, &message)).collect();
        Recipients { queues, topology: topology.generation }
    }

    /// Fails as their post would for lack of room. It passes if they may no longer be its recipients.
    pub async fn check_room(&self, recipients: &Recipients) -> Result<()> {
        let (mut db, view) = self.database.look().await?;
        if view.topology.generation != recipients.topology {
            return Ok(());
        }
        let mut added = BTreeMap::new();
        for limit in recipients.queues.iter().flat_map(|queue| view.depth_limits_of(queue.clone())) {
            *added.entry(limit).or_default() += 1;
        }
        let depths = store::counters::depths(&mut db, &added.keys().cloned().collect()).await?;
        added.iter().try_for_each(|(limit, added)| view.check_depth(limit, depths[limit], *added))
    }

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

    /// The number of the last message that each of these producers has had stored, if any.
    pub async fn last_sequences(&self, producers: &[KeyId]) -> Result<BTreeMap<KeyId, i64>> {
        store::producers::last(&mut *self.database.connection().await?, producers).await
    }

    /// Whether what is sent to `to` can enter `queue`, as far as this node has seen.
    pub fn feeds(&self, to: &Destination, queue: &QueueName) -> bool {
        self.definitions.topology().feeds(to, queue)
    }

    /// Whether the queue's policy says how long a refused message waits.
    pub fn has_own_delays(&self, queue: &QueueName) -> bool {
        !self.definitions.topology().policy(queue).redelivery_delays.is_empty()
    }
}
