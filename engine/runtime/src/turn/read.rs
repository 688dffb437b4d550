//! Locks and reads the facts that a decision needs.

use std::collections::{BTreeSet, HashMap};

use baton_core::{Backlog, KeyId, KeyRow, PageRequest, QueueName, Result, Seq, Subset};
use baton_decide::{Facts, KeyFacts, ListenerPage, MESSAGE_BYTES, Needs, WantedBacklogs, WantedPatterns};
use baton_store::{
    self as store, BATCH_BYTES,
    instances::{Loaded, RowLock},
    locks::{DeploymentLock, MAX_KEY_LOCKS},
};
use uuid::Uuid;

use super::{sift::sift_pages, survey::Surveys};
use crate::node::UnitOfWork;

/// A list of listeners is first read this far, which is enough for a full batch.
const FIRST_LISTENERS: usize = 160;

pub enum Fetched {
    /// There was nothing under any of the keys.
    AsAssumed,
    Changed,
    Contended,
}

pub struct FactReader {
    pub facts: Facts,
    lock: DeploymentLock,
    /// How many it holds on idempotency keys and depth limits.
    other_locks: usize,
    /// Pages grow each time that more are needed, so that deciding again costs a constant factor in all.
    page_scale: usize,
}

impl FactReader {
    pub fn new(lock: DeploymentLock) -> Self {
        Self { facts: Facts { seed: Uuid::new_v4(), ..Facts::default() }, lock, other_locks: 0, page_scale: 1 }
    }

    pub fn has_room_for(&self, needs: &Needs) -> bool {
        self.lock == DeploymentLock::Exclusive
            || self.facts.keys.len() + self.other_locks + needs.lock_count() <= MAX_KEY_LOCKS
    }

    /// The turn's one chance to wait for locks: keys first, and then instances, the keys' owners among them.
    pub async fn wait_for(&mut self, work: &mut UnitOfWork<'_>, needs: &Needs) -> Result<()> {
        let (keys, results) = (Vec::from_iter(needs.keys.clone()), Vec::from_iter(needs.results.clone()));
        let depths = needs.depths.iter().map(|queue| KeyId::depth(queue.as_ref().map(QueueName::as_str)));
        let locks: Vec<KeyId> = keys.iter().chain(&results).copied().chain(BTreeSet::from_iter(depths)).collect();
        self.other_locks = locks.len() - keys.len();
        if !locks.is_empty() && self.lock != DeploymentLock::Exclusive {
            let now = store::locks::lock(&mut work.db, &locks).await?;
            work.set_time(now);
        }
        let named = Vec::from_iter(needs.instances.iter().copied());
        let (rows, instances) = store::keys::read_with_owners(&mut work.db, &keys, &named, self.facts.room()).await?;
        self.note_keys(rows);
        self.facts.results.extend(store::results::earlier(&mut work.db, &results, work.view.now).await?);
        self.facts.depths = store::counters::depths(&mut work.db, &needs.depths).await?;
        self.read_parked(work, &needs.parked).await?;

        let owners = self.facts.keys.values().filter_map(|key| key.owner);
        self.facts.instances.extend(owners.chain(named).map(|id| (id, None)));
        let left_out = instances.left_out.iter().map(|(summary, _)| summary);
        for summary in instances.whole.iter().map(|instance| &instance.summary).chain(left_out) {
            // This turn may have waited for another that began later. Time never runs backwards for an instance.
            work.set_time(summary.updated_at);
        }
        self.note_instances(instances);
        Ok(())
    }

    /// Reads what a decision found itself lacking, if the locks are free.
    pub async fn try_for(&mut self, work: &mut UnitOfWork<'_>, surveys: &Surveys, needs: &Needs) -> Result<Fetched> {
        let keys = Vec::from_iter(needs.keys.clone());
        let needs_locks = !keys.is_empty() && self.lock != DeploymentLock::Exclusive;
        if needs_locks && !store::locks::try_lock(&mut work.db, &keys).await? {
            return Ok(Fetched::Contended);
        }
        let ids = Vec::from_iter(needs.instances.clone());
        let access = if self.lock == DeploymentLock::Exclusive { RowLock::Lock } else { RowLock::TryLock };
        // A decision asks for no more than it has room for, once it knows the sizes.
        let room = if ids.iter().all(|id| self.facts.unread.contains_key(id)) { usize::MAX } else { self.facts.room() };
        let instances = store::instances::read_within(&mut work.db, &ids, access, room).await?;
        if instances.whole.len() + instances.left_out.len() < ids.len() && access == RowLock::TryLock {
            return Ok(Fetched::Contended);
        }
        self.facts.instances.extend(ids.iter().map(|id| (*id, None)));
        self.note_instances(instances);
        self.facts.stalled.extend(needs.stall.clone());
        for id in &needs.remains {
            self.facts.remains.insert(*id, store::damage::remains(&mut work.db, *id).await?);
        }
        let pages = sift_pages(&mut work.db, &mut self.facts, needs).await?;
        self.read_pages(work, &pages).await?;
        self.read_listeners(work, &needs.listeners).await?;
        self.read_buffers(work, &needs.patterns).await?;
        let has_changed = self.note_keys(store::keys::read(&mut work.db, &keys).await?) || needs.rule_out_decision();
        // A message that is routed from now on needs a key or an instance that this turn has locked.
        let has_changed = self.read_backlogs(work, surveys, &needs.backlogs).await? || has_changed;
        // Positions come last, when every owner that could change one is locked.
        let has_changed = has_changed || self.read_positions(work, &needs.patterns).await?;
        Ok(if has_changed { Fetched::Changed } else { Fetched::AsAssumed })
    }

