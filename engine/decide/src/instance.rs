//! An instance and its history, as operators and scenarios read them.

use std::{fmt, str::FromStr, sync::Arc};

use baton_core::{InstanceSummary, Result};
use baton_interpreter::{Description, history};
use baton_model::Timestamp;

use crate::version::Version;

pub struct Instance {
    pub summary: InstanceSummary,
    pub version: Arc<Version>,
    pub description: Description,
}

#[derive(Clone, Debug)]
pub struct HistoryEvent {
    pub id: HistoryCursor,
    /// The turn in which it happened, from 1.
    pub step: u32,
    pub at: Timestamp,
    /// What the entry's ids refer to.
    pub version: Arc<Version>,
    pub entry: history::Entry,
}

/// The step, and the place within it, of the first event still to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryCursor(pub u32, pub usize);

impl fmt::Display for HistoryCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for HistoryCursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (step, index) = text.split_once('.').unwrap_or((text, ""));
        Ok(Self(step.parse()?, index.parse()?))
    }
}
