//! What belongs to one client's connection: its id, leases, temporary queues, non-durable subscriptions and the request
//! that it waits on.
//!
//! They end with the session. If its node dies, another node ends it.

use std::{sync::Arc, time::Duration};

use baton_core::{Caller, Error, ErrorKind, KeyId, QueueName, Result, SubscriptionRow};
use baton_decide::{Post, Posted};
use baton_model::{CallMark, Destination, MessageId, Outgoing, excerpt, selector::Selector};
use baton_store as store;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Broker,
    belongings::{Ending, Opening, Temporary},
    consumer::{Consumer, Taking},
    manage::check_topic,
};
use crate::node::{ConsumerId, Grouping, SILENCE, is_under_way};

/// The least time for which a client waits for its id, while its previous connection may be ending.
const HANDOVER: Duration = Duration::from_secs(1);

/// Dropping it ends the session, shortly afterwards.
pub struct Session {
    pub(super) id: Uuid,
    pub(super) broker: Arc<Broker>,
    /// It may have sent a request, which has had no reply.
    has_request: bool,
    ended: bool,
}

impl Broker {
    pub async fn open_session(self: &Arc<Self>) -> Result<Session> {
        let session = Session { id: Uuid::now_v7(), broker: self.clone(), has_request: false, ended: false };
        let opening = Opening { session: session.id, node: self.node_id };
        // If this call is cancelled, the session must not end before there is a row to remove.
        let open =
            tokio::spawn(async move { session.broker.belongings.openings.submit(opening).await.map(|()| session) });
        open.await.unwrap_or_else(|_| Err(ErrorKind::Unavailable.because("this node is stopping")))
    }

    /// Of a node that has stopped, or as many of them as it can.
    pub(crate) async fn end_sessions(&self, sessions: &[Uuid]) -> Result<()> {
        let endings = Vec::from_iter(sessions.iter().map(|id| Ending::Session { id: *id, may_have_request: true }));
        self.belongings.endings.run_now(&self.database, &endings).await.into_iter().collect()
    }

    async fn end_session(&self, id: Uuid, may_have_request: bool) -> Result<()> {
        self.belongings.endings.submit(Ending::Session { id, may_have_request }).await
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
        let taking = Taking { queue, selector, groups: Grouping::Loose };
        Consumer::new(&self.broker, ConsumerId::new(self.id), taking, false)
    }

    /// Anyone who is told its destination can send to it.
    pub async fn create_queue(&self) -> Result<QueueName> {
        self.add_queue(None, None).await
    }

    /// A temporary queue that gets what is published to `topic` from now on. A topic's name may have wildcards.
    pub async fn subscribe(&self, topic: &Destination, selector: Option<&Selector>) -> Result<QueueName> {
        check_topic(topic)?;
        self.add_queue(Some(topic), selector).await
    }

    /// Discards one of this session's temporary queues, with its subscription and its messages.
    pub async fn delete_queue(&self, queue: &QueueName) -> Result<()> {
        if queue.is_temporary() {
            self.broker.belongings.endings.submit(Ending::Queue(queue.clone())).await
        } else {
            Ok(())
        }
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

    async fn add_queue(&self, topic: Option<&Destination>, selector: Option<&Selector>) -> Result<QueueName> {
        let queue = QueueName::temporary(&Uuid::new_v4().to_string());
        let selector = selector.map(|selector| selector.text().to_owned());
        let subscription =
            topic.map(|topic| SubscriptionRow { queue: queue.to_string(), topic: topic.to_string(), selector });
        let new = Temporary { session: self.id, queue: Some(queue.clone()), subscription, name: None };
        self.broker.belongings.temporaries.submit(new).await?.map(|()| queue)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.broker.temporary_names.forget_session(self.id, &self.broker.wakeups);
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
