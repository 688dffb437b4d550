//! What the store, a turn's decision and the runtime share: envelopes, keys, names, policies, rows and errors.
//!
//! Everything here is plain data, and nothing waits.

pub mod access;
pub mod addressed_reply;
pub mod bridge;
pub mod call;
pub mod change;
pub mod clock;
pub mod codec;
pub mod command;
pub mod correlation;
pub mod counters;
#[cfg(feature = "credentials")]
pub mod credentials;
pub mod definition;
pub mod envelope;
mod error;
pub mod etag;
pub mod filter;
pub mod idempotency;
pub mod instance;
pub mod job;
pub mod key;
pub mod location;
pub mod node;
pub mod party;
pub mod policy;
pub mod queue;
pub mod reply;
pub mod retention;
pub mod sample;
pub mod schedule;
pub mod signal;
#[cfg(feature = "credentials")]
pub mod signature;
pub mod source;
pub mod topology;
pub mod trace;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::{Caller, Denied, Hash, Kind, Names, Right, Role, Token};
pub use bridge::{RouteInfo, RouteName, RouteReport, RouteState};
pub use call::PendingCall;
pub use change::{Change, ChangeSet};
pub use command::{Command, Migration, MigrationReport};
pub use correlation::{
    EndedKey, Filing, KeyRow, ListenerRow, ListenerWrites, PageRequest, ParkedRow, Rerouting, Seq, Subset,
};
pub use counters::{CounterDeltas, CounterKind, MessageState};
pub use definition::{Retirement, Setting, StoredInbound};
pub use envelope::{Address, Backlog, Envelope, Holder, InternalMessage};
pub use error::{Error, ErrorKind, Result};
pub use etag::Expected;
pub use filter::{InstanceFilter, ValueQuery};
pub use idempotency::{Fingerprint, Hasher, MessageKey};
pub use instance::{
    Digest, Inbox, InstanceRow, InstanceSummary, LargeValue, PatternWrites, RelatedRows, Steps, StoredInstance,
};
pub use job::{Job, JobFailure, JobOutcome, JobResult, JobSpec, JobStatus};
pub use key::{ChannelTag, KeyId};
pub use location::{WaitLocation, WaitTimes};
pub use node::{
    ConsumerActivity, ConsumerKey, EndpointHealth, EndpointReport, LastingFailure, NodeInfo, Profile, Protocol,
};
pub use party::Party;
pub use policy::{Order, Policy};
pub use queue::{JournalEntry, NewEntry, NewMessage, QueueName, QueuedMessage, Receipt, Received, Settlement, Verdict};
pub use reply::{Reply, ReplyAddress, ReplySigner};
pub use retention::{Keep, KeptFor, Retention};
pub use sample::{Durations, Figure, Sample, Subject, Usage};
pub use schedule::{Schedule, ScheduleChange, ScheduleTarget};
pub use signal::{Lane, Signal};
pub use source::{Checkpoint, Disposition, Identity, Progress, Recipient, Record, SourceCounts};
pub use topology::{Subscription, SubscriptionRow, Topology, TopologyRows};
pub use trace::{SpanKind, TraceContext, TraceSpan};

/// Part of a list. `next` is the cursor that continues it, if there is more.
#[derive(Clone, Debug)]
pub struct Page<T, Cursor> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<T, Cursor> Page<T, Cursor> {
    /// From up to `limit + 1` items, the last of which only shows that there is more.
    pub fn cut(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> Cursor) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

/// No critical section here leaves its data half changed, so a panic elsewhere need not spread.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
