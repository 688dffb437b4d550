//! From us to the peer. A window of messages is in flight, and each stays leased until the peer's receipt for it.

use std::{collections::HashMap, time::Duration};

use baton_model::Destination;
use baton_runtime::{
    bridges::{Claim, Departure, Disposition, RouteState},
    broker::Received,
};
use tokio::time::{Instant, timeout};

use super::{
    Failure, Memory, POLL, Result, Worker,
    config::Outbound,
    link::{BYTES_IN_FLIGHT, Link},
    rabbitmq::QueueCheck,
    translate, trial,
};

/// A peer that lives and confirms nothing for this long is holding its producers back.
const BLOCKED_AFTER: Duration = Duration::from_secs(3);

/// `Ok` means that the node is stopping, or that a refused message has been dealt with.
pub async fn run(worker: &Worker, way: &Outbound, claim: &mut Claim, memory: &mut Memory) -> Result<()> {
    let opening = Link::open(&worker.route.peer, None, worker.max_body_bytes);
    let Some(mut link) = worker.unless_stopping(opening).await.transpose()? else { return Ok(()) };
    claim.connected(&link.address, link.server.as_deref()).await?;
    let mut flight = Flight::default();
    let outcome = pump(worker, way, claim, &mut link, &mut flight, memory).await;
    link.close().await.iter().for_each(|receipt| flight.confirm(receipt));
    claim.settle(&way.queue, flight.landed).await?;
    match outcome {
        Err(Failure::Refused(error)) if !flight.unconfirmed.is_empty() => {
            trial::follow_up(worker, way, claim, memory, Vec::from_iter(flight.unconfirmed.into_values()), error).await
        }
        other => other,
    }
}

#[derive(Default)]
struct Flight {
    /// By the `receipt` of their frames.
    unconfirmed: HashMap<String, Received>,
    /// Yet to be settled.
    landed: Vec<Departure>,
}

impl Flight {
    fn confirm(&mut self, receipt: &str) {
        let confirmed = self.unconfirmed.remove(receipt);
        self.landed.extend(confirmed.map(|message| Departure { message, disposition: Disposition::Forward }));
    }

    fn room(&self, window: usize) -> usize {
        let bytes: usize = self.unconfirmed.values().map(|one| one.envelope.message.body.stored().1.len()).sum();
        if bytes < BYTES_IN_FLIGHT { window.saturating_sub(self.unconfirmed.len()) } else { 0 }
    }
}

pub fn consumer(way: &Outbound, claim: &Claim) -> baton_runtime::broker::Consumer {
    // A subscription has applied the selector already.
    claim.consume(&way.queue, way.selector.as_ref().filter(|_| matches!(way.from, Destination::Queue(_))))
}

/// Gives the `receipt` to expect, or else why the message is not to be sent.
pub fn send(
    worker: &Worker,
    way: &Outbound,
    link: &Link,
    message: &mut Received,
) -> std::result::Result<String, Disposition> {
    let (frame, as_text) = translate::send(worker, way, link.dialect, &mut message.envelope)?;
    let receipt = message.receipt.to_string();
    link.send(frame.with_header("receipt", &receipt), as_text);
    Ok(receipt)
}

async fn pump(
    worker: &Worker,
    way: &Outbound,
    claim: &mut Claim,
    link: &mut Link,
    flight: &mut Flight,
    memory: &mut Memory,
) -> Result<()> {
    let mut consumer = consumer(way, claim);
    let (mut waiting_since, mut is_proven) = (Instant::now(), memory.failures == 0);
    let mut queue_check = QueueCheck::default();
    queue_check.require(worker, way, link.dialect).await?;
    loop {
        if flight.unconfirmed.is_empty() {
            waiting_since = Instant::now();
        }
        if waiting_since.elapsed() >= BLOCKED_AFTER {
            claim.set_state(RouteState::Blocked, Some("the peer is withholding its receipts")).await?;
        } else if is_proven {
            claim.set_state(RouteState::Running, None).await?;
        }
        let mut heard = None;
        let listen = async { heard = Some(worker.unless_stopping(timeout(POLL, link.next())).await) };
        let room = flight.room(memory.suspicion.window(worker.route.peer.window));
        let taken = if room > 0 {
            consumer.receive(room, listen).await?
        } else {
            listen.await;
            Vec::new()
        };
        let mut next = match heard {
            Some(None) => return Ok(()),
            Some(Some(Ok(frame))) => Some(Ok(frame?)),
            Some(Some(Err(_))) if flight.unconfirmed.is_empty() && taken.is_empty() => {
                is_proven = true;
                memory.suspicion = trial::Suspicion::default();
                worker.succeeded(memory);
                continue;
            }
            Some(Some(Err(_))) | None => None,
        };
        if !taken.is_empty() {
            queue_check.require(worker, way, link.dialect).await?;
            tokio::task::block_in_place(|| {
                for mut message in taken {
                    match send(worker, way, link, &mut message) {
                        Ok(receipt) => drop(flight.unconfirmed.insert(receipt, message)),
                        Err(disposition) => flight.landed.push(Departure { message, disposition }),
                    }
                }
            });
        }
        while let Some(frame) = next.take().or_else(|| link.ready()).transpose()? {
            if let Some(receipt) = frame.receipt_id() {
                flight.confirm(receipt);
                memory.suspicion.ease();
                worker.succeeded(memory);
                (waiting_since, is_proven) = (Instant::now(), true);
            }
        }
        claim.settle(&way.queue, std::mem::take(&mut flight.landed)).await?;
    }
}
