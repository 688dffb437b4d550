//! The memory budget, which bounds the work that a node has in flight.
//!
//! It is divided into a [`Pool`] for each kind of work, so that no kind can crowd out another. Work takes a [`Share`] of
//! its pool, and waits while there is no room. Nobody waits for a pool while holding a share of it, and whoever holds a
//! share waits only for pools that come later in [`Budget`], so there is no deadlock.

mod arrival;
mod departure;
mod pool;

use std::sync::Arc;

pub use arrival::{Arrival, SMALL_BYTES, parsed_size};
use bytes::Bytes;
pub use departure::{Departure, PART_BYTES};
pub use pool::{Pool, Share};

/// Bodies that wait in temporary files may come to this many times the budget.
const FILES_PER_BUDGET: usize = 8;

pub struct Budget {
    /// Temporary files are not memory, so this is on top of the budget.
    files: Pool,
    /// Large bodies that are still coming in.
    pub arriving: Pool,
    /// The requests of large calls.
    pub calls: Pool,
    /// Frames that have been read from a connection and have yet to take effect.
    pub read_ahead: Pool,
    /// Sends in clients' open transactions. Nobody waits for it.
    pub transactions: Pool,
    /// Large messages and replies for clients, while they are read and encoded.
    pub deliveries: Pool,
    /// The same while their clients take them, and large sends that wait for a full queue. Nobody waits for it.
    departing: Pool,
    /// Deployments, while they are unpacked and compiled.
    pub deployments: Pool,
    /// Large messages and answers, from when they are whole until their turn has committed.
    pub large: Pool,
    /// The same for small ones, so that they never wait behind large ones.
    pub small: Pool,
    /// What turns load and write. A turn waits for its share before it takes any lock, and after that only tries.
    pub turns: Pool,
}

impl Budget {
    pub fn new(bytes: usize) -> Arc<Self> {
        let pool = |thirty_seconds: usize| Pool::new(bytes / 32 * thirty_seconds);
        Arc::new(Self {
            files: Pool::new(bytes.saturating_mul(FILES_PER_BUDGET)),
            arriving: pool(1),
            calls: pool(3),
            read_ahead: pool(1),
            transactions: pool(5),
            deliveries: pool(2),
            departing: pool(1),
            deployments: pool(1),
            large: pool(7),
            small: pool(3),
            turns: pool(8),
        })
    }

    /// Each with its name in metrics.
    pub fn pools(&self) -> [(&'static str, &Pool); 10] {
        [
            ("arriving", &self.arriving),
            ("calls", &self.calls),
            ("readAhead", &self.read_ahead),
            ("transactions", &self.transactions),
            ("deliveries", &self.deliveries),
            ("departing", &self.departing),
            ("deployments", &self.deployments),
            ("large", &self.large),
            ("small", &self.small),
            ("turns", &self.turns),
        ]
    }

    /// The bytes of the bodies that wait in temporary files.
    pub fn in_files(&self) -> usize {
        self.files.used()
    }

    /// For a body that is about to come in. `expected` is its length, as far as its sender has said.
    pub fn arrival(&self, expected: usize) -> Arrival {
        Arrival::new(self.arriving.clone(), self.files.clone(), expected)
    }

    /// For bytes that are about to go out to a client, or have to wait for a consumer.
    pub fn departure(&self, bytes: Bytes) -> Departure {
        Departure::new(&self.departing, &self.files, bytes)
    }

    /// The pool for a message that is to take a turn.
    pub fn for_message(&self, body: &Arrival) -> &Pool {
        if body.is_large() { &self.large } else { &self.small }
    }
}
