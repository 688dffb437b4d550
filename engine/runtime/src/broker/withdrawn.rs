//! A request whose call ended while a consumer had it is not delivered again.

use super::QueueName;
use crate::{
    Result,
    signals::Signal,
    store::{self, counters::Place},
    work::Work,
};

/// Removes such requests from among messages that come back unacknowledged, which are locked.
pub(super) async fn drop_among(work: &mut Work<'_>, queue: &QueueName, seqs: &mut Vec<i64>) -> Result<()> {
    let withdrawn = store::withdrawals::marked(&mut work.db, queue, seqs).await?;
    if !withdrawn.is_empty() {
        seqs.retain(|seq| withdrawn.binary_search(seq).is_err());
        work.outbox.tally.moved(queue, Place::Leased, Place::Removed, withdrawn.len());
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    store::messages::remove(&mut work.db, queue, &withdrawn).await
}
