//! Consumers that stay connected, and the dealing of a queue's messages among them.
//!
//! A node's consumers of one queue and selector stand in one line. Its dealer takes for all of them in one
//! transaction and deals the messages out in turn, so that each gets its share and many cost no more than one.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use baton_model::{Timestamp, selector::Selector};
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot};
use uuid::Uuid;

use super::{
    QueueName, Received,
    receive::{Found, Search, find, lease},
    session::ended_elsewhere,
};
use crate::{ErrorKind, Result, insight::Party, locked, node::Node, signals::Signal, store, work::Work};

/// The most messages in one transaction.
const LARGEST_DEAL: usize = 512;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

type LineKey = (QueueName, Option<String>);

#[derive(Default)]
pub struct Lines(Mutex<HashMap<LineKey, Weak<Line>>>);

/// Its dealer ends when the last consumer has dropped it.
struct Line {
    node: Arc<Node>,
    key: LineKey,
    /// Each consumer has one want at a time, which bounds this.
    wants: mpsc::UnboundedSender<Want>,
    /// Held from the start of a deal until its consumers have their answers.
    dealing: Arc<AsyncMutex<()>>,
}

impl Drop for Line {
    fn drop(&mut self) {
        let mut lines = locked(&self.node.lines.0);
        if lines.get(&self.key).is_some_and(|line| line.strong_count() == 0) {
            lines.remove(&self.key);
        }
    }
}

struct Want {
    session: Uuid,
    party: Party,
    max: usize,
    answer: oneshot::Sender<Result<Vec<Received>>>,
}

pub struct Consumer {
    session: Uuid,
    /// Who it is on the map.
    party: Party,
    line: Arc<Line>,
}

impl Consumer {
    pub(super) fn new(node: &Arc<Node>, session: Uuid, queue: &QueueName, selector: Option<&Selector>) -> Self {
        let key = (queue.clone(), selector.map(|selector| selector.text().to_owned()));
        let mut lines = locked(&node.lines.0);
        let line = lines.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (wants, arrivals) = mpsc::unbounded_channel();
            let line = Arc::new(Line { node: node.clone(), key: key.clone(), wants, dealing: Arc::default() });
            let dealer =
                Dealer { queue: queue.clone(), selector: selector.cloned(), arrivals, waiting: VecDeque::new() };
            tokio::spawn(dealer.run(node.clone(), line.dealing.clone()));
            lines.insert(key, Arc::downgrade(&line));
            line
        });
        Self { session, party: Party::Clients, line }
    }

    pub(crate) fn shown_as(self, party: Party) -> Self {
        Self { party, ..self }
    }

    /// Waits for up to `max` messages, through any outage of the database. When `stop` resolves, it gives what it
    /// has been dealt, if anything.
    ///
    /// A call that fails or is dropped may leave messages leased that the caller never saw, so end the session then.
    pub async fn receive(&mut self, max: usize, stop: impl Future<Output = ()>) -> Result<Vec<Received>> {
        let (answer, mut answered) = oneshot::channel();
        self.line
            .wants
            .send(Want { session: self.session, party: self.party.clone(), max: max.clamp(1, LARGEST_DEAL), answer })
            .ok();
        tokio::select! {
            answer = &mut answered => {
                answer.unwrap_or_else(|_| Err(ErrorKind::Unavailable.because("this node is stopping; connect again")))
            }
            () = stop => {
                let _between_deals = self.line.dealing.lock().await;
                answered.close();
                answered.try_recv().unwrap_or(Ok(Vec::new()))
            }
        }
    }
}

struct Dealer {
    queue: QueueName,
    selector: Option<Selector>,
    arrivals: mpsc::UnboundedReceiver<Want>,
    /// The longest waiting first.
    waiting: VecDeque<Want>,
}

impl Dealer {
    async fn run(mut self, node: Arc<Node>, dealing: Arc<AsyncMutex<()>>) {
        let mut watch = node.signals.watch(Signal::Queue(self.queue.clone()));
        while self.has_consumers().await {
            let more_after = {
                let _dealing = dealing.lock().await;
                match self.deal(&node).await {
                    Ok(more_after) => more_after,
                    Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Interrupted) => {
                        Some(PAUSE_AFTER_FAILURE)
                    }
                    Err(error) => {
                        self.waiting.drain(..).for_each(|want| drop(want.answer.send(Err(error.clone()))));
                        Some(Duration::ZERO)
                    }
                }
            };
            let until = crate::deadline(more_after.unwrap_or(Duration::MAX));
            if node.is_draining() || (more_after != Some(Duration::ZERO) && !node.wait(&mut watch, until).await) {
                return;
            }
        }
    }

    /// Waits until somebody wants messages. False means that nobody ever will.
    async fn has_consumers(&mut self) -> bool {
        self.update_line();
        if self.waiting.is_empty() {
            self.waiting.extend(self.arrivals.recv().await);
        }
        !self.waiting.is_empty()
    }

    fn update_line(&mut self) {
        self.waiting.extend(std::iter::from_fn(|| self.arrivals.try_recv().ok()));
        self.waiting.retain(|want| !want.answer.is_closed());
    }

    /// Says how soon there may be more messages without a signal.
    async fn deal(&mut self, node: &Node) -> Result<Option<Duration>> {
        let mut work = Work::on_broker(node).await?;
        // As late as possible, so that those who were served last time are back.
        self.update_line();
        self.pin_sessions(&mut work).await?;
        let wanted: Vec<usize> = self.waiting.iter().map(|want| want.max).collect();
        let max = wanted.iter().sum::<usize>().min(LARGEST_DEAL);
        let search = Search { queue: &self.queue, selector: self.selector.as_ref(), max, leases: true };
        let Found { messages, more_after, needs_commit } = find(&mut work, search).await?;
        if !needs_commit {
            return Ok(more_after);
        }
        let takers = in_turn(&wanted, messages.len());
        let holders: Vec<Uuid> = takers.iter().map(|taker| self.waiting[*taker].session).collect();
        lease(&mut work, &self.queue, &messages, Timestamp::MAX, &holders).await?;
        let mut hands = vec![Vec::new(); wanted.len().min(messages.len())];
        takers.into_iter().zip(messages).for_each(|(taker, message)| hands[taker].push(message));
        for (want, hand) in self.waiting.iter().zip(&hands) {
            work.outbox.observed.route(Party::queue(&self.queue), Some(want.party.clone()), hand.len());
        }
        work.commit().await?;

        for (want, hand) in self.waiting.drain(..hands.len()).zip(hands) {
            want.answer.send(Ok(hand)).ok();
        }
        Ok(more_after)
    }

    /// Turns away those whose session has ended.
    async fn pin_sessions(&mut self, work: &mut Work<'_>) -> Result<()> {
        let sessions: Vec<Uuid> = self.waiting.iter().map(|want| want.session).collect();
        let mut open = store::nodes::pin_sessions(&mut work.db, &sessions).await?;
        open.sort_unstable();
        for want in std::mem::take(&mut self.waiting) {
            match open.binary_search(&want.session) {
                Ok(_) => self.waiting.push_back(want),
                Err(_) => drop(want.answer.send(Err(ended_elsewhere()))),
            }
        }
        Ok(())
    }
}

/// Who gets each of `count` messages: round and round the line, passing over those who have all that they wanted.
fn in_turn(wanted: &[usize], count: usize) -> Vec<usize> {
    let rounds = (0..count).flat_map(|round| (0..wanted.len()).filter(move |taker| wanted[*taker] > round));
    rounds.take(count).collect()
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
