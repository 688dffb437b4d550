//! What a turn has locked and read. It only grows, and deciding never changes it, so a turn can decide again.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use baton_model::{InstanceId, Message, MessageId, Timestamp, selector::Selector};
use uuid::Uuid;

use super::{Answer, backlogs, patterns};
use crate::{
    Error, Result,
    broker::QueueName,
    key::{ChannelTag, KeyId},
    route::Letter,
    store::{
        self, BATCH_BYTES,
        counters::Kind,
        damage::Remains,
        instances::{Access, StoredInstance},
        keys::{EndedKey, KeyRow, ListenerRow},
        locks::DeploymentLock,
        parked::{PageRequest, ParkedRow, Seq},
    },
    work::Work,
};

#[derive(Clone, Default)]
pub struct Needs {
    pub keys: BTreeSet<KeyId>,
    pub instances: BTreeSet<InstanceId>,
    pub pages: BTreeSet<PageRequest>,
    pub listeners: BTreeSet<KeyId>,
    pub patterns: patterns::Wanted,
    pub backlogs: backlogs::Wanted,
    /// An instance on which the interpreter panicked.
    pub stall: Option<(InstanceId, Error)>,
    /// Instances that are to be ended without their state.
    pub remains: BTreeSet<InstanceId>,
    // The rest are known from the inputs alone.
    pub results: BTreeSet<KeyId>,
    pub depths: BTreeSet<Option<QueueName>>,
    pub parked: Vec<Seq>,
}

impl Needs {
    pub fn lock_count(&self) -> usize {
        self.keys.len() + self.results.len() + self.depths.len()
    }

    /// Whether a decision made without these is sure to be incomplete.
    pub fn rule_out_decision(&self) -> bool {
        !self.instances.is_empty()
            || !self.pages.is_empty()
            || !self.listeners.is_empty()
            || self.stall.is_some()
            || !self.remains.is_empty()
            || !self.patterns.piles.is_empty()
    }
}

pub struct Facts {
    lock: DeploymentLock,
    /// How many it holds on idempotency keys and depth limits.
    other_locks: usize,
    /// The random part of the ids that the turn makes. Deciding again makes the same ones.
    pub seed: Uuid,
    /// In a sandbox, the id that an instance gets if this message starts it.
    pub given_ids: HashMap<MessageId, InstanceId>,
    pub keys: HashMap<KeyId, KeyFacts>,
    /// `None` for one that does not exist.
    pub instances: HashMap<InstanceId, Option<StoredInstance>>,
    pub parked: HashMap<Seq, Parked>,
    /// The messages in `parked`, under each of their keys.
    pub shelves: HashMap<KeyId, BTreeSet<Seq>>,
    pub results: HashMap<KeyId, Answer>,
    pub depths: HashMap<Option<QueueName>, u64>,
    pub patterns: patterns::Known,
    pub backlogs: backlogs::Known,
    pub stalled: HashMap<InstanceId, Error>,
    pub remains: HashMap<InstanceId, Remains>,
    /// Pages grow each time that more are needed, so that deciding again costs a constant factor in all.
    page_scale: usize,
}

pub struct KeyFacts {
    pub owner: Option<InstanceId>,
    pub ended: Option<EndedKey>,
    /// Up to which number every message parked under the key has been read: on one channel, or (`None`) on all.
    read_through: HashMap<Option<ChannelTag>, Seq>,
    /// `None` if there are some that have not been read.
    pub listeners: Option<Vec<StoredListener>>,
}

impl KeyFacts {
    /// Of a key whose parked messages are all shelved.
    pub fn whole(
        owner: Option<InstanceId>,
        ended: Option<EndedKey>,
        listeners: impl Iterator<Item = ListenerRow>,
    ) -> Self {
        let listeners = Some(listeners.map(StoredListener::new).collect());
        Self { owner, ended, read_through: HashMap::from([(None, Seq::MAX)]), listeners }
    }

    /// [`Seq::MAX`] if there are no more.
    pub fn read_through(&self, channel: Option<ChannelTag>) -> Seq {
        [None, channel].iter().filter_map(|which| self.read_through.get(which)).copied().max().unwrap_or(0)
    }
}

