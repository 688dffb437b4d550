//! Opening and ending sessions, their temporary destinations and their consumers, for many clients in one transaction.

use std::collections::{BTreeMap, HashSet};

use baton_core::{ErrorKind, KeyId, MessageState, QueueName, Result, Signal, SubscriptionRow, Verdict};
use baton_interpreter::Withdrawal;
use baton_model::{Destination, MessageId};
use baton_store::{self as store, consumers::FormerConsumer, temporary_names::NewName};
use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::batcher::Batcher;
use crate::{
    node::{Database, UnitOfWork},
    queues::{ended_elsewhere, settle, settlement_of, withdraw},
};

const LARGEST_BATCH: usize = 256;

pub(super) struct Opening {
    pub session: Uuid,
    pub node: Uuid,
}

pub(super) struct Temporary {
    pub session: Uuid,
    /// A temporary topic has none.
    pub queue: Option<QueueName>,
    pub subscription: Option<SubscriptionRow>,
    /// The name that its client chose, and that of the client's token.
    pub name: Option<(Destination, Option<String>)>,
}

pub(super) enum Ending {
    Session { id: Uuid, may_have_request: bool },
    Queue(QueueName),
    Named { session: Uuid, destination: Destination },
    Consumer { session: Uuid, id: Uuid },
}

pub struct Belongings {
    pub(super) openings: Batcher<Database, Opening, ()>,
    pub(super) temporaries: Batcher<Database, Temporary, Result<()>>,
    pub(super) endings: Batcher<Database, Ending, ()>,
}

impl Default for Belongings {
    fn default() -> Self {
        Self {
            openings: Batcher::new(LARGEST_BATCH, open),
            temporaries: Batcher::new(LARGEST_BATCH, add_temporaries),
            endings: Batcher::new(LARGEST_BATCH, end),
        }
    }
}

impl Belongings {
    /// An ending may wait for locks, or have a long queue to delete, so another can pass it.
    pub(super) async fn serve(&self, database: &Database) {
        let Self { openings, temporaries, endings } = self;
        tokio::join!(
            openings.serve(database),
            temporaries.serve(database),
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

fn add_temporaries<'a>(database: &'a Database, wanted: &'a [Temporary]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
    Box::pin(async move {
        let mut work = database.begin_unlocked().await?;
        let sessions = Vec::from_iter(wanted.iter().map(|new| new.session));
        let open = store::nodes::pin_sessions(&mut work.db, &sessions).await?;
        let names = Vec::from_iter(wanted.iter().filter(|new| open.contains(&new.session)).filter_map(|new| {
            let (destination, creator) = new.name.as_ref()?;
            Some(NewName { destination: destination.to_string(), session: new.session, creator: creator.as_deref() })
        }));
        let granted = store::temporary_names::add(&mut work.db, &names).await?;
        let (mut queues, mut subscriptions, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for new in wanted {
            answers.push(match &new.name {
                _ if !open.contains(&new.session) => Err(ended_elsewhere()),
                Some((name, _)) if !granted.contains(&(name.to_string(), new.session)) => {
                    Err(ErrorKind::Conflict.because(format!("another connection has {name}; choose another name")))
                }
                _ => {
                    queues.extend(new.queue.iter().map(|queue| (queue.as_str(), new.session)));
                    subscriptions.extend(&new.subscription);
                    Ok(())
                }
            });
        }
        store::nodes::add_temporary_queues(&mut work.db, &queues).await?;
        store::topology::subscribe(&mut work.db, &subscriptions).await?;
        work.commit().await.map(|()| answers)
    })
}

fn end<'a>(database: &'a Database, endings: &'a [Ending]) -> BoxFuture<'a, Result<Vec<()>>> {
    Box::pin(async move {
        let (mut sessions, mut queues, mut requests) = (Vec::new(), Vec::new(), BTreeMap::new());
        let (mut names, mut consumers) = (Vec::new(), Vec::new());
        for ending in endings {
            match ending {
                Ending::Session { id, may_have_request } => {
                    sessions.push(*id);
                    let key = MessageId(*id);
                    requests.extend(may_have_request.then(|| (key, Withdrawal::new(key, false))));
                }
                Ending::Queue(queue) => queues.push(queue.as_str().to_owned()),
                Ending::Named { session, destination } => names.push((destination.to_string(), *session)),
                Ending::Consumer { session, id } => consumers.push((*session, *id)),
            }
        }
        let (mut work, mut former) = (database.begin_unlocked().await?, Vec::new());
        if !sessions.is_empty() {
            former = store::consumers::remove_of(&mut work.db, &sessions).await?;
            queues.extend(store::nodes::close_sessions(&mut work.db, &sessions).await?);
        }
        if !consumers.is_empty() {
            former.extend(store::consumers::remove(&mut work.db, &consumers).await?);
        }
        queues.extend(abandoned_queues(&mut work, &former).await?);
        let removed = store::temporary_names::remove(&mut work.db, &names).await?;
        queues.extend(removed.iter().filter_map(|name| Some(QueueName::of(&name.parse().ok()?)?.to_string())));
        if !sessions.is_empty() {
            release(&mut work, &sessions, &queues.iter().map(String::as_str).collect()).await?;
            withdraw(&mut work, &requests).await?;
        }
        drop_queues(&mut work, &Vec::from_iter(queues.iter().map(String::as_str))).await?;
        store::consumers::announce_leaving(&mut work.db, &former).await?;
        work.outbox.signals.extend(former.iter().map(|one| Signal::Queue(QueueName::from_stored(&one.queue))));
        work.commit().await.map(|()| vec![(); endings.len()])
    })
}

/// Those of the shared subscriptions that have lost their last consumer.
async fn abandoned_queues(work: &mut UnitOfWork<'_>, former: &[FormerConsumer]) -> Result<Vec<String>> {
    let shared = BTreeMap::from_iter(former.iter().filter_map(|one| Some((KeyId(one.shared_as?), &one.queue))));
    let mut abandoned = Vec::new();
    for (key, queue) in shared {
        store::locks::lock(&mut work.db, &[key]).await?;
        if store::consumers::shared_queue(&mut work.db, key).await?.is_none() {
            abandoned.push(queue.clone());
        }
    }
    Ok(abandoned)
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
