//! One part of the memory budget, and the shares that are taken of it.
//!
//! A share fits if the pool has room for it, or if the pool is empty, so work that is larger than its pool runs alone.
//! Those who wait are served in order. While nobody waits, taking a share and giving it back take no lock.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::sync::{Mutex, Notify};

/// Clones are handles on the same pool. All sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Pool(Arc<State>);

#[derive(Debug, Default)]
struct State {
    size: usize,
    used: AtomicUsize,
    waiting: AtomicUsize,
    /// Held by whoever has waited longest.
    first: Mutex<()>,
    freed: Notify,
}

/// Counts somebody as waiting, until they stop for whatever reason.
struct Waiting<'a>(&'a State);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, SeqCst);
    }
}

impl Pool {
    pub(super) fn new(size: usize) -> Self {
        Self(Arc::new(State { size, ..State::default() }))
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn used(&self) -> usize {
        self.0.used.load(SeqCst)
    }

    /// How many wait for a share.
    pub fn waiting(&self) -> usize {
        self.0.waiting.load(SeqCst)
    }

    /// A share of no bytes, which can grow.
    pub fn empty_share(&self) -> Share {
        Share { pool: self.clone(), bytes: 0 }
    }

    /// Waits for room. It is safe to cancel.
    pub async fn take(&self, bytes: usize) -> Share {
        let mut share = self.empty_share();
        if !share.try_grow(bytes) {
            Box::pin(self.wait_for_room(&mut share, bytes)).await;
        }
        share
    }

    async fn wait_for_room(&self, share: &mut Share, bytes: usize) {
        self.0.waiting.fetch_add(1, SeqCst);
        let _waiting = Waiting(&self.0);
        let _first = self.0.first.lock().await;
        while !share.grow_if_it_fits(bytes) {
            self.0.freed.notified().await;
        }
    }

    /// `None` if it would have to wait.
    pub fn try_take(&self, bytes: usize) -> Option<Share> {
        let mut share = self.empty_share();
        share.try_grow(bytes).then_some(share)
    }

    /// For memory that is in use already. Others wait until the pool has room again.
    pub fn take_anyway(&self, bytes: usize) -> Share {
        let mut share = self.empty_share();
        share.resize(bytes);
        share
    }
}

/// Dropping it gives it back.
#[derive(Debug)]
pub struct Share {
    pool: Pool,
    bytes: usize,
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether anybody waits for its pool.
    pub fn is_wanted(&self) -> bool {
        self.pool.waiting() > 0
    }

    /// Adds to it, unless that does not fit or somebody else waits. The only share of a pool fits at any size.
    pub fn try_grow(&mut self, more: usize) -> bool {
        more == 0 || (self.pool.waiting() == 0 && self.grow_if_it_fits(more))
    }

    fn grow_if_it_fits(&mut self, more: usize) -> bool {
        let State { size, used, .. } = &*self.pool.0;
        let grown = |used: usize| used.checked_add(more).filter(|total| total <= size || used == self.bytes);
        let fits = used.fetch_update(SeqCst, SeqCst, grown).is_ok();
        if fits {
            self.bytes += more;
        }
        fits
    }

    /// Sets it to what the work has turned out to take, whether or not that fits.
    pub fn resize(&mut self, bytes: usize) {
        let (state, before) = (&self.pool.0, std::mem::replace(&mut self.bytes, bytes));
        if bytes > before {
            state.used.fetch_add(bytes - before, SeqCst);
        } else if bytes < before {
            state.used.fetch_sub(before - bytes, SeqCst);
            if state.waiting.load(SeqCst) > 0 {
                state.freed.notify_one();
            }
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::{Pin, pin},
        task::{Context, Poll, Waker},
    };

    use super::*;

    fn granted(taking: Pin<&mut impl Future<Output = Share>>) -> Option<Share> {
        match taking.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(share) => Some(share),
            Poll::Pending => None,
        }
    }

    #[test]
    fn work_that_is_larger_than_the_pool_runs_alone_and_is_not_overtaken() {
        let pool = Pool::new(100);
        let first = pool.try_take(10);
        let (mut huge, mut later) = (pin!(pool.take(500)), pin!(pool.take(10)));
        assert!(granted(huge.as_mut()).is_none() && granted(later.as_mut()).is_none());
        assert!(pool.try_take(10).is_none());
        drop(first);
        let huge = granted(huge);
        assert!(huge.is_some() && granted(later.as_mut()).is_none());
        assert_eq!(pool.used(), 500);
        drop(huge);
        assert!(granted(later).is_some());
        assert_eq!((pool.used(), pool.waiting()), (0, 0));
    }

    #[test]
    fn whoever_stops_waiting_makes_way() {
        let pool = Pool::new(100);
        let _first = pool.try_take(60);
        let (mut large, mut small) = (Box::pin(pool.take(60)), pin!(pool.take(10)));
        assert!(granted(large.as_mut()).is_none() && granted(small.as_mut()).is_none());
        drop(large);
        assert!(granted(small).is_some());
    }
}
