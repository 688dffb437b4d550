//! Queues, topics and subscriptions.
//!
//! Producers go through turns, like all other input. Consumers take messages in short transactions of their own
//! (`receive`, `consumer`), and settle them through turns again (`settle`), so that sends and acknowledgements can
//! be one step.

mod batches;
mod choice;
mod consumer;
mod inspect;
mod manage;
mod post;
mod receive;
mod recent;
mod session;
mod skips;

use std::sync::Arc;

use uuid::Uuid;

use self::{consumer::ConsumerGroups, skips::SkipCache};
use crate::{
    node::{Database, Definitions, Shutdown, Wakeups},
    turn::Turns,
};

pub use batches::Unfinished;
pub use baton_core::{Order, Policy, QueueName, Receipt, Received, Settlement, Subscription, Verdict};
pub use baton_decide::{Post, Posted};
pub use choice::{Count, Counted, Disposal, MessageFilter, Replay};
pub use consumer::Consumer;
pub(crate) use inspect::describe;
pub use inspect::{QueueCounts, QueueInfo, TopicInfo};
pub use receive::{Acknowledgement, Receive};
pub use session::Session;

pub struct Broker {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
    pub(crate) groups: ConsumerGroups,
    pub(crate) skips: SkipCache,
}
