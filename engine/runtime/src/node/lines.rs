//! The connected consumers of this node, in a line for each queue, selector and way of taking messages.
//!
//! A transaction that leases messages first has them promised to the consumers that have room, one each in turn. They
//! get them once it has committed. Nothing here touches the database.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use baton_core::{Error, ErrorKind, Party, QueueName, Received, Result, locked};
use baton_store::BATCH_BYTES;
use tokio::sync::{Mutex as AsyncMutex, Notify, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// The most messages that one transaction gives to a line.
const LARGEST_BATCH: usize = 512;
/// Of bodies, that may wait in memory for a consumer which reads ahead. It reads the others when its client has room.
pub const WAITING_BYTES: usize = 256 << 10;

/// What the consumers of one line have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LineKey {
    pub queue: QueueName,
    /// Its text.
    pub selector: Option<String>,
    pub groups: Grouping,
    /// An exclusive consumer has a line of its own.
    pub exclusive: Option<Uuid>,
}

/// How a consumer takes the groups of a grouped queue. None gets a group that sticks to another with its selector.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Grouping {
    /// One message of a group at a time. The next may go to anybody.
    Loose,
    /// One message of a group at a time, and the group sticks to it.
    Sticky,
    /// The group sticks to it, and it may have many of its messages.
    Prefetching,
}

/// A consumer, as the database knows it.
pub struct ConsumerId {
    pub id: Uuid,
    pub session: Uuid,
    /// The database may have rows of it, which have to be removed when it leaves.
    pub is_stored: AtomicBool,
}

impl ConsumerId {
    pub fn new(session: Uuid) -> Arc<Self> {
        Arc::new(Self { id: Uuid::now_v7(), session, is_stored: AtomicBool::new(false) })
    }
}

#[derive(Default)]
pub struct Lines(Mutex<HashMap<LineKey, Arc<Line>>>);

pub struct Line {
    pub key: LineKey,
    members: Mutex<Members>,
    /// Held from looking for the queue's messages until the consumers have them, so that they get them in order.
    pub leasing: Arc<AsyncMutex<()>>,
    /// The queue has a backlog, or messages that only the line's dispatcher knows how to take.
    is_behind: AtomicBool,
    has_room: Notify,
    /// How often its consumers have asked for a search, and how many of those requests a search has followed.
    searches_wanted: AtomicU64,
    searches_done: AtomicU64,
    search_wanted: Notify,
    /// The last search met groups, so it may have left messages for a consumer that had no room.
    met_groups: AtomicBool,
    /// The last consumer has left.
    pub ended: CancellationToken,
}

#[derive(Default)]
struct Members {
    all: HashMap<u64, Member>,
    /// Those that have room, by their tickets.
    waiting: BTreeMap<u64, u64>,
    /// Of them all together.
    room: usize,
    last_number: u64,
}

struct Member {
    consumer: Arc<ConsumerId>,
    party: Party,
    /// What it has asked for and not been given still stands after it has collected the rest.
    reads_ahead: bool,
    /// How many messages may be promised to it or in its inbox.
    limit: usize,
    promised: usize,
    inbox: VecDeque<Received>,
    /// Of the bodies that the inbox has in memory.
    inbox_bytes: usize,
    /// Of what is promised, in the inbox, or was collected last. The last part alone is `collected_bytes`.
    bytes: usize,
    collected_bytes: usize,
    /// Whoever has gone longest without a message has the lowest. It keeps that while it has no room.
    turn: u64,
    /// Its turn, while it has room.
    ticket: Option<u64>,
    failure: Option<Error>,
    awaits_search: bool,
    changed: Arc<Notify>,
}

impl Member {
    fn room(&self) -> usize {
        let is_open = self.failure.is_none() && self.bytes < BATCH_BYTES as usize;
        if is_open { self.limit.saturating_sub(self.promised + self.inbox.len()) } else { 0 }
    }
}

