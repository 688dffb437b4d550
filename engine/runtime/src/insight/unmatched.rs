//! Messages that no instance took: why not, and which instances came close.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use baton_interpreter::SetKey;
use baton_model::{InstanceId, Timestamp};

use crate::{
    Address, Catalog, Envelope, Error, ErrorKind, InstanceSummary, Page, Result, Runtime,
    access::{Kind, Names},
    broker::{DEAD_LETTERS, QueueName},
    key::likeness,
    outbox::DEAD_LETTER_PROPERTIES,
    route::{Letter, Way},
    store::{self, Connection, counters, unmatched::Addressed},
    turn::Input,
};

const MOST_NEAR_MISSES: usize = 3;
/// Of one message's keys, this many parts are looked up.
const MOST_PARTS: usize = 4;
/// A search by key computes the keys of this many messages a request, at least.
const LEAST_REACH: usize = 200;

#[derive(Clone, Copy)]
pub struct UnmatchedFilter<'a> {
    /// Dead letters, instead of held messages.
    pub dead: bool,
    /// Those sent to this process, or to its queues.
    pub process: Option<&'a str>,
    /// Those with a key, or a part of one, that looks like this.
    pub key: Option<&'a str>,
    /// Nothing beyond these is given or mentioned.
    pub names: &'a Names,
}

pub struct Unmatched {
    /// Its place among the held messages, or in its queue.
    pub number: i64,
    pub state: UnmatchedState,
    /// Where it was sent. A dead letter that a client put in its queue has none.
    pub address: Option<Address>,
    pub envelope: Envelope,
    /// As the active versions compute them now.
    pub keys: BTreeSet<SoughtKey>,
    pub reason: String,
    /// The likeliest first.
    pub near_misses: Vec<NearMiss>,
}

pub enum UnmatchedState {
    Held { since: Timestamp, until: Option<Timestamp> },
    Dead { queue: QueueName },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SoughtKey {
    pub process: Arc<str>,
    pub key: SetKey,
}

pub struct NearMiss {
    pub likeness: Likeness,
    pub instance: InstanceSummary,
    /// The instance's.
    pub key: SetKey,
    /// A sentence for people.
    pub explanation: String,
}

/// How an instance's key relates to a message's, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// A live instance has the very key.
    Live,
    /// They differ in case, spaces, punctuation or leading zeros.
    Spelling,
    /// An instance had the very key, and has ended.
    Ended,
    /// One part of a composite key differs.
    Part,
    /// A live instance has the value in another correlation set, or is of another process.
    Elsewhere,
}

pub fn not_held(number: i64) -> Error {
    ErrorKind::NotFound.because(format!("no message number {number} is held; it may have been taken or have expired"))
}

impl Unmatched {
    fn new(number: i64, state: UnmatchedState, address: Option<Address>, envelope: Envelope) -> Self {
        let reason = envelope.message.fields.properties.get(DEAD_LETTER_PROPERTIES[0]);
        let reason = reason.map_or_else(|| "it was sent to this queue".to_owned(), ToString::to_string);
        Self { number, state, address, envelope, keys: BTreeSet::new(), reason, near_misses: Vec::new() }
    }

    fn is_among(&self, names: &Names) -> bool {
        match &self.state {
            UnmatchedState::Held { .. } => self.address.as_ref().is_some_and(|address| names.has_address(address)),
            UnmatchedState::Dead { queue } => names.has(Kind::Queue, queue.as_str()),
        }
    }

    fn compute_keys(&mut self, catalog: &Catalog, names: &Names) {
        let Some(address) = &self.address else { return };
        let letter = Letter::new(address.clone(), self.envelope.clone());
        let route = letter.route(catalog);
        let is_named = |way: &&Way| names.has(Kind::Process, &way.version.process.name);
        for way in route.ways.iter().filter(is_named) {
            let process = &way.version.process.name;
            self.keys
                .extend(way.claims.iter().map(|claim| SoughtKey { process: process.clone(), key: claim.key.clone() }));
        }
        if let UnmatchedState::Held { .. } = self.state {
            self.reason = match route.ways.iter().all(|way| is_named(&way)) {
                true => format!("there is {}", route.sought()),
                false => "no instance has taken it".to_owned(),
            };
        }
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().flat_map(|sought| &sought.key.key.0).map(String::as_str)
    }

