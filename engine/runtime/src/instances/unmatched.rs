//! Messages that no instance took: why not, and which instances came close.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use baton_core::{
    Address, Envelope, ErrorKind, InstanceSummary, Kind, Names, Page, QueueName, QueuedMessage, Result,
    correlation::not_held, envelope::DEAD_LETTER_PROPERTIES, instance::no_such_instance, key::likeness,
    queue::DEAD_LETTERS,
};
use baton_decide::{Catalog, Input, Route, RoutedMessage};
use baton_interpreter::SetKey;
use baton_model::{InstanceId, Timestamp};
use baton_store::{self as store, Connection, counters, unmatched::Addressed};

use super::{Instances, terms};
use crate::node::compute;

const MOST_NEAR_MISSES: usize = 3;
/// Of one message's keys, this many parts are looked up.
const MOST_PARTS: usize = 4;
/// Of an instance's keys, this many parts are looked up with their typos.
const MOST_PARTS_OF_INSTANCE: usize = 50;
/// For one page, no further part is looked up after this many values.
const MOST_LOOKUPS: usize = 10_000;
/// A search that sifts messages looks at this many a request, at least.
const LEAST_REACH: usize = 200;

#[derive(Clone, Copy)]
pub struct UnmatchedFilter<'a> {
    /// Dead letters, instead of held messages.
    pub dead: bool,
    /// Those sent to this process, or to its queues.
    pub process: Option<&'a str>,
    /// Those that were sent here, as [`Address`] writes it.
    pub address: Option<&'a str>,
    /// Those with a key, a part of one, an id or a correlation id that looks like this.
    pub key: Option<&'a str>,
    /// Those that may have been meant for it. It is then their only near miss.
    pub instance: Option<InstanceId>,
    /// Nothing beyond these is given or mentioned.
    pub names: &'a Names,
}

/// Held messages and dead letters are numbered apart.
pub struct UnmatchedId {
    pub number: i64,
    /// Of a dead letter.
    pub queue: Option<QueueName>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum Likeness {
    /// A live instance has the very key.
    Live,
    /// They differ in case, spaces, punctuation or leading zeros.
    Spelling,
    /// One character is missing, added, wrong, or swapped with the next.
    Typo,
    /// An instance had the very key, and has ended.
    Ended,
    /// One part of a composite key differs.
    Part,
    /// A live instance has the value in another correlation set, or is of another process.
    Elsewhere,
}

impl Unmatched {
    fn new(number: i64, state: UnmatchedState, address: Option<Address>, envelope: Envelope) -> Self {
        let reason = envelope.message.fields.properties.get(DEAD_LETTER_PROPERTIES[0]);
        let reason = reason.map_or_else(|| "it was sent to this queue".to_owned(), ToString::to_string);
        Self { number, state, address, envelope, keys: BTreeSet::new(), reason, near_misses: Vec::new() }
    }

    fn held(one: store::parked::ParkedListing) -> Option<Self> {
        let state = UnmatchedState::Held { since: one.parked_at, until: one.row.review_at() };
        let is_held = one.owner.is_none() && one.row.held_until.is_some();
        is_held.then(|| Self::new(one.seq, state, Some(one.row.address), one.row.envelope))
    }

    fn dead(one: QueuedMessage) -> Self {
        Self::new(one.seq, UnmatchedState::Dead { queue: one.queue }, one.envelope.origin.clone(), one.envelope)
    }

    fn is_among(&self, names: &Names) -> bool {
        match &self.state {
            UnmatchedState::Held { .. } => self.address.as_ref().is_some_and(|address| names.has_address(address)),
            UnmatchedState::Dead { queue } => names.has(Kind::Queue, queue.as_str()),
        }
    }

    fn compute_keys(&mut self, catalog: &Catalog, names: &Names) {
        let Some(address) = &self.address else { return };
        let incoming = RoutedMessage::new(address.clone(), self.envelope.clone());
        let routing = incoming.routing(catalog);
        let is_named = |route: &&Route| names.has(Kind::Process, &route.version.process.name);
        for route in routing.routes.iter().filter(is_named) {
            let process = &route.version.process.name;
            self.keys.extend(
                route.claims.iter().map(|claim| SoughtKey { process: process.clone(), key: claim.key.clone() }),
            );
        }
        if let UnmatchedState::Held { .. } = self.state {
            self.reason = match routing.routes.iter().all(|route| is_named(&route)) {
                true => format!("there is {}", routing.sought()),
                false => "no instance has taken it".to_owned(),
            };
        }
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().flat_map(|sought| &sought.key.key.0).map(String::as_str)
    }