impl Members {
    /// Keeps it in the line for as long as it has room. `None` if it has left.
    fn change<T>(&mut self, number: u64, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        let member = self.all.get_mut(&number)?;
        self.room -= member.room();
        let outcome = change(member);
        self.room += member.room();
        if member.room() == 0 {
            member.ticket.take().and_then(|ticket| self.waiting.remove(&ticket));
        } else if member.ticket.is_none() {
            member.ticket = Some(member.turn);
            self.waiting.insert(member.turn, number);
        }
        Some(outcome)
    }
}

impl Lines {
    /// Also says whether the line is new.
    pub fn join(&self, key: LineKey, consumer: Arc<ConsumerId>) -> (Place, bool) {
        let mut lines = locked(&self.0);
        let is_new = !lines.contains_key(&key);
        let line = lines.entry(key.clone()).or_insert_with(|| {
            let (members, leasing, is_behind, has_room, ended) = Default::default();
            let (searches_wanted, searches_done, search_wanted, met_groups) = Default::default();
            Arc::new(Line {
                key,
                members,
                leasing,
                is_behind,
                has_room,
                searches_wanted,
                searches_done,
                search_wanted,
                met_groups,
                ended,
            })
        });
        let (mut members, changed) = (locked(&line.members), Arc::<Notify>::default());
        members.last_number += 1;
        let number = members.last_number;
        let member = Member {
            consumer,
            party: Party::Clients,
            reads_ahead: false,
            limit: 0,
            promised: 0,
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            bytes: 0,
            collected_bytes: 0,
            turn: number,
            ticket: None,
            failure: None,
            awaits_search: false,
            changed: changed.clone(),
        };
        members.all.insert(number, member);
        (Place { line: line.clone(), number, changed }, is_new)
    }

    pub fn leave(&self, place: &Place) {
        let (mut lines, mut members) = (locked(&self.0), locked(&place.line.members));
        members.change(place.number, |member| member.limit = 0);
        if members.all.remove(&place.number).is_some() && members.all.is_empty() {
            lines.remove(&place.line.key);
            place.line.ended.cancel();
        }
    }

    /// One of consumers that have no selector, and are not exclusive.
    pub fn of(&self, queue: &QueueName) -> Option<Arc<Line>> {
        let lines = locked(&self.0);
        let key = |groups| LineKey { queue: queue.clone(), selector: None, groups, exclusive: None };
        let all = [Grouping::Sticky, Grouping::Prefetching, Grouping::Loose];
        all.into_iter().find_map(|groups| lines.get(&key(groups)).cloned())
    }

    pub fn all(&self) -> Vec<Arc<Line>> {
        locked(&self.0).values().cloned().collect()
    }
}

impl Line {
    pub fn queue(&self) -> &QueueName {
        &self.key.queue
    }

    pub fn is_behind(&self) -> bool {
        self.is_behind.load(Ordering::Relaxed)
    }

    pub fn set_behind(&self, is_behind: bool) {
        self.is_behind.store(is_behind, Ordering::Relaxed);
    }

    /// How many messages one transaction may give it now.
    pub fn room(&self) -> usize {
        locked(&self.members).room.min(LARGEST_BATCH)
    }

    /// For its dispatcher alone.
    pub async fn until_wanted(&self) {
        while self.room() == 0 {
            self.has_room.notified().await;
        }
    }

    /// For its dispatcher, before a search. What it gives is for [`Self::searched`].
    pub fn begin_search(&self) -> u64 {
        self.searches_wanted.load(Ordering::Acquire)
    }

    /// The search has left nothing that the line could take.
    pub fn searched(&self, wanted: u64) {
        if self.searches_done.swap(wanted, Ordering::AcqRel) < wanted {
            let members = locked(&self.members);
            members.all.values().filter(|member| member.awaits_search).for_each(|member| member.changed.notify_one());
        }
    }

    pub fn set_met_groups(&self, met_groups: bool) {
        self.met_groups.store(met_groups, Ordering::Release);
    }

    /// For its dispatcher alone. Resolves when it is to search again, although no message has come.
    pub async fn until_search_wanted(&self) {
        self.search_wanted.notified().await;
    }

    /// The consumers that have room, in turn: each one's number, who it is, and how many messages it can take.
    pub fn with_room(&self) -> Vec<(u64, Arc<ConsumerId>, usize)> {
        let members = locked(&self.members);
        let waiting = members.waiting.values().filter_map(|number| Some((*number, members.all.get(number)?)));
        waiting.map(|(number, member)| (number, member.consumer.clone(), member.room())).collect()
    }

