//! Sorts rows by their keys, for `order by` and `xsl:sort`.

use std::cmp::Ordering;

use super::eval::{Fuel, Outcome};
use crate::atomic::{Atomic, Type};

#[derive(Clone, Copy, Default)]
pub(crate) struct Direction {
    pub is_descending: bool,
    pub is_empty_greatest: bool,
}

/// One key of every row.
struct Column<'k> {
    keys: &'k [Option<Atomic>],
    /// The index of the first row's key, and the distance to the next.
    start: usize,
    width: usize,
    direction: Direction,
    /// The floating-point type to which its numbers are promoted, if it has one.
    promoted: Option<Type>,
}

/// The rows' numbers, in the order of their keys. `keys` has one for each direction, row after row. Rows with equal keys
/// keep their order, and NaN goes between the empty key and all others.
pub(crate) fn order(keys: &[Option<Atomic>], directions: &[Direction], fuel: &Fuel) -> Outcome<Vec<usize>> {
    let width = directions.len();
    let rows = keys.len().checked_div(width).unwrap_or(0);
    let weight: usize = keys.iter().flatten().map(Atomic::weight).sum();
    fuel.burn(weight.max(rows) * (1 + rows.max(1).ilog2() as usize / 4))?;
    let columns = directions.iter().enumerate().map(|(start, direction)| Column::new(keys, start, width, *direction));
    let columns = columns.collect::<Outcome<Vec<_>>>()?;
    let Some(first) = columns.first() else { return Ok(Vec::new()) };
    let shared = first.shared_bytes(rows);
    let mut sorted = Vec::from_iter((0..rows).map(|row| (first.summary(row, shared), row)));
    sorted.sort_unstable();
    for ties in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
        ties.sort_by(|a, b| {
            columns.iter().map(|column| column.compare(a.1, b.1)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
    }
    Ok(sorted.into_iter().map(|(_, row)| row).collect())
}

impl<'k> Column<'k> {
    /// It fails unless all its keys can be ordered against each other.
    fn new(keys: &'k [Option<Atomic>], start: usize, width: usize, direction: Direction) -> Outcome<Self> {
        let present = || keys.iter().skip(start).step_by(width).flatten();
        if let Some(first) = present().next() {
            present()
                .skip(1)
                .filter(|key| key.type_of() != first.type_of())
                .try_for_each(|key| first.order(key).map(drop))?;
            present().nth(1).map(|second| first.order(second)).transpose()?;
        }
        let promoted = [Type::Double, Type::Float].into_iter().find(|wide| present().any(|key| key.type_of() == *wide));
        Ok(Self { keys, start, width, direction, promoted })
    }

    fn key(&self, row: usize) -> Option<&'k Atomic> {
        self.keys[row * self.width + self.start].as_ref()
    }

    fn number(&self, key: &Atomic) -> Option<f64> {
        // Adding zero makes the two zeros one.
        key.as_f64()
            .map(|number| 0.0 + if self.promoted == Some(Type::Float) { f64::from(number as f32) } else { number })
    }

    /// Empty keys come first, then NaN, then the rest, unless that is turned round.
    fn rank(&self, key: Option<&Atomic>) -> u8 {
        let rank = key.map_or(0, |key| if key.is_nan() { 1 } else { 2 });
        if self.direction.is_empty_greatest { 2 - rank } else { rank }
    }

    /// How many bytes all its texts begin with alike.
    fn shared_bytes(&self, rows: usize) -> usize {
        let texts = (0..rows).filter_map(|row| self.key(row)?.as_str()).map(str::as_bytes);
        let shared = |a: &'k [u8], b: &'k [u8]| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()];
        texts.reduce(shared).map_or(0, <[u8]>::len)
    }

    /// A number that orders two rows rightly if it differs for them.
    fn summary(&self, row: usize, shared_bytes: usize) -> u64 {
        let summary = match self.key(row).filter(|key| !key.is_nan()) {
            None if self.direction.is_empty_greatest => u64::MAX,
            None => 0,
            Some(key) if let Some(text) = key.as_str() => {
                let mut bytes = [0; 8];
                bytes.iter_mut().zip(&text.as_bytes()[shared_bytes..]).for_each(|(to, from)| *to = *from);
                u64::from_be_bytes(bytes)
            }
            Some(key) => self.number(key).map_or(1, |n| if n < 0.0 { !n.to_bits() } else { n.to_bits() | 1 << 63 }),
        };
        if self.direction.is_descending { !summary } else { summary }
    }

    fn compare(&self, a: usize, b: usize) -> Ordering {
        let (a, b) = (self.key(a), self.key(b));
        let ordering = self.rank(a).cmp(&self.rank(b)).then_with(|| {
            let ordering = a.zip(b).and_then(|(a, b)| match self.promoted {
                Some(_) => self.number(a).partial_cmp(&self.number(b)),
                None => a.order(b).ok().flatten(),
            });
            ordering.unwrap_or(Ordering::Equal)
        });
        if self.direction.is_descending { ordering.reverse() } else { ordering }
    }
}
