//! Tells a node's tasks that it is stopping, and cuts their waits short.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::wakeups::Watch;

/// Waiters look for themselves this often, in case a notification was lost.
const SAFETY_POLL: Duration = Duration::from_secs(2);

/// Clones are handles on the same one.
#[derive(Clone, Default)]
pub struct Shutdown(CancellationToken);

impl Shutdown {
    pub fn drain(&self) {
        self.0.cancel();
    }

    pub fn token(&self) -> CancellationToken {
        self.0.clone()
    }

    pub fn is_draining(&self) -> bool {
        self.0.is_cancelled()
    }

    pub async fn draining(&self) {
        self.0.cancelled().await;
    }

    /// False if the node began to stop first.
    pub async fn pause(&self, length: Duration) -> bool {
        self.0.run_until_cancelled(sleep(length)).await.is_some()
    }

    /// Returns when it is time to look again. False means that the node is stopping, so the wait is over.
    pub async fn wait(&self, watch: &mut Watch<'_>, until: Instant) -> bool {
        self.rest(watch, until.min(Instant::now() + SAFETY_POLL)).await
    }

    /// As [`Self::wait`], for a task that housekeeping wakes if a notification was lost.
    pub async fn rest(&self, watch: &mut Watch<'_>, until: Instant) -> bool {
        tokio::select! {
            biased;
            () = self.draining() => false,
            () = watch.signalled() => true,
            () = sleep_until(until) => true,
        }
    }
}
