//! Groups that stick to a consumer: who may have each message that a search comes to, and the record of it.
//!
//! A group gets a consumer only while none of its messages is in flight. It sticks only among consumers with the same
//! selector, or a message that its consumer does not want would never be taken.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::atomic::Ordering,
};

use baton_core::{KeyId, QueueName, Result};
use baton_model::selector::Selector;
use baton_store::{self as store, Connection, group_owners::Ownership, messages::Candidate};
use uuid::Uuid;

use crate::node::{Grouping, Line, UnitOfWork};

/// What one search, which has the queue's lock, knows of groups and their consumers.
pub(super) struct Owners {
    grouping: Grouping,
    selector: KeyId,
    /// The consumer of each group that has been looked up.
    known: HashMap<Uuid, Option<Uuid>>,
    /// The searching consumers that have room, each with its number in the line and how much room it has.
    takers: HashMap<Uuid, (u64, usize)>,
    /// Whose turn it is to get a message that anybody may have.
    turns: VecDeque<Uuid>,
}

pub(super) enum Taker {
    /// By its number in the line.
    Member(u64),
    Anybody,
    Nobody,
}

impl Owners {
    pub fn new(line: Option<&Line>, selector: Option<&Selector>) -> Self {
        let grouping = line.map_or(Grouping::Loose, |line| line.key.groups);
        let with_room = line.filter(|_| grouping != Grouping::Loose).map(Line::with_room).unwrap_or_default();
        let turns = with_room.iter().map(|(_, consumer, _)| consumer.id).collect();
        let takers = with_room.into_iter().map(|(number, consumer, room)| (consumer.id, (number, room))).collect();
        Self { grouping, selector: KeyId::selector(selector.map(Selector::text)), known: HashMap::new(), takers, turns }
    }

    pub fn is_prefetching(&self) -> bool {
        self.grouping == Grouping::Prefetching
    }

    /// Takes out of the groups `in_flight` those whose consumer is searching, and may have more of them.
    pub async fn free_own(
        &mut self,
        db: &mut Connection,
        queue: &QueueName,
        in_flight: &mut BTreeSet<Uuid>,
    ) -> Result<()> {
        if self.is_prefetching() && !in_flight.is_empty() {
            // A group whose last message has been settled meanwhile is free too, or later messages would overtake it.
            in_flight.clear();
            for (group, owner) in store::group_owners::in_flight(db, queue).await? {
                match owner.filter(|owner| self.takers.contains_key(owner)) {
                    Some(owner) => drop(self.known.insert(group, Some(owner))),
                    None => drop(in_flight.insert(group)),
                }
            }
        }
        Ok(())
    }

    /// Looks up the page's groups, but for those that are `held` back anyway.
    pub async fn learn(
        &mut self,
        db: &mut Connection,
        queue: &QueueName,
        page: &[Candidate],
        held: &BTreeSet<Uuid>,
    ) -> Result<()> {
        let groups = page.iter().filter_map(|candidate| candidate.group);
        let new = BTreeSet::from_iter(groups.filter(|group| !held.contains(group) && !self.known.contains_key(group)));
        if !new.is_empty() {
            self.known.extend(store::group_owners::read(db, queue, self.selector, &Vec::from_iter(new)).await?);
        }
        Ok(())
    }

    /// False if no more of the group, which has been looked up, can be given out in this search.
    pub fn has_taker(&self, group: Uuid) -> bool {
        self.known.get(&group).copied().flatten().is_none_or(|owner| self.takers.contains_key(&owner))
    }

    /// Who is to have the next message, which then counts against that consumer's room.
    pub fn choose(&mut self, group: Option<Uuid>) -> Taker {
        let owner = group.and_then(|group| *self.known.get(&group)?);
        if self.grouping == Grouping::Loose {
            return if owner.is_some() { Taker::Nobody } else { Taker::Anybody };
        }
        let Some(consumer) = owner.or_else(|| self.next_in_turn()) else { return Taker::Nobody };
        let Some((number, room)) = self.takers.get_mut(&consumer) else { return Taker::Nobody };
        let taker = Taker::Member(*number);
        *room -= 1;
        if *room == 0 {
            self.takers.remove(&consumer);
        }
        self.known.extend(group.map(|group| (group, Some(consumer))));
        taker
    }

    fn next_in_turn(&mut self) -> Option<Uuid> {
        let next = std::iter::from_fn(|| self.turns.pop_front()).find(|one| self.takers.contains_key(one))?;
        self.turns.push_back(next);
        Some(next)
    }
}

/// Has the groups of the messages that the transaction has just promised stick to their takers, or end.
pub(super) async fn record_owners(work: &mut UnitOfWork<'_>, line: &Line) -> Result<()> {
    let (queue, mut owners) = (line.queue(), HashMap::new());
    for (taker, one) in work.promises.iter().flat_map(|promise| promise.takers.iter().zip(&promise.messages)) {
        let message = &one.envelope.message;
        if let Some(group) = &message.fields.group {
            // As in ActiveMQ, the group's next message may then go to another consumer.
            let is_last = message.group_sequence().is_some_and(|number| number < 0);
            taker.consumer.is_stored.store(true, Ordering::Relaxed);
            owners.insert(KeyId::group(group).0, (!is_last).then_some(&taker.consumer));
        }
    }
    let ended = Vec::from_iter(owners.iter().filter(|(_, owner)| owner.is_none()).map(|(group, _)| *group));
    let rows = Vec::from_iter(owners.into_iter().filter_map(|(group, owner)| {
        owner.map(|owner| Ownership { group, consumer: owner.id, session: owner.session })
    }));
    store::group_owners::write(&mut work.db, queue, KeyId::selector(line.key.selector.as_deref()), &rows).await?;
    store::group_owners::remove(&mut work.db, queue, &ended).await
}