    fn consider(&mut self, instance: &InstanceSummary, keys: &BTreeSet<SetKey>, typos: &Typos) {
        let pairs = self.keys.iter().flat_map(|sought| keys.iter().map(move |had| (sought, had)));
        let alike = pairs.filter_map(|(sought, had)| Some((compare(sought, instance, had, typos)?, sought, had)));
        if let Some((likeness, sought, had)) = alike.min() {
            let explanation = explain(likeness, sought, instance, had);
            self.near_misses.push(NearMiss { likeness, instance: instance.clone(), key: had.clone(), explanation });
        }
    }
}

/// For parts of an instance's keys, or of messages', what a slip could make of it.
type Typos = HashMap<String, BTreeSet<String>>;

fn compare(sought: &SoughtKey, instance: &InstanceSummary, had: &SetKey, typos: &Typos) -> Option<Likeness> {
    let (ours, theirs, is_live) = (&sought.key.key.0, &had.key.0, !instance.status.is_ended());
    if *sought.process != instance.process || sought.key.set != had.set {
        return (is_live && ours == theirs).then_some(Likeness::Elsewhere);
    }
    if ours == theirs {
        return Some(if is_live { Likeness::Live } else { Likeness::Ended });
    }
    let differing = Vec::from_iter(ours.iter().zip(theirs).filter(|(one, other)| likeness(one) != likeness(other)));
    let slips = |from: &str, to: &str| typos.get(from).is_some_and(|all| all.contains(&likeness(to)));
    match differing[..] {
        _ if ours.len() != theirs.len() => None,
        [] => Some(Likeness::Spelling),
        [(typed, meant)] if is_live && (slips(meant, typed) || slips(typed, meant)) => Some(Likeness::Typo),
        [_] if ours.len() > 1 && is_live => Some(Likeness::Part),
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
        Likeness::Spelling | Likeness::Typo | Likeness::Part => {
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
    Ok(Page { items: read_held(db, &seqs).await?, next })
}

async fn read_held(db: &mut Connection, seqs: &[i64]) -> Result<Vec<Unmatched>> {
    Ok(store::parked::list(db, seqs).await?.into_iter().rev().filter_map(Unmatched::held).collect())
}

/// Those that may have one of the terms, in a transaction that sees one moment.
async fn indexed(
    db: &mut Connection,
    dead: bool,
    terms: &[String],
    before: i64,
    limit: usize,
) -> Result<Page<Unmatched, i64>> {
    let found = store::terms::find(db, dead, terms, before, limit).await?;
    let (items, read) = if dead {
        let items = Vec::from_iter(store::messages::read_across(db, &found).await?.into_iter().map(Unmatched::dead));
        let read = items.len();
        (items, read)
    } else {
        let seqs = store::terms::batch_of_held(db, &Vec::from_iter(found.iter().map(|one| one.1))).await?;
        (read_held(db, &seqs).await?, seqs.len())
    };
    let has_more = found.len() == limit || read < found.len();
    Ok(Page { items, next: found[..read].last().filter(|_| has_more).map(|one| one.1) })
}

fn is_for(catalog: &Catalog, process: &str, address: &Address) -> bool {
    address.process().is_some_and(|name| &**name == process)
        || address.queue().is_some_and(|queue| catalog.queues_of(process).any(|name| name == &**queue))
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
    // Heads are stored with more than is counted here.
    let bytes: usize = found.iter().map(|one| one.envelope.size() + one.envelope.head_size()).sum();
    let is_cut = bytes >= store::BATCH_BYTES as usize / 2;
    let page = Page::cut(found, limit, |one| one.seq);
    let next = page.next.or(page.items.last().filter(|_| is_cut).map(|one| one.seq));
    Ok(Page { items: page.items.into_iter().map(Unmatched::dead).collect(), next })
}

impl Instances {
    /// Newest first. Only a page without a cursor is the last, however short it is.
    pub async fn unmatched(
        &self,
        filter: &UnmatchedFilter<'_>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<Unmatched, i64>> {
        let (catalog, wanted) = (&*self.database.catalog().await?, filter.key.map(likeness));
        filter.process.map(|name| catalog.versions(name)).transpose()?;
        let meant = match filter.instance {
            Some(id) => Some(self.keys_of(id, filter.names).await?),
            None => None,
        };
        let parts = meant.iter().flat_map(|(_, keys)| keys).flat_map(|key| &key.key.0).take(MOST_PARTS_OF_INSTANCE);
        let typos: Typos = parts.map(|part| (part.clone(), terms::with_typos(part))).collect();
        let sought = Vec::from_iter(wanted.iter().chain(typos.values().flatten()).cloned());
        let is_indexed = wanted.is_some() || meant.is_some();
        if is_indexed {
            Box::pin(terms::catch_up(self, filter.dead)).await?;
        }
        let mut db = store::search::snapshot(&self.database.queries).await?;
        let before = before.unwrap_or(i64::MAX).max(0);
        let reach = if is_indexed || filter.address.is_some() { limit.max(LEAST_REACH) } else { limit };
        let Page { mut items, next } = match filter.dead {
            _ if is_indexed => indexed(&mut db, filter.dead, &sought, before, reach).await?,
            true => dead(&mut db, catalog, filter.process, before, reach).await?,
            false => held(&mut db, catalog, filter.process, before, reach).await?,
        };
        items.retain(|one| {
            let is_at = |test: &dyn Fn(&Address) -> bool| one.address.as_ref().is_some_and(test);
            one.is_among(filter.names)
                && filter.address.is_none_or(|wanted| is_at(&|address| address.to_string() == wanted))
                && filter.process.is_none_or(|name| !is_indexed || is_at(&|address| is_for(catalog, name, address)))
        });
        compute(|| {
            items.iter_mut().for_each(|one| one.compute_keys(catalog, filter.names));
            Ok(())
        })?;
        if let Some(wanted) = &wanted {
            items.retain(|one| {
                one.parts().map(likeness).chain(terms::of_ids(&one.envelope.message)).any(|term| term == *wanted)
            });
        }
        if let Some((instance, keys)) = &meant {
            items.iter_mut().for_each(|one| one.consider(instance, keys, &typos));
            items.retain(|one| !one.near_misses.is_empty());
        }
        let mut page = Page::cut(items, limit, |one| one.number);
        if meant.is_none() {
            self.find_near_misses(&mut db, &mut page.items, filter.names).await?;
        }
        Ok(Page { items: page.items, next: page.next.or(next) })
    }

    pub async fn unmatched_message(&self, id: &UnmatchedId, names: &Names) -> Result<Unmatched> {
        let ((mut db, view), number) = (self.database.look().await?, id.number);
        let found = match &id.queue {
            Some(queue) if !queue.holds_dead_letters() => None,
            Some(queue) => store::messages::read(&mut db, queue, &[number]).await?.pop().map(Unmatched::dead),
            None => read_held(&mut db, &[number]).await?.pop(),
        };
        let mut found = found.filter(|one| one.is_among(names)).ok_or_else(|| match &id.queue {
            Some(queue) => ErrorKind::NotFound
                .because(format!("{queue} has no dead letter number {number}; it may have been taken or deleted")),
            None => not_held(number),
        })?;
        compute(|| {
            found.compute_keys(&view.catalog, names);
            Ok(())
        })?;
        self.find_near_misses(&mut db, std::slice::from_mut(&mut found), names).await?;
        Ok(found)
    }

    async fn keys_of(&self, id: InstanceId, names: &Names) -> Result<(InstanceSummary, BTreeSet<SetKey>)> {
        let summary = store::search::summary(&mut *self.database.connection().await?, id).await?;
        let summary =
            summary.filter(|one| names.has(Kind::Process, &one.process)).ok_or_else(|| no_such_instance(id))?;
        Ok((summary, self.correlations(&[id]).await?.into_values().flatten().collect()))
    }

    /// Deletes a held message. A caller who waits for its reply is told.
    pub async fn discard_held(&self, number: i64, names: &Names) -> Result<()> {
        let stored = store::parked::read(&mut *self.database.connection().await?, &[number]).await?.pop();
        let (seq, row) = stored.filter(|(_, row)| names.has_address(&row.address)).ok_or_else(|| not_held(number))?;
        self.turns.submit(Input::Discard { seq, keys: row.keys }).await?;
        tracing::info!(id = %row.envelope.message.id, to = %row.address, "Discarded a held message");
        Ok(())
    }

    /// Most keys are one slip away from some other, so typos are tried only on messages that nothing else explains.
    async fn find_near_misses(&self, db: &mut Connection, messages: &mut [Unmatched], names: &Names) -> Result<()> {
        for tries_typos in [false, true] {
            let (mut sought, mut typos) = (Vec::new(), Typos::new());
            for (index, message) in messages.iter().enumerate().filter(|(_, one)| one.near_misses.is_empty()) {
                for part in message.parts().take(MOST_PARTS) {
                    if !tries_typos {
                        sought.push((index, part.to_owned()));
                    } else if sought.len() < MOST_LOOKUPS {
                        let slips = typos.entry(part.to_owned()).or_insert_with(|| terms::with_typos(part));
                        sought.extend(slips.iter().map(|slip| (index, slip.clone())));
                    }
                }
            }
            let values = Vec::from_iter(sought.iter().map(|(_, value)| value.as_str()));
            let found = store::unmatched::lookalikes(db, &values).await?.into_iter();
            let pairs: BTreeSet<(InstanceId, usize)> = found.map(|(at, id)| (id, sought[at].0)).collect();
            let (ids, mut instances) = (Vec::from_iter(pairs.iter().map(|pair| pair.0)), HashMap::new());
            for (summary, state) in store::instances::outlines(db, &ids).await? {
                let version = self.definitions.usable_version(db, &summary.process, summary.version).await?;
                instances.extend(version.map(|version| (summary.id, (summary, state.known_keys(&version.process)))));
            }
            for (id, message) in pairs.into_iter().rev() {
                if let Some((instance, keys)) = instances.get(&id)
                    && names.has(Kind::Process, &instance.process)
                {
                    messages[message].consider(instance, keys, &typos);
                }
            }
        }
        for message in messages {
            message.near_misses.sort_by_key(|miss| (miss.likeness, miss.instance.status.is_ended()));
            message.near_misses.truncate(MOST_NEAR_MISSES);
        }
        Ok(())
    }
}
