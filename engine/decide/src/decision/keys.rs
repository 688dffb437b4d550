//! Keys as the turn has left them so far: their owners, and the messages parked under them.
//!
//! Every use of a key goes through here, which is how the turn learns what it must lock. Of a key that has not been
//! read, it assumes that nothing stands under it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_core::{ChannelTag, EndedKey, KeyId, PageRequest, Seq};
use baton_model::{InstanceId, Timestamp};

use crate::{
    facts::{Facts, KeyFacts, Needs, Parked},
    listener::StoredListener,
};

/// Messages that this turn parks are numbered from here, behind all that are stored.
pub const FIRST_NEW: Seq = Seq::MAX / 2;

pub struct Keys<'a> {
    facts: &'a Facts,
    pub needs: Needs,
    /// Those that have been set, perhaps back to what they were.
    pub owners: HashMap<KeyId, Option<InstanceId>>,
    /// Those that have been given up, or given a new owner after that.
    pub ended: BTreeMap<KeyId, EndedKey>,
    /// Messages that have been parked, changed or (`None`) taken.
    pub parked: BTreeMap<Seq, Option<Parked>>,
    parked_by_key: HashMap<KeyId, BTreeSet<Seq>>,
    next_new: Seq,
}

impl<'a> Keys<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        let (owners, ended, parked, parked_by_key) = Default::default();
        Self { facts, needs: Needs::default(), owners, ended, parked, parked_by_key, next_new: FIRST_NEW }
    }

    /// Makes sure that the turn does not commit without the key's lock.
    pub fn require(&mut self, key: KeyId) -> Option<&'a KeyFacts> {
        let known = self.facts.keys.get(&key);
        if known.is_none() {
            self.needs.keys.insert(key);
        }
        known
    }

    pub fn owner(&mut self, key: KeyId) -> Option<InstanceId> {
        let stored = self.require(key).and_then(|known| known.owner);
        self.owners.get(&key).copied().unwrap_or(stored)
    }

    pub fn set_owner(&mut self, key: KeyId, owner: Option<InstanceId>) {
        self.require(key);
        self.owners.insert(key, owner);
    }

    /// What its former owner has left, whether or not it has a new one.
    pub fn ended(&mut self, key: KeyId) -> Option<EndedKey> {
        let stored = self.require(key).and_then(|known| known.ended);
        self.ended.get(&key).copied().or(stored)
    }

    /// The instance that has the key, or for which it is still remembered.
    pub fn holder(&mut self, key: KeyId, at: Timestamp) -> Option<InstanceId> {
        self.owner(key).or_else(|| Some(self.remembered(key, at)?.0))
    }

    /// The former owner for which the key is remembered at that time, and until when.
    pub fn remembered(&mut self, key: KeyId, at: Timestamp) -> Option<(InstanceId, Timestamp)> {
        let ended = self.ended(key)?;
        Some((ended.instance, ended.taken_until.filter(|until| at < *until)?))
    }

    /// As they were stored.
    pub fn listeners(&mut self, key: KeyId) -> &'a [StoredListener] {
        match self.require(key).map(|known| &known.listeners) {
            Some(Some(listeners)) => listeners,
            Some(None) => {
                self.needs.listeners.insert(key);
                &[]
            }
            None => &[],
        }
    }

    pub fn message(&self, seq: Seq) -> Option<&Parked> {
        self.parked.get(&seq).map_or_else(|| self.facts.parked.get(&seq), Option::as_ref)
    }

    pub fn may_have_parked(&mut self, key: KeyId) -> bool {
        self.require(key).is_some_and(|known| known.read_through(None) < Seq::MAX)
            || self.parked_under(key).is_some_and(|seqs| !seqs.is_empty())
    }

    /// The oldest message under the key that is newer than `after`, on one channel or on any.
    pub fn next_parked(&mut self, key: KeyId, channel: Option<ChannelTag>, after: Seq) -> Option<Seq> {
        let through = self.require(key).map_or(Seq::MAX, |known| known.read_through(channel));
        let on_channel = |seq: &Seq| channel.is_none() || self.message(*seq).map(|parked| parked.tag) == channel;
        let next = self.parked_under(key).and_then(|seqs| seqs.range(after + 1..).copied().find(on_channel));
        if next.unwrap_or(Seq::MAX) > through {
            self.needs.pages.insert(PageRequest { key, channel, after: through });
            return None;
        }
        next
    }

    pub fn park(&mut self, message: Parked) {
        let seq = self.next_new;
        self.next_new += 1;
        for key in message.keys.iter() {
            self.parked_under_mut(*key).insert(seq);
        }
        self.parked.insert(seq, Some(message));
    }

    pub fn unpark(&mut self, seq: Seq) {
        let Some(keys) = self.message(seq).map(|parked| parked.keys.clone()) else { return };
        for key in keys.iter() {
            self.parked_under_mut(*key).remove(&seq);
        }
        self.parked.insert(seq, None);
    }

    pub fn hold_until(&mut self, seq: Seq, held_until: Option<Timestamp>) {
        if let Some(message) = self.message(seq).filter(|parked| parked.held_until != held_until).cloned() {
            for key in message.keys.iter() {
                self.require(*key);
            }
            self.parked.insert(seq, Some(Parked { held_until, ..message }));
        }
    }

    fn parked_under(&self, key: KeyId) -> Option<&BTreeSet<Seq>> {
        self.parked_by_key.get(&key).or_else(|| self.facts.parked_by_key.get(&key))
    }

    fn parked_under_mut(&mut self, key: KeyId) -> &mut BTreeSet<Seq> {
        self.require(key);
        self.parked_by_key.entry(key).or_insert_with(|| self.facts.parked_by_key.get(&key).cloned().unwrap_or_default())
    }
}
