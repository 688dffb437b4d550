//! What time does to queued messages: delays pass, leases run out, and messages expire.

use std::collections::BTreeMap;

use baton_core::{QueueName, Result, Signal, Verdict};
use baton_store as store;

use super::settle::{settle, settlement_of};
use crate::node::UnitOfWork;

const BATCH: usize = 500;

/// Handles a batch of each, and says whether there was anything to do.
pub async fn sweep(mut work: UnitOfWork<'_>) -> Result<bool> {
    let now = work.view.now;
    let lapsed = store::messages::lapsed(&mut work.db, now, BATCH).await?;
    let lapsed: Vec<_> = lapsed.into_iter().map(|lease| settlement_of(lease, Verdict::Nack)).collect();
    settle(&mut work, &Vec::from_iter(&lapsed)).await?;

    let mut expired = BTreeMap::<QueueName, Vec<i64>>::new();
    for message in store::messages::lock_expired(&mut work.db, now, BATCH).await? {
        work.outbox.expire(&message.queue, message.envelope);
        expired.entry(message.queue).or_default().push(message.seq);
    }
    for (queue, seqs) in &expired {
        store::messages::remove(&mut work.db, queue, seqs).await?;
    }

    let revealed = store::messages::reveal(&mut work.db, now, BATCH).await?;
    // An expired message may have been holding back its group.
    let changed = revealed.iter().map(|name| QueueName::from_stored(name)).chain(expired.keys().cloned());
    work.outbox.signals.extend(changed.map(Signal::Queue));

    if lapsed.is_empty() && expired.is_empty() && revealed.is_empty() {
        return Ok(false);
    }
    work.commit().await.map(|()| true)
}
