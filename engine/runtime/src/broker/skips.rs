//! Remembers the messages that a selector does not want, or that belong to groups which are held back, so that a
//! backlog of them is read once and not at every receive.
//!
//! Numbers are not drawn in the order of committing, so a number is trusted to have no newcomers below it only once
//! every transaction that was writing when it was seen has ended. What is remembered is then true for good.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use baton_core::{Envelope, KeyId, QueueName, Result, locked};
use baton_model::selector::Selector;
use baton_store::{self as store, Connection};
use uuid::Uuid;

use crate::node::compute;

/// A search that passes over more messages than this is worth remembering them for.
pub(super) const MANY_UNWANTED: usize = 256;
const MOST_SELECTORS: usize = 256;
const MOST_WANTED: usize = 4096;
const PAGE: usize = 2048;
const PAGES_AT_ONCE: usize = 16;
/// A restore, or a failover that loses commits, draws numbers again. This bounds the harm if the node does not notice.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct SkipCache(Mutex<HashMap<Key, Arc<Skips>>>);

/// A queue, with a selector's text or some groups. The nil group stands for all.
type Key = (QueueName, String, Vec<Uuid>);

/// Which messages a search wants.
#[derive(Clone, Copy)]
pub(super) enum Interest<'a> {
    Matching(&'a Selector),
    /// Those that are in none of these groups.
    Outside(&'a BTreeSet<Uuid>),
    Ungrouped,
}

impl Interest<'_> {
    fn key(self, queue: &QueueName) -> Key {
        match self {
            Self::Matching(selector) => (queue.clone(), selector.text().to_owned(), Vec::new()),
            Self::Outside(groups) => (queue.clone(), String::new(), groups.iter().copied().collect()),
            Self::Ungrouped => (queue.clone(), String::new(), vec![Uuid::nil()]),
        }
    }

    fn covers(self, envelope: &Envelope) -> bool {
        let message = &envelope.message;
        match self {
            Self::Matching(selector) => selector.matches(message),
            Self::Outside(groups) => {
                !message.fields.group.as_deref().is_some_and(|group| groups.contains(&KeyId::group(group).0))
            }
            Self::Ungrouped => message.fields.group.is_none(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Skips {
    /// Up to here, the search wants no message but `wanted`, whatever its state.
    through: i64,
    wanted: BTreeSet<i64>,
    /// No message will appear with this number or a lower one.
    settled: i64,
    /// A number that is settled once these transactions have ended.
    settling: Option<(i64, Vec<String>)>,
    since: Instant,
}

impl SkipCache {
    pub(super) fn get(&self, queue: &QueueName, interest: Interest) -> Option<Arc<Skips>> {
        let known = locked(&self.0).get(&interest.key(queue)).cloned();
        known.filter(|skips| skips.since.elapsed() < LIFETIME)
    }

    pub fn clear(&self) {
        locked(&self.0).clear();
    }

    /// Reads a few pages further than the node has so far. The search has `reached` that number.
    pub(super) async fn learn(
        &self,
        db: &mut Connection,
        queue: &QueueName,
        interest: Interest<'_>,
        reached: i64,
    ) -> Result<Option<Arc<Skips>>> {
        // These change while a message is in its queue.
        if let Interest::Matching(selector) = interest
            && ["JMSXDeliveryCount", "JMSRedelivered"].iter().any(|header| selector.text().contains(header))
        {
            return Ok(None);
        }
        let mut skips = self.get(queue, interest).map_or_else(Skips::new, Arc::unwrap_or_clone);
        skips.forget_gone(db, queue, reached).await?;
        skips.extend(db, queue, interest).await?;
        let (skips, mut all) = (Arc::new(skips), locked(&self.0));
        all.insert(interest.key(queue), skips.clone());
        let least = all.iter().min_by_key(|(_, skips)| skips.since).map(|(key, _)| key.clone());
        least.filter(|_| all.len() > MOST_SELECTORS).and_then(|key| all.remove(&key));
        Ok(Some(skips))
    }
}

impl Skips {
    fn new() -> Self {
        Self { through: 0, wanted: BTreeSet::new(), settled: 0, settling: None, since: Instant::now() }
    }

    /// The end of the run of unwanted messages that follows `seq`, or `seq` itself if none is known.
    pub fn past(&self, seq: i64) -> i64 {
        self.wanted.range(seq + 1..).next().map_or(self.through.max(seq), |next| next - 1)
    }

    /// Only those that a search has come across, since to check them all would cost as much as the backlog is long.
    async fn forget_gone(&mut self, db: &mut Connection, queue: &QueueName, reached: i64) -> Result<()> {
        let mut later = self.wanted.split_off(&(reached + 1));
        if !self.wanted.is_empty() {
            later.extend(store::skips::remaining(db, queue, &Vec::from_iter(self.wanted.iter().copied())).await?);
        }
        self.wanted = later;
        Ok(())
    }

    async fn extend(&mut self, db: &mut Connection, queue: &QueueName, interest: Interest<'_>) -> Result<()> {
        let with_bodies = matches!(interest, Interest::Matching(selector) if selector.reads_body());
        if self.through >= self.settled {
            self.settle(db, queue).await?;
        }
        for _ in 0..PAGES_AT_ONCE {
            if self.through >= self.settled || self.wanted.len() >= MOST_WANTED {
                break;
            }
            let mut page = store::skips::page(db, queue, self.through, PAGE, with_bodies).await?;
            page.retain(|(seq, _)| *seq <= self.settled);
            let wanted = page.iter().filter(|(_, envelope)| interest.covers(envelope)).map(|(seq, _)| *seq);
            self.wanted.extend(compute(|| Ok(Vec::from_iter(wanted)))?);
            self.through = page.last().map_or(self.settled, |(seq, _)| *seq);
        }
        Ok(())
    }

    async fn settle(&mut self, db: &mut Connection, queue: &QueueName) -> Result<()> {
        let last = store::messages::last(db, queue).await?;
        let writers = store::skips::writers(db).await?;
        let (number, mut waiting) = self.settling.take().unwrap_or_else(|| (last, writers.clone()));
        waiting.retain(|writer| writers.contains(writer));
        if waiting.is_empty() {
            self.settled = self.settled.max(number);
        } else {
            self.settling = Some((number, waiting));
        }
        Ok(())
    }
}
