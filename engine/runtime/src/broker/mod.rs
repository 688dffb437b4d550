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
mod names;
mod policy;
mod post;
pub(crate) mod rate;
mod receive;
mod recent;
mod session;
pub(crate) mod settle;
pub(crate) mod skips;
pub(crate) mod sweep;
mod topology;
mod withdrawn;

pub use batches::Unfinished;
pub use choice::{Count, Counted, Disposal, MessageFilter, Replay};
pub use consumer::Consumer;
pub(crate) use consumer::Lines;
pub(crate) use inspect::describe;
pub use inspect::{QueueCounts, QueueInfo, TopicInfo};
pub use names::QueueName;
pub(crate) use names::{DEAD_LETTERS, ReplyAddress};
pub use policy::{Order, Policy};
pub use post::{Post, Posted};
pub use receive::{Acknowledgement, Receive, Received};
pub use session::Session;
pub(crate) use session::end_session;
pub use settle::{Receipt, Settlement, Verdict};
pub use topology::Subscription;
pub(crate) use topology::Topology;
