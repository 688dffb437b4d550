//! The latest messages of a topic, to try a selector on.
//!
//! A topic stores nothing itself, so these are the copies that its subscriptions still hold or have journalled.

use std::{cmp::Reverse, collections::HashSet};

use baton_core::{Envelope, Kind, Names, Result};
use baton_model::{Destination, selector::Selector, topic::TopicPattern};
use baton_store as store;

use super::{Broker, choice::MessageFilter};

/// How many of the newest copies are read from the queues, and as many again from their journals.
const SCAN: usize = 1000;
const MOST: usize = 100;

impl Broker {
    /// Newest first, each once, and with whether the selector matches it. Only the queues among `names` are read.
    pub async fn recent_publications(
        &self,
        topic: &TopicPattern,
        selector: Option<Selector>,
        names: &Names,
    ) -> Result<Vec<(Envelope, bool)>> {
        let (mut db, view) = self.database.look().await?;
        let sharing = view.topology.durable_subscriptions().filter(|one| match &one.topic {
            Destination::Topic(other) => TopicPattern::parse(other).is_ok_and(|other| other.overlaps(topic)),
            _ => false,
        });
        let queues: Vec<&str> =
            sharing.map(|one| one.queue.as_str()).filter(|name| names.has(Kind::Queue, name)).collect();
        let waiting = store::messages::newest(&mut db, &queues, i64::MAX, SCAN).await?;
        let mut found = store::journal::newest(&mut db, &queues, SCAN).await?;
        found.extend(waiting.into_iter().map(|message| message.envelope));
        let mut seen = HashSet::new();
        found.retain(|one| one.topic.as_deref().is_some_and(|name| topic.matches(name)) && seen.insert(one.message.id));
        found.sort_by_key(|one| Reverse((one.message.timestamp, one.message.id.0)));
        found.truncate(MOST);
        let filter = MessageFilter::selecting(selector);
        let verdicts: Vec<bool> = filter.matching(|| found.iter().map(|one| filter.matches(0, &one.message)).collect());
        Ok(found.into_iter().zip(verdicts).collect())
    }
}
