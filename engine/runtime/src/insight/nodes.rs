//! The nodes, and the clients that take messages from each. A node tells of its own in its row.
//!
//! Times here are by the node's clock. They are only for people to read.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use baton_model::{Destination, Timestamp, selector::Selector};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Change, ChangeSet};
use crate::{Result, Runtime, broker::QueueName, locked, node::Node, store, telemetry::LastingFailure};

/// A poller has no connection to end, so it is listed for this long after its last request.
const LINGER: Duration = Duration::from_secs(60);
/// A node that was taken for dead has lost its row, so the profile is written this often even if it is the same.
const REFRESH: Duration = Duration::from_secs(30);
const MOST_CONSUMERS: usize = 1000;

#[derive(Clone, Debug)]
pub struct NodeInfo {
    pub id: Uuid,
    pub seen_at: Timestamp,
    pub profile: Profile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    /// Of its HTTP API.
    pub address: Option<String>,
    /// Baton's.
    pub version: String,
    pub started_at: Timestamp,
    pub consumers: Vec<(ConsumerKey, Consumer)>,
    #[serde(default)]
    pub failures: Vec<LastingFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protocol {
    Http,
    Stomp,
}

/// Subscriptions and requests that agree in all of this are listed as one consumer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConsumerKey {
    /// Written as `/queue/orders` or `/topic/prices.>`.
    pub destination: String,
    /// Written likewise. It is the destination, or the queue that a subscription to a topic fills.
    pub queue: String,
    pub protocol: Protocol,
    /// Its network address.
    pub client: String,
    pub selector: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consumer {
    /// Subscriptions, or requests that are waiting.
    pub open: u32,
    pub delivered: u64,
    pub since: Timestamp,
    pub seen_at: Timestamp,
}

pub struct Presence(Mutex<Present>);

struct Present {
    address: Option<String>,
    started_at: Timestamp,
    consumers: BTreeMap<ConsumerKey, Consumer>,
    failures: Vec<LastingFailure>,
    unsaved: ChangeSet,
    saved_at: Timestamp,
}

impl Default for Presence {
    fn default() -> Self {
        let (started_at, unsaved) = (now(), ChangeSet::of(Change::Nodes));
        Self(Mutex::new(Present {
            address: None,
            started_at,
            consumers: BTreeMap::new(),
            failures: Vec::new(),
            unsaved,
            saved_at: started_at,
        }))
    }
}

/// By this node's clock.
pub fn now() -> Timestamp {
    Timestamp::from_millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
}

/// Keeps a consumer listed until it is dropped.
pub struct Consuming {
    node: Arc<Node>,
    /// `None` if the list was full.
    key: Option<ConsumerKey>,
}

impl Consuming {
    pub fn delivered(&self, messages: usize) {
        self.update(|consumer| consumer.delivered += messages as u64);
    }

    fn update(&self, change: impl FnOnce(&mut Consumer)) {
        let mut present = locked(&self.node.insight.presence.0);
        if let Some(consumer) = self.key.as_ref().and_then(|key| present.consumers.get_mut(key)) {
            change(consumer);
            consumer.seen_at = now();
            present.unsaved.insert(Change::Consumers);
        }
    }
}

impl Drop for Consuming {
    fn drop(&mut self) {
        self.update(|consumer| consumer.open -= 1);
    }
}

impl Runtime {
    /// Says where this node serves HTTP.
    pub fn advertise(&self, address: String) {
        let mut present = locked(&self.node.insight.presence.0);
        present.address = Some(address);
        present.unsaved.insert(Change::Nodes);
    }

    pub fn consuming(
        &self,
        protocol: Protocol,
        client: impl ToString,
        destination: &Destination,
        queue: &QueueName,
        selector: Option<&Selector>,
    ) -> Consuming {
        let key = ConsumerKey {
            destination: destination.to_string(),
            queue: queue.destination().to_string(),
            protocol,
            client: client.to_string(),
            selector: selector.map(|selector| crate::excerpt(selector.text()).to_owned()),
        };
        let mut present = locked(&self.node.insight.presence.0);
        let has_room = present.consumers.len() < MOST_CONSUMERS || present.consumers.contains_key(&key);
        if has_room {
            let new = || Consumer { open: 0, delivered: 0, since: now(), seen_at: now() };
            present.consumers.entry(key.clone()).or_insert_with(new).open += 1;
            present.unsaved.insert(Change::Consumers);
        }
        Consuming { node: self.node.clone(), key: has_room.then_some(key) }
    }

    pub fn node_id(&self) -> Uuid {
        self.node.id
    }

    /// Oldest first. What they tell of themselves is up to a second old.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        let mut nodes = store::nodes::list(&mut *self.node.connection().await?).await?;
        // What fails may be the saving of its profile.
        if let Some(own) = nodes.iter_mut().find(|node| node.id == self.node.id) {
            own.profile.failures = self.node.telemetry.failures.lasting();
        }
        Ok(nodes)
    }
}

impl Present {
    /// `None` if it need not be saved.
    fn take_profile(&mut self, now: Timestamp, failures: Vec<LastingFailure>) -> Option<(Profile, ChangeSet)> {
        if failures != self.failures {
            self.failures = failures;
            self.unsaved.insert(Change::Nodes);
        }
        let before = self.consumers.len();
        self.consumers.retain(|key, consumer| {
            consumer.open > 0 || (key.protocol == Protocol::Http && now.since(consumer.seen_at) < LINGER)
        });
        if self.consumers.len() < before {
            self.unsaved.insert(Change::Consumers);
        }
        if self.unsaved == ChangeSet::default() && now.since(self.saved_at) < REFRESH {
            return None;
        }
        self.saved_at = now;
        let profile = Profile {
            address: self.address.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: self.started_at,
            consumers: self.consumers.clone().into_iter().collect(),
            failures: self.failures.clone(),
        };
        Some((profile, std::mem::take(&mut self.unsaved)))
    }
}

pub async fn save_profile(node: &Node) -> Result<()> {
    let presence = &node.insight.presence.0;
    let failures = node.telemetry.failures.lasting();
    let Some((profile, changes)) = locked(presence).take_profile(now(), failures) else { return Ok(()) };
    let saved =
        async { store::nodes::set_profile(&mut *node.background_connection().await?, node.id, &profile).await }.await;
    match saved {
        Ok(()) => node.insight.news.tell(changes),
        Err(_) => locked(presence).unsaved.0 |= changes.0,
    }
    saved
}
