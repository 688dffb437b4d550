//! Starting and ending a client's consumers, with what must hold of them across nodes: who is exclusive, which durable
//! subscriptions are in use, and when a shared one has lost its last consumer.

use std::sync::{Arc, atomic::Ordering};

use baton_core::{Error, ErrorKind, Expected, KeyId, QueueName, Result, Subscription, SubscriptionRow};
use baton_model::{Destination, selector::Selector};
use baton_store::{self as store, consumers::NewConsumer};
use uuid::Uuid;

use super::{
    Broker, Session,
    belongings::Ending,
    consumer::{Consumer, Taking},
    manage::check_topic,
};
use crate::{
    node::{ConsumerId, UnitOfWork},
    queues::ended_elsewhere,
};

/// What a consumer has in the database, until it is given to [`Session::dismiss`] or its session ends.
pub struct Enrolment {
    consumer: Arc<ConsumerId>,
    exclusive: bool,
}

/// How a consumer uses a durable subscription.
#[derive(Clone, Copy)]
pub struct DurableUse {
    /// It must be the only one.
    pub alone: bool,
    pub on_change: OnChange,
}

/// What becomes of a durable subscription that has another topic or selector than a consumer asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnChange {
    /// It changes, and keeps its messages.
    Amend,
    Refuse,
    /// As in JMS, it starts again empty, unless it has a consumer.
    Replace,
}

impl Session {
    /// For a consumer of a queue.
    pub async fn enrol(&self, queue: &QueueName, exclusive: bool) -> Result<Enrolment> {
        let enrolment = self.enrolment(exclusive);
        if exclusive {
            let work = self.begin_pinned().await?;
            enrolment.store(work, queue, false, None).await?;
        }
        Ok(enrolment)
    }

    /// For a consumer of a durable subscription, which is made if it is new.
    pub async fn enrol_durably(&self, wanted: &Subscription, usage: DurableUse, exclusive: bool) -> Result<Enrolment> {
        let (enrolment, queue) = (self.enrolment(exclusive), &wanted.queue);
        let mut work = self.begin_pinned().await?;
        store::locks::lock(&mut work.db, &[KeyId::consumers(queue.as_str())]).await?;
        let others = store::consumers::is_alone(&mut work.db, queue).await?;
        if others.is_some_and(|other_is_alone| other_is_alone || usage.alone) {
            return Err(in_use(queue, "close that one first, or use a shared subscription"));
        }
        enrolment.store(work, queue, usage.alone, None).await?;
        if let Err(error) = self.broker.provide(wanted, usage.on_change, others.is_some()).await {
            self.dismiss(enrolment).await?;
            return Err(error);
        }
        Ok(enrolment)
    }

    /// For a consumer of the shared subscription `key`, which lasts while it has one. Also gives its queue.
    pub async fn enrol_sharing(
        &self,
        key: KeyId,
        (topic, selector): (&Destination, Option<&Selector>),
        exclusive: bool,
    ) -> Result<(Enrolment, QueueName)> {
        check_topic(topic)?;
        let (enrolment, selector) = (self.enrolment(exclusive), selector.map(Selector::text));
        let mut work = self.begin_pinned().await?;
        store::locks::lock(&mut work.db, &[key]).await?;
        let queue = match store::consumers::shared_queue(&mut work.db, key).await? {
            Some(queue) => {
                let found = store::topology::lock_subscription(&mut work.db, queue.as_str()).await?;
                if found.is_none_or(|row| row.topic != topic.to_string() || row.selector.as_deref() != selector) {
                    let cause = "the shared subscription has a consumer with another topic or selector; use the same";
                    return Err(ErrorKind::Conflict.because(cause));
                }
                queue
            }
            None => {
                let queue = QueueName::temporary(&Uuid::new_v4().to_string());
                // It is no session's, so none takes it along.
                store::nodes::add_temporary_queues(&mut work.db, &[(queue.as_str(), key.0)]).await?;
                let (topic, selector) = (topic.to_string(), selector.map(String::from));
                let row = SubscriptionRow { queue: queue.to_string(), topic, selector };
                store::topology::subscribe(&mut work.db, &[&row]).await?;
                queue
            }
        };
        enrolment.store(work, &queue, false, Some(key)).await?;
        Ok((enrolment, queue))
    }

    /// As [`Self::consume`].
    pub fn consume_as(&self, enrolment: &Enrolment, taking: Taking<'_>) -> Consumer {
        Consumer::new(&self.broker, enrolment.consumer.clone(), taking, enrolment.exclusive)
    }

    /// Passes its queue and its groups on to others. So give back its messages first, or later ones would overtake them.
    pub async fn dismiss(&self, Enrolment { consumer, .. }: Enrolment) -> Result<()> {
        if !consumer.is_stored.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.broker.belongings.endings.submit(Ending::Consumer { session: self.id, id: consumer.id }).await
    }

    fn enrolment(&self, exclusive: bool) -> Enrolment {
        Enrolment { consumer: ConsumerId::new(self.id), exclusive }
    }

    async fn begin_pinned(&self) -> Result<UnitOfWork<'_>> {
        let mut work = self.broker.database.begin_unlocked().await?;
        let open = store::nodes::pin_sessions(&mut work.db, &[self.id]).await?;
        if open.is_empty() { Err(ended_elsewhere()) } else { Ok(work) }
    }
}

impl Enrolment {
    pub fn is_exclusive(&self) -> bool {
        self.exclusive
    }

    async fn store(
        &self,
        mut work: UnitOfWork<'_>,
        queue: &QueueName,
        alone: bool,
        shared_as: Option<KeyId>,
    ) -> Result<()> {
        let ConsumerId { id, session, is_stored } = &*self.consumer;
        let new = NewConsumer { id: *id, session: *session, queue, exclusive: self.exclusive, alone, shared_as };
        is_stored.store(true, Ordering::Relaxed);
        store::consumers::add(&mut work.db, &new).await?;
        work.commit().await
    }
}

impl Broker {
    /// Sees to it that the durable subscription is as wanted.
    async fn provide(&self, wanted: &Subscription, on_change: OnChange, has_consumers: bool) -> Result<()> {
        match self.subscription(&wanted.queue).await? {
            Some(found) if found.etag() == wanted.etag() => return Ok(()),
            Some(_) if on_change == OnChange::Replace && !has_consumers => {
                self.unsubscribe(&wanted.queue, None, &Expected::Anything).await?;
            }
            Some(other) if on_change != OnChange::Amend => {
                return Err(ErrorKind::Conflict.because(format!(
                    "the shared subscription `{}` to {} has another topic or selector; use the same, or unsubscribe it first",
                    other.queue, other.topic
                )));
            }
            _ => {}
        }
        self.subscribe(wanted, &Expected::Anything).await.map(drop)
    }

    /// Ends a durable subscription and deletes its messages, unless a client on any node is consuming from it.
    pub async fn unsubscribe_unused(&self, queue: &QueueName) -> Result<()> {
        let mut work = self.database.begin_unlocked().await?;
        store::locks::lock(&mut work.db, &[KeyId::consumers(queue.as_str())]).await?;
        if store::consumers::is_alone(&mut work.db, queue).await?.is_some() {
            return Err(in_use(queue, "close it before you unsubscribe"));
        }
        super::manage::unsubscribe(work, queue, None, &Expected::Anything).await
    }
}

fn in_use(queue: &QueueName, way_out: &str) -> Error {
    ErrorKind::Conflict.because(format!("the durable subscription `{queue}` has a consumer; {way_out}"))
}
