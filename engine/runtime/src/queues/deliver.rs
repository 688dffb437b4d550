//! Leasing messages to the lines of this node's connected consumers, for many queues in one transaction.
//!
//! A turn that sends a message to a queue whose consumers are waiting stores it as leased already. That spares it a
//! second write and a transaction. The turn first takes the queue's older messages for them, so nothing overtakes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use baton_core::{
    Envelope, Error, ErrorKind, MessageState, NewMessage, Order, Party, QueueName, Receipt, Received, Result, Signal,
    Topology,
};
use baton_decide::{Catalog, View};
use baton_model::Timestamp;
use baton_store::{
    self as store,
    deliveries::{Lease, Wanted},
};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout_at},
};
use uuid::Uuid;

use crate::node::{Line, UnitOfWork};

/// How long a turn waits for another transaction that is serving the same line. It then leaves its messages ready.
const PATIENCE: Duration = Duration::from_millis(10);

/// What a queue still has after its first messages have been taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Left {
    Nothing,
    More,
    /// A message of a group, a damaged one, or a policy, a process or an exclusive consumer that has a say in what comes next.
    Special,
}

/// Messages for one line, in the order in which its consumers are to get them.
pub struct Offer {
    pub line: Arc<Line>,
    /// They are locked.
    pub stored: Vec<Received>,
    /// Where they are among the messages that the transaction has yet to write.
    pub new: Vec<usize>,
    /// The line's, unless the caller keeps it.
    pub leasing: Option<OwnedMutexGuard<()>>,
    /// The numbers of the consumers that are to have the first of the messages. The others go round the line.
    pub meant_for: Vec<u64>,
}

impl Offer {
    pub fn empty(line: Arc<Line>) -> Self {
        Self { line, stored: Vec::new(), new: Vec::new(), leasing: None, meant_for: Vec::new() }
    }
}

pub fn ended_elsewhere() -> Error {
    ErrorKind::Conflict.because("the session was ended while this node was out of touch; connect again")
}

/// Whether its messages simply go first come, first served, as far as each [`is_plain`].
pub fn is_plain_queue(topology: &Topology, catalog: &Catalog, queue: &QueueName) -> bool {
    let policy = topology.policy(queue);
    policy.order != Order::Serial
        && policy.rate.is_none()
        && topology.exclusive_consumer(queue).is_none()
        && !catalog.listens_to(queue.as_str())
}

fn is_plain(view: &View, queue: &QueueName, envelope: &Envelope) -> bool {
    let waits_for_group =
        envelope.message.fields.group.is_some() && view.topology.policy(queue).order == Order::Grouped;
    !waits_for_group && !envelope.has_expired(view.now)
}

/// Gives each line the first messages of its queue, and then its `new` ones if no others are left. The lines have no
/// selector, and their `leasing` is held. No two are of one queue, since a transaction does not pass over its own locks.
pub async fn deliver_first(work: &mut UnitOfWork<'_>, mut offers: Vec<Offer>) -> Result<Vec<Left>> {
    let is_plain_line = Vec::from_iter(
        offers.iter().map(|offer| is_plain_queue(&work.view.topology, &work.view.catalog, offer.line.queue())),
    );
    let share = |(offer, is_plain): (&Offer, &bool)| if *is_plain { offer.line.room() } else { 0 };
    let shares = Vec::from_iter(offers.iter().zip(&is_plain_line).map(share));
    let queues = offers.iter().map(|offer| offer.line.queue()).zip(shares.iter().copied());
    let topology = work.view.topology.clone();
    let wanted =
        Vec::from_iter(queues.map(|(queue, most)| Wanted { queue, most, order: topology.policy(queue).order }));
    let firsts = store::deliveries::lock_first(&mut work.db, &wanted, work.view.now).await?;

    let mut left = Vec::new();
    for (index, (offer, found)) in offers.iter_mut().zip(firsts.messages).enumerate() {
        let (is_special, found) = (found.is_none() || !is_plain_line[index], found.unwrap_or_default());
        let count = found.len();
        let plain = found.into_iter().take_while(|one| is_plain(&work.view, offer.line.queue(), &one.envelope));
        offer.stored.extend(plain);
        left.push(if offer.stored.len() < count {
            // Others may have passed over the rest while it was locked.
            work.outbox.signals.insert(Signal::Queue(offer.line.queue().clone()));
            Left::Special
        } else if is_special {
            Left::Special
        } else if count == shares[index] || index >= firsts.served {
            Left::More
        } else {
            Left::Nothing
        });
        if left[index] != Left::Nothing {
            offer.new.clear();
        }
    }
    let lines = Vec::from_iter(offers.iter().map(|offer| offer.line.clone()));
    for ((left, is_whole), line) in left.iter_mut().zip(deliver(work, offers).await?).zip(lines) {
        if !is_whole && *left == Left::Nothing {
            *left = Left::More;
        }
        line.set_behind(*left != Left::Nothing);
    }
    Ok(left)
}

