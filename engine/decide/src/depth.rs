//! The limits on how many messages a queue, and the server, may hold. Whoever is subject to them asks here.

use baton_core::{ErrorKind, QueueName, Result};
use baton_model::{Destination, Message};

use crate::view::View;

/// A queue's, or else the server's.
pub type DepthLimit = Option<QueueName>;

impl View {
    /// The limits that the message counts under, once for each copy of it.
    pub fn depth_limits(&self, to: &Destination, message: &Message) -> Vec<DepthLimit> {
        if !self.topology.limits_depth() && self.config.max_depth.is_none() {
            return Vec::new();
        }
        self.topology.queues_for(to, message).into_iter().flat_map(|queue| self.depth_limits_of(queue)).collect()
    }

    /// A temporary queue has none. A reply is how a backlog gets worked off, so it is never turned away.
    pub fn depth_limits_of(&self, queue: QueueName) -> impl Iterator<Item = DepthLimit> {
        let limits = (!queue.is_temporary()).then_some([Some(queue), None]);
        limits.into_iter().flatten().filter(|limit| self.max_depth(limit).is_some())
    }

    /// How many more messages fit, if `depth` are there.
    pub fn room(&self, limit: &DepthLimit, depth: u64) -> u64 {
        self.max_depth(limit).unwrap_or(u64::MAX).saturating_sub(depth)
    }

    pub fn check_depth(&self, limit: &DepthLimit, depth: u64, added: u64) -> Result<()> {
        let Some(most) = self.max_depth(limit).filter(|_| added > self.room(limit, depth)) else { return Ok(()) };
        let subject = limit.as_ref().map_or("the server".to_owned(), |queue| format!("the queue {:?}", queue.as_str()));
        Err(match added > most {
            true => {
                ErrorKind::Invalid.because(format!("{subject} has a maxDepth of {most}, so {added} at once never fit"))
            }
            false => ErrorKind::Full.because(format!(
                "{subject} holds {depth} messages and its maxDepth is {most}; try again when consumers have caught up"
            )),
        })
    }

    fn max_depth(&self, limit: &DepthLimit) -> Option<u64> {
        limit.as_ref().map_or(self.config.max_depth, |queue| self.topology.policy(queue).max_depth)
    }
}
