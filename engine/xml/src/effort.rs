//! A running total of the work that expressions have done on this thread.
//!
//! Each evaluation has a limit of its own. The total lets a caller bound a series of them as well. It is counted, never
//! timed, so the difference between two readings depends only on what was evaluated.

use std::cell::Cell;

thread_local! {
    static TOTAL: Cell<u64> = const { Cell::new(0) };
}

/// A unit is a few nanoseconds.
pub fn record(units: usize) {
    TOTAL.set(TOTAL.get().wrapping_add(units as u64));
}

/// A point from which to measure, on the same thread.
#[derive(Clone, Copy)]
pub struct Reading(u64);

impl Reading {
    pub fn take() -> Self {
        Self(TOTAL.get())
    }

    pub fn units_since(self) -> u64 {
        TOTAL.get().wrapping_sub(self.0)
    }
}
