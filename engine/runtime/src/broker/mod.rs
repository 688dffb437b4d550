//! Queues, topics and subscriptions.
//!
//! Producers go through turns, like all other input. Consumers take messages in short transactions of their own (`poll`,
//! `dispatch`) or are given them by the turn that sends them, and settle them through turns again, so that sends and
//! acknowledgements can be one step.

mod batcher;
mod batches;
mod belongings;
mod browse;
mod choice;
mod consumer;
mod dispatch;
mod enrol;
mod held_back;
mod inspect;
mod lookout;
mod manage;
mod owners;
mod poll;
mod post;
mod receive;
mod recent;
mod session;
mod skips;
mod temporary_names;

use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex;
use uuid::Uuid;

use self::{
    belongings::Belongings, dispatch::Dispatchers, poll::Pollers, skips::SkipCache, temporary_names::TemporaryNames,
};
use crate::{
    node::{Database, Definitions, Shutdown, Wakeups},
    turn::Turns,
};

pub use crate::node::Grouping;
pub use batches::Unfinished;
pub use baton_core::{KeyId, Order, Policy, QueueName, Receipt, Received, Settlement, Subscription, Verdict};
pub use baton_decide::{Post, Posted};
pub use browse::Portion;
pub use choice::{Count, Counted, Disposal, MessageFilter, Replay};
pub use consumer::{Consumer, Taking};
pub use enrol::{DurableUse, Enrolment, OnChange};
pub(crate) use inspect::describe;
pub use inspect::{QueueCounts, QueueInfo, TopicInfo};
pub use poll::{Acknowledgement, Receive};
pub use post::Recipients;
pub use session::Session;
pub use temporary_names::TemporaryWatch;

/// A body is in memory this many times on its way to a consumer: in the driver's buffer, as read, and encoded.
pub(crate) const DELIVERY_COPIES: usize = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

pub struct Broker {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
    pub(crate) dispatchers: Dispatchers,
    pub(crate) pollers: Pollers,
    pub(crate) belongings: Belongings,
    pub(crate) skips: SkipCache,
    pub(crate) temporary_names: TemporaryNames,
    /// Changes of durable subscriptions take turns in the database anyway. They wait here, where that needs no connection.
    pub(crate) setting_up: Mutex<()>,
}

impl Broker {
    /// The work that it does for all its clients together.
    pub(crate) async fn serve(self: Arc<Self>) {
        let database = &*self.database;
        let looking = lookout::keep_looking(database, self.node_id);
        tokio::join!(
            self.dispatchers.serve(database),
            self.belongings.serve(database),
            looking,
            self.follow_temporary_names()
        );
    }

    pub(crate) async fn screen(self: Arc<Self>) {
        self.dispatchers.screen(&self.database).await;
    }
}
