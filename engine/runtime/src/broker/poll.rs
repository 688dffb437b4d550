//! Receiving for a consumer that asks each time, and may wait.
//!
//! Of the requests that wait on one queue with one selector, only the oldest looks when a message comes. So a message
//! costs the same however many of them there are.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_connector::memory::Share;
use baton_core::{Lane, MessageState, Party, QueueName, Received, Result, Signal, locked};
use baton_model::{Span, selector::Selector};
use baton_store::{self as store, deliveries::Lease};
use futures_util::future::BoxFuture;
use tokio::{
    sync::Mutex as AsyncMutex,
    time::{Instant, timeout_at},
};

use super::{
    Broker, DELIVERY_COPIES,
    receive::{Found, Search, find},
};
use crate::node::{UnitOfWork, deadline};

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
    /// Empty once the wait is over, or as soon as the node begins to stop. Others wait for the share, so give it up
    /// before waiting for the client.
    pub async fn receive(&self, request: Receive<'_>) -> Result<(Vec<Received>, Share)> {
        let until = deadline(request.wait);
        let poller = self.pollers.join((request.queue.clone(), request.selector.map(|one| one.text().to_owned())));
        let _first = match poller.first.try_lock() {
            Ok(first) => first,
            Err(_) => {
                let (Found { messages, .. }, share) = self.take(&request).await?;
                if !messages.is_empty() || Instant::now() >= until {
                    return Ok((messages, share));
                }
                match timeout_at(until, poller.first.lock()).await {
                    Ok(first) if !self.shutdown.is_draining() => first,
                    _ => return Ok((messages, share)),
                }
            }
        };
        let mut watch = self.wakeups.watch(Signal::Queue(request.queue.clone()));
        loop {
            let (Found { messages, more_after, .. }, share) = self.take(&request).await?;
            let throttled = more_after.filter(|pause| !pause.is_zero());
            let look_again = throttled.map_or(until, |pause| until.min(deadline(pause)));
            if !messages.is_empty() || Instant::now() >= until || !self.shutdown.rest(&mut watch, look_again).await {
                return Ok((messages, share));
            }
        }
    }

    /// It must not wait for memory while it has rows locked, so it starts over once it has its share.
    fn take<'f>(&'f self, request: &'f Receive<'_>) -> BoxFuture<'f, Result<(Found, Share)>> {
        let Receive { queue, max, selector, acknowledgement, .. } = *request;
        Box::pin(async move {
            let leases = !matches!(acknowledgement, Acknowledgement::Auto);
            let search = Search { queue, selector, max, leases, expects_groups: false, cache: &self.skips, line: None };
            let pool = &self.turns.budget.deliveries;
            let mut share = pool.empty_share();
            let (mut work, mut found) = loop {
                let mut work = self.database.begin_unlocked().await?;
                let found = find(&mut work, search).await?;
                let weight = DELIVERY_COPIES * found.messages.iter().map(|message| message.unread).sum::<usize>();
                if share.try_grow(weight.saturating_sub(share.bytes())) {
                    share.resize(weight);
                    break (work, found);
                }
                work.db.rollback().await?;
                drop((found, share));
                share = pool.take(weight).await;
            };
            if !found.needs_commit {
                return Ok((found, share));
            }
            store::deliveries::read_bodies(&mut work.db, queue, &mut found.messages).await?;
            if !found.messages.is_empty() {
                work.outbox.observed.route(Party::queue(queue), Some(Party::Clients), found.messages.len());
            }
            match acknowledgement {
                Acknowledgement::Auto => consume(&mut work, queue, &found.messages).await?,
                Acknowledgement::Within(length) => lease(&mut work, queue, &found.messages, length).await?,
            }
            work.commit().await.map(|()| (found, share))
        })
    }
}

async fn consume(work: &mut UnitOfWork<'_>, queue: &QueueName, received: &[Received]) -> Result<()> {
    received.iter().for_each(|one| work.outbox.journal(queue, &one.envelope, false));
    work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Consumed, received.len());
    store::messages::remove(&mut work.db, queue, &Vec::from_iter(received.iter().map(|one| one.receipt.seq))).await
}

async fn lease(work: &mut UnitOfWork<'_>, queue: &QueueName, received: &[Received], length: Span) -> Result<()> {
    let (until, order) = (work.view.now.plus(length), work.view.topology.policy(queue).order);
    work.outbox.schedule(Lane::Sweep, until);
    work.outbox.deltas.moved(queue, MessageState::Waiting, MessageState::Leased, received.len());
    let leases = Vec::from_iter(received.iter().map(|one| Lease { queue, seq: one.receipt.seq, holder: None, order }));
    store::deliveries::lease(&mut work.db, &leases, until).await
}

/// For each queue and selector, how many requests there are, and the lock that the first of them holds.
#[derive(Default)]
pub struct Pollers(Mutex<HashMap<PollKey, (usize, FirstPlace)>>);

/// A queue, and the text of a selector.
type PollKey = (QueueName, Option<String>);
type FirstPlace = Arc<AsyncMutex<()>>;

struct Poller<'a> {
    all: &'a Pollers,
    key: PollKey,
    first: FirstPlace,
}

impl Pollers {
    fn join(&self, key: PollKey) -> Poller<'_> {
        let mut all = locked(&self.0);
        let (count, first) = all.entry(key.clone()).or_default();
        *count += 1;
        Poller { all: self, key, first: first.clone() }
    }
}

impl Drop for Poller<'_> {
    fn drop(&mut self) {
        let mut all = locked(&self.all.0);
        match all.get_mut(&self.key) {
            Some((count, _)) if *count > 1 => *count -= 1,
            _ => drop(all.remove(&self.key)),
        }
    }
}
