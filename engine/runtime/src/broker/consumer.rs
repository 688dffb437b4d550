//! Consumers that stay connected, and the sharing of a queue's messages among them.
//!
//! A node's consumers of one queue and selector form a group. Its dispatcher takes for all of them in one
//! transaction and hands the messages out in turn, so that each gets its share and many cost no more than one.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use baton_core::{Error, ErrorKind, Party, QueueName, Received, Result, Signal, locked};
use baton_model::{Timestamp, selector::Selector};
use baton_store as store;
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot};
use uuid::Uuid;

use super::{
    Broker,
    receive::{Found, Search, find, lease},
};
use crate::node::{UnitOfWork, deadline};

/// The most messages in one transaction.
const LARGEST_BATCH: usize = 512;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

type GroupKey = (QueueName, Option<String>);

#[derive(Default)]
pub struct ConsumerGroups(Mutex<HashMap<GroupKey, Weak<ConsumerGroup>>>);

/// Its dispatcher ends when the last consumer has dropped it.
struct ConsumerGroup {
    broker: Arc<Broker>,
    key: GroupKey,
    /// Each consumer has one demand at a time, which bounds this.
    demands: mpsc::UnboundedSender<Demand>,
    /// Held from the start of a batch until its consumers have their answers.
    dispatching: Arc<AsyncMutex<()>>,
}

impl Drop for ConsumerGroup {
    fn drop(&mut self) {
        let mut groups = locked(&self.broker.groups.0);
        if groups.get(&self.key).is_some_and(|group| group.strong_count() == 0) {
            groups.remove(&self.key);
        }
    }
}

struct Demand {
    session: Uuid,
    party: Party,
    max: usize,
    answer: oneshot::Sender<Result<Vec<Received>>>,
}

pub struct Consumer {
    session: Uuid,
    /// Who it is on the map.
    party: Party,
    group: Arc<ConsumerGroup>,
}

impl Consumer {
    pub(super) fn new(broker: &Arc<Broker>, session: Uuid, queue: &QueueName, selector: Option<&Selector>) -> Self {
        let key = (queue.clone(), selector.map(|selector| selector.text().to_owned()));
        let mut groups = locked(&broker.groups.0);
        let group = groups.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (demands, arrivals) = mpsc::unbounded_channel();
            let group = Arc::new(ConsumerGroup {
                broker: broker.clone(),
                key: key.clone(),
                demands,
                dispatching: Arc::default(),
            });
            let dispatcher =
                Dispatcher { queue: queue.clone(), selector: selector.cloned(), arrivals, waiting: VecDeque::new() };
            tokio::spawn(dispatcher.run(broker.clone(), group.dispatching.clone()));
            groups.insert(key, Arc::downgrade(&group));
            group
        });
        Self { session, party: Party::Clients, group }
    }

    pub(crate) fn shown_as(self, party: Party) -> Self {
        Self { party, ..self }
    }

    /// Waits for up to `max` messages, through any outage of the database. When `stop` resolves, it gives what it
    /// has been given, if anything.
    ///
    /// A call that fails or is dropped may leave messages leased that the caller never saw, so end the session then.
    pub async fn receive(&mut self, max: usize, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        let (answer, mut answered) = oneshot::channel();
        self.group
            .demands
            .send(Demand { session: self.session, party: self.party.clone(), max: max.clamp(1, LARGEST_BATCH), answer })
            .ok();
        tokio::select! {
            answer = &mut answered => {
                answer.unwrap_or_else(|_| Err(ErrorKind::Unavailable.because("this node is stopping; connect again")))
            }
            () = stop => {
                let _between_batches = self.group.dispatching.lock().await;
                answered.close();
                answered.try_recv().unwrap_or(Ok(Vec::new()))
            }
        }
    }
}

struct Dispatcher {
    queue: QueueName,
    selector: Option<Selector>,
    arrivals: mpsc::UnboundedReceiver<Demand>,
    /// The longest waiting first.
    waiting: VecDeque<Demand>,
}

