//! Ending leases: a message is consumed, goes back to its queue now or after a delay, or becomes a dead letter.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    str::FromStr,
};

use baton_model::Timestamp;

use super::{Policy, QueueName};
use crate::{
    Error, ErrorKind, Result,
    lanes::Source,
    signals::Signal,
    store::{self, counters::Place, messages::LeaseRow},
    work::Work,
};

/// Names one delivery of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Receipt {
    pub(crate) seq: i64,
    pub(crate) delivery: u32,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.seq, self.delivery)
    }
}

impl FromStr for Receipt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse =
            |(seq, delivery): (&str, &str)| Some(Self { seq: seq.parse().ok()?, delivery: delivery.parse().ok()? });
        text.split_once('-').and_then(parse).ok_or_else(|| {
            let found = crate::excerpt(text);
            ErrorKind::Invalid.because(format!("expected the receipt of a received message, found {found:?}"))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    /// The consumer could not handle it: it comes again after the queue's next delay, or is a dead letter.
    Nack,
    /// The consumer will never handle it: it is a dead letter at once.
    Reject,
    /// The consumer has gone, perhaps without seeing it: it comes again at once. That makes it a dead letter only on a
    /// queue that sets `max_deliveries`, because all that a consumer had prefetched is released together.
    Release,
    /// The consumer has left in good order, so the message is not what stopped it: it comes again at once.
    Return,
    /// The consumer never got it: it comes again at once, and this delivery does not count.
    Undelivered,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub queue: QueueName,
    pub receipt: Receipt,
    pub verdict: Verdict,
}

impl Settlement {
    pub(crate) fn of((queue, seq, deliveries): LeaseRow, verdict: Verdict) -> Self {
        Self { queue: QueueName::from_stored(&queue), receipt: Receipt { seq, delivery: deliveries as u32 }, verdict }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Consumed,
    Requeued { until: Option<Timestamp>, counts: bool },
    Dead { rejected: bool },
}

fn fate(policy: &Policy, settlement: &Settlement, now: Timestamp) -> Fate {
    let deliveries = settlement.receipt.delivery;
    let reached = |limit: Option<u32>| limit.is_some_and(|limit| deliveries >= limit);
    match settlement.verdict {
        Verdict::Ack => Fate::Consumed,
        Verdict::Reject => Fate::Dead { rejected: true },
        Verdict::Nack if reached(policy.delivery_limit(&settlement.queue)) => Fate::Dead { rejected: false },
        Verdict::Nack => Fate::Requeued {
            until: Some(now.plus(policy.delay_after(deliveries))).filter(|at| *at > now),
            counts: true,
        },
        Verdict::Release if reached(policy.max_deliveries) => Fate::Dead { rejected: false },
        Verdict::Release | Verdict::Return => Fate::Requeued { until: None, counts: true },
        Verdict::Undelivered => Fate::Requeued { until: None, counts: false },
    }
}

/// Says for each settlement whether its lease was still open.
pub async fn settle(work: &mut Work<'_>, settlements: &[&Settlement]) -> Result<Vec<bool>> {
    let mut by_queue = BTreeMap::<&QueueName, Vec<usize>>::new();
    for (index, settlement) in settlements.iter().enumerate() {
        by_queue.entry(&settlement.queue).or_default().push(index);
    }
    let mut settled = vec![false; settlements.len()];
    let topology = work.view.topology.clone();
    for (queue, indexes) in by_queue {
        let seqs: Vec<i64> = indexes.iter().map(|index| settlements[*index].receipt.seq).collect();
        let leased = store::messages::lock_leased(&mut work.db, queue, &seqs).await?;
        if leased.iter().any(|(.., holds_back_others)| *holds_back_others) {
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        let mut open: HashMap<i64, i32> = leased.into_iter().map(|(seq, deliveries, _)| (seq, deliveries)).collect();
        let mut by_fate = BTreeMap::<Fate, Vec<i64>>::new();
        for index in indexes {
            let Receipt { seq, delivery } = settlements[index].receipt;
            if open.get(&seq).is_some_and(|current| i64::from(*current) == i64::from(delivery)) {
                open.remove(&seq);
                settled[index] = true;
                by_fate.entry(fate(topology.policy(queue), settlements[index], work.view.now)).or_default().push(seq);
            }
        }
        for (fate, mut seqs) in by_fate {
            seqs.sort_unstable();
            if fate != Fate::Consumed {
                super::withdrawn::drop_among(work, queue, &mut seqs).await?;
            }
            carry_out(work, queue, fate, &seqs).await?;
        }
    }
    Ok(settled)
}

async fn carry_out(work: &mut Work<'_>, queue: &QueueName, fate: Fate, seqs: &[i64]) -> Result<()> {
    let policy = work.view.topology.policy(queue);
    let journalled = policy.journal.is_some();
    if matches!(fate, Fate::Requeued { until: None, .. }) {
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    let place = match fate {
        Fate::Requeued { until, counts } => {
            // A message that expired while it was leased is swept in the next round of housekeeping.
            until.into_iter().for_each(|at| work.outbox.schedule(Source::Sweep, at));
            work.outbox.tally.moved(queue, Place::Leased, Place::Waiting, seqs.len());
            return store::messages::requeue(&mut work.db, queue, seqs, until, counts).await;
        }
        Fate::Consumed => Place::Consumed,
        Fate::Dead { .. } if queue.is_temporary() => {
            work.outbox.tally.discarded(seqs.len());
            Place::Removed
        }
        Fate::Dead { .. } => Place::DeadLettered,
    };
    if place == Place::DeadLettered || journalled {
        copy_out(work, queue, fate, seqs).await?;
    }
    work.outbox.tally.moved(queue, Place::Leased, place, seqs.len());
    store::messages::remove(&mut work.db, queue, seqs).await
}

/// Copies the messages to the dead-letter queue or the journal, a batch at a time.
async fn copy_out(work: &mut Work<'_>, queue: &QueueName, fate: Fate, mut seqs: &[i64]) -> Result<()> {
    while !seqs.is_empty() {
        let batch = store::messages::read(&mut work.db, queue, seqs).await?;
        seqs = &seqs[batch.len().max(1)..];
        for message in batch {
            if let Fate::Dead { rejected } = fate {
                let count = message.envelope.message.delivery_count;
                let reason = match rejected {
                    true => "its consumer refused it, and asked that it not be requeued".to_owned(),
                    false => format!("it reached maxDeliveries: none of its {count} deliveries was acknowledged"),
                };
                work.outbox.dead_letter(queue.address(), message.envelope, &reason);
            } else {
                work.outbox.journal(queue, &message.envelope, false);
            }
        }
        work.outbox.flush(&mut work.db).await?;
    }
    Ok(())
}
