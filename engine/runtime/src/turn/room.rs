//! A turn's share of the memory budget.
//!
//! A turn learns its size only once it has its locks, and must not wait while it has them. So it tries for its share. If
//! that fails it rolls back, waits, and starts over. A small turn takes no share, and so never waits behind a large one.

use baton_connector::memory::{Pool, Share};
use baton_decide::TURN_BYTES;

/// About how many times their stored size instances and messages take while they are parsed, changed and written.
const EXPANSION: usize = 10;
/// There are only as many turns at once as connections, so those that have read less than this come to little.
const SMALL_BYTES: usize = 512 << 10;

pub struct Room<'a> {
    pool: &'a Pool,
    share: Share,
    may_start_over: bool,
}

/// The share that a turn has to wait for.
pub struct Lacking(usize);

impl<'a> Room<'a> {
    pub fn new(pool: &'a Pool) -> Self {
        Self { pool, share: pool.empty_share(), may_start_over: true }
    }

    /// For a turn within another's transaction, which takes its share whether or not that fits.
    pub fn regardless(pool: &'a Pool) -> Self {
        Self { may_start_over: false, ..Self::new(pool) }
    }

    /// The stored bytes that a turn should take on, so that two fit at once.
    pub fn bytes(&self) -> usize {
        TURN_BYTES.min(self.pool.size() / EXPANSION / 2).max(SMALL_BYTES)
    }

    /// Before the turn parses that many stored bytes.
    pub fn make_for(&mut self, stored: usize) -> Result<(), Lacking> {
        let wanted = stored.saturating_mul(EXPANSION).min(self.pool.size());
        if stored >= SMALL_BYTES && !self.share.try_grow(wanted.saturating_sub(self.share.bytes())) {
            if self.may_start_over {
                return Err(Lacking(wanted));
            }
            self.share.resize(wanted);
        }
        Ok(())
    }

    pub async fn wait_for(&mut self, Lacking(wanted): Lacking) {
        self.share.resize(0);
        self.share = self.pool.take(wanted).await;
    }
}
