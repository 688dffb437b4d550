//! Storing a source's records. Each commits together with its identity, so a repeat is known whatever crashes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use baton_connector::Committed;
use baton_core::{Disposition, Envelope, KeyId, Party, Progress, QueueName, Recipient, Record, Result};
use baton_decide::{Answer, DepthLimit, Outbox};
use baton_model::{Message, MessageId};
use baton_store as store;
use uuid::Uuid;

use crate::node::{UnitOfWork, compute};

/// Takes the records in order, as far as depth limits allow. `from` is their peer on the map.
pub async fn admit(
    work: &mut UnitOfWork<'_>,
    records: &[Record],
    from: Option<&Party>,
) -> Result<(Committed, Progress)> {
    let now = work.view.now;
    let keys = Vec::from_iter(records.iter().filter_map(|record| Some(record.identity.as_ref()?.key)));
    let earlier = store::results::earlier::<Answer>(&mut work.db, &keys, now).await?;
    let mut seen: HashSet<KeyId> = earlier.into_iter().map(|(key, _)| key).collect();

    let limits_on = |record: &Record, message: &Message| match (&record.disposition, &record.to) {
        (Disposition::Forward, Recipient::Destination(to)) => work.view.depth_limits(to, message),
        _ => Vec::new(),
    };
    // Subscriptions' selectors may read bodies.
    let stamped: Vec<(&Record, Vec<DepthLimit>, Message)> = compute(|| {
        let messages = records.iter().map(|record| (record, record.message.stamp(MessageId(Uuid::now_v7()), now)));
        Ok(messages.map(|(record, message)| (record, limits_on(record, &message), message)).collect())
    })?;
    let limits = BTreeSet::from_iter(stamped.iter().flat_map(|(_, limits, _)| limits).cloned());
    if !limits.is_empty() {
        // Other producers under these limits wait until this transaction ends.
        let locks = limits.iter().map(|limit| KeyId::depth(limit.as_ref().map(QueueName::as_str)));
        store::locks::lock(&mut work.db, &Vec::from_iter(locks)).await?;
    }
    let mut depths = store::counters::depths(&mut work.db, &limits).await?;

    let (mut committed, mut progress) = (Committed { taken: 0, full: None }, Progress::default());
    let (mut remembered, mut until) = (BTreeMap::new(), now);
    compute(|| {
        for (record, limits, message) in stamped {
            if record.identity.as_ref().is_some_and(|id| !id.is_first_delivery && seen.contains(&id.key)) {
                progress.counts.duplicates += 1;
            } else if let Err(full) = limits.iter().try_for_each(|limit| work.view.check_depth(limit, depths[limit], 1))
            {
                committed.full = Some(full.detail);
                break;
            } else {
                limits.into_iter().for_each(|limit| *depths.entry(limit).or_default() += 1);
                if let Some(identity) = &record.identity {
                    seen.insert(identity.key);
                    remembered.insert(identity.key, Answer::Done);
                    until = until.max(now.plus(identity.remember));
                }
                progress.count(&record.disposition, || record.to.address());
                place(&mut work.outbox, record, message, from);
            }
            committed.taken += 1;
        }
        Ok(())
    })?;
    store::results::remember(&mut work.db, &Vec::from_iter(remembered), until).await?;
    Ok((committed, progress))
}

/// Sends the record's message, whatever the limits. Says whether it was published to a topic and nobody wanted it.
pub fn place(outbox: &mut Outbox, record: &Record, message: Message, from: Option<&Party>) -> bool {
    match (&record.disposition, &record.to) {
        (Disposition::Forward, Recipient::Destination(to)) => {
            outbox.observed.route(from.cloned(), Party::of(to), 1);
            return outbox.send(to, message, None);
        }
        (Disposition::Forward, to @ Recipient::Operation { exclusive_key, .. }) => {
            let envelope = Envelope { exclusive_key: exclusive_key.map(|key| key.0), ..Envelope::new(message) };
            outbox.hand_to(to.address(), envelope, None);
        }
        (Disposition::DeadLetter(reason), to) => outbox.dead_letter(to.address(), Envelope::new(message), reason),
        (Disposition::Echo, _) => {}
    }
    false
}
