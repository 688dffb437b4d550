//! What the messages in a queue are for, found out without taking any.
//!
//! An alarm waits until the older messages in its instance's queues have been routed. Usually that takes moments. A
//! queue that is long, throttled, blocked or swamped by higher priorities is read through instead, so that the alarm
//! waits only for messages of its own.

use std::collections::{BTreeSet, HashMap, HashSet};

use baton_core::{KeyId, ListenerRow, Order, QueuedMessage};
use baton_model::Timestamp;

use crate::{catalog::Catalog, listener::StoredListener, route::RoutedMessage, view::View};

/// So many messages of a queue move to its front in one turn. What still waits then asks again.
const MAX_EXPEDITED: usize = 4096;

/// A message's arrival and its number.
type Found = (Timestamp, i64);

/// A wait without a key: its listening key and its selector.
type Wait = (KeyId, Option<String>);

/// Keys are known by their lock numbers. A message's group counts as one of its keys, and so does a serial queue.
pub struct Survey {
    /// Of the catalog that gave the keys.
    generation: Option<i64>,
    /// It has every message that had arrived by then.
    as_of: Timestamp,
    /// Sorted.
    by_key: Vec<(i64, Found)>,
    /// A message's number, with one of its keys. Sorted.
    by_message: Vec<(i64, i64)>,
    /// The first message that each would take.
    selected: HashMap<Wait, Option<Found>>,
}

pub struct SurveyBuilder<'a> {
    view: &'a View,
    survey: Survey,
    /// By list, and each wait once.
    listeners: HashMap<KeyId, Vec<(Wait, StoredListener)>>,
}

impl<'a> SurveyBuilder<'a> {
    /// `listeners` has those that wait on the queue.
    pub fn new(view: &'a View, rows: Vec<ListenerRow>) -> Self {
        let (mut selected, mut listeners) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for row in rows {
            let wait = (row.key, row.selector.clone());
            if selected.insert(wait.clone(), None).is_none() {
                listeners.entry(row.list()).or_default().push((wait, StoredListener::new(row)));
            }
        }
        let (generation, as_of) = (view.catalog.generation, view.now);
        Self {
            view,
            survey: Survey { generation, as_of, by_key: Vec::new(), by_message: Vec::new(), selected },
            listeners,
        }
    }

    /// In the order of their numbers.
    pub fn add(&mut self, queued: QueuedMessage) {
        let (QueuedMessage { queue, seq, envelope, .. }, survey) = (queued, &mut self.survey);
        let found = (envelope.arrived_at(), seq);
        if found.0 > survey.as_of {
            return;
        }
        let in_line = match self.view.topology.policy(&queue).order {
            Order::Concurrent => None,
            Order::Grouped => envelope.message.fields.group.as_deref().map(KeyId::group),
            Order::Serial => Some(KeyId::queue(queue.as_str())),
        };
        let incoming = RoutedMessage::from_queue(&queue, envelope);
        let routing = incoming.routing(&self.view.catalog);
        let is_listening = |key: &KeyId| routing.routes.iter().any(|route| route.listening == Some(*key));
        for key in routing.keys.iter().copied().filter(|key| !is_listening(key)).chain(in_line) {
            survey.by_key.push((key.lock_number(), found));
            survey.by_message.push((seq, key.lock_number()));
        }
        for route in &routing.routes {
            for (wait, listener) in route.listener_lists().iter().filter_map(|list| self.listeners.get(list)).flatten()
            {
                if let Some(first) = survey.selected.get_mut(wait)
                    && first.is_none_or(|first| found < first)
                    && listener.may_want(&route.delivery.message)
                {
                    *first = Some(found);
                }
            }
        }
    }

    pub fn finish(mut self) -> Survey {
        self.survey.by_key.sort_unstable();
        self.survey
    }
}

impl Survey {
    pub(crate) fn covers(&self, before: Timestamp, catalog: &Catalog) -> bool {
        before <= self.as_of && self.generation == catalog.generation
    }

    /// The numbers of the messages with this key that arrived before that time.
    pub(crate) fn with_key(&self, key: KeyId, before: Timestamp) -> impl Iterator<Item = i64> {
        entries(&self.by_key, key.lock_number()).take_while(move |(at, _)| *at < before).map(|(_, seq)| seq)
    }

    /// The number of the first message that a wait would take, if it arrived before that time. The outer `None` is for
    /// a wait that began after the survey.
    pub(crate) fn first_selected(
        &self,
        key: KeyId,
        selector: Option<String>,
        before: Timestamp,
    ) -> Option<Option<i64>> {
        let first = self.selected.get(&(key, selector))?;
        Some(first.filter(|(at, _)| *at < before).map(|(_, seq)| seq))
    }

    /// The messages, and all that they must not overtake: the older ones that share a key with any of them.
    pub(crate) fn with_predecessors(&self, mut pending: BTreeSet<i64>) -> BTreeSet<i64> {
        let (mut found, mut followed) = (Vec::new(), HashSet::new());
        // From the newest, so that a key needs following only once.
        while let Some(seq) = pending.pop_last() {
            found.push(seq);
            for key in entries(&self.by_message, seq).filter(|key| followed.insert(*key)) {
                pending.extend(entries(&self.by_key, key).map(|(_, other)| other).filter(|other| *other < seq));
            }
        }
        found.into_iter().rev().take(MAX_EXPEDITED).collect()
    }
}

fn entries<T: Copy>(sorted: &[(i64, T)], wanted: i64) -> impl Iterator<Item = T> {
    let rest = &sorted[sorted.partition_point(|(one, _)| *one < wanted)..];
    rest.iter().take_while(move |(one, _)| *one == wanted).map(|(_, entry)| *entry)
}
