//! What a node tells the others about itself: its address, its consumers, its endpoints, and its failures that last.

use baton_model::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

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
    pub consumers: Vec<(ConsumerKey, ConsumerActivity)>,
    #[serde(default)]
    pub failures: Vec<LastingFailure>,
    #[serde(default)]
    pub endpoints: Vec<EndpointReport>,
}

/// An endpoint of a node's configuration, and how it has been doing since the node started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndpointReport {
    pub name: String,
    pub kind: String,
    /// It has no credentials.
    pub url: String,
    pub health: EndpointHealth,
}

/// Its times are by the node's clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EndpointHealth {
    pub succeeded_at: Option<Timestamp>,
    /// Since when every attempt has failed.
    pub failing_since: Option<Timestamp>,
    /// It stays after a success.
    pub last_error: Option<(Timestamp, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    Http,
    Stomp,
    OpenWire,
    Amqp,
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
    #[serde(default)]
    pub client_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsumerActivity {
    /// Subscriptions, or requests that are waiting.
    pub open: u32,
    pub delivered: u64,
    pub since: Timestamp,
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastingFailure {
    pub task: String,
    /// Empty if the node has only one such task.
    pub subject: String,
    /// By the node's clock.
    pub since: Timestamp,
    /// Of the latest attempt.
    pub cause: String,
}
