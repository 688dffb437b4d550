//! The conditions by which operators choose instances.

mod values;

use std::{ops::Range, sync::Arc};

use baton_interpreter::Status;
use baton_model::{InstanceId, Process, Timestamp, Value, process::NodeId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{access::Names, instance::InstanceSummary, location::WaitLocation};

pub use values::ValueQuery;

/// Instances that meet every condition given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceFilter {
    pub id: Option<InstanceId>,
    pub process: Option<String>,
    pub version: Option<u32>,
    pub status: Option<Status>,
    /// The value, or one part of the value, of any correlation set that the instance has had.
    pub key: Option<String>,
    /// The end of its id, the id or correlation id of a message that it has taken, or a key in any spelling.
    pub like: Option<String>,
    /// The id or the label of an activity at which it waits, or has its incident.
    pub activity: Option<String>,
    /// The name of its incident's fault, or of the fault that ended it.
    pub fault: Option<String>,
    /// The instance whose call started it.
    pub parent: Option<InstanceId>,
    /// A variable that is set, and then perhaps fields within it, all joined by dots.
    pub variable: Option<String>,
    /// A whole string, number or boolean in `variable` or, without that, in any. In text and XML, any part.
    pub value: Option<String>,
    /// At or after.
    pub started_after: Option<Timestamp>,
    pub started_before: Option<Timestamp>,
    /// Its process is among these.
    #[serde(skip)]
    pub names: Names,
}

impl InstanceFilter {
    pub fn ids(&self, before: Option<InstanceId>) -> Range<Uuid> {
        let first_at = |time: Timestamp| Uuid::from_u128((time.millis().max(0) as u128) << 80);
        let only = self.id.map(|id| id.0);
        let after_only = only.map(|id| Uuid::from_u128(id.as_u128().saturating_add(1)));
        let ends = [self.started_before.map(first_at), before.map(|id| id.0), after_only];
        let start = self.started_after.map(first_at).max(only).unwrap_or_default();
        start..ends.into_iter().flatten().min().unwrap_or(Uuid::max())
    }

    pub fn narrows_cohorts(&self) -> bool {
        let texts = [&self.process, &self.activity, &self.fault];
        texts.iter().any(|text| text.is_some())
            || self.version.is_some()
            || self.status.is_some()
            || self.names.is_limited()
    }

    /// What `activity` means in one version.
    pub fn activities(&self, process: Option<&Process>) -> Vec<NodeId> {
        let Some(wanted) = &self.activity else { return Vec::new() };
        if let Ok(id) = wanted.parse() {
            return vec![NodeId(id)];
        }
        let nodes = process.into_iter().flat_map(|process| &process.nodes);
        (0..).map(NodeId).zip(nodes).filter(|(_, node)| node.label() == *wanted).map(|(id, _)| id).collect()
    }

    pub fn is_at_activity(&self, process: Option<&Process>, location: &WaitLocation) -> bool {
        self.activity.is_none()
            || (!location.activities().is_empty()
                && self.activities(process).iter().any(|node| location.activities().contains(node)))
    }

    /// For an instance that did match: whether it meets those conditions which can cease to hold, but for its status.
    pub fn still_matches(
        &self,
        process: Option<&Process>,
        instance: &InstanceSummary,
        variables: impl FnOnce() -> Vec<(Arc<str>, Value)>,
    ) -> bool {
        self.version.is_none_or(|version| version == instance.version)
            && self.fault.as_deref().is_none_or(|fault| instance.location.fault() == Some(fault))
            && self.is_at_activity(process, &instance.location)
            && self.values().is_none_or(|values| values.matches(&variables()))
    }

    pub fn values(&self) -> Option<ValueQuery<'_>> {
        let query = ValueQuery { variable: self.variable.as_deref(), value: self.value.as_deref() };
        query.variable.or(query.value).map(|_| query)
    }
}
