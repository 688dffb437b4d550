//! Taking messages from a queue: highest priority first, then oldest.
//!
//! A consumer scans without locks for messages that it may have, then locks those that nobody else has. On a serial
//! or rate-limited queue, consumers also take turns under the queue's lock. On a grouped one they do so only once they
//! meet a message that has a group, so a queue without groups pays nothing for keeping them in order.

use std::{collections::BTreeSet, time::Duration};

use baton_core::{
    KeyId, Lane, MessageState, Order, Party, QueueName, QueuedMessage, Receipt, Received, Result, Signal,
};
use baton_model::{Span, Timestamp, selector::Selector};
use baton_store::{
    self as store,
    messages::{Candidate, Lease, Scan},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Broker,
    skips::{Interest, SkipCache},
};
use crate::{
    node::{UnitOfWork, compute, deadline},
    queues::Allowance,
};

const LONGEST_SCAN_PAGE: usize = 2048;
/// A selector that passes over more messages than this is worth remembering them for.
const MANY_UNWANTED: usize = 256;
/// So is a backlog of groups that are held back, if it has no more groups than this.
const FEW_GROUPS: usize = 64;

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

impl Broker {
    /// Empty once the wait is over, or as soon as the node begins to stop.
    pub async fn receive(&self, request: Receive<'_>) -> Result<Vec<Received>> {
        let until = deadline(request.wait);
        let mut watch = self.wakeups.watch(Signal::Queue(request.queue.clone()));
        loop {
            let Found { messages, more_after, .. } =
                take(self.database.begin_unlocked().await?, &self.skips, &request).await?;
            let throttled = more_after.filter(|pause| !pause.is_zero());
            let look_again = throttled.map_or(until, |pause| until.min(deadline(pause)));
            if !messages.is_empty() || Instant::now() >= until || !self.shutdown.wait(&mut watch, look_again).await {
                return Ok(messages);
            }
        }
    }
}

