//! One node's task for a route, and what one attempt at the route leaves for the next.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use baton_connector::{Context, Health};
use baton_model::MessageId;

use crate::{config::Route, connection::Connection, error::Result};

/// How often a node asks for a route that another has, and how often the holder checks that it still does.
pub const POLL: Duration = Duration::from_secs(1);
/// Jitter up to doubles each pause, so that a broker that comes back is not met by all its clients at once.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

pub struct Worker {
    pub context: Context,
    pub route: Arc<Route>,
    pub health: Box<dyn Health>,
}

#[derive(Default)]
pub struct Attempts {
    /// While they fail in a row, with nothing achieved between them.
    pub backoff: Option<ExponentialBackoff>,
    pub suspicion: Suspicion,
}

/// Of a message that the peer may never take.
#[derive(Default)]
pub struct Suspicion {
    /// How many more messages go one at a time.
    pub singly: usize,
    /// The message that last failed alone.
    pub suspect: Option<MessageId>,
    /// How many of those behind it have been refused too.
    pub searched: usize,
}

impl Suspicion {
    pub fn window(&self, usual: usize) -> usize {
        if self.singly > 0 { 1 } else { usual }
    }

    /// The peer has taken a message.
    pub fn ease(&mut self) {
        *self = Self { singly: self.singly.saturating_sub(1), ..Self::default() };
    }
}

impl Worker {
    pub async fn connect(&self, client_id: Option<&str>) -> Result<Connection> {
        Connection::open(&self.route.peer, client_id, self.context.environment.max_body_bytes).await
    }

    /// Says how long to wait.
    pub fn failed(&self, error: &str, attempts: &mut Attempts) -> Duration {
        self.health.failed(error);
        attempts.backoff.get_or_insert_with(|| BACKOFF.build()).next().unwrap_or(POLL)
    }

    /// The route has shown that it works.
    pub fn succeeded(&self, attempts: &mut Attempts) {
        attempts.backoff = None;
        self.health.recovered();
    }
}
