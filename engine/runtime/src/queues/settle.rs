//! Ending leases: a message is consumed, goes back to its queue now or after a delay, or becomes a dead letter.

use std::collections::{BTreeMap, HashMap};

use baton_core::{Lane, MessageState, Policy, QueueName, Receipt, Result, Settlement, Signal, Verdict};
use baton_model::Timestamp;
use baton_store::{self as store, messages::LeaseRow};

use crate::node::UnitOfWork;

const REFUSED: &str = "its consumer refused it, and asked that it not be requeued";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LeaseEnd<'a> {
    Consumed,
    Requeued {
        until: Option<Timestamp>,
        counts: bool,
    },
    /// With its consumer's cause, unless it has had too many deliveries.
    Dead {
        cause: Option<&'a str>,
    },
}

fn lease_end<'a>(policy: &Policy, settlement: &'a Settlement, now: Timestamp) -> LeaseEnd<'a> {
    let deliveries = settlement.receipt.delivery;
    let reached = |limit: Option<u32>| limit.is_some_and(|limit| deliveries >= limit);
    match settlement.verdict {
        Verdict::Ack => LeaseEnd::Consumed,
        Verdict::Reject => LeaseEnd::Dead { cause: settlement.cause.as_deref().or(Some(REFUSED)) },
        Verdict::Nack if reached(policy.delivery_limit(&settlement.queue)) => LeaseEnd::Dead { cause: None },
        Verdict::Nack => LeaseEnd::Requeued {
            until: Some(now.plus(policy.delay_after(deliveries))).filter(|at| *at > now),
            counts: true,
        },
        Verdict::Release if reached(policy.max_deliveries) => LeaseEnd::Dead { cause: None },
        Verdict::Release | Verdict::Return => LeaseEnd::Requeued { until: None, counts: true },
        Verdict::Undelivered => LeaseEnd::Requeued { until: None, counts: false },
    }
}

