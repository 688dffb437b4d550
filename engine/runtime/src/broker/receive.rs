//! Taking messages from a queue: highest priority first, then oldest.
//!
//! A consumer scans without locks for messages that it may have, then locks those that nobody else has. On an ordered
//! or rate-limited queue, consumers also take turns under the queue's lock.

use std::time::Duration;

use baton_model::{Span, Timestamp, selector::Selector};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Order, QueueName, Receipt, rate::Allowance, sweep::expire};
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
/// A selector that passes over more messages than this is worth remembering them for.
const MANY_UNWANTED: usize = 256;

#[derive(Clone, Copy)]
pub struct Receive<'a> {
    pub queue: &'a QueueName,
    /// Fewer come if their bodies are large.
    pub max: usize,
    /// How long to wait for the first.
    pub wait: Duration,
    pub selector: Option<&'a Selector>,
    pub acknowledgement: Acknowledgement,
}

#[derive(Clone, Copy)]
pub enum Acknowledgement {
    /// The messages are consumed as they are taken, and lost if the consumer never gets them.
    Auto,
    /// Unless they are settled by then, they count as refused.
    Within(Span),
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
            let Found { messages, more_after, .. } = take(Work::on_broker(&self.node).await?, &request).await?;
            let throttled = more_after.filter(|pause| !pause.is_zero());
            let look_again = throttled.map_or(deadline, |pause| deadline.min(crate::deadline(pause)));
            if !messages.is_empty() || Instant::now() >= deadline || !self.node.wait(&mut watch, look_again).await {
                return Ok(messages);
            }
        }
    }
}

async fn take(mut work: Work<'_>, request: &Receive<'_>) -> Result<Found> {
    let Receive { queue, max, selector, acknowledgement, .. } = *request;
    let leases = !matches!(acknowledgement, Acknowledgement::Auto);
    let found = find(&mut work, Search { queue, selector, max, leases }).await?;
    if !found.needs_commit {
        return Ok(found);
    }
    match acknowledgement {
        Acknowledgement::Auto => consume(&mut work, queue, &found.messages).await?,
        Acknowledgement::Within(length) => {
            let until = work.view.now.plus(length);
            work.outbox.schedule(Source::Sweep, until);
            lease(&mut work, queue, &found.messages, until, &[]).await?;
        }
    }
    work.commit().await.map(|()| found)
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub queue: &'a QueueName,
    pub selector: Option<&'a Selector>,
    pub max: usize,
    /// A message that is consumed at once is never in flight, so it holds back no other.
    pub leases: bool,
}

pub(super) struct Found {
    /// Locked, for the caller to lease or consume.
    pub messages: Vec<Received>,
    /// How soon there may be more without anything having happened: at once, or when the rate limit allows.
    pub more_after: Option<Duration>,
    /// There are messages, or damaged ones have been set aside.
    pub needs_commit: bool,
}

pub(super) async fn find(work: &mut Work<'_>, search: Search<'_>) -> Result<Found> {
    let queue = search.queue;
    let policy = work.view.topology.policy(queue);
    let order = policy.order;
    if order != Order::Concurrent || policy.rate.is_some() {
        store::locks::lock(&mut work.db, &[KeyId::queue(queue.as_str())]).await?;
    }
    let allowance = Allowance::of(work, queue, search.max).await?;
    let (messages, damaged) = choose(work, Search { max: allowance.messages, ..search }, order).await?;
    let needs_commit = !(messages.is_empty() && damaged.is_empty());
    set_aside(work, queue, damaged).await?;
    let throttled = allowance.spend(work, queue, messages.len()).await?;
    if !messages.is_empty() {
        work.outbox.observed.route(Party::queue(queue), Some(Party::Clients), messages.len());
    }
    let bytes: usize = messages.iter().map(|message| message.envelope.size()).sum();
    let cut_short = messages.len() == allowance.messages || bytes >= store::BATCH_BYTES as usize;
    Ok(Found {
        messages: messages.into_iter().map(deliver).collect(),
        more_after: cut_short.then_some(throttled),
        needs_commit,
    })
}