impl Dispatcher {
    async fn run(mut self, broker: Arc<Broker>, dispatching: Arc<AsyncMutex<()>>) {
        let mut watch = broker.wakeups.watch(Signal::Queue(self.queue.clone()));
        while self.has_consumers().await {
            let more_after = {
                let _dispatching = dispatching.lock().await;
                match self.dispatch(&broker).await {
                    Ok(more_after) => more_after,
                    Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Interrupted) => {
                        Some(PAUSE_AFTER_FAILURE)
                    }
                    Err(error) => {
                        self.waiting.drain(..).for_each(|demand| drop(demand.answer.send(Err(error.clone()))));
                        Some(Duration::ZERO)
                    }
                }
            };
            let until = deadline(more_after.unwrap_or(Duration::MAX));
            if broker.shutdown.is_draining()
                || (more_after != Some(Duration::ZERO) && !broker.shutdown.wait(&mut watch, until).await)
            {
                return;
            }
        }
    }

    /// Waits until somebody wants messages. False means that nobody ever will.
    async fn has_consumers(&mut self) -> bool {
        self.update_waiting();
        if self.waiting.is_empty() {
            self.waiting.extend(self.arrivals.recv().await);
        }
        !self.waiting.is_empty()
    }

    fn update_waiting(&mut self) {
        self.waiting.extend(std::iter::from_fn(|| self.arrivals.try_recv().ok()));
        self.waiting.retain(|demand| !demand.answer.is_closed());
    }

    /// Says how soon there may be more messages without a signal.
    async fn dispatch(&mut self, broker: &Broker) -> Result<Option<Duration>> {
        let mut work = broker.database.begin_unlocked().await?;
        // As late as possible, so that those who were served last time are back.
        self.update_waiting();
        self.pin_sessions(&mut work).await?;
        let wanted: Vec<usize> = self.waiting.iter().map(|demand| demand.max).collect();
        let max = wanted.iter().sum::<usize>().min(LARGEST_BATCH);
        let search =
            Search { queue: &self.queue, selector: self.selector.as_ref(), max, leases: true, cache: &broker.skips };
        let Found { messages, more_after, needs_commit } = find(&mut work, search).await?;
        if !needs_commit {
            return Ok(more_after);
        }
        let takers = in_turn(&wanted, messages.len());
        let holders: Vec<Uuid> = takers.iter().map(|taker| self.waiting[*taker].session).collect();
        lease(&mut work, &self.queue, &messages, Timestamp::MAX, &holders).await?;
        let mut shares = vec![Vec::new(); wanted.len().min(messages.len())];
        takers.into_iter().zip(messages).for_each(|(taker, message)| shares[taker].push(message));
        for (demand, share) in self.waiting.iter().zip(&shares) {
            work.outbox.observed.route(Party::queue(&self.queue), Some(demand.party.clone()), share.len());
        }
        work.commit().await?;

        for (demand, share) in self.waiting.drain(..shares.len()).zip(shares) {
            demand.answer.send(Ok(share)).ok();
        }
        Ok(more_after)
    }

    /// Turns away those whose session has ended.
    async fn pin_sessions(&mut self, work: &mut UnitOfWork<'_>) -> Result<()> {
        let sessions: Vec<Uuid> = self.waiting.iter().map(|demand| demand.session).collect();
        let mut open = store::nodes::pin_sessions(&mut work.db, &sessions).await?;
        open.sort_unstable();
        for demand in std::mem::take(&mut self.waiting) {
            match open.binary_search(&demand.session) {
                Ok(_) => self.waiting.push_back(demand),
                Err(_) => drop(demand.answer.send(Err(ended_elsewhere()))),
            }
        }
        Ok(())
    }
}

/// Who gets each of `count` messages: one each in turn, passing over those who have all that they wanted.
fn in_turn(wanted: &[usize], count: usize) -> Vec<usize> {
    let rounds = (0..count).flat_map(|round| (0..wanted.len()).filter(move |taker| wanted[*taker] > round));
    rounds.take(count).collect()
}

pub(super) fn ended_elsewhere() -> Error {
    ErrorKind::Conflict.because("the session was ended while this node was out of touch; connect again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_go_round_the_line_until_each_has_what_it_wanted() {
        assert_eq!(in_turn(&[1, 3, 2], 6), [0, 1, 2, 1, 2, 1]);
        assert_eq!(in_turn(&[9, 9, 9], 2), [0, 1]);
    }
}
