//! How many messages a client allows one subscription to write: AMQP's link credit, and OpenWire's prefetch and pulls.

use std::sync::Arc;

use tokio::sync::watch;

/// Clones share the allowance, which starts at nothing.
#[derive(Clone, Default)]
pub struct Flow(Arc<watch::Sender<Allowance>>);

/// Counted from the start of the subscription.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Allowance {
    allowed: u64,
    used: u64,
    /// The client wants what there is now, and then to hear that there is no more.
    pub drains: bool,
}

impl Allowance {
    pub fn left(self) -> usize {
        usize::try_from(self.allowed.saturating_sub(self.used)).unwrap_or(usize::MAX)
    }
}

impl Flow {
    pub(super) fn unlimited() -> Self {
        let flow = Self::default();
        flow.allow(u64::MAX);
        flow
    }

    /// Sets what [`Self::used`] may come to. It ends a drain that has not been answered.
    pub fn allow(&self, total: u64) {
        self.0.send_modify(|now| (now.allowed, now.drains) = (total, false));
    }

    /// Asks for the messages that are there now. What is left of the allowance after them counts as used.
    pub fn drain(&self) {
        self.0.send_modify(|now| now.drains = true);
    }

    /// The messages that have been written, and what drains have left unused.
    pub fn used(&self) -> u64 {
        self.now().used
    }

    pub(super) fn now(&self) -> Allowance {
        *self.0.borrow()
    }

    /// Uses the allowance for one message, if there is any left.
    pub(super) fn take(&self) -> bool {
        let mut is_taken = false;
        self.0.send_if_modified(|now| {
            is_taken = now.left() > 0;
            now.used += u64::from(is_taken);
            false
        });
        is_taken
    }

    /// Gives the new [`Self::used`], unless the client has changed its mind since `seen`.
    pub(super) fn end_drain(&self, seen: Allowance) -> Option<u64> {
        let mut used = None;
        self.0.send_if_modified(|now| {
            if now.drains && now.allowed == seen.allowed {
                (now.used, now.drains) = (now.used.max(now.allowed), false);
                used = Some(now.used);
            }
            false
        });
        used
    }

    pub(super) async fn until(&self, holds: impl Fn(Allowance) -> bool) {
        self.0.subscribe().wait_for(|now| holds(*now)).await.ok();
    }

    /// Resolves when the client wants less than it did at `seen`, or wants it sooner.
    pub(super) async fn until_narrowed(&self, seen: Allowance) {
        self.until(|now| now.allowed < seen.allowed || (now.drains && !seen.drains)).await;
    }
}