    fn consider(&mut self, instance: &InstanceSummary, keys: &BTreeSet<SetKey>) {
        let pairs = self.keys.iter().flat_map(|sought| keys.iter().map(move |had| (sought, had)));
        let alike = pairs.filter_map(|(sought, had)| Some((compare(sought, instance, had)?, sought, had)));
        if let Some((likeness, sought, had)) = alike.min() {
            let explanation = explain(likeness, sought, instance, had);
            self.near_misses.push(NearMiss { likeness, instance: instance.clone(), key: had.clone(), explanation });
        }
    }
}

fn compare(sought: &SoughtKey, instance: &InstanceSummary, had: &SetKey) -> Option<Likeness> {
    let (ours, theirs, is_live) = (&sought.key.key.0, &had.key.0, !instance.status.is_ended());
    if *sought.process != instance.process || sought.key.set != had.set {
        return (is_live && ours == theirs).then_some(Likeness::Elsewhere);
    }
    if ours == theirs {
        return Some(if is_live { Likeness::Live } else { Likeness::Ended });
    }
    match ours.iter().zip(theirs).filter(|(one, other)| likeness(one) != likeness(other)).count() {
        _ if ours.len() != theirs.len() => None,
        0 => Some(Likeness::Spelling),
        1 if ours.len() > 1 && is_live => Some(Likeness::Part),
        _ => None,
    }
}

fn explain(likeness: Likeness, sought: &SoughtKey, instance: &InstanceSummary, had: &SetKey) -> String {
    let (process, set, key, ours) = (&instance.process, &had.set, &had.key, &sought.key.key);
    let (status, at) = (instance.status, instance.updated_at);
    match likeness {
        Likeness::Live => format!("an instance with {set} = {key} is live now"),
        Likeness::Ended => format!("the instance with {set} = {key} ended at {at}, as {status}"),
        Likeness::Spelling if status.is_ended() => {
            format!("an instance that ended at {at} had {set} = {key}; this message says {ours}")
        }
        Likeness::Spelling | Likeness::Part => {
            format!("an instance waits with {set} = {key}; this message says {ours}")
        }
        Likeness::Elsewhere => format!(
            "an instance of {process} has {set} = {key}; this message is matched by {} of {}",
            sought.key.set, sought.process
        ),
    }
}

async fn held(
    db: &mut Connection,
    catalog: &Catalog,
    process: Option<&str>,
    before: i64,
    limit: usize,
) -> Result<Page<Unmatched, i64>> {
    let to = process.map(|process| Addressed { process, queues: catalog.queues_of(process).collect() });
    let (seqs, next) = store::unmatched::held(db, to.as_ref(), before, limit).await?;
    let listings = store::parked::list(db, &seqs).await?.into_iter().rev();
    let held = listings.filter(|one| one.owner.is_none()).map(|one| {
        let state = UnmatchedState::Held { since: one.parked_at, until: one.row.review_at() };
        Unmatched::new(one.seq, state, Some(one.row.address), one.row.envelope)
    });
    Ok(Page { items: held.collect(), next })
}

