//! Storing messages from another broker. Each commits together with its id, so a repeat is known whatever crashes.

use std::collections::{BTreeMap, HashSet};

use baton_core::{
    ErrorKind, Result, bridge::RouteCounts, counters::CounterKind, envelope::Envelope, key::KeyId, party::Party,
    queue::QueueName,
};
use baton_decide::answer::Answer;
use baton_model::{Destination, Message, MessageId, Outgoing, Span};
use baton_store as store;
use uuid::Uuid;

use super::Claim;
use crate::node::{UnitOfWork, compute};

pub struct Arrival {
    /// `None` only for a dead letter that does not say where it should go.
    pub to: Option<Destination>,
    pub message: Outgoing,
    /// The same whenever this message is delivered, and for no other.
    pub identity: Option<String>,
    /// The peer knows that it has not delivered this before, so an identity that has been seen means nothing.
    pub is_first_delivery: bool,
    pub disposition: Disposition,
}

pub enum Disposition {
    Forward,
    /// It has come back to a topic that has had it.
    Echo,
    DeadLetter(String),
}

/// A queue's depth limit, or else the server's.
type Limit = Option<QueueName>;

impl Claim {
    /// Takes the arrivals in order, as far as depth limits allow, and says how many. If that is not all, it also says
    /// what is full.
    pub async fn accept(&self, arrivals: &[Arrival], remember: Span) -> Result<(usize, Option<String>)> {
        let mut work = self.work().await?;
        let now = work.view.now;
        let place = ["bridge", &self.name.bridge, &self.name.route];
        let keys: Vec<_> = arrivals.iter().map(|one| Some(KeyId::idempotency(place, one.identity.as_ref()?))).collect();
        let earlier =
            store::results::earlier::<Answer>(&mut work.db, &Vec::from_iter(keys.iter().flatten().copied()), now)
                .await?;
        let mut seen: HashSet<KeyId> = earlier.into_iter().map(|(key, _)| key).collect();
        let messages: Vec<_> = arrivals.iter().map(|one| one.message.stamp(MessageId(Uuid::now_v7()), now)).collect();
        // Subscriptions' selectors may read bodies.
        let limits: Vec<_> = compute(|| {
            Ok(arrivals.iter().zip(&messages).map(|(one, message)| limits_on(&work, one, message)).collect())
        })?;
        let mut room = room_under(&mut work, limits.iter().flatten()).await?;

        let (mut counts, mut error, mut full) = (RouteCounts::default(), None, None);
        let mut remembered = BTreeMap::new();
        compute(|| {
            for (((arrival, message), key), limits) in arrivals.iter().zip(messages).zip(keys).zip(&limits) {
                if !arrival.is_first_delivery && key.is_some_and(|key| seen.contains(&key)) {
                    counts.duplicates += 1;
                    continue;
                }
                full = limits.iter().find(|limit| room.get(limit) == Some(&0)).map(|limit| match limit {
                    Some(queue) => format!("the queue {:?} is at its maxDepth", queue.as_str()),
                    None => "the server is at its --max-depth".to_owned(),
                });
                if full.is_some() {
                    break;
                }
                for limit in limits {
                    room.entry(limit).and_modify(|room| *room = room.saturating_sub(1));
                }
                seen.extend(key);
                remembered.extend(key.map(|key| (key, Answer::Done)));
                error = self.place(&mut work, arrival, message, &mut counts)?.or(error.take());
            }
            Ok(())
        })?;
        let taken = counts.forwarded + counts.duplicates + counts.echoes + counts.dead_letters;
        if taken > 0 {
            store::results::remember(&mut work.db, &Vec::from_iter(remembered), now.plus(remember)).await?;
            self.commit(work, counts, error.as_deref()).await?;
        }
        Ok((taken as usize, full))
    }

    /// Gives the error to show, if it is a dead letter.
    fn place(
        &self,
        work: &mut UnitOfWork<'_>,
        arrival: &Arrival,
        message: Message,
        counts: &mut RouteCounts,
    ) -> Result<Option<String>> {
        match (&arrival.disposition, &arrival.to) {
            (Disposition::DeadLetter(reason), to) => {
                counts.dead_letters += 1;
                let queue = to.as_ref().and_then(QueueName::of).map_or_else(|| self.name.queue(), Ok)?.address();
                let error = format!("a message went to {}: {reason}", QueueName::dead_letters_of(&queue));
                work.outbox.dead_letter(queue, Envelope::new(message), reason);
                return Ok(Some(error));
            }
            (Disposition::Forward, Some(to)) => {
                counts.forwarded += 1;
                work.outbox.observed.route(Some(self.party.clone()), Party::of(to), 1);
                work.outbox.send(to, message, None);
            }
            (Disposition::Echo, _) => counts.echoes += 1,
            (Disposition::Forward, None) => {
                return Err(ErrorKind::Internal.because("a bridge forwarded a message to nowhere"));
            }
        }
        Ok(None)
    }
}

/// The limits that the message counts under, once for each copy of it.
fn limits_on(work: &UnitOfWork<'_>, arrival: &Arrival, message: &Message) -> Vec<Limit> {
    let (topology, server_has_limit) = (&work.view.topology, work.view.config.max_depth.is_some());
    let (Disposition::Forward, Some(to)) = (&arrival.disposition, &arrival.to) else { return Vec::new() };
    if !topology.limits_depth() && !server_has_limit {
        return Vec::new();
    }
    let mut queues = topology.queues_for(to, message);
    let on_server = queues.iter().filter(|queue| server_has_limit && !queue.is_temporary()).count();
    queues.retain(|queue| topology.policy(queue).max_depth.is_some());
    queues.into_iter().map(Some).chain(std::iter::repeat_n(None, on_server)).collect()
}

/// How many more messages each limit allows. Other producers under them wait until this transaction ends.
async fn room_under<'a>(
    work: &mut UnitOfWork<'_>,
    limits: impl Iterator<Item = &'a Limit>,
) -> Result<BTreeMap<&'a Limit, u64>> {
    let mut room: BTreeMap<&Limit, u64> = limits.map(|limit| (limit, 0)).collect();
    if room.is_empty() {
        return Ok(room);
    }
    let names: Vec<Option<&str>> = room.keys().map(|&limit| limit.as_ref().map(QueueName::as_str)).collect();
    store::locks::lock(&mut work.db, &Vec::from_iter(names.iter().copied().map(KeyId::depth))).await?;
    let depths =
        store::counters::read(&mut work.db, CounterKind::Queue, &Vec::from_iter(names.into_iter().flatten())).await?;
    for (limit, room) in &mut room {
        let (most, depth) = match limit {
            Some(queue) => {
                (work.view.topology.policy(queue).max_depth, depths.get(queue.as_str()).map_or(0, |one| one.depth()))
            }
            None => (work.view.config.max_depth, store::counters::total_depth(&mut work.db).await?),
        };
        *room = most.unwrap_or(u64::MAX).saturating_sub(depth);
    }
    Ok(room)
}
