//! The limits and defaults of one node.

use std::time::Duration;

use baton_interpreter::Limits;
use baton_model::Span;

#[derive(Clone, Debug)]
pub struct Settings {
    pub limits: Limits,
    /// The largest answer to an HTTP call, and the largest record of a file.
    pub max_body_bytes: usize,
    /// Requests that may wait for a turn, for processes and for the broker each.
    pub max_waiting_requests: usize,
    /// Messages that all queues together may hold.
    pub max_depth: Option<u64>,
    /// HTTP calls that this node makes at once. One host gets about a quarter of them.
    pub max_calls: usize,
    /// How long an early message waits, unless it or its process says otherwise.
    pub hold: Span,
    /// How long idempotency keys and replies are kept.
    pub keep_results: Span,
    /// Turns that this node runs at once for requests, for processes and for the broker each.
    pub workers: usize,
    /// Connections for queries and consumers. Turns have their own.
    pub connections: u32,
    /// How long PostgreSQL lets a silent node keep its locks. It also bounds the computing in one turn.
    pub turn_timeout: Duration,
    /// Where this node may read and write files.
    pub folders: Vec<crate::Folder>,
    /// Where spans are exported.
    pub collector: Option<crate::telemetry::Collector>,
    pub endpoints: crate::Endpoints,
    /// Where a computed URL may lead.
    pub allowed_hosts: crate::AllowedHosts,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            max_body_bytes: 16 << 20,
            max_waiting_requests: 10_000,
            max_depth: None,
            max_calls: 512,
            hold: Span::from_secs(3600),
            keep_results: Span::from_secs(24 * 3600),
            workers: 2,
            connections: 8,
            turn_timeout: Duration::from_secs(20),
            folders: Vec::new(),
            collector: None,
            endpoints: crate::Endpoints::default(),
            allowed_hosts: crate::AllowedHosts::default(),
        }
    }
}