async fn dead(
    db: &mut Connection,
    catalog: &Catalog,
    process: Option<&str>,
    before: i64,
    limit: usize,
) -> Result<Page<Unmatched, i64>> {
    let queues: Vec<QueueName> = match process {
        Some(name) => {
            let origins = BTreeSet::from_iter(catalog.queues_of(name).chain([name]));
            origins.into_iter().map(|origin| QueueName::dead_letters_of(&Address::Queue(origin.into()))).collect()
        }
        None => {
            let queues = counters::deepest(db, DEAD_LETTERS, i32::MAX as usize).await?;
            queues.iter().map(|(name, _)| QueueName::from_stored(name)).collect()
        }
    };
    let queues: Vec<&str> = queues.iter().map(QueueName::as_str).collect();
    let found = store::messages::newest(db, &queues, before, limit + 1).await?;
    let is_cut = found.iter().map(|one| one.envelope.size()).sum::<usize>() >= store::BATCH_BYTES as usize;
    let page = Page::cut(found, limit, |one| one.seq);
    let next = page.next.or(page.items.last().filter(|_| is_cut).map(|one| one.seq));
    let dead = page.items.into_iter().map(|one| {
        Unmatched::new(one.seq, UnmatchedState::Dead { queue: one.queue }, one.envelope.origin.clone(), one.envelope)
    });
    Ok(Page { items: dead.collect(), next })
}

impl Runtime {
    /// Newest first. Only a page without a cursor is the last, however short it is.
    pub async fn unmatched(
        &self,
        filter: &UnmatchedFilter<'_>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<Unmatched, i64>> {
        let (mut db, view) = self.node.look().await?;
        let (catalog, wanted) = (&view.catalog, filter.key.map(likeness));
        filter.process.map(|name| catalog.versions(name)).transpose()?;
        let before = before.unwrap_or(i64::MAX).max(0);
        let reach = if wanted.is_some() { limit.max(LEAST_REACH) } else { limit };
        let Page { mut items, next } = match filter.dead {
            true => dead(&mut db, catalog, filter.process, before, reach).await?,
            false => held(&mut db, catalog, filter.process, before, reach).await?,
        };
        items.retain(|one| one.is_among(filter.names));
        crate::compute(|| {
            items.iter_mut().for_each(|one| one.compute_keys(catalog, filter.names));
            Ok(())
        })?;
        items.retain(|one| wanted.as_ref().is_none_or(|wanted| one.parts().any(|part| likeness(part) == *wanted)));
        let mut page = Page::cut(items, limit, |one| one.number);
        self.find_near_misses(&mut db, &mut page.items, filter.names).await?;
        Ok(Page { items: page.items, next: page.next.or(next) })
    }

    /// Deletes a held message. A caller who waits for its reply is told.
    pub async fn discard_held(&self, number: i64, names: &Names) -> Result<()> {
        let stored = store::parked::read(&mut *self.node.connection().await?, &[number]).await?.pop();
        let (seq, row) = stored.filter(|(_, row)| names.has_address(&row.address)).ok_or_else(|| not_held(number))?;
        self.node.process_lane.submit(&self.node, Input::Discard { seq, keys: row.keys }).await?;
        tracing::info!(id = %row.envelope.message.id, to = %row.address, "Discarded a held message");
        Ok(())
    }

    async fn find_near_misses(&self, db: &mut Connection, messages: &mut [Unmatched], names: &Names) -> Result<()> {
        let parts = messages
            .iter()
            .enumerate()
            .flat_map(|(index, message)| message.parts().take(MOST_PARTS).map(move |part| (index, part)));
        let (owners, parts): (Vec<usize>, Vec<&str>) = parts.unzip();
        let found = store::unmatched::lookalikes(db, &parts).await?.into_iter();
        let pairs: BTreeSet<(InstanceId, usize)> = found.map(|(part, id)| (id, owners[part])).collect();
        let mut instances = HashMap::new();
        for (summary, state) in store::instances::outlines(db, &Vec::from_iter(pairs.iter().map(|pair| pair.0))).await?
        {
            let version = self.node.cache.usable_version(db, &summary.process, summary.version).await?;
            instances.extend(version.map(|version| (summary.id, (summary, state.known_keys(&version.process)))));
        }
        for (id, message) in pairs.into_iter().rev() {
            if let Some((instance, keys)) = instances.get(&id)
                && names.has(Kind::Process, &instance.process)
            {
                messages[message].consider(instance, keys);
            }
        }
        for message in messages {
            message.near_misses.sort_by_key(|miss| (miss.likeness, miss.instance.status.is_ended()));
            message.near_misses.truncate(MOST_NEAR_MISSES);
        }
        Ok(())
    }
}
