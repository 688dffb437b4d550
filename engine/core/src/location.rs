//! Where an instance stands, as its row tells without its state being read.
//!
//! Instances are counted and indexed by the text of their location, so a definition must have few such texts:
//!
//! | Text | The instance |
//! | --- | --- |
//! | empty | has ended, or is at work |
//! | `7`, `7,12` | waits at these activities |
//! | `*` | waits at more than two, which its stays list |
//! | `7 callFailed` | has this incident; without a number if no activity caused it |

use std::{collections::BTreeMap, fmt};

use baton_model::{Timestamp, process::NodeId};

const MOST_NAMED: usize = 2;
pub const MANY: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitLocation {
    /// In the order of their ids. There may be none.
    Waiting(Vec<NodeId>),
    Stuck {
        activity: Option<NodeId>,
        fault: String,
    },
}

impl WaitLocation {
    pub fn parse(text: &str, waits: &WaitTimes) -> Self {
        let node = |text: &str| text.parse().ok().map(NodeId);
        match text.split_once(' ') {
            Some((activity, fault)) => Self::Stuck { activity: node(activity), fault: fault.to_owned() },
            None if text == MANY => Self::Waiting(waits.0.keys().copied().collect()),
            None => Self::Waiting(text.split(',').filter_map(node).collect()),
        }
    }

    /// Without the activities of [`MANY`], which differ from one instance to the next.
    pub fn of_cohort(text: &str) -> Self {
        Self::parse(text, &WaitTimes::default())
    }

    pub fn activities(&self) -> &[NodeId] {
        match self {
            Self::Waiting(activities) => activities,
            Self::Stuck { activity, .. } => activity.as_slice(),
        }
    }

    /// The name of the incident's fault.
    pub fn fault(&self) -> Option<&str> {
        match self {
            Self::Waiting(_) => None,
            Self::Stuck { fault, .. } => Some(fault),
        }
    }

    /// The activities that its text does not name.
    pub(crate) fn unnamed(&self) -> &[NodeId] {
        Some(self.activities()).filter(|all| all.len() > MOST_NAMED).unwrap_or_default()
    }
}

impl fmt::Display for WaitLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.unnamed().is_empty() {
            return f.write_str(MANY);
        }
        for (index, node) in self.activities().iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, node.0)?;
        }
        self.fault().map_or(Ok(()), |fault| write!(f, " {fault}"))
    }
}

/// Since when an instance has been at each activity where it waits or has failed.
#[derive(Clone, Debug, Default)]
pub struct WaitTimes(pub BTreeMap<NodeId, Timestamp>);

impl WaitTimes {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let waits = bytes.as_chunks::<12>().0.iter().map(|&[a, b, c, d, since @ ..]| {
            (NodeId(u32::from_be_bytes([a, b, c, d])), Timestamp::from_millis(i64::from_be_bytes(since)))
        });
        Self(waits.collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let waits = self.0.iter();
        waits.flat_map(|(node, since)| node.0.to_be_bytes().into_iter().chain(since.millis().to_be_bytes())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_location_reads_back_from_its_row() {
        let stuck = |activity| WaitLocation::Stuck { activity, fault: "call failed".to_owned() };
        let waiting = (0..5).map(|count| WaitLocation::Waiting((0..count).map(|n| NodeId(n * 300)).collect()));
        for location in waiting.chain([stuck(None), stuck(Some(NodeId(7)))]) {
            let waits = WaitTimes(location.activities().iter().map(|node| (*node, Timestamp::MAX)).collect());
            let stored = WaitTimes::from_bytes(&waits.to_bytes());
            assert_eq!(stored.0, waits.0);
            assert_eq!(WaitLocation::parse(&location.to_string(), &stored), location);
        }
    }
}
