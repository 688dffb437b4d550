//! The limits and defaults of one node.

use std::time::Duration;

use baton_decide::Config;

use crate::telemetry::Collector;

#[derive(Clone, Debug)]
pub struct Settings {
    /// What bears on a turn's decision.
    pub config: Config,
    /// In bytes, for all the work that is in flight.
    pub memory_budget: usize,
    /// The largest answer to an HTTP call, and the largest record of a file.
    pub max_body_bytes: usize,
    /// Requests that may wait for a turn, for processes and for the broker each.
    pub max_waiting_requests: usize,

    /// Calls that each connector of this node makes at once. One peer gets about a quarter of them.
    pub max_calls: usize,

    /// Turns that this node runs at once for requests, for processes and for the broker each.
    pub workers: usize,
    /// Connections for queries and consumers. Turns have their own.
    pub connections: u32,
    /// How long PostgreSQL lets a silent node keep its locks. It also bounds the computing in one turn.
    pub turn_timeout: Duration,

    /// Where spans are exported.
    pub collector: Option<Collector>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            config: Config::default(),
            memory_budget: 256 << 20,
            max_body_bytes: 16 << 20,
            max_waiting_requests: 10_000,

            max_calls: 512,

            workers: 2,
            connections: 8,
            turn_timeout: Duration::from_secs(20),

            collector: None,
        }
    }
}