/// Leases what the lines have room for. Their consumers get it when the transaction commits. Says for each whether that
/// was all.
pub async fn deliver(work: &mut UnitOfWork<'_>, offers: Vec<Offer>) -> Result<Vec<bool>> {
    let mut promises = Vec::new();
    for Offer { line, stored, new, meant_for, .. } in &offers {
        let new =
            new.iter().map(|index| &work.outbox.messages[*index].envelope).map(|one| one.head_size() + one.size());
        promises.push(line.promise(stored.iter().map(Received::size).chain(new), meant_for));
    }
    let sessions: HashSet<Uuid> =
        promises.iter().flat_map(|one| &one.takers).map(|taker| taker.consumer.session).collect();
    let open = store::nodes::pin_sessions(&mut work.db, &Vec::from_iter(sessions)).await?;

    let mut unwritten = Vec::from_iter(std::mem::take(&mut work.outbox.messages).into_iter().map(Some));
    let (mut kept, mut are_whole) = (Vec::new(), Vec::new());
    let (mut leases, mut rows, mut holders, mut owners) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let queues = Vec::from_iter(offers.iter().map(|offer| offer.line.queue().clone()));
    for ((Offer { line, stored, new, leasing, .. }, mut promise), queue) in
        offers.into_iter().zip(promises).zip(&queues)
    {
        let ended: HashSet<Uuid> =
            promise.takers.iter().map(|one| one.consumer.session).filter(|it| !open.contains(it)).collect();
        if !ended.is_empty() {
            line.fail(Some(&ended), &ended_elsewhere());
            promise = line.promise(std::iter::empty(), &[]);
        }
        let is_whole = promise.takers.len() == stored.len() + new.len();
        if !is_whole {
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        // Nobody else can see what is new, and no later message of its senders can come before the consumers have it.
        promise.leasing = leasing.filter(|_| !is_whole || !stored.is_empty() || new.is_empty());
        let (order, mut takers) = (work.view.topology.policy(queue).order, promise.takers.iter());
        for (message, taker) in stored.into_iter().zip(&mut takers) {
            leases.push(Lease { queue, seq: message.receipt.seq, holder: Some(taker.consumer.session), order });
            promise.messages.push(message);
        }
        for (message, taker) in takers.zip(new).filter_map(|(taker, index)| Some((unwritten[index].take()?, taker))) {
            rows.push(NewMessage { hidden_until: Some(Timestamp::MAX), ..message });
            holders.push(taker.consumer.session);
            owners.push(kept.len());
            work.outbox.deltas.entered(queue);
        }
        work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Leased, promise.takers.len());
        for run in promise.takers.chunk_by(|one, next| one.party == next.party) {
            work.outbox.observed.route(Party::queue(queue), Some(run[0].party.clone()), run.len());
        }
        kept.push(promise);
        are_whole.push(is_whole);
    }
    work.outbox.messages = unwritten.into_iter().flatten().collect();

    store::deliveries::lease(&mut work.db, &leases, Timestamp::MAX).await?;
    let numbers = store::deliveries::add_leased(&mut work.db, &rows, &holders).await?;
    for ((NewMessage { mut envelope, .. }, seq), owner) in rows.into_iter().zip(numbers).zip(owners) {
        envelope.message.delivery_count = 1;
        let (head_size, receipt) = (envelope.head_size(), Receipt { seq, delivery: 1 });
        kept[owner].messages.push(Received { envelope, receipt, unread: 0, head_size });
    }
    work.promises.extend(kept);
    Ok(are_whole)
}

/// Leases the messages that the transaction has yet to write to the consumers that wait for them here, if there are any.
pub async fn deliver_new(work: &mut UnitOfWork<'_>) -> Result<()> {
    let mut by_queue = BTreeMap::<&QueueName, Vec<usize>>::new();
    let messages = &work.outbox.messages;
    for (index, message) in messages.iter().enumerate().filter(|(_, message)| message.hidden_until.is_none()) {
        by_queue.entry(&message.queue).or_default().push(index);
    }
    let (wakeups, until, mut offers) = (work.wakeups(), Instant::now() + PATIENCE, Vec::new());
    for (queue, mut new) in by_queue {
        let Some(line) = wakeups.lines.of(queue).filter(|line| !line.is_behind() && line.room() > 0) else { continue };
        // Consumers with a selector, or that poll, are to have their chance too.
        if wakeups.watchers(&Signal::Queue(queue.clone())) <= 1
            && is_plain_queue(&work.view.topology, &work.view.catalog, queue)
            && new.iter().all(|index| is_plain(&work.view, queue, &messages[*index].envelope))
            && let Ok(leasing) = timeout_at(until, line.leasing.clone().lock_owned()).await
        {
            new.sort_by_key(|index| Reverse(messages[*index].envelope.message.fields.priority()));
            offers.push(Offer { new, leasing: Some(leasing), ..Offer::empty(line) });
        }
    }
    if offers.is_empty() { Ok(()) } else { Box::pin(deliver_first(work, offers)).await.map(drop) }
}