    /// Says whether anything stands under any of them.
    fn note_keys(&mut self, rows: Vec<KeyRow>) -> bool {
        let mut found_any = false;
        for row in rows {
            found_any |= row.owner.is_some() || row.ended.is_some() || row.has_parked || row.has_listeners;
            let read_through = HashMap::from_iter((!row.has_parked).then_some((Subset::All, Seq::MAX)));
            let KeyRow { owner, ended, has_listeners, .. } = row;
            self.facts.keys.insert(row.key, KeyFacts { owner, ended, read_through, has_listeners });
        }
        found_any
    }

    fn note_instances(&mut self, Loaded { whole, left_out }: Loaded) {
        self.facts.instances.extend(whole.into_iter().map(|instance| (instance.summary.id, Some(instance))));
        for (summary, size) in left_out {
            self.facts.instances.remove(&summary.id);
            self.facts.unread.insert(summary.id, size);
        }
    }

    /// Each time, four times as far as before.
    async fn read_listeners(&mut self, work: &mut UnitOfWork<'_>, lists: &BTreeSet<KeyId>) -> Result<()> {
        let limit = |list| self.facts.listeners.get(list).map_or(FIRST_LISTENERS, |page| 4 * page.listeners.len());
        let wanted = Vec::from_iter(lists.iter().map(|list| (*list, limit(list))));
        for ((list, limit), rows) in wanted.iter().zip(store::keys::first_listeners(&mut work.db, &wanted).await?) {
            self.facts.listeners.insert(*list, ListenerPage::new(rows, *limit));
        }
        Ok(())
    }

    async fn read_pages(&mut self, work: &mut UnitOfWork<'_>, requests: &[PageRequest]) -> Result<()> {
        if requests.is_empty() {
            return Ok(());
        }
        let (limit, mut room) = (16 * self.page_scale, BATCH_BYTES * self.page_scale.ilog2().max(1) as i64);
        self.facts.page_reads += 1;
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
                (room, last) = (room - size - MESSAGE_BYTES as i64, seq);
                seqs.push(seq);
            }
            if let Some(key) = self.facts.keys.get_mut(&request.key) {
                key.read_through.insert(request.subset, through.unwrap_or(last));
            }
        }
        seqs.retain(|seq| !self.facts.parked.contains_key(seq));
        self.read_parked(work, &seqs).await
    }

    async fn read_parked(&mut self, work: &mut UnitOfWork<'_>, seqs: &[Seq]) -> Result<()> {
        store::parked::read(&mut work.db, seqs)
            .await?
            .into_iter()
            .for_each(|(seq, row)| self.facts.add_parked(seq, row));
        Ok(())
    }

    async fn read_buffers(&mut self, work: &mut UnitOfWork<'_>, wanted: &WantedPatterns) -> Result<()> {
        let buffers = Vec::from_iter(wanted.buffers.iter().copied());
        self.facts.patterns.buffers.extend(buffers.iter().map(|buffer| (*buffer, Vec::new())));
        for (index, chunk) in store::patterns::chunks(&mut work.db, &buffers).await? {
            self.facts.patterns.buffers.entry(buffers[index]).or_default().push(chunk);
        }
        Ok(())
    }

    /// Says whether there were any. The turn must have locked the keys and their owners, which alone change them.
    async fn read_positions(&mut self, work: &mut UnitOfWork<'_>, wanted: &WantedPatterns) -> Result<bool> {
        let keys = Vec::from_iter(wanted.positions.iter().copied());
        let found = store::patterns::positions(&mut work.db, &keys, work.view.now).await?;
        let found_any = !found.is_empty();
        self.facts.patterns.positions.extend(keys.into_iter().map(|key| (key, None)));
        self.facts.patterns.positions.extend(found.into_iter().map(|(key, position)| (key, Some(position))));
        Ok(found_any)
    }

    /// Says whether an assumption was wrong.
    async fn read_backlogs(
        &mut self,
        work: &mut UnitOfWork<'_>,
        surveys: &Surveys,
        wanted: &WantedBacklogs,
    ) -> Result<bool> {
        if wanted.is_empty() {
            return Ok(false);
        }
        let backlogs = Vec::from_iter(wanted.keys());
        let found =
            store::backlogs::oldest(&mut work.db, &backlogs, &self.facts.backlogs.in_hand, work.view.now).await?;
        let mut has_changed = false;
        for ((backlog, before), oldest) in wanted.iter().zip(found) {
            has_changed |= oldest.is_some_and(|oldest| oldest < *before);
            self.facts.backlogs.oldest.insert(backlog.clone(), oldest);
            if let Backlog::Queue(queue) = backlog {
                self.facts.backlogs.surveys.extend(surveys.latest(queue).map(|survey| (queue.clone(), survey)));
            }
        }
        Ok(has_changed)
    }
}
