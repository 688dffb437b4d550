//! What belongs to one client's connection: its id, leases, temporary queues, non-durable subscriptions and the request
//! that it waits on.
//!
//! They end with the session. If its node dies, another node ends it.

use std::{sync::Arc, time::Duration};

use baton_core::{Caller, Error, ErrorKind, KeyId, MessageState, QueueName, Result, Verdict};
use baton_decide::{Post, Posted};
use baton_interpreter::Withdrawal;
use baton_model::{CallMark, Destination, MessageId, Outgoing, excerpt, selector::Selector};
use baton_store as store;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Broker,
    consumer::{Consumer, ended_elsewhere},
    manage::check_topic,
};
use crate::{
    node::{SILENCE, UnitOfWork, is_under_way},
    queues::{settle, settlement_of, withdraw},
};

/// The least time for which a client waits for its id, while its previous connection may be ending.
const HANDOVER: Duration = Duration::from_secs(1);

/// Dropping it ends the session, shortly afterwards.
pub struct Session {
    id: Uuid,
    broker: Arc<Broker>,
    /// It may have sent a request, which has had no reply.
    has_request: bool,
    ended: bool,
}

impl Broker {
    pub async fn open_session(self: &Arc<Self>) -> Result<Session> {
        // Made first, so that the row is removed even if this call is cancelled.
        let session = Session { id: Uuid::now_v7(), broker: self.clone(), has_request: false, ended: false };
        store::nodes::open_session(&mut *self.database.connection().await?, session.id, self.node_id).await?;
        Ok(session)
    }
}

impl Session {
    pub(crate) fn id(&self) -> Uuid {
        self.id
    }

    /// Takes a client id, which no other session on any node may have.
    ///
    /// A client that comes back must not be turned away by its own past, so this waits until the holder's node has
    /// shown that it lives, or has been taken over. A limited token cannot take the id of anyone else's client.
    pub async fn identify(&self, client_id: &str, caller: &Caller) -> Result<()> {
        let key = KeyId::client(client_id, caller.name().filter(|_| caller.names.is_limited()));
        let (began, mut first_seen) = (Instant::now(), None);
        loop {
            let mut db = self.broker.database.connection().await?;
            if store::client_ids::claim(&mut db, key, self.id).await? {
                return Ok(());
            }
            let seen = store::client_ids::holder_seen_at(&mut db, key).await?;
            drop(db);
            first_seen = first_seen.or(seen);
            let patience = if seen > first_seen { HANDOVER } else { 2 * SILENCE };
            if began.elapsed() >= patience || !self.broker.shutdown.pause(HANDOVER / 10).await {
                return Err(ErrorKind::Conflict.because(format!(
                    "the client-id {:?} is in use by another connection; close that one, or choose another id. \
                     To share a durable subscription, connect without a client-id",
                    excerpt(client_id)
                )));
            }
        }
    }

    /// What it receives stays leased until it is settled or the session ends.
    pub fn consume(&self, queue: &QueueName, selector: Option<&Selector>) -> Consumer {
        Consumer::new(&self.broker, self.id, queue, selector)
    }

    /// Anyone who is told its destination can send to it.
    pub async fn create_queue(&self) -> Result<QueueName> {
        let mut work = self.broker.database.begin_unlocked().await?;
        let queue = self.add_queue(&mut work).await?;
        work.commit().await.map(|()| queue)
    }

    /// A temporary queue that gets what is published to `topic` from now on. A topic's name may have wildcards.
    pub async fn subscribe(&self, topic: &Destination, selector: Option<&Selector>) -> Result<QueueName> {
        check_topic(topic)?;
        let mut work = self.broker.database.begin_unlocked().await?;
        let queue = self.add_queue(&mut work).await?;
        let selector = selector.map(Selector::text);
        store::topology::subscribe(&mut work.db, queue.as_str(), &topic.to_string(), selector).await?;
        work.commit().await.map(|()| queue)
    }

