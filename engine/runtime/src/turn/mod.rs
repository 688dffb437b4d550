//! A turn: one transaction over a batch of inputs.
//!
//! Callers' requests (`requests`) and stored work as it falls due (`stored`) are batched into turns (`run`). An idle lane
//! never waits to fill a turn (`batching`). It takes what is ready, so a lone input is quick and batches grow with load.

mod alone;
mod batching;
mod read;
mod requests;
mod room;
mod run;
mod sift;
mod stored;
mod survey;
mod write;

use std::{sync::Arc, time::Duration};

use baton_connector::memory::Budget;
use uuid::Uuid;

use self::survey::Surveys;
use crate::{
    node::{Database, Shutdown, Wakeups},
    telemetry::Telemetry,
};

pub(crate) use alone::OneInput;
pub(crate) use batching::RequestLane;
pub(crate) use run::Feed;

/// Inputs in one turn. Most bring one or two keys, so this keeps within the limit on locks.
const MAX_INPUTS: usize = 128;

/// Runs this node's turns.
pub struct Turns {
    pub node_id: Uuid,
    pub database: Arc<Database>,
    pub wakeups: Arc<Wakeups>,
    pub telemetry: Arc<Telemetry>,
    pub shutdown: Shutdown,
    /// The node's, of which turns have [`Budget::turns`].
    pub budget: Arc<Budget>,
    /// The longest that one turn may compute.
    pub timeout: Duration,
    pub process_lane: RequestLane,
    /// Apart from the processes' lane, so that a slow process does not hold up messaging.
    pub broker_lane: RequestLane,
    pub surveys: Surveys,
}
