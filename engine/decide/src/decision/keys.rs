//! Keys as the turn has left them so far: their owners, and the messages parked under them.
//!
//! Every use of a key goes through here, which is how the turn learns what it must lock. Of a key that has not been
//! read, it assumes that nothing stands under it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_core::{EndedKey, Filing, KeyId, PageRequest, Seq, Subset};
use baton_model::{InstanceId, Timestamp, selector::Selector};

use crate::{
    facts::{Facts, KeyFacts, Needs, Parked, ParkedList},
    listener::StoredListener,
    route::Route,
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
    /// Those that have changed.
    parked_lists: HashMap<ParkedList, BTreeSet<Seq>>,
    next_new: Seq,
}

impl<'a> Keys<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        let (owners, ended, parked, parked_lists) = Default::default();
        Self { facts, needs: Needs::default(), owners, ended, parked, parked_lists, next_new: FIRST_NEW }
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

    /// The stored listeners that may want the message, longest waiting first, as far as they have been read. And the
    /// lists that must be read further to find any more.
    pub fn listeners(&mut self, route: &Route) -> (Vec<&'a StoredListener>, Vec<KeyId>) {
        if !route.listening.and_then(|key| self.require(key)).is_some_and(|known| known.has_listeners) {
            return Default::default();
        }
        let (mut lists, pages) = (route.listener_lists(), &self.facts.listeners);
        let read_through = |list: &KeyId| pages.get(list).map_or(0, |page| page.through);
        let through = lists.iter().map(read_through).min().unwrap_or(Seq::MAX);
        let read = lists.iter().filter_map(|list| pages.get(list)).flat_map(|page| &page.listeners);
        let mut read = Vec::from_iter(read.filter(|(seq, _)| *seq <= through));
        read.sort_by_key(|(seq, _)| *seq);
        lists.retain(|list| through < Seq::MAX && read_through(list) == through);
        (read.into_iter().map(|(_, listener)| listener).collect(), lists)
    }

    pub fn message(&self, seq: Seq) -> Option<&Parked> {
        self.parked.get(&seq).map_or_else(|| self.facts.parked.get(&seq), Option::as_ref)
    }

    pub fn may_have_parked(&mut self, key: KeyId) -> bool {
        self.require(key).is_some_and(|known| known.read_through(Subset::All) < Seq::MAX)
            || self.parked_in((key, Subset::All)).is_some_and(|seqs| !seqs.is_empty())
    }

    /// The oldest message of the subset that is newer than `after`.
    pub fn next_parked(&mut self, key: KeyId, subset: Subset, after: Seq) -> Option<Seq> {
        self.next_if_read(key, subset, after).unwrap_or_else(|request| {
            self.needs.pages.insert(request);
            None
        })
    }

    /// As [`Self::next_parked`], but it may pass over messages that none of the selectors chooses, if there are any.
    pub fn next_selected(&mut self, key: KeyId, subset: Subset, after: Seq, selectors: &[Selector]) -> Option<Seq> {
        let read = match self.next_if_read(key, subset, after) {
            Ok(next) => return next,
            Err(request) => request.after,
        };
        let sifted = self.facts.sifted_through.get(&(key, subset));
        let sifted = selectors.iter().map(|selector| sifted?.get(selector.text()).copied()).min().flatten();
        self.next_within(key, subset, after, read.max(sifted.unwrap_or(0))).unwrap_or_else(|request| {
            self.needs.pages.insert(request);
            if request.after > 0 && !selectors.is_empty() {
                self.needs.sieves.entry(request).or_default().extend_from_slice(selectors);
            }
            None
        })
    }

    /// Or else the page that would tell.
    pub fn next_if_read(&mut self, key: KeyId, subset: Subset, after: Seq) -> Result<Option<Seq>, PageRequest> {
        let through = self.require(key).map_or(Seq::MAX, |known| known.read_through(subset));
        self.next_within(key, subset, after, through)
    }

    fn next_within(&self, key: KeyId, subset: Subset, after: Seq, through: Seq) -> Result<Option<Seq>, PageRequest> {
        let list = if let Subset::Lookup(lookup) = subset { (lookup, Subset::All) } else { (key, subset) };
        let next = self.parked_in(list).and_then(|seqs| seqs.range(after + 1..).next().copied());
        if next.unwrap_or(Seq::MAX) > through { Err(PageRequest { key, subset, after: through }) } else { Ok(next) }
    }

    pub fn park(&mut self, message: Parked) {
        self.next_new += 1;
        self.replace(self.next_new - 1, Some(message));
    }

    pub fn unpark(&mut self, seq: Seq) {
        if self.message(seq).is_some() {
            self.replace(seq, None);
        }
    }

    /// The message keeps its place.
    pub fn repark(&mut self, seq: Seq, held_until: Option<Timestamp>, filing: Filing) {
        let differs = |parked: &&Parked| parked.held_until != held_until || parked.filing != filing;
        if let Some(message) = self.message(seq).filter(differs).cloned() {
            self.replace(seq, Some(Parked { held_until, filing, ..message }));
        }
    }

    fn replace(&mut self, seq: Seq, new: Option<Parked>) {
        let old = self.message(seq).cloned();
        for (message, is_new) in [(&old, false), (&new, true)] {
            let Some(message) = message else { continue };
            message.keys.iter().for_each(|key| _ = self.require(*key));
            for list in message.lists() {
                let stored = || self.facts.parked_lists.get(&list).cloned().unwrap_or_default();
                let seqs = self.parked_lists.entry(list).or_insert_with(stored);
                _ = if is_new { seqs.insert(seq) } else { seqs.remove(&seq) };
            }
        }
        self.parked.insert(seq, new);
    }

    fn parked_in(&self, list: ParkedList) -> Option<&BTreeSet<Seq>> {
        self.parked_lists.get(&list).or_else(|| self.facts.parked_lists.get(&list))
    }
}
