//! Opening and ending sessions and their temporary queues, for many clients in one transaction.

use std::collections::{BTreeMap, HashSet};

use baton_core::{MessageState, QueueName, Result, SubscriptionRow, Verdict};
use baton_interpreter::Withdrawal;
use baton_model::MessageId;
use baton_store as store;
use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::batcher::Batcher;
use crate::{
    node::{Database, UnitOfWork},
    queues::{settle, settlement_of, withdraw},
};

const LARGEST_BATCH: usize = 256;

pub(super) struct Opening {
    pub session: Uuid,
    pub node: Uuid,
}

pub(super) struct NewQueue {
    pub session: Uuid,
    pub queue: QueueName,
    pub subscription: Option<SubscriptionRow>,
}

pub(super) enum Ending {
    Session { id: Uuid, may_have_request: bool },
    Queue(QueueName),
}

pub struct Belongings {
    pub(super) openings: Batcher<Database, Opening, ()>,
    /// The answer is whether the session was still open.
    pub(super) queues: Batcher<Database, NewQueue, bool>,
    pub(super) endings: Batcher<Database, Ending, ()>,
}

impl Default for Belongings {
    fn default() -> Self {
        Self {
            openings: Batcher::new(LARGEST_BATCH, open),
            queues: Batcher::new(LARGEST_BATCH, add_queues),
            endings: Batcher::new(LARGEST_BATCH, end),
        }
    }
}

impl Belongings {
    /// An ending may wait for locks, or have a long queue to delete, so another can pass it.
    pub(super) async fn serve(&self, database: &Database) {
        let Self { openings, queues, endings } = self;
        tokio::join!(
            openings.serve(database),
            queues.serve(database),
            endings.serve(database),
            endings.serve(database)
        );
    }
}

/// They are all of this node.
fn open<'a>(database: &'a Database, openings: &'a [Opening]) -> BoxFuture<'a, Result<Vec<()>>> {
    Box::pin(async move {
        let sessions = Vec::from_iter(openings.iter().map(|opening| opening.session));
        store::nodes::open_sessions(&mut *database.connection().await?, &sessions, openings[0].node).await?;
        Ok(vec![(); openings.len()])
    })
}

fn add_queues<'a>(database: &'a Database, wanted: &'a [NewQueue]) -> BoxFuture<'a, Result<Vec<bool>>> {
    Box::pin(async move {
        let mut work = database.begin_unlocked().await?;
        let sessions = Vec::from_iter(wanted.iter().map(|new| new.session));
        let open = store::nodes::pin_sessions(&mut work.db, &sessions).await?;
        let (mut queues, mut subscriptions) = (Vec::new(), Vec::new());
        for new in wanted.iter().filter(|new| open.contains(&new.session)) {
            queues.push((new.queue.as_str(), new.session));
            subscriptions.extend(&new.subscription);
        }
        store::nodes::add_temporary_queues(&mut work.db, &queues).await?;
        store::topology::subscribe(&mut work.db, &subscriptions).await?;
        work.commit().await?;
        Ok(sessions.iter().map(|session| open.contains(session)).collect())
    })
}

fn end<'a>(database: &'a Database, endings: &'a [Ending]) -> BoxFuture<'a, Result<Vec<()>>> {
    Box::pin(async move {
        let (mut sessions, mut queues, mut requests) = (Vec::new(), Vec::new(), BTreeMap::new());
        for ending in endings {
            match ending {
                Ending::Session { id, may_have_request } => {
                    sessions.push(*id);
                    let key = MessageId(*id);
                    requests.extend(may_have_request.then(|| (key, Withdrawal::new(key, false))));
                }
                Ending::Queue(queue) => queues.push(queue.as_str().to_owned()),
            }
        }
        let mut work = database.begin_unlocked().await?;
        if !sessions.is_empty() {
            queues.extend(store::nodes::close_sessions(&mut work.db, &sessions).await?);
            release(&mut work, &sessions, &queues.iter().map(String::as_str).collect()).await?;
            withdraw(&mut work, &requests).await?;
        }
        drop_queues(&mut work, &Vec::from_iter(queues.iter().map(String::as_str))).await?;
        work.commit().await.map(|()| vec![(); endings.len()])
    })
}

/// Ends the sessions' leases, except in the queues that are about to be `dropped`.
async fn release(work: &mut UnitOfWork<'_>, sessions: &[Uuid], dropped: &HashSet<&str>) -> Result<()> {
    let sources = store::leases::release(&mut work.db, sessions).await?;
    let mut released = Vec::new();
    for (session, lease) in store::messages::held_by(&mut work.db, sessions).await? {
        // No message is to blame for a source's outage.
        let verdict = if sources.contains(&session) { Verdict::Undelivered } else { Verdict::Release };
        if !dropped.contains(lease.0.as_str()) {
            released.push(settlement_of(lease, verdict));
        }
    }
    settle(work, &Vec::from_iter(&released)).await.map(drop)
}

/// They are temporary, so they are all counted under one name.
async fn drop_queues(work: &mut UnitOfWork<'_>, queues: &[&str]) -> Result<()> {
    let Some(first) = queues.first().map(|name| QueueName::from_stored(name)) else { return Ok(()) };
    store::nodes::remove_temporary_queues(&mut work.db, queues).await?;
    let (waiting, leased) = store::messages::remove_all(&mut work.db, queues).await?;
    work.outbox.deltas.moved(&first, MessageState::Waiting, MessageState::Removed, waiting);
    work.outbox.deltas.moved(&first, MessageState::Leased, MessageState::Removed, leased);
    work.outbox.deltas.discarded(waiting + leased);
    store::topology::unsubscribe(&mut work.db, queues).await
}
