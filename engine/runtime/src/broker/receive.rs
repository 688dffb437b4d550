//! Taking messages from a queue: highest priority first, then oldest.
//!
//! A consumer scans without locks for messages that it may have, then locks those that nobody else has. On an ordered
//! or rate-limited queue, consumers also take turns under the queue's lock.

use std::time::Duration;

use baton_model::{Span, Timestamp, selector::Selector};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Order, QueueName, Receipt, Session, rate::Allowance};
use crate::{
    Envelope, Result, Runtime,
    insight::Party,
    key::KeyId,
    lanes::Source,
    signals::Signal,
    store::{
        self,
        counters::Place,
        messages::{Candidate, Lease, QueuedMessage, Scan},
    },
    work::Work,
};

const LONGEST_SCAN_PAGE: usize = 2048;

#[derive(Clone, Copy)]
pub struct Receive<'a> {
    pub queue: &'a QueueName,
    /// Fewer come if their bodies are large.
    pub max: usize,
    /// How long to wait for the first.
    pub wait: Duration,
    pub selector: Option<&'a Selector>,
    pub acknowledgement: Acknowledgement<'a>,
}

#[derive(Clone, Copy)]
pub enum Acknowledgement<'a> {
    /// The messages are consumed as they are taken, and lost if the consumer never gets them.
    Auto,
    /// Unless they are settled by then, they count as refused.
    Within(Span),
    /// They stay leased until they are settled or the session ends. A call that is cancelled or fails may leave some
    /// leased that the caller never saw, so end the session then.
    During(&'a Session),
}

#[derive(Clone, Debug)]
pub struct Received {
    pub envelope: Envelope,
    pub receipt: Receipt,
}

impl Runtime {
    /// Empty once the wait is over, or as soon as the node begins to stop.
    pub async fn receive(&self, request: Receive<'_>) -> Result<Vec<Received>> {
        let deadline = crate::deadline(request.wait);
        let mut watch = self.node.signals.watch(Signal::Queue(request.queue.clone()));
        loop {
            let (received, throttled) = take(Work::on_broker(&self.node).await?, &request).await?;
            let look_again = if throttled.is_zero() { deadline } else { deadline.min(Instant::now() + throttled) };
            if !received.is_empty() || Instant::now() >= deadline || !self.node.wait(&mut watch, look_again).await {
                return Ok(received);
            }
        }
    }
}

/// Also says how long the rate limit holds the next message back.
async fn take(mut work: Work<'_>, request: &Receive<'_>) -> Result<(Vec<Received>, Duration)> {
    let queue = request.queue;
    if let Acknowledgement::During(session) = request.acknowledgement {
        session.pin(&mut work).await?;
    }
    let policy = work.view.topology.policy(queue);
    let order = policy.order;
    if order != Order::Concurrent || policy.rate.is_some() {
        store::locks::lock(&mut work.db, &[KeyId::queue(queue.as_str())]).await?;
    }
    let allowance = Allowance::of(&mut work, queue, request.max).await?;
    let messages = choose(&mut work, request, order, allowance.messages).await?;
    let throttled = allowance.spend(&mut work, queue, messages.len()).await?;
    if messages.is_empty() {
        return Ok((Vec::new(), throttled));
    }
    let received: Vec<_> = messages.into_iter().map(deliver).collect();
    hand_over(&mut work, request, order, &received).await?;
    work.commit().await?;
    Ok((received, throttled))
}

fn deliver(QueuedMessage { seq, mut envelope, .. }: QueuedMessage) -> Received {
    envelope.message.delivery_count += 1;
    Received { receipt: Receipt { seq, delivery: envelope.message.delivery_count }, envelope }
}

/// Finds and locks up to `max` messages.
async fn choose(work: &mut Work<'_>, request: &Receive<'_>, order: Order, max: usize) -> Result<Vec<QueuedMessage>> {
    let Receive { queue, selector, .. } = *request;
    // A message that is consumed at once is never in flight, so it holds back no other.
    let leases = !matches!(request.acknowledgement, Acknowledgement::Auto);
    let in_flight = match order {
        Order::Concurrent => Vec::new(),
        Order::Grouped | Order::Serial => store::messages::blocked_groups(&mut work.db, queue).await?,
    };
    let max = match order {
        Order::Serial if !in_flight.is_empty() => 0,
        Order::Serial if leases => max.min(1),
        _ => max,
    };
    let mut blocked: Vec<Uuid> = in_flight.into_iter().flatten().collect();
    let (mut after, mut limit) = (store::messages::START, max);
    let mut chosen = Vec::new();
    let mut bytes = 0;
    while chosen.len() < max && bytes < store::BATCH_BYTES as usize {
        let with_bodies = selector.is_some_and(Selector::reads_body);
        let scan = Scan { queue, after, except_groups: &blocked, with_heads: selector.is_some(), with_bodies, limit };
        let page = store::messages::scan(&mut work.db, &scan, work.view.now).await?;
        let mut is_last = page.is_empty() || (page.len() < limit && !with_bodies);
        let mut wanted = Vec::new();
        for Candidate { position, group, envelope } in page {
            if chosen.len() + wanted.len() == max {
                is_last = false;
                break;
            }
            after = position;
            let selected =
                selector.zip(envelope).is_none_or(|(selector, envelope)| selector.matches(&envelope.message));
            if selected && !group.is_some_and(|group| blocked.contains(&group)) {
                wanted.push(position.1);
                blocked.extend(group.filter(|_| order == Order::Grouped && leases));
            }
        }
        let locked = store::messages::lock_ready(&mut work.db, queue, &wanted).await?;
        bytes += locked.iter().map(|message| message.envelope.size()).sum::<usize>();
        chosen.extend(locked);
        if is_last {
            break;
        }
        limit = (limit * 4).min(LONGEST_SCAN_PAGE);
    }
    Ok(chosen)
}

async fn hand_over(work: &mut Work<'_>, request: &Receive<'_>, order: Order, received: &[Received]) -> Result<()> {
    let queue = request.queue;
    work.outbox.observed.route(Party::queue(queue), Some(Party::Clients), received.len());
    let seqs: Vec<i64> = received.iter().map(|one| one.receipt.seq).collect();
    let (until, holder) = match request.acknowledgement {
        Acknowledgement::Auto => {
            received.iter().for_each(|one| work.outbox.journal(queue, &one.envelope, false));
            work.outbox.tally.moved(queue, Place::Waiting, Place::Consumed, seqs.len());
            return store::messages::remove(&mut work.db, queue, &seqs).await;
        }
        Acknowledgement::Within(lease) => (work.view.now.plus(lease), None),
        Acknowledgement::During(session) => (Timestamp::MAX, Some(session.id())),
    };
    work.outbox.schedule(Source::Sweep, until);
    work.outbox.tally.moved(queue, Place::Waiting, Place::Leased, seqs.len());
    let lease = Lease { until, holder, blocking: order != Order::Concurrent };
    store::messages::lease(&mut work.db, queue, &seqs, &lease).await
}
