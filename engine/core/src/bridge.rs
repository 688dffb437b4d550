//! What is stored about each route of a bridge to another broker.

use baton_model::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Result, queue::QueueName, source::SourceCounts};

#[derive(Clone, Debug)]
pub struct RouteName {
    pub bridge: String,
    pub route: String,
}

impl RouteName {
    pub fn lease(&self) -> String {
        format!("bridge/{}/{}", self.bridge, self.route)
    }

    /// The subscription of a route from a topic. The dead letters of a route to a topic are named after it too.
    pub fn queue(&self) -> Result<QueueName> {
        QueueName::named(&format!("bridge.{}.{}", self.bridge, self.route))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum RouteState {
    Connecting,
    Running,
    /// The receiving side has no room.
    Blocked,
    Retrying,
    Stopped,
}

/// What a route's holder says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteReport {
    pub inbound: bool,
    pub from: String,
    pub to: Option<String>,
    pub state: RouteState,
    /// The address that it is connected to, and what the broker there calls itself.
    pub peer: Option<(String, Option<String>)>,
    /// The name of its durable subscription there.
    #[serde(default)]
    pub subscription: Option<String>,
}

#[derive(Clone, Debug)]
pub struct RouteInfo {
    pub name: RouteName,
    pub node: Option<Uuid>,
    pub report: RouteReport,
    pub last_error: Option<(Timestamp, String)>,
    pub counts: SourceCounts,
}

impl RouteInfo {
    /// The queue that a route out reads: its source, or its subscription to that.
    pub fn drains(&self) -> Option<QueueName> {
        match &self.report.from {
            _ if self.report.inbound => None,
            from if from.starts_with("/topic/") => self.name.queue().ok(),
            from => QueueName::of(&from.parse().ok()?),
        }
    }
}
