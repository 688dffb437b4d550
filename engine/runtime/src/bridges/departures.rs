//! Settling messages that a route has leased. Whatever it does not settle goes back to its queue with the claim.

use baton_core::{
    Result,
    bridge::RouteCounts,
    counters::MessageState,
    queue::{QueueName, Settlement, Verdict},
    signal::Signal,
};
use baton_store as store;

use super::{Claim, arrivals::Disposition};
use crate::{broker::Received, queues::settle};

pub struct Departure {
    pub message: Received,
    /// `Forward` means that the peer has confirmed it.
    pub disposition: Disposition,
}

impl Claim {
    pub async fn settle(&self, queue: &QueueName, departures: Vec<Departure>) -> Result<()> {
        if departures.is_empty() {
            return Ok(());
        }
        // The route's lock keeps the session open, and with it the leases.
        let mut work = self.work().await?;
        let (mut counts, mut error) = (RouteCounts::default(), None);
        let (mut consumed, mut dead) = (Vec::new(), Vec::new());
        for Departure { message: Received { envelope, receipt }, disposition } in departures {
            match disposition {
                Disposition::Forward => counts.forwarded += 1,
                Disposition::Echo => counts.echoes += 1,
                Disposition::DeadLetter(reason) => {
                    counts.dead_letters += 1;
                    let to = QueueName::dead_letters_of(&queue.address());
                    error = Some(format!("a message went to {to}: {reason}"));
                    work.outbox.dead_letter(queue.address(), envelope, &reason);
                    dead.push(receipt.seq);
                    continue;
                }
            }
            consumed.push(Settlement { queue: queue.clone(), receipt, verdict: Verdict::Ack });
        }
        settle(&mut work, &Vec::from_iter(&consumed)).await?;
        if !dead.is_empty() {
            store::messages::remove(&mut work.db, queue, &dead).await?;
            work.outbox.deltas.moved(queue, MessageState::Leased, MessageState::DeadLettered, dead.len());
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        self.commit(work, counts, error.as_deref()).await
    }
}