    /// Discards one of this session's temporary queues, with its subscription and its messages.
    pub async fn delete_queue(&self, queue: &QueueName) -> Result<()> {
        let mut work = self.broker.database.begin_unlocked().await?;
        drop_queues(&mut work, Vec::from_iter(queue.is_temporary().then(|| queue.as_str()))).await?;
        work.commit().await
    }

    /// Sends a request. Unless it is [`Self::answered`], the end of the session withdraws it wherever nobody has taken it.
    pub async fn send_request(mut self, to: Destination, message: Outgoing) -> Result<(Self, Posted)> {
        self.has_request = true;
        let call = Some(CallMark { key: MessageId(self.id), depth: 0 });
        let post = Post { sends: vec![(to, message)], call, ..Post::default() };
        let send = Box::pin(async move { self.broker.post(post).await.map(|posted| (self, posted)) });
        // A request with an idempotency key is recorded by its own task, which is never cancelled.
        if is_under_way() {
            return send.await;
        }
        // If this call is cancelled, the session must not end before there is a request to withdraw.
        tokio::spawn(send).await.unwrap_or_else(|_| Err(Error::in_doubt("the node stopped before it could answer")))
    }

    /// A topic's other subscribers keep their copies of the request.
    pub fn answered(&mut self) {
        self.has_request = false;
    }

    /// When this returns `Ok`, the session's leased messages are ready for others.
    pub async fn close(mut self) -> Result<()> {
        self.broker.end_session(self.id, self.has_request).await?;
        self.ended = true;
        Ok(())
    }

    async fn add_queue(&self, work: &mut UnitOfWork<'_>) -> Result<QueueName> {
        store::nodes::pin_sessions(&mut work.db, &[self.id]).await?.pop().ok_or_else(ended_elsewhere)?;
        let queue = QueueName::temporary(&Uuid::new_v4().to_string());
        store::nodes::add_temporary_queue(&mut work.db, queue.as_str(), self.id).await?;
        Ok(queue)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Ok(executor) = tokio::runtime::Handle::try_current() else { return };
        if !self.ended {
            let (broker, id, has_request) = (self.broker.clone(), self.id, self.has_request);
            executor.spawn(async move {
                while broker.end_session(id, has_request).await.is_err()
                    && broker.shutdown.pause(Duration::from_millis(500)).await
                {}
            });
        }
    }
}

impl Broker {
    pub(crate) async fn end_session(&self, session: Uuid, may_have_request: bool) -> Result<()> {
        let mut work = self.database.begin_unlocked().await?;
        let queues = store::nodes::close_session(&mut work.db, session).await?;
        // No message is to blame for a source's outage.
        let was_source = store::leases::release(&mut work.db, session).await?;
        let verdict = if was_source { Verdict::Undelivered } else { Verdict::Release };
        let leases = store::messages::held_by(&mut work.db, session).await?;
        let released: Vec<_> = leases.into_iter().map(|lease| settlement_of(lease, verdict)).collect();
        settle(&mut work, &Vec::from_iter(&released)).await?;
        if may_have_request {
            let key = MessageId(session);
            withdraw(&mut work, &[(key, Withdrawal::new(key, false))].into()).await?;
        }
        drop_queues(&mut work, queues.iter().map(String::as_str).collect()).await?;
        work.commit().await
    }
}

async fn drop_queues(work: &mut UnitOfWork<'_>, queues: Vec<&str>) -> Result<()> {
    if queues.is_empty() {
        return Ok(());
    }
    store::nodes::remove_temporary_queues(&mut work.db, &queues).await?;
    for name in &queues {
        let queue = QueueName::from_stored(name);
        let (waiting, leased) = store::messages::remove_all(&mut work.db, &queue).await?;
        work.outbox.deltas.moved(&queue, MessageState::Waiting, MessageState::Removed, waiting);
        work.outbox.deltas.moved(&queue, MessageState::Leased, MessageState::Removed, leased);
        work.outbox.deltas.discarded(waiting + leased);
    }
    store::topology::unsubscribe(&mut work.db, &queues).await.map(drop)
}