#[derive(Clone)]
pub struct Parked {
    pub letter: Arc<Letter>,
    pub tag: ChannelTag,
    pub keys: Arc<[KeyId]>,
    pub held_until: Option<Timestamp>,
}

pub struct StoredListener {
    pub instance: InstanceId,
    selector: Option<String>,
    parsed: OnceLock<Option<Selector>>,
}

impl StoredListener {
    fn new(row: ListenerRow) -> Self {
        Self { instance: row.instance, selector: row.selector, parsed: OnceLock::new() }
    }

    /// Spares reading the instances that certainly do not want the message.
    pub fn may_want(&self, message: &Message) -> bool {
        let parsed = self.parsed.get_or_init(|| Selector::reparse(self.selector.as_ref()?).ok());
        parsed.as_ref().is_none_or(|selector| selector.matches(message))
    }
}

pub enum Fetched {
    /// There was nothing under any of the keys.
    AsAssumed,
    News,
    Contended,
}

impl Facts {
    pub fn new(lock: DeploymentLock) -> Self {
        Self {
            lock,
            other_locks: 0,
            seed: Uuid::new_v4(),
            given_ids: HashMap::new(),
            keys: HashMap::new(),
            instances: HashMap::new(),
            parked: HashMap::new(),
            shelves: HashMap::new(),
            results: HashMap::new(),
            depths: HashMap::new(),
            patterns: patterns::Known::default(),
            backlogs: backlogs::Known::default(),
            stalled: HashMap::new(),
            remains: HashMap::new(),
            page_scale: 1,
        }
    }

    pub fn lock_count(&self) -> usize {
        self.keys.len() + self.other_locks
    }

    pub fn locked_keys(&self) -> impl Iterator<Item = KeyId> {
        self.keys.keys().copied()
    }

    pub fn locked_instances(&self) -> impl Iterator<Item = InstanceId> {
        self.instances.keys().copied()
    }

    /// The turn's one chance to wait for locks: keys first, and then instances, the keys' owners among them.
    pub async fn wait_for(&mut self, work: &mut Work<'_>, needs: &Needs) -> Result<()> {
        let (keys, results) = (Vec::from_iter(needs.keys.clone()), Vec::from_iter(needs.results.clone()));
        let depths = needs.depths.iter().map(|queue| KeyId::depth(queue.as_ref().map(QueueName::as_str)));
        let locks: Vec<KeyId> = keys.iter().chain(&results).copied().chain(depths).collect();
        self.other_locks = locks.len() - keys.len();
        if !locks.is_empty() && self.lock != DeploymentLock::Exclusive {
            let now = store::locks::lock(&mut work.db, &locks).await?;
            work.set_time(now);
        }
        let named = Vec::from_iter(needs.instances.iter().copied());
        let (rows, instances) = store::keys::read_with_owners(&mut work.db, &keys, &named).await?;
        self.note_keys(rows);
        self.results.extend(store::results::earlier(&mut work.db, &results, work.view.now).await?);
        self.read_depths(work, &needs.depths).await?;
        self.read_parked(work, &needs.parked).await?;

        let owners = self.keys.values().filter_map(|key| key.owner);
        self.instances.extend(owners.chain(named).map(|id| (id, None)));
        for instance in instances {
            // This turn may have waited for another that began later. Time never runs backwards for an instance.
            work.set_time(instance.summary.updated_at);
            self.instances.insert(instance.summary.id, Some(instance));
        }
        Ok(())
    }

