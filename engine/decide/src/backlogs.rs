//! What a turn knows of the input that has not been routed yet. Only a race needs that, so it is read once a decision
//! has found itself lacking it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use baton_core::Backlog;
use baton_model::Timestamp;

use crate::survey::Survey;

/// A decision assumes that nothing in each of these arrived before that time.
pub type WantedBacklogs = BTreeMap<Backlog, Timestamp>;

#[derive(Default)]
pub struct KnownBacklogs {
    /// The numbers of the queued messages that are this turn's own inputs.
    pub in_hand: Vec<i64>,
    /// Nothing in the backlog arrived before then. `None` if it is empty.
    pub oldest: HashMap<Backlog, Option<Timestamp>>,
    pub surveys: HashMap<Arc<str>, Arc<Survey>>,
}

/// The queues that have kept something waiting for a while, and so are to be surveyed. Each has the numbers of the
/// messages that are to move to its front.
pub type SlowQueues = BTreeMap<Arc<str>, BTreeSet<i64>>;
