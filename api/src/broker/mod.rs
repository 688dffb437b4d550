//! A client's connection to the broker, whatever its wire format. Every check of the client's rights is in here.
//!
//! A protocol decodes frames, and has a [`Mapping`] that turns each into calls on its [`Connection`]. [`serve`] takes
//! them in order, and commits sends and settlements in batches. Each subscription has a task that gives its messages to
//! the protocol's [`Sink`]. Whatever a client cannot keep up with stays in the database.

mod browse;
mod connection;
mod delivery;
mod durable;
mod error;
mod flow;
mod lingering;
mod mapping;
mod pending;
mod pipeline;
mod posting;
mod read_ahead;
mod serve;
mod step;
mod subscription;
mod temporary;
mod transaction;
mod unsettled;
mod wildcard;

pub use connection::{Connection, Login};
pub use delivery::{AckMode, Sink};
pub use durable::Durable;
pub use error::Error;
pub use flow::Flow;
pub use mapping::Mapping;
pub use posting::Sequence;
pub use read_ahead::{Frames, read_ahead};
pub use serve::serve;
pub use step::Step;
pub use subscription::{MAX_CREDIT, Subscribe};
pub use temporary::Temporaries;
pub use unsettled::{Reference, SubscriptionId, Tag};
pub use wildcard::virtual_queue;