async fn take(mut work: UnitOfWork<'_>, cache: &SkipCache, request: &Receive<'_>) -> Result<Found> {
    let Receive { queue, max, selector, acknowledgement, .. } = *request;
    let leases = !matches!(acknowledgement, Acknowledgement::Auto);
    let found = find(&mut work, Search { queue, selector, max, leases, cache }).await?;
    if !found.needs_commit {
        return Ok(found);
    }
    if !found.messages.is_empty() {
        work.outbox.observed.route(Party::queue(queue), Some(Party::Clients), found.messages.len());
    }
    match acknowledgement {
        Acknowledgement::Auto => consume(&mut work, queue, &found.messages).await?,
        Acknowledgement::Within(length) => {
            let until = work.view.now.plus(length);
            work.outbox.schedule(Lane::Sweep, until);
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
    pub cache: &'a SkipCache,
}

pub(super) struct Found {
    /// Locked, for the caller to lease or consume.
    pub messages: Vec<Received>,
    /// How soon there may be more without anything having happened: at once, or when the rate limit allows.
    pub more_after: Option<Duration>,
    /// There are messages, or damaged ones have been set aside.
    pub needs_commit: bool,
}

pub(super) async fn find(work: &mut UnitOfWork<'_>, search: Search<'_>) -> Result<Found> {
    let queue = search.queue;
    let policy = work.view.topology.policy(queue);
    let order = policy.order;
    let mut in_flight = None;
    if order == Order::Serial || policy.rate.is_some() {
        in_flight = Some(take_turn(work, queue).await?);
    }
    let allowance = Allowance::of(work, queue, search.max).await?;
    let (messages, damaged) = loop {
        match choose(work, Search { max: allowance.messages, ..search }, order, in_flight.as_deref()).await? {
            Some(chosen) => break chosen,
            None => in_flight = Some(take_turn(work, queue).await?),
        }
    };
    let needs_commit = !(messages.is_empty() && damaged.is_empty());
    set_aside(work, queue, damaged).await?;
    let throttled = allowance.spend(work, queue, messages.len()).await?;
    let bytes: usize = messages.iter().map(|message| message.envelope.size()).sum();
    let cut_short = messages.len() == allowance.messages || bytes >= store::BATCH_BYTES as usize;
    Ok(Found {
        messages: messages.into_iter().map(deliver).collect(),
        more_after: cut_short.then_some(throttled),
        needs_commit,
    })
}

/// Waits for the queue's lock, and gives the groups of the messages in flight.
async fn take_turn(work: &mut UnitOfWork<'_>, queue: &QueueName) -> Result<Vec<Option<Uuid>>> {
    store::locks::lock(&mut work.db, &[KeyId::queue(queue.as_str())]).await?;
    store::messages::blocked_groups(&mut work.db, queue).await
}

async fn set_aside(work: &mut UnitOfWork<'_>, queue: &QueueName, damaged: Vec<QueuedMessage>) -> Result<()> {
    store::messages::remove(&mut work.db, queue, &Vec::from_iter(damaged.iter().map(|one| one.seq))).await?;
    for message in damaged {
        work.outbox.expire(queue, message.envelope);
        // It may have been holding back its group.
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    Ok(())
}

fn deliver(QueuedMessage { seq, mut envelope, .. }: QueuedMessage) -> Received {
    envelope.message.delivery_count += 1;
    Received { receipt: Receipt { seq, delivery: envelope.message.delivery_count }, envelope }
}

/// Finds and locks up to `max` messages, and apart from them any damaged ones that it meets. `in_flight` is known only
/// under the queue's lock, and `None` comes back if that turns out to be needed.
async fn choose(
    work: &mut UnitOfWork<'_>,
    search: Search<'_>,
    order: Order,
    in_flight: Option<&[Option<Uuid>]>,
) -> Result<Option<(Vec<QueuedMessage>, Vec<QueuedMessage>)>> {
    let Search { queue, selector, max, leases, cache } = search;
    let ahead = in_flight.filter(|_| order != Order::Concurrent).unwrap_or_default();
    let max = match order {
        Order::Serial if !ahead.is_empty() => 0,
        Order::Serial if leases => max.min(1),
        _ => max,
    };
    let mut held = HeldBack { groups: ahead.iter().flatten().copied().collect(), ..HeldBack::default() };
    let mut skips = selector.and_then(|selector| cache.get(queue, Interest::Matching(selector)));
    // The first message shows at which priority a run of unwanted ones begins.
    let (mut after, mut limit) = (store::messages::START, if skips.is_some() { 1 } else { max });
    let (mut chosen, mut damaged) = (Vec::new(), Vec::new());
    let (mut bytes, mut unwanted) = (0, 0);
    while chosen.len() < max && bytes < store::BATCH_BYTES as usize {
        let with_bodies = selector.is_some_and(Selector::reads_body);
        let except_groups = &held.left_out();
        let scan = Scan { queue, after, except_groups, with_heads: selector.is_some(), with_bodies, limit };
        let page = store::messages::scan(&mut work.db, &scan, work.view.now).await?;
        if order == Order::Grouped && in_flight.is_none() && page.iter().any(|one| one.group.is_some()) {
            return Ok(None);
        }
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
            if !held.passes_over(group) && selected {
                wanted.push(position.1);
                held.groups.extend(group.filter(|_| order == Order::Grouped && leases));
            }
        }
        let mut locked = store::messages::lock_ready(&mut work.db, queue, &wanted).await?;
        bytes += locked.iter().map(|message| message.envelope.size()).sum::<usize>();
        damaged.extend(locked.extract_if(.., |message| message.envelope.damage.is_some()));
        chosen.extend(locked);
        if let Some(selector) = selector.filter(|_| unwanted > MANY_UNWANTED) {
            (skips, unwanted) = (cache.learn(&mut work.db, queue, Interest::Matching(selector)).await?, 0);
        }
        if is_last || chosen.len() == max {
            break;
        }
        after.1 = held.past(work, cache, queue, after.1).await?;
        after.1 = skips.as_ref().map_or(after.1, |skips| skips.past(after.1));
        limit = (limit * 4).min(LONGEST_SCAN_PAGE).max(max);
    }
    Ok(Some((chosen, damaged)))
}

/// The groups that one search may take nothing from, and the way past their backlog.
#[derive(Default)]
struct HeldBack {
    groups: BTreeSet<Uuid>,
    /// Those whose messages the search has passed over, and how many messages since it last jumped.
    met: BTreeSet<Uuid>,
    passed: usize,
    has_jumped: bool,
}

impl HeldBack {
    fn passes_over(&mut self, group: Option<Uuid>) -> bool {
        let Some(group) = group.filter(|group| self.groups.contains(group)) else { return false };
        self.met.insert(group);
        self.passed += 1;
        true
    }

    /// A backlog of many groups changes too often to remember, so the database passes over it.
    fn left_out(&self) -> Vec<Uuid> {
        if self.met.len() > FEW_GROUPS { self.groups.iter().copied().collect() } else { Vec::new() }
    }

    /// Where to go on from `seq`. Without this, each message of a long group would cost a scan of all behind it.
    async fn past(&mut self, work: &mut UnitOfWork<'_>, cache: &SkipCache, queue: &QueueName, seq: i64) -> Result<i64> {
        if self.passed < MANY_UNWANTED / 2 || self.met.len() > FEW_GROUPS {
            return Ok(seq);
        }
        let others = Interest::Outside(&self.met);
        let skips = match cache.get(queue, others).filter(|_| !self.has_jumped) {
            None => cache.learn(&mut work.db, queue, others).await?,
            known => known,
        };
        (self.passed, self.has_jumped) = (0, true);
        Ok(skips.map_or(seq, |skips| skips.past(seq)))
    }
}

/// Whether each candidate matches. A condition on bodies may take long.
fn select(selector: Option<&Selector>, page: &[Candidate]) -> Result<Vec<bool>> {
    let matches = |one: &Candidate| {
        selector.zip(one.envelope.as_ref()).is_none_or(|(s, e)| e.damage.is_some() || s.matches(&e.message))
    };
    let all = || Ok(page.iter().map(matches).collect());
    if selector.is_some_and(Selector::reads_body) { compute(all) } else { all() }
}

fn numbers(received: &[Received]) -> Vec<i64> {
    received.iter().map(|one| one.receipt.seq).collect()
}

async fn consume(work: &mut UnitOfWork<'_>, queue: &QueueName, received: &[Received]) -> Result<()> {
    received.iter().for_each(|one| work.outbox.journal(queue, &one.envelope, false));
    work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Consumed, received.len());
    store::messages::remove(&mut work.db, queue, &numbers(received)).await
}

/// `holders` has a session for each message, or is empty.
pub(super) async fn lease(
    work: &mut UnitOfWork<'_>,
    queue: &QueueName,
    received: &[Received],
    until: Timestamp,
    holders: &[Uuid],
) -> Result<()> {
    work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Leased, received.len());
    let lease = Lease { until, holders, order: work.view.topology.policy(queue).order };
    store::messages::lease(&mut work.db, queue, &numbers(received), &lease).await
}
