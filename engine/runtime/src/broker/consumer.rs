//! A consumer that stays connected. It waits in the line of those with its queue and selector, and the first of them
//! starts the line's dispatcher.

use std::{collections::VecDeque, sync::Arc};

use baton_connector::memory::Share;
use baton_core::{ErrorKind, Party, QueueName, Received, Result};
use baton_model::selector::Selector;
use baton_store as store;

use super::{Broker, DELIVERY_COPIES, PAUSE_AFTER_FAILURE, dispatch::Dispatcher};
use crate::node::{ConsumerId, Grouping, LineKey, Place, WAITING_BYTES};

/// Which of a queue's messages a consumer takes.
#[derive(Clone, Copy)]
pub struct Taking<'a> {
    pub queue: &'a QueueName,
    pub selector: Option<&'a Selector>,
    pub groups: Grouping,
}

pub struct Consumer {
    broker: Arc<Broker>,
    place: Place,
}

impl Consumer {
    /// One that is `exclusive` gets all the messages while it is the queue's oldest such consumer, and none before.
    pub(super) fn new(broker: &Arc<Broker>, id: Arc<ConsumerId>, taking: Taking<'_>, exclusive: bool) -> Self {
        let Taking { queue, selector, groups } = taking;
        let text = selector.map(|selector| selector.text().to_owned());
        let key = LineKey { queue: queue.clone(), selector: text, groups, exclusive: exclusive.then_some(id.id) };
        let (place, is_new) = broker.wakeups.lines.join(key, id);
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
    /// So such a consumer must end with [`Self::withdraw`].
    pub fn reading_ahead(self) -> Self {
        self.place.read_ahead();
        self
    }

    /// Waits for up to `max` messages, through any outage of the database. When `stop` resolves, it gives what it
    /// has been given, if anything. Their bodies may be unread.
    ///
    /// A call that fails or is dropped may leave messages leased that the caller never saw, so end the session then.
    pub async fn receive(&mut self, max: usize, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        self.take(max, true, stop).await
    }

    /// As [`Self::receive`], but it gives nothing if the queue has nothing for it now.
    pub async fn receive_now(&mut self, max: usize, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        self.take(max, false, stop).await
    }

    async fn take(&mut self, max: usize, waits: bool, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        let (place, max) = (&self.place, max.max(1));
        place.ask(max);
        let search = (!waits).then(|| place.ask_for_search());
        let arrival = async {
            loop {
                match place.collect(max) {
                    Ok(some) if !some.is_empty() => return Some(Ok(some)),
                    Ok(_) if search.is_some_and(|search| place.has_been_searched(search)) => return None,
                    Ok(_) => place.changed().await,
                    failed => return Some(failed),
                }
            }
        };
        let node_stops = tokio::select! {
            biased;
            outcome = arrival => match outcome {
                Some(outcome) => return outcome,
                None => false,
            },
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

    /// Asks for nothing more until its next call. Gives the messages that are leased to it, and that it has not received.
    pub async fn withdraw(&mut self) -> Vec<Received> {
        self.place.withdraw().await;
        self.place.collect(usize::MAX).unwrap_or_default()
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.broker.wakeups.lines.leave(&self.place);
    }
}
