//! Taking messages from a queue: highest priority first, then oldest.
//!
//! A consumer scans without locks for messages that it may have, then locks those that nobody else has. On a serial
//! or rate-limited queue, consumers also take turns under the queue's lock. On a grouped one they do so only once they
//! meet a message that has a group, so a queue without groups pays nothing for keeping them in order.
//!
//! A search that meets many messages which their group holds back reads the first of each group instead, and scans on
//! only for messages without a group. A group that sticks to another consumer (`owners`) is held back too.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use baton_core::{KeyId, Order, QueueName, Received, Result, Signal};
use baton_model::selector::Selector;
use baton_store::{
    self as store,
    messages::{Candidate, Scan},
};
use uuid::Uuid;

use super::{
    held_back::HeldBack,
    owners::{Owners, Taker},
    skips::{Interest, MANY_UNWANTED, SkipCache},
};
use crate::{
    node::{Line, UnitOfWork, compute},
    queues::Allowance,
};

/// Of a grouped queue, since it may show that most of what follows is held back.
const FIRST_SCAN_PAGE: usize = 16;
const LONGEST_SCAN_PAGE: usize = 2048;

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub queue: &'a QueueName,
    pub selector: Option<&'a Selector>,
    pub max: usize,
    /// A message that is consumed at once is never in flight, so it holds back no other.
    pub leases: bool,
    /// It then takes the queue's lock at once.
    pub expects_groups: bool,
    pub cache: &'a SkipCache,
    /// Of the connected consumers for whom it searches.
    pub line: Option<&'a Line>,
}

#[derive(Default)]
pub(super) struct Found {
    /// Locked, for the caller to lease or consume. Long bodies are unread.
    pub messages: Vec<Received>,
    /// If groups have a say in who gets them, the number of each message's consumer in the line.
    pub meant_for: Vec<u64>,
    /// How soon there may be more without anything having happened: at once, or when the rate limit allows.
    pub more_after: Option<Duration>,
    /// There are messages, or damaged ones have been set aside.
    pub needs_commit: bool,
    /// The queue is grouped, and has a message with a group that is ready or in flight.
    pub met_groups: bool,
}

pub(super) async fn find(work: &mut UnitOfWork<'_>, search: Search<'_>) -> Result<Found> {
    let queue = search.queue;
    if work.view.topology.exclusive_consumer(queue) != search.line.and_then(|line| line.key.exclusive) {
        return Ok(Found::default());
    }
    let policy = work.view.topology.policy(queue);
    let order = policy.order;
    let mut in_flight = None;
    if order == Order::Serial || policy.rate.is_some() || (order == Order::Grouped && search.expects_groups) {
        in_flight = Some(take_turn(work, queue).await?);
    }
    let allowance = Allowance::of(work, queue, search.max).await?;
    let Chosen { messages, meant_for, damaged, passed_groups } = loop {
        match choose(work, Search { max: allowance.messages, ..search }, order, in_flight.as_deref()).await? {
            Some(chosen) => break chosen,
            None => in_flight = Some(take_turn(work, queue).await?),
        }
    };
    let needs_commit = !(messages.is_empty() && damaged.is_empty());
    set_aside(work, queue, damaged).await?;
    let throttled = allowance.spend(work, queue, messages.len()).await?;
    let bytes: usize = messages.iter().map(Received::size).sum();
    let cut_short = messages.len() == allowance.messages || bytes >= store::BATCH_BYTES as usize;
    let has_group = |message: &Received| message.envelope.message.fields.group.is_some();
    let met_groups =
        passed_groups || in_flight.is_some_and(|groups| !groups.is_empty()) || messages.iter().any(has_group);
    Ok(Found {
        met_groups: met_groups && order == Order::Grouped,
        messages,
        meant_for,
        more_after: cut_short.then_some(throttled),
        needs_commit,
    })
}

/// Waits for the queue's lock, and gives the groups of the messages in flight.
async fn take_turn(work: &mut UnitOfWork<'_>, queue: &QueueName) -> Result<Vec<Option<Uuid>>> {
    store::locks::lock(&mut work.db, &[KeyId::queue(queue.as_str())]).await?;
    store::messages::blocked_groups(&mut work.db, queue).await
}

