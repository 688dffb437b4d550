//! The nodes, and the clients that take messages from each. A node tells of its own in its row.
//!
//! Times here are by the node's clock. They are only for people to read.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_core::{
    Change, ChangeSet, ConsumerActivity, ConsumerKey, EndpointReport, LastingFailure, NodeInfo, Profile, Protocol,
    QueueName, Result, clock::now, locked,
};
use baton_model::{Destination, Timestamp, excerpt, selector::Selector};
use baton_store as store;

use super::Insight;

/// A poller has no connection to end, so it is listed for this long after its last request.
const LINGER: Duration = Duration::from_secs(60);
/// A node that was taken for dead has lost its row, so the profile is written this often even if it is the same.
const REFRESH: Duration = Duration::from_secs(30);
const MOST_CONSUMERS: usize = 1000;

pub struct Presence(Mutex<Present>);

struct Present {
    address: Option<String>,
    started_at: Timestamp,
    consumers: BTreeMap<ConsumerKey, ConsumerActivity>,
    failures: Vec<LastingFailure>,
    endpoints: Vec<EndpointReport>,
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
            endpoints: Vec::new(),
            unsaved,
            saved_at: started_at,
        }))
    }
}

/// Keeps a consumer listed until it is dropped.
pub struct Consuming {
    insight: Arc<Insight>,
    /// `None` if the list was full.
    key: Option<ConsumerKey>,
}

impl Consuming {
    pub fn delivered(&self, messages: usize) {
        self.update(|consumer| consumer.delivered += messages as u64);
    }

    fn update(&self, change: impl FnOnce(&mut ConsumerActivity)) {
        let mut present = locked(&self.insight.presence.0);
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

impl Insight {
    /// Says where this node serves HTTP.
    pub fn advertise(&self, address: String) {
        let mut present = locked(&self.presence.0);
        present.address = Some(address);
        present.unsaved.insert(Change::Nodes);
    }

    pub fn consuming(
        self: &Arc<Self>,
        protocol: Protocol,
        (client, client_id): (impl ToString, Option<&str>),
        destination: &Destination,
        queue: &QueueName,
        selector: Option<&Selector>,
    ) -> Consuming {
        let key = ConsumerKey {
            destination: destination.to_string(),
            queue: queue.destination().to_string(),
            protocol,
            client: client.to_string(),
            client_id: client_id.map(excerpt),
            selector: selector.map(|selector| excerpt(selector.text())),
        };
        let mut present = locked(&self.presence.0);
        let has_room = present.consumers.len() < MOST_CONSUMERS || present.consumers.contains_key(&key);
        if has_room {
            let new = || ConsumerActivity { open: 0, delivered: 0, since: now(), seen_at: now() };
            present.consumers.entry(key.clone()).or_insert_with(new).open += 1;
            present.unsaved.insert(Change::Consumers);
        }
        Consuming { insight: self.clone(), key: has_room.then_some(key) }
    }

    /// Oldest first. What they tell of themselves is up to a second old.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        let mut nodes = store::nodes::list(&mut *self.database.connection().await?).await?;
        // What fails may be the saving of its profile.
        if let Some(own) = nodes.iter_mut().find(|node| node.id == self.node_id) {
            own.profile.failures = self.telemetry.failures.lasting();
            own.profile.endpoints = self.endpoint_reports();
        }
        Ok(nodes)
    }

    pub(super) fn endpoint_reports(&self) -> Vec<EndpointReport> {
        self.endpoints.iter().map(|endpoint| endpoint.report()).collect()
    }
}

impl Present {
    /// Another success, or the same error again, waits until the profile is saved anyway.
    fn note_endpoints(&mut self, reports: Vec<EndpointReport>) {
        fn gist(report: &EndpointReport) -> (bool, Option<Timestamp>, Option<&str>) {
            let error = report.health.last_error.as_ref().map(|(_, cause)| cause.as_str());
            (report.health.succeeded_at.is_some(), report.health.failing_since, error)
        }
        if !reports.iter().map(gist).eq(self.endpoints.iter().map(gist)) {
            self.unsaved.insert(Change::Nodes);
        }
        self.endpoints = reports;
    }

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
            endpoints: self.endpoints.clone(),
        };
        Some((profile, std::mem::take(&mut self.unsaved)))
    }
}

impl Insight {
    pub(crate) async fn save_profile(&self) -> Result<()> {
        let presence = &self.presence.0;
        let failures = self.telemetry.failures.lasting();
        locked(presence).note_endpoints(self.endpoint_reports());
        let Some((profile, changes)) = locked(presence).take_profile(now(), failures) else { return Ok(()) };
        let saved = async {
            store::nodes::set_profile(&mut *self.database.background_connection().await?, self.node_id, &profile).await
        }
        .await;
        match saved {
            Ok(()) => self.telemetry.changes.tell(changes),
            Err(_) => locked(presence).unsaved.0 |= changes.0,
        }
        saved
    }
}
