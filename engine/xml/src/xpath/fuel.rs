//! The work that an evaluation has left. Since text and items are paid for as they are made, it also bounds memory.

use std::cell::Cell;

use super::eval::Outcome;
use super::{EvalError, Sequence};
use crate::{effort, pattern};

/// A step of XPath takes about as long as this many units of [`effort`].
const EFFORT_PER_STEP: usize = 4;

pub(crate) struct Fuel {
    limit: usize,
    left: Cell<usize>,
    /// The computed patterns whose compiling it has paid for.
    pub patterns: pattern::Paid,
}

impl Fuel {
    pub fn new(limit: usize) -> Self {
        let limit = limit.min(effort::allowed() / EFFORT_PER_STEP);
        Self { limit, left: Cell::new(limit), patterns: pattern::Paid::default() }
    }

    #[inline]
    pub fn burn(&self, units: usize) -> Outcome<()> {
        let Some(left) = self.left.get().checked_sub(units) else { return Err(self.run_out()) };
        self.left.set(left);
        Ok(())
    }

    #[cold]
    fn run_out(&self) -> EvalError {
        effort::note_run_out();
        EvalError::Limit(self.limit, "steps of work")
    }

    pub fn burn_text(&self, bytes: usize) -> Outcome<()> {
        self.burn(1 + bytes / 16)
    }

    /// Pays for reading the text of every item. Finding out the price is work too, so it pays as it goes.
    pub fn burn_reading(&self, value: &Sequence) -> Outcome<()> {
        match value {
            Sequence::Integers(_, count) => self.burn(*count),
            _ => value.each().try_for_each(|item| self.burn(item.text_weight())),
        }
    }
}

impl Drop for Fuel {
    fn drop(&mut self) {
        effort::record((self.limit - self.left.get()) * EFFORT_PER_STEP);
    }
}