async fn set_aside(work: &mut Work<'_>, queue: &QueueName, damaged: Vec<QueuedMessage>) -> Result<()> {
    store::messages::remove(&mut work.db, queue, &Vec::from_iter(damaged.iter().map(|one| one.seq))).await?;
    for message in damaged {
        expire(&mut work.outbox, queue, message.envelope);
        // It may have been holding back its group.
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    Ok(())
}

fn deliver(QueuedMessage { seq, mut envelope, .. }: QueuedMessage) -> Received {
    envelope.message.delivery_count += 1;
    Received { receipt: Receipt { seq, delivery: envelope.message.delivery_count }, envelope }
}

/// Finds and locks up to `max` messages, and apart from them any damaged ones that it meets.
async fn choose(
    work: &mut Work<'_>,
    search: Search<'_>,
    order: Order,
) -> Result<(Vec<QueuedMessage>, Vec<QueuedMessage>)> {
    let Search { queue, selector, max, leases } = search;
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
    let mut skips = selector.and_then(|selector| work.node.skips.get(queue, selector));
    // The first message shows at which priority a run of unwanted ones begins.
    let (mut after, mut limit) = (store::messages::START, if skips.is_some() { 1 } else { max });
    let (mut chosen, mut damaged) = (Vec::new(), Vec::new());
    let (mut bytes, mut unwanted) = (0, 0);
    while chosen.len() < max && bytes < store::BATCH_BYTES as usize {
        let with_bodies = selector.is_some_and(Selector::reads_body);
        let scan = Scan { queue, after, except_groups: &blocked, with_heads: selector.is_some(), with_bodies, limit };
        let page = store::messages::scan(&mut work.db, &scan, work.view.now).await?;
        let mut is_last = page.is_empty() || (page.len() < limit && !with_bodies);
        let mut wanted = Vec::new();
        let selected = select(selector, &page)?;
        unwanted += selected.iter().filter(|selected| !**selected).count();
        for (Candidate { position, group, .. }, selected) in page.into_iter().zip(selected) {
            if chosen.len() + wanted.len() == max {
                is_last = false;
                break;
            }
            after = position;
            if selected && !group.is_some_and(|group| blocked.contains(&group)) {
                wanted.push(position.1);
                blocked.extend(group.filter(|_| order == Order::Grouped && leases));
            }
        }
        let mut locked = store::messages::lock_ready(&mut work.db, queue, &wanted).await?;
        bytes += locked.iter().map(|message| message.envelope.size()).sum::<usize>();
        damaged.extend(locked.extract_if(.., |message| message.envelope.damage.is_some()));
        chosen.extend(locked);
        if let Some(selector) = selector.filter(|_| unwanted > MANY_UNWANTED) {
            (skips, unwanted) = (work.node.skips.learn(&mut work.db, queue, selector).await?, 0);
        }
        if is_last {
            break;
        }
        after.1 = skips.as_ref().map_or(after.1, |skips| skips.past(after.1));
        limit = (limit * 4).min(LONGEST_SCAN_PAGE).max(max);
    }
    Ok((chosen, damaged))
}

/// Whether each candidate matches. A condition on bodies may take long.
fn select(selector: Option<&Selector>, page: &[Candidate]) -> Result<Vec<bool>> {
    let matches = |one: &Candidate| {
        selector.zip(one.envelope.as_ref()).is_none_or(|(s, e)| e.damage.is_some() || s.matches(&e.message))
    };
    let all = || Ok(page.iter().map(matches).collect());
    if selector.is_some_and(Selector::reads_body) { crate::compute(all) } else { all() }
}

fn numbers(received: &[Received]) -> Vec<i64> {
    received.iter().map(|one| one.receipt.seq).collect()
}

async fn consume(work: &mut Work<'_>, queue: &QueueName, received: &[Received]) -> Result<()> {
    received.iter().for_each(|one| work.outbox.journal(queue, &one.envelope, false));
    work.outbox.tally.moved(queue, Place::Waiting, Place::Consumed, received.len());
    store::messages::remove(&mut work.db, queue, &numbers(received)).await
}

/// `holders` has a session for each message, or is empty.
pub(super) async fn lease(
    work: &mut Work<'_>,
    queue: &QueueName,
    received: &[Received],
    until: Timestamp,
    holders: &[Uuid],
) -> Result<()> {
    work.outbox.tally.moved(queue, Place::Waiting, Place::Leased, received.len());
    let lease = Lease { until, holders, blocking: work.view.topology.policy(queue).order != Order::Concurrent };
    store::messages::lease(&mut work.db, queue, &numbers(received), &lease).await
}
