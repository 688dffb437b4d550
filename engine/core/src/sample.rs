//! What is measured, and the figures of one interval. Samples add up, across both nodes and time.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use baton_model::process::NodeId;
use serde::{Deserialize, Serialize};

use crate::party::Party;

/// Destinations can come from outside input, so a sample keeps only the first this many routes.
const MOST_ROUTES: usize = 2000;
/// A percentile is right to within 5%.
const BUCKETS_PER_DOUBLING: f64 = 8.0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// Of one process, or of all.
    Instances(Option<Arc<str>>),
    Activities(Arc<str>, u32),
    Queue(Arc<str>),
    Topic(Arc<str>),
    Routes,
}

/// As it is stored.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instances(process) => write!(f, "instances {}", process.as_deref().unwrap_or_default()),
            Self::Activities(process, version) => write!(f, "activities {version} {process}"),
            Self::Queue(name) => write!(f, "queue {name}"),
            Self::Topic(name) => write!(f, "topic {name}"),
            Self::Routes => f.write_str("routes"),
        }
    }
}

/// Something that is counted as it happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Figure {
    Started,
    Completed,
    Faulted,
    Terminated,
    Incidents,
    /// Messages that entered a queue, or were published to a topic.
    In,
    Consumed,
    DeadLettered,
    Removed,
    Unrouted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<Figure, u64>,
    /// Of the instances that ended.
    pub durations: Durations,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub activities: BTreeMap<NodeId, Usage>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub routes: BTreeMap<(Party, Party), u64>,
}

impl Sample {
    pub fn count(&mut self, figure: Figure, amount: u64) {
        *self.counts.entry(figure).or_default() += amount;
    }

    pub fn route(&mut self, route: (Party, Party), amount: u64) {
        if self.routes.len() < MOST_ROUTES || self.routes.contains_key(&route) {
            *self.routes.entry(route).or_default() += amount;
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|(figure, amount)| self.count(*figure, *amount));
        other.routes.iter().for_each(|(route, amount)| self.route(route.clone(), *amount));
        for (bucket, count) in &other.durations.0 {
            *self.durations.0.entry(*bucket).or_default() += count;
        }
        for (node, usage) in &other.activities {
            self.activities.entry(*node).or_default().add(*usage);
        }
    }
}

/// Of one activity. It is stored as a tuple, as a sample has many.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[u64; 4]", into = "[u64; 4]")]
pub struct Usage {
    pub runs: u64,
    /// Stays that have ended, their milliseconds together, and those of the longest.
    pub stays: u64,
    pub total: u64,
    pub longest: u64,
}

impl Usage {
    pub fn of_stay(length: Duration) -> Self {
        let millis = length.as_millis() as u64;
        Self { runs: 0, stays: 1, total: millis, longest: millis }
    }

    pub fn add(&mut self, other: Self) {
        self.runs += other.runs;
        self.stays += other.stays;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
    }
}

impl From<[u64; 4]> for Usage {
    fn from([runs, stays, total, longest]: [u64; 4]) -> Self {
        Self { runs, stays, total, longest }
    }
}

impl From<Usage> for [u64; 4] {
    fn from(usage: Usage) -> Self {
        [usage.runs, usage.stays, usage.total, usage.longest]
    }
}

/// A histogram whose buckets grow with the logarithm of the milliseconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Durations(BTreeMap<u16, u64>);

impl Durations {
    pub fn record(&mut self, length: Duration) {
        let bucket = ((length.as_millis() as f64 + 1.0).log2() * BUCKETS_PER_DOUBLING).round();
        *self.0.entry(bucket as u16).or_default() += 1;
    }

    /// The length that `share` of them, from 0 to 1, did not exceed. `None` if there are none.
    pub fn percentile(&self, share: f64) -> Option<Duration> {
        let rank = (self.0.values().sum::<u64>() as f64 * share).ceil() as u64;
        let mut seen = 0;
        let (bucket, _) = self.0.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        })?;
        Some(Duration::from_millis(((f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2() - 1.0).round() as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_added_samples_are_within_five_percent() {
        let mut halves = [Sample::default(), Sample::default()];
        for millis in 1..=10_000 {
            halves[millis as usize % 2].durations.record(Duration::from_millis(millis));
        }
        let [mut whole, other] = halves;
        whole.add(&other);
        for share in [0.01, 0.5, 0.95, 0.99, 1.0] {
            let found = whole.durations.percentile(share).unwrap().as_secs_f64();
            assert!((found / (share * 10.0) - 1.0).abs() < 0.05, "{share}: {found}");
        }
        assert_eq!(Durations::default().percentile(0.5), None);
    }
}
