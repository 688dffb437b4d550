//! The least speed at which a body or a frame must arrive. A limit on silence alone would let a byte a minute hold a
//! connection for ever, and a limit on the whole would cut off a large message on a slow line.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

/// What must come within each timeout, unless the end does.
const STRETCH_BYTES: usize = 16 << 10;

pub struct ReadTimeout {
    timeout: Duration,
    deadline: Instant,
    received: usize,
}

impl ReadTimeout {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, deadline: Instant::now() + timeout, received: 0 }
    }

    /// The error completes "expected the rest of it, ".
    pub async fn wait<T>(&self, read: impl Future<Output = T>) -> Result<T, String> {
        let Self { timeout, deadline, received } = *self;
        let late = |_| format!("or 16 KiB of it, within {timeout:?} (--read-timeout), found {received} bytes");
        timeout_at(deadline, read).await.map_err(late)
    }

    pub fn count(&mut self, bytes: usize) {
        self.received += bytes;
        if self.received >= STRETCH_BYTES {
            *self = Self::new(self.timeout);
        }
    }
}
