//! What a transaction takes as given: the time, the processes, the settings and the broker's set-up.

use std::sync::Arc;

use baton_core::{ReplySigner, Topology};
use baton_interpreter::Limits;
use baton_model::{Span, Timestamp, setting::SettingValues};

use crate::catalog::Catalog;

#[derive(Clone)]
pub struct View {
    pub now: Timestamp,
    /// The same moment more finely, which orders the instances that start within one millisecond.
    pub micros: i64,
    pub catalog: Arc<Catalog>,
    pub topology: Arc<Topology>,
    pub settings: Arc<SettingsSnapshot>,
    pub signer: ReplySigner,
    pub config: Arc<Config>,
}

#[derive(Default)]
pub struct SettingsSnapshot {
    pub generation: Option<i64>,
    pub values: SettingValues,
}

/// The limits and defaults of one node that bear on a decision.
#[derive(Clone, Debug)]
pub struct Config {
    pub limits: Limits,
    /// Messages that all queues together may hold.
    pub max_depth: Option<u64>,
    /// How long an early message waits, unless it or its process says otherwise.
    pub hold: Span,
    /// How long idempotency keys and replies are kept.
    pub keep_results: Span,
    pub exports_spans: bool,
}

impl Default for Config {
    fn default() -> Self {
        let (hold, keep_results) = (Span::from_secs(3600), Span::from_secs(24 * 3600));
        Self { limits: Limits::default(), max_depth: None, hold, keep_results, exports_spans: false }
    }
}