async fn set_aside(work: &mut UnitOfWork<'_>, queue: &QueueName, mut damaged: Vec<Received>) -> Result<()> {
    store::deliveries::read_bodies(&mut work.db, queue, &mut damaged).await?;
    store::messages::remove(&mut work.db, queue, &Vec::from_iter(damaged.iter().map(|one| one.receipt.seq))).await?;
    for mut message in damaged {
        message.envelope.message.delivery_count -= 1;
        work.outbox.expire(queue, message.envelope);
        // It may have been holding back its group.
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    Ok(())
}

struct Chosen {
    messages: Vec<Received>,
    meant_for: Vec<u64>,
    /// They are locked too.
    damaged: Vec<Received>,
    /// It has left messages because of their groups.
    passed_groups: bool,
}

/// Finds and locks up to `max` messages. `in_flight` is known only under the queue's lock, and `None` comes back if that
/// turns out to be needed.
async fn choose(
    work: &mut UnitOfWork<'_>,
    search: Search<'_>,
    order: Order,
    in_flight: Option<&[Option<Uuid>]>,
) -> Result<Option<Chosen>> {
    let Search { queue, selector, max, leases, cache, .. } = search;
    let ahead = in_flight.filter(|_| order != Order::Concurrent).unwrap_or_default();
    let max = match order {
        Order::Serial if !ahead.is_empty() => 0,
        Order::Serial if leases => max.min(1),
        _ => max,
    };
    let mut owners = (order == Order::Grouped && in_flight.is_some()).then(|| Owners::new(search.line, selector));
    let one_of_each_group = order == Order::Grouped && leases && !owners.as_ref().is_some_and(Owners::is_prefetching);
    let may_read_heads = one_of_each_group && selector.is_none();
    let mut held = HeldBack::new(ahead.iter().flatten().copied().collect(), may_read_heads);
    if let Some(owners) = &mut owners {
        owners.free_own(&mut work.db, queue, &mut held.groups).await?;
    }
    let mut skips = selector.and_then(|selector| cache.get(queue, Interest::Matching(selector)));
    let (mut after, mut limit) = match &skips {
        // The first message shows at which priority a run of unwanted ones begins.
        Some(_) => (store::messages::START, 1),
        None => (store::messages::START, if may_read_heads { max.min(FIRST_SCAN_PAGE) } else { max }),
    };
    let (mut chosen, mut damaged, mut takers) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut bytes, mut unwanted) = (0, 0);
    while chosen.len() < max && bytes < store::BATCH_BYTES as usize {
        let with_bodies = selector.is_some_and(Selector::reads_body);
        let except_groups = &held.left_out();
        let scan = Scan { queue, after, except_groups, with_heads: selector.is_some(), with_bodies, limit };
        let mut page = store::messages::scan(&mut work.db, &scan, work.view.now).await?;
        if order == Order::Grouped && in_flight.is_none() && page.iter().any(|one| one.group.is_some()) {
            return Ok(None);
        }
        let mut is_last = page.is_empty() || (page.len() < limit && !store::messages::may_be_cut(&page));
        let end = page.last().map_or(after, |candidate| candidate.position);
        unwanted += held.put_heads_in(&mut page, is_last);
        let selected = select(selector, &page)?;
        unwanted += selected.iter().filter(|selected| !**selected).count();
        if let Some(owners) = &mut owners {
            owners.learn(&mut work.db, queue, &page, &held.groups).await?;
        }
        let (mut wanted, mut is_cut_short) = (Vec::new(), false);
        for (Candidate { position, group, .. }, selected) in page.into_iter().zip(selected) {
            if chosen.len() + wanted.len() == max {
                (is_last, is_cut_short) = (false, true);
                break;
            }
            after = after.max(position);
            if held.passes_over(group) || !selected {
                continue;
            }
            match owners.as_mut().map_or(Taker::Anybody, |owners| owners.choose(group)) {
                Taker::Member(number) => drop(takers.insert(position.1, number)),
                Taker::Anybody => {}
                Taker::Nobody => {
                    held.groups.extend(group);
                    held.passes_over(group);
                    continue;
                }
            }
            wanted.push((position.1, group.filter(|_| order == Order::Grouped)));
            held.groups.extend(group.filter(|_| one_of_each_group));
        }
        after = if is_cut_short { after } else { after.max(end) };
        let mut locked = lock_in_order(work, queue, &wanted, &mut held.groups).await?;
        bytes += locked.iter().map(Received::size).sum::<usize>();
        damaged.extend(locked.extract_if(.., |message| message.envelope.damage.is_some()));
        chosen.extend(locked);
        let worth_learning = match selector {
            Some(selector) => (unwanted > MANY_UNWANTED).then_some(Interest::Matching(selector)),
            None => (unwanted > MANY_UNWANTED / 4 && chosen.len() < max).then_some(Interest::Ungrouped),
        };
        if let Some(interest) = worth_learning {
            (skips, unwanted) = (cache.learn(&mut work.db, queue, interest, after.1).await?, 0);
        }
        if is_last || chosen.len() == max {
            break;
        }
        if held.read_heads(work, queue, max).await? {
            skips = cache.get(queue, Interest::Ungrouped);
        }
        after.1 = held.past(work, cache, queue, after.1).await?;
        if let Some(owners) = owners.as_mut().filter(|owners| owners.is_prefetching() && selector.is_none()) {
            after.1 = held.past_many(work, (cache, queue), owners, (after, max)).await?;
        }
        after.1 = skips.as_ref().map_or(after.1, |skips| skips.past(after.1));
        limit = (limit * 4).min(LONGEST_SCAN_PAGE).max(max);
    }
    let meant_for = chosen.iter().filter_map(|one: &Received| takers.get(&one.receipt.seq).copied()).collect();
    Ok(Some(Chosen { messages: chosen, meant_for, damaged, passed_groups: held.has_met_any() }))
}

/// Locks those of the messages that it can, each given with its group. One that it cannot holds back the rest of its group.
async fn lock_in_order(
    work: &mut UnitOfWork<'_>,
    queue: &QueueName,
    wanted: &[(i64, Option<Uuid>)],
    held: &mut BTreeSet<Uuid>,
) -> Result<Vec<Received>> {
    let seqs = Vec::from_iter(wanted.iter().map(|(seq, _)| *seq));
    let mut locked = store::deliveries::lock_chosen(&mut work.db, queue, &seqs).await?.into_iter().peekable();
    let (mut kept, mut broken) = (Vec::new(), BTreeSet::new());
    for (seq, group) in wanted {
        match locked.next_if(|message| message.receipt.seq == *seq) {
            Some(_) if group.is_some_and(|group| broken.contains(&group)) => {}
            Some(message) => kept.push(message),
            None => broken.extend(*group),
        }
    }
    held.append(&mut broken);
    Ok(kept)
}

/// Whether each candidate matches. A condition on bodies may take long.
fn select(selector: Option<&Selector>, page: &[Candidate]) -> Result<Vec<bool>> {
    let matches = |one: &Candidate| {
        selector.zip(one.envelope.as_ref()).is_none_or(|(s, e)| e.damage.is_some() || s.matches(&e.message))
    };
    let all = || Ok(page.iter().map(matches).collect());
    if selector.is_some_and(Selector::reads_body) { compute(all) } else { all() }
}
