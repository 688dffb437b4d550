//! The items of an array, sorted so that many values can be looked for in it.

use jaq_json::Val;

use super::meter;
use crate::value::order;

pub struct Sorted<'a>(Vec<&'a Val>);

impl<'a> Sorted<'a> {
    pub fn of(items: &'a [Val]) -> Self {
        let mut sorted = Self(items.iter().collect());
        items.iter().for_each(|item| sorted.charge_search(item));
        sorted.0.sort_by(|left, right| order::compare(left, right));
        sorted
    }

    pub fn has(&self, sought: &Val) -> bool {
        if self.0.is_empty() {
            return false;
        }
        self.charge_search(sought);
        self.0.binary_search_by(|item| order::compare(item, sought)).is_ok_and(|at| order::equal(self.0[at], sought))
    }

    fn charge_search(&self, sought: &Val) {
        let once = meter::cost(|| _ = meter::walk(sought));
        meter::charge(once.saturating_mul(self.0.len().max(2).ilog2() as usize));
    }
}