    /// Reads what a decision found itself lacking, if the locks are free.
    pub async fn try_for(&mut self, work: &mut Work<'_>, needs: &Needs) -> Result<Fetched> {
        let keys = Vec::from_iter(needs.keys.clone());
        let needs_locks = !keys.is_empty() && self.lock != DeploymentLock::Exclusive;
        if needs_locks && !store::locks::try_lock(&mut work.db, &keys).await? {
            return Ok(Fetched::Contended);
        }
        let ids = Vec::from_iter(needs.instances.clone());
        let access = if self.lock == DeploymentLock::Exclusive { Access::Lock } else { Access::TryLock };
        let instances = store::instances::read(&mut work.db, &ids, access).await?;
        if instances.len() < ids.len() && access == Access::TryLock {
            return Ok(Fetched::Contended);
        }
        self.instances.extend(ids.iter().map(|id| (*id, None)));
        self.instances.extend(instances.into_iter().map(|instance| (instance.summary.id, Some(instance))));
        self.stalled.extend(needs.stall.clone());
        for id in &needs.remains {
            self.remains.insert(*id, store::damage::remains(&mut work.db, *id).await?);
        }
        self.read_pages(work, &Vec::from_iter(needs.pages.clone())).await?;
        for key in &needs.listeners {
            let rows = store::keys::listeners(&mut work.db, *key).await?.into_iter().map(StoredListener::new);
            self.keys.entry(*key).and_modify(|facts| facts.listeners = Some(rows.collect()));
        }
        self.patterns.read_piles(work, &needs.patterns).await?;
        let is_news = self.note_keys(store::keys::read(&mut work.db, &keys).await?) || needs.rule_out_decision();
        // A message that is routed from now on needs a key or an instance that this turn has locked.
        let is_news = self.backlogs.read(work, &needs.backlogs).await? || is_news;
        // Positions come last, when every owner that could change one is locked.
        let is_news = is_news || self.patterns.read_positions(work, &needs.patterns).await?;
        Ok(if is_news { Fetched::News } else { Fetched::AsAssumed })
    }

    /// Says whether anything stands under any of them.
    fn note_keys(&mut self, rows: Vec<KeyRow>) -> bool {
        let mut found_any = false;
        for row in rows {
            found_any |= row.owner.is_some() || row.ended.is_some() || row.has_parked || row.has_listeners;
            let read_through = HashMap::from_iter((!row.has_parked).then_some((None, Seq::MAX)));
            let listeners = (!row.has_listeners).then(Vec::new);
            self.keys.insert(row.key, KeyFacts { owner: row.owner, ended: row.ended, read_through, listeners });
        }
        found_any
    }

    async fn read_pages(&mut self, work: &mut Work<'_>, requests: &[PageRequest]) -> Result<()> {
        if requests.is_empty() {
            return Ok(());
        }
        let (limit, mut room) = (16 * self.page_scale, BATCH_BYTES * self.page_scale.ilog2().max(1) as i64);
        self.page_scale = (self.page_scale * 4).min(1 << 16);
        let mut seqs = Vec::new();
        for (request, page) in requests.iter().zip(store::parked::pages(&mut work.db, requests, limit).await?) {
            let mut through = if page.len() < limit { Some(Seq::MAX) } else { None };
            let mut last = request.after;
            for (seq, size) in page {
                if room <= 0 && last > request.after {
                    through = None;
                    break;
                }
                (room, last) = (room - size, seq);
                seqs.push(seq);
            }
            if let Some(key) = self.keys.get_mut(&request.key) {
                key.read_through.insert(request.channel, through.unwrap_or(last));
            }
        }
        seqs.retain(|seq| !self.parked.contains_key(seq));
        self.read_parked(work, &seqs).await
    }

    async fn read_parked(&mut self, work: &mut Work<'_>, seqs: &[Seq]) -> Result<()> {
        store::parked::read(&mut work.db, seqs).await?.into_iter().for_each(|(seq, row)| self.shelve(seq, row));
        Ok(())
    }

    pub fn shelve(&mut self, seq: Seq, ParkedRow { address, envelope, keys, held_until }: ParkedRow) {
        for key in &keys {
            self.shelves.entry(*key).or_default().insert(seq);
        }
        let tag = address.tag();
        self.parked.insert(seq, Parked { letter: Letter::new(address, envelope), tag, keys: keys.into(), held_until });
    }

    async fn read_depths(&mut self, work: &mut Work<'_>, limited: &BTreeSet<Option<QueueName>>) -> Result<()> {
        let queues: Vec<&str> = limited.iter().flatten().map(QueueName::as_str).collect();
        if !queues.is_empty() {
            for (name, counts) in store::counters::read(&mut work.db, Kind::Queue, &queues).await? {
                self.depths.insert(Some(QueueName::from_stored(&name)), counts.depth());
            }
        }
        if limited.contains(&None) {
            self.depths.insert(None, store::counters::total_depth(&mut work.db).await?);
        }
        Ok(())
    }
}
