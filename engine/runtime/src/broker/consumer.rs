//! A consumer that stays connected. It waits in the line of those with its queue and selector, and the first of them
//! starts the line's dispatcher.

use std::sync::Arc;

use baton_core::{ErrorKind, Party, QueueName, Received, Result};
use baton_model::selector::Selector;
use uuid::Uuid;

use super::{Broker, dispatch::Dispatcher};
use crate::node::Place;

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
    /// has been given, if anything.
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