    /// Finds takers for as many of the messages as it can, from the first. It is given their sizes, and the numbers of
    /// the consumers for whom the first of them are meant.
    pub fn promise(self: &Arc<Self>, sizes: impl Iterator<Item = usize>, meant_for: &[u64]) -> Promise {
        let (mut members, mut takers) = (locked(&self.members), Vec::new());
        for (index, size) in sizes.enumerate() {
            let ticket = match meant_for.get(index) {
                Some(number) => members.all.get(number).and_then(|member| member.ticket),
                None => members.waiting.keys().next().copied(),
            };
            let Some(number) = ticket.and_then(|ticket| members.waiting.remove(&ticket)) else { break };
            members.last_number += 1;
            let turn = members.last_number;
            takers.extend(members.change(number, |member| {
                member.turn = turn;
                (member.ticket, member.promised, member.bytes) = (None, member.promised + 1, member.bytes + size);
                Taker { number, size, consumer: member.consumer.clone(), party: member.party.clone() }
            }));
        }
        for Taker { number, .. } in &takers {
            members.change(*number, |member| {
                member.limit = if member.reads_ahead { member.limit } else { member.promised + member.inbox.len() };
            });
        }
        Promise { line: self.clone(), takers, messages: Vec::new(), leasing: None }
    }

    pub fn sessions(&self) -> Vec<Uuid> {
        locked(&self.members).all.values().map(|member| member.consumer.session).collect()
    }

    /// Ends the consumers of these sessions, or else all.
    pub fn fail(&self, sessions: Option<&HashSet<Uuid>>, cause: &Error) {
        let mut members = locked(&self.members);
        let concerned =
            members.all.iter().filter(|(_, one)| sessions.is_none_or(|some| some.contains(&one.consumer.session)));
        for number in Vec::from_iter(concerned.map(|(number, _)| *number)) {
            members.change(number, |member| {
                member.failure = Some(cause.clone());
                member.changed.notify_one();
            });
        }
    }
}

pub struct Taker {
    number: u64,
    size: usize,
    pub consumer: Arc<ConsumerId>,
    pub party: Party,
}

/// Dropping it gives the takers their room back.
pub struct Promise {
    line: Arc<Line>,
    pub takers: Vec<Taker>,
    /// One for each taker.
    pub messages: Vec<Received>,
    /// The line's, if it is to be held until the takers have their messages.
    pub leasing: Option<OwnedMutexGuard<()>>,
}

impl Promise {
    /// After the commit of the leases. If nobody knows what became of them, only the end of their sessions frees them.
    pub fn conclude(mut self, commit: &Result<()>) {
        match commit {
            Ok(()) => {
                let mut members = locked(&self.line.members);
                for (taker, mut message) in self.takers.drain(..).zip(self.messages.drain(..)) {
                    members.change(taker.number, |member| {
                        if member.reads_ahead && member.inbox_bytes + message.envelope.size() > WAITING_BYTES {
                            message.forget_body();
                        }
                        member.promised -= 1;
                        member.inbox_bytes += message.envelope.size();
                        member.inbox.push_back(message);
                        member.changed.notify_one();
                    });
                }
            }
            Err(error) if error.kind == ErrorKind::InDoubt => {
                self.line.fail(Some(&self.takers.iter().map(|taker| taker.consumer.session).collect()), error);
            }
            Err(_) => {}
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        for Taker { number, size, .. } in &self.takers {
            locked(&self.line.members).change(*number, |member| {
                (member.promised, member.bytes) = (member.promised - 1, member.bytes - size);
                member.changed.notify_one();
            });
            self.line.has_room.notify_one();
        }
    }
}

/// One consumer's place in its line, until it is given to [`Lines::leave`].
pub struct Place {
    pub line: Arc<Line>,
    number: u64,
    changed: Arc<Notify>,
}

impl Place {
    fn change<T>(&self, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        locked(&self.line.members).change(self.number, change)
    }

    pub fn show_as(&self, party: Party) {
        self.change(|member| member.party = party);
    }

