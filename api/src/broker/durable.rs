//! Durable subscriptions as clients name them. Each is read as a queue, whose name has the client id where there is one.

use baton_model::{Destination, selector::Selector};
use baton_runtime::{
    access::Right,
    broker::{DurableUse, OnChange, QueueName},
};

use super::{
    connection::Connection,
    error::{Error, Result},
};

/// The name of a subscription that collects a topic's messages while its consumers are away.
#[derive(Clone)]
pub enum Durable {
    /// It belongs to the connection's client id, and keeps its messages when it changes. Without an id, it is shared.
    OfClient(String),
    /// Several connections may read it at once, and none may change it.
    Shared(String),
    /// It belongs to the connection's client id, and has one consumer at a time. As with the next two, a change
    /// replaces it.
    Unshared(String),
    /// Several consumers may read it at once. It belongs to the connection's client id, if there is one.
    SharedByClient(String),
    /// Likewise, whatever the client id.
    Global(String),
}

impl Connection {
    /// Its topic and its selector, as stored.
    pub async fn durable(&self, durable: &Durable) -> Result<Option<(Destination, Option<Selector>)>> {
        let found = Box::pin(self.runtime.broker.subscription(&self.durable_queue(durable)?)).await?;
        Ok(found.map(|subscription| (subscription.topic, subscription.selector)))
    }

    /// With its messages. It must have no consumer.
    pub async fn delete_durable(&mut self, durable: &Durable) -> Result<()> {
        let queue = self.durable_queue(durable)?;
        Box::pin(self.runtime.broker.unsubscribe_unused(&queue)).await.map_err(Error::about_name)?;
        self.forget_queue(&queue);
        Ok(())
    }

    pub(super) fn durable_queue(&self, durable: &Durable) -> Result<QueueName> {
        use Durable::{Global, OfClient, Shared, SharedByClient, Unshared};
        let queue = match (durable, &self.client_id) {
            (OfClient(name) | Unshared(name) | SharedByClient(name), Some(client)) => {
                QueueName::named(&format!("{client}:{name}"))?
            }
            (Unshared(name), None) => return Err(Error::expected("a client id for the durable subscription", name)),
            (OfClient(name) | Shared(name) | SharedByClient(name) | Global(name), _) => QueueName::named(name)?,
        };
        self.caller.may(Right::Send)?;
        self.caller.may_reach(&queue.destination())?;
        Ok(queue)
    }

    pub(super) fn durable_use(&self, durable: &Durable) -> DurableUse {
        let on_change = match durable {
            Durable::OfClient(_) if self.client_id.is_some() => OnChange::Amend,
            Durable::OfClient(_) | Durable::Shared(_) => OnChange::Refuse,
            Durable::Unshared(_) | Durable::SharedByClient(_) | Durable::Global(_) => OnChange::Replace,
        };
        DurableUse { alone: matches!(durable, Durable::Unshared(_)), on_change }
    }
}
