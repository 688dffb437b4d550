//! A consumer that stays connected. It waits in the line of those with its queue and selector, and the first of them
//! starts the line's dispatcher.

use std::{collections::VecDeque, sync::Arc};

use baton_connector::memory::Share;
use baton_core::{ErrorKind, Party, QueueName, Received, Result};
use baton_model::selector::Selector;
use baton_store as store;
use uuid::Uuid;

use super::{Broker, DELIVERY_COPIES, PAUSE_AFTER_FAILURE, dispatch::Dispatcher};
use crate::node::{Place, WAITING_BYTES};

pub struct Consumer {
    broker: Arc<Broker>,
    place: Place,
}

impl Consumer {
    pub(super) fn new(broker: &Arc<Broker>, session: Uuid, queue: &QueueName, selector: Option<&Selector>) -> Self {
        let key = (queue.clone(), selector.map(|selector| selector.text().to_owned()));
        let (place, is_new) = broker.wakeups.lines.join(key, session);
        if is_new {
            let (broker, line, selector) = (broker.clone(), place.line.clone(), selector.cloned());
            tokio::spawn(async move {
                let Broker { database, dispatchers: shared, skips, shutdown, .. } = &*broker;
                Dispatcher { database, shared, skips, shutdown, line, selector }.run().await;
            });
        }
        Self { broker: broker.clone(), place }
    }

    /// Says who it is on the map.
    pub(crate) fn shown_as(self, party: Party) -> Self {
        self.place.show_as(party);
        self
    }

    /// If [`Self::receive`] gives fewer messages than it was asked for, the rest may be leased before the next call.
    /// So such a consumer must be [closed](Self::close).
    pub fn reading_ahead(self) -> Self {
        self.place.read_ahead();
        self
    }

    /// Waits for up to `max` messages, through any outage of the database. When `stop` resolves, it gives what it
    /// has been given, if anything. Their bodies may be unread.
    ///
    /// A call that fails or is dropped may leave messages leased that the caller never saw, so end the session then.
    pub async fn receive(&mut self, max: usize, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        let (place, max) = (&self.place, max.max(1));
        place.ask(max);
        let arrival = async {
            loop {
                match place.collect(max) {
                    Ok(none) if none.is_empty() => place.changed().await,
                    outcome => return outcome,
                }
            }
        };
        let node_stops = tokio::select! {
            biased;
            outcome = arrival => return outcome,
            () = stop => false,
            () = self.broker.shutdown.draining() => true,
        };
        place.withdraw().await;
        match place.collect(max) {
            Ok(none) if none.is_empty() && node_stops => {
                Err(ErrorKind::Unavailable.because("this node is stopping; connect again"))
            }
            outcome => outcome,
        }
    }

    /// If the first message's body is unread, reads it and a few more, and drops those that have left the queue. Others
    /// wait for the share, so call this only once the client has room. It is safe to cancel.
    pub async fn read_next_bodies(&self, batch: &mut VecDeque<Received>) -> Result<Option<Share>> {
        let Some(first) = batch.front().map(|first| first.unread).filter(|unread| *unread > 0) else { return Ok(None) };
        let pool = &self.broker.turns.budget.deliveries;
        let share = if first > WAITING_BYTES { Some(pool.take(DELIVERY_COPIES * first).await) } else { None };
        let mut bytes = 0;
        let fitting = batch.iter().take_while(|message| {
            bytes += message.unread;
            bytes <= WAITING_BYTES
        });
        let count = fitting.count().max(1);
        self.read_bodies(&mut batch.make_contiguous()[..count]).await?;
        for index in (0..count).rev() {
            if batch[index].unread > 0 {
                batch.remove(index);
            }
        }
        Ok(share)
    }

    /// Through any outage of the database. A message that has left the queue stays unread.
    pub(crate) async fn read_bodies(&self, messages: &mut [Received]) -> Result<()> {
        while messages.iter().any(|message| message.unread > 0) {
            let read = async {
                let mut db = self.broker.database.connection().await?;
                store::deliveries::read_bodies(&mut db, self.place.line.queue(), messages).await
            };
            match Box::pin(read).await {
                Err(error) if error.is_transient() && self.broker.shutdown.pause(PAUSE_AFTER_FAILURE).await => {}
                outcome => return outcome,
            }
        }
        Ok(())
    }

    /// Gives the messages that are leased to it, and that it has not received.
    pub async fn close(self) -> Vec<Received> {
        self.place.withdraw().await;
        self.place.collect(usize::MAX).unwrap_or_default()
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.broker.wakeups.lines.leave(&self.place);
    }
}