    pub fn read_ahead(&self) {
        self.change(|member| member.reads_ahead = true);
    }

    /// For a consumer that is done with what it collected before.
    pub fn ask(&self, max: usize) {
        self.change(|member| {
            (member.limit, member.bytes) =
                (max.min(LARGEST_BATCH), member.bytes - std::mem::take(&mut member.collected_bytes));
        });
        self.line.has_room.notify_one();
        if self.line.met_groups.load(Ordering::Acquire) {
            self.line.search_wanted.notify_one();
        }
    }

    /// Has the queue searched once more. What it gives is for [`Self::has_been_searched`].
    pub fn ask_for_search(&self) -> u64 {
        self.change(|member| member.awaits_search = true);
        let request = self.line.searches_wanted.fetch_add(1, Ordering::AcqRel) + 1;
        self.line.search_wanted.notify_one();
        request
    }

    pub fn has_been_searched(&self, request: u64) -> bool {
        let is_done = self.line.searches_done.load(Ordering::Acquire) >= request;
        self.change(|member| member.awaits_search = !is_done);
        is_done
    }

    /// Up to `max` of the messages that have come.
    pub fn collect(&self, max: usize) -> Result<Vec<Received>> {
        let collected = self.change(|member| {
            if let Some(failure) = member.failure.as_ref().filter(|_| member.inbox.is_empty()) {
                return Err(failure.clone());
            }
            let messages = Vec::from_iter(member.inbox.drain(..max.min(member.inbox.len())));
            member.limit = member.limit.saturating_sub(messages.len());
            member.inbox_bytes -= messages.iter().map(|message| message.envelope.size()).sum::<usize>();
            member.collected_bytes += messages.iter().map(Received::size).sum::<usize>();
            Ok(messages)
        });
        collected.unwrap_or(Ok(Vec::new()))
    }

    /// Resolves when there may be something to collect.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Asks for nothing more, and waits until no transaction is taking messages for it.
    pub async fn withdraw(&self) {
        self.change(|member| member.limit = 0);
        drop(self.line.leasing.lock().await);
        while self.change(|member| member.promised > 0) == Some(true) {
            self.changed().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(lines: &Lines, wanted: &[usize]) -> Vec<Place> {
        let join = |(session, max): (usize, &usize)| {
            let (place, _) = lines.join(
                LineKey {
                    queue: QueueName::from_stored("q"),
                    selector: None,
                    groups: Grouping::Sticky,
                    exclusive: None,
                },
                ConsumerId::new(Uuid::from_u128(session as u128)),
            );
            place.ask(*max);
            place
        };
        wanted.iter().enumerate().map(join).collect()
    }

    fn sessions(promise: &Promise) -> Vec<u128> {
        promise.takers.iter().map(|taker| taker.consumer.session.as_u128()).collect()
    }

    #[test]
    fn messages_go_round_the_line_until_each_has_what_it_wanted() {
        let line = places(&Lines::default(), &[1, 3, 2])[0].line.clone();
        let promise = line.promise([1; 9].into_iter(), &[]);
        assert_eq!((sessions(&promise), line.room()), (vec![0, 1, 2, 1, 2, 1], 0));
        drop(promise);
        assert_eq!(line.room(), 6);
    }

    #[test]
    fn a_promise_ends_at_a_message_whose_own_consumer_has_no_room() {
        let places = places(&Lines::default(), &[2, 5]);
        let [first, second] = [0, 1].map(|index| places[index].number);
        let promise = places[0].line.promise([1; 5].into_iter(), &[first, second, first, first, second]);
        assert_eq!(sessions(&promise), [0, 1, 0]);
    }

    #[test]
    fn a_consumer_that_reads_ahead_is_promised_one_batch_at_most() {
        let place = places(&Lines::default(), &[100]).remove(0);
        place.read_ahead();
        let half = BATCH_BYTES as usize / 2;
        let promises = [1, 5, 1].map(|count| place.line.promise(std::iter::repeat_n(half, count), &[]));
        assert_eq!(promises.each_ref().map(|promise| promise.takers.len()), [1, 1, 0]);
    }
}