/// Says for each settlement whether its lease was still open.
pub async fn settle(work: &mut UnitOfWork<'_>, settlements: &[&Settlement]) -> Result<Vec<bool>> {
    let mut settled = acknowledge(work, settlements).await?;
    let mut by_queue = BTreeMap::<&QueueName, Vec<usize>>::new();
    for (index, settlement) in settlements.iter().enumerate().filter(|(index, _)| !settled[*index]) {
        by_queue.entry(&settlement.queue).or_default().push(index);
    }
    let topology = work.view.topology.clone();
    for (queue, indexes) in by_queue {
        let seqs: Vec<i64> = indexes.iter().map(|index| settlements[*index].receipt.seq).collect();
        let leased = store::messages::lock_leased(&mut work.db, queue, &seqs).await?;
        if leased.iter().any(|(.., holds_back_others)| *holds_back_others) {
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        let mut open: HashMap<i64, i32> = leased.into_iter().map(|(seq, deliveries, _)| (seq, deliveries)).collect();
        let mut by_end = BTreeMap::<LeaseEnd, Vec<i64>>::new();
        for index in indexes {
            let Receipt { seq, delivery } = settlements[index].receipt;
            if open.get(&seq).is_some_and(|current| i64::from(*current) == i64::from(delivery)) {
                open.remove(&seq);
                settled[index] = true;
                by_end
                    .entry(lease_end(topology.policy(queue), settlements[index], work.view.now))
                    .or_default()
                    .push(seq);
            }
        }
        for (end, mut seqs) in by_end {
            seqs.sort_unstable();
            if end != LeaseEnd::Consumed {
                drop_withdrawn(work, queue, &mut seqs).await?;
            }
            carry_out(work, queue, end, &seqs).await?;
        }
    }
    Ok(settled)
}

/// The usual case in one statement, however many queues there are: all are acknowledgements, and none is journalled.
/// Says which it has carried out.
async fn acknowledge(work: &mut UnitOfWork<'_>, settlements: &[&Settlement]) -> Result<Vec<bool>> {
    let is_usual =
        |one: &&Settlement| one.verdict == Verdict::Ack && work.view.topology.policy(&one.queue).journal.is_none();
    if settlements.is_empty() || !settlements.iter().all(is_usual) {
        return Ok(vec![false; settlements.len()]);
    }
    let mut in_lock_order = settlements.to_vec();
    in_lock_order.sort_by(|one, other| (&one.queue, one.receipt).cmp(&(&other.queue, other.receipt)));
    let rows = store::deliveries::acknowledge(&mut work.db, &in_lock_order).await?;
    let mut removed: HashMap<(&str, Receipt), bool> = (rows.iter())
        .map(|(queue, seq, delivery, blocking)| {
            ((&**queue, Receipt { seq: *seq, delivery: *delivery as u32 }), *blocking)
        })
        .collect();
    let mut settled = Vec::with_capacity(settlements.len());
    for run in settlements.chunk_by(|one, next| one.queue == next.queue) {
        let (queue, mut count) = (&run[0].queue, 0);
        for settlement in run {
            let held_back_others = removed.remove(&(queue.as_str(), settlement.receipt));
            work.outbox.signals.extend((held_back_others == Some(true)).then(|| Signal::Queue(queue.clone())));
            count += usize::from(held_back_others.is_some());
            settled.push(held_back_others.is_some());
        }
        work.outbox.deltas.moved(queue, MessageState::Leased, MessageState::Consumed, count);
    }
    Ok(settled)
}

async fn carry_out(work: &mut UnitOfWork<'_>, queue: &QueueName, end: LeaseEnd<'_>, seqs: &[i64]) -> Result<()> {
    let policy = work.view.topology.policy(queue);
    let journalled = policy.journal.is_some();
    if matches!(end, LeaseEnd::Requeued { until: None, .. }) {
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    let place = match end {
        LeaseEnd::Requeued { until, counts } => {
            // A message that expired while it was leased is swept in the next round of housekeeping.
            until.into_iter().for_each(|at| work.outbox.schedule(Lane::Sweep, at));
            work.outbox.deltas.moved(queue, MessageState::Leased, MessageState::Waiting, seqs.len());
            return store::messages::requeue(&mut work.db, queue, seqs, until, counts).await;
        }
        LeaseEnd::Consumed => MessageState::Consumed,
        LeaseEnd::Dead { .. } if queue.is_temporary() => {
            work.outbox.deltas.discarded(seqs.len());
            MessageState::Removed
        }
        LeaseEnd::Dead { .. } => MessageState::DeadLettered,
    };
    if place == MessageState::DeadLettered || journalled {
        copy_out(work, queue, end, seqs).await?;
    }
    work.outbox.deltas.moved(queue, MessageState::Leased, place, seqs.len());
    store::messages::remove(&mut work.db, queue, seqs).await
}

/// Copies the messages to the dead-letter queue or the journal, a batch at a time.
async fn copy_out(work: &mut UnitOfWork<'_>, queue: &QueueName, end: LeaseEnd<'_>, mut seqs: &[i64]) -> Result<()> {
    while !seqs.is_empty() {
        let batch = store::messages::read(&mut work.db, queue, seqs).await?;
        seqs = &seqs[batch.len().max(1)..];
        for message in batch {
            if let LeaseEnd::Dead { cause } = end {
                let count = message.envelope.message.delivery_count;
                let reason = match cause {
                    Some(cause) => cause.to_owned(),
                    None => format!("it reached maxDeliveries: none of its {count} deliveries was acknowledged"),
                };
                work.outbox.dead_letter(queue.address(), message.envelope, &reason);
            } else {
                work.outbox.journal(queue, &message.envelope, false);
            }
        }
        work.flush().await?;
    }
    Ok(())
}

pub fn settlement_of((queue, seq, deliveries): LeaseRow, verdict: Verdict) -> Settlement {
    Settlement {
        queue: QueueName::from_stored(&queue),
        receipt: Receipt { seq, delivery: deliveries as u32 },
        verdict,
        cause: None,
    }
}

/// A request whose call ended while a consumer had it is not delivered again. The messages are locked.
async fn drop_withdrawn(work: &mut UnitOfWork<'_>, queue: &QueueName, seqs: &mut Vec<i64>) -> Result<()> {
    let withdrawn = store::withdrawals::marked(&mut work.db, queue, seqs).await?;
    if !withdrawn.is_empty() {
        seqs.retain(|seq| withdrawn.binary_search(seq).is_err());
        work.outbox.deltas.moved(queue, MessageState::Leased, MessageState::Removed, withdrawn.len());
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    store::messages::remove(&mut work.db, queue, &withdrawn).await
}
