//! Evaluates FLWOR expressions, `some` and `every`.
//!
//! A tuple is the present values of some slots. Only `order by` and `group by` keep tuples, and the other clauses pass
//! each one on as it is made.

use std::collections::HashMap;
use std::mem::take;

use super::ast::{Clause, Flwor, For, Quantified};
use super::sink::Sink;
use crate::atomic::{Atomic, Key};
use crate::xpath::Sequence;
use crate::xpath::ast::Expr;
use crate::xpath::eval::{Evaluator, Focus, Outcome};
use crate::xpath::filter::unless_invalid;
use crate::xpath::keys;
use crate::xpath::sequence::Collector;

/// What keeping one variable of a tuple costs.
const SLOT_FUEL: usize = 4;

/// Tuples that were kept.
struct Tuples<'f> {
    slots: &'f [usize],
    /// One for each slot, tuple after tuple.
    values: Vec<Sequence>,
    order: Vec<usize>,
}

type Next<'n, 'a> = &'n mut dyn FnMut(&mut Evaluator<'a>) -> Outcome<()>;

/// Where one of the items that the joins have left is among all, which are then in the order of their document.
fn index_among(all: &Sequence, left: &Sequence, index: usize) -> usize {
    let (item, mut low, mut high) = (left.at(index), index, index + (all.len() - left.len()));
    while low < high {
        let middle = low.midpoint(high);
        if all.at(middle).as_node() < item.as_node() { low = middle + 1 } else { high = middle }
    }
    low
}

impl<'a> Evaluator<'a> {
    pub(super) fn flwor(&mut self, flwor: &Flwor, focus: Focus<'_>, sink: &mut Sink<'_>) -> Outcome<()> {
        let (mut kept, mut start) = (None, 0);
        for (index, clause) in flwor.clauses.iter().enumerate() {
            let before = &flwor.clauses[start..index];
            let mut tuples = |own: &mut Self, next: Next<'_, 'a>| own.resume(kept.take(), before, focus, next);
            let tuples = match clause {
                Clause::Order { keys, directions, slots } => self.order(&mut tuples, keys, directions, slots, focus)?,
                Clause::Group { keys, slots } => self.group(&mut tuples, *keys, slots)?,
                _ => continue,
            };
            (kept, start) = (Some(tuples), index + 1);
        }
        self.resume(kept, &flwor.clauses[start..], focus, &mut |own| own.send(&flwor.body, focus, sink))
    }

    /// Passes each of the tuples through the clauses. At the start there is one tuple, with no variables.
    fn resume(
        &mut self,
        kept: Option<Tuples<'_>>,
        clauses: &[Clause],
        focus: Focus<'_>,
        next: Next<'_, 'a>,
    ) -> Outcome<()> {
        let Some(Tuples { slots, mut values, order }) = kept else { return self.pass(clauses, focus, next) };
        for tuple in order {
            for (slot, value) in slots.iter().zip(&mut values[tuple * slots.len()..]) {
                self.bind(*slot, take(value));
            }
            self.pass(clauses, focus, next)?;
        }
        Ok(())
    }

    fn pass(&mut self, clauses: &[Clause], focus: Focus<'_>, next: Next<'_, 'a>) -> Outcome<()> {
        for (index, clause) in clauses.iter().enumerate() {
            match clause {
                Clause::For(each) => {
                    let all = self.eval(&each.items, focus)?;
                    let items = self.narrowed(each, &all)?;
                    return (0..items.len()).try_for_each(|at| {
                        self.bind_item(each, &items, at)?;
                        if let Some(slot) = each.position {
                            self.bind(slot, (index_among(&all, &items, at) + 1).into());
                        }
                        self.pass(&clauses[index + 1..], focus, next)
                    });
                }
                Clause::Let(slot, value) => self.eval(value, focus).map(|value| self.bind(*slot, value.shared()))?,
                Clause::Where(test) if !self.condition(test, focus)? => return Ok(()),
                Clause::Where(_) | Clause::Order { .. } | Clause::Group { .. } => {}
            }
        }
        next(self)
    }

    /// As [`Evaluator::holds`], with the place of a value that is neither true nor false.
    pub(super) fn condition(&mut self, test: &Expr, focus: Focus<'_>) -> Outcome<bool> {
        match test {
            Expr::At(at, test) => self.holds(test, focus).map_err(|error| self.locate(error, *at)),
            _ => self.holds(test, focus),
        }
    }

    /// The items that the joins leave. Only in a list can the position of one be found again.
    fn narrowed(&mut self, each: &For, all: &Sequence) -> Outcome {
        if each.position.is_some() && !matches!(all, Sequence::List(_)) {
            return Ok(all.clone());
        }
        // The conditions that they come from are still tested, and give any error in their own time.
        each.joins.iter().try_fold(all.clone(), |items, join| {
            Ok(unless_invalid(self.by_plan(&items, join, usize::MAX, false))?.flatten().unwrap_or(items))
        })
    }

    fn bind_item(&mut self, each: &For, items: &Sequence, index: usize) -> Outcome<()> {
        self.fuel.burn(1)?;
        let item = Sequence::One(items.at(index).into_owned());
        let item = if let Some(declared) = &each.declared { declared.check(item, self.fuel)? } else { item };
        self.bind(each.slot, item);
        Ok(())
    }

    fn order<'f>(
        &mut self,
        tuples: &mut dyn FnMut(&mut Self, Next<'_, 'a>) -> Outcome<()>,
        keys: &[Expr],
        directions: &[keys::Direction],
        slots: &'f [usize],
        focus: Focus<'_>,
    ) -> Outcome<Tuples<'f>> {
        let (mut values, mut found) = (Vec::new(), Vec::new());
        tuples(self, &mut |own| {
            own.fuel.burn(SLOT_FUEL * slots.len())?;
            for key in keys {
                let value = own.eval(key, focus)?.atomize(own.fuel);
                found.push(value.map_err(|error| error.prefixed("a key of `order by`"))?);
            }
            values.extend(slots.iter().map(|slot| own.local(*slot).clone()));
            Ok(())
        })?;
        Ok(Tuples { slots, values, order: keys::order(&found, directions, self.fuel)? })
    }

    fn group<'f>(
        &mut self,
        tuples: &mut dyn FnMut(&mut Self, Next<'_, 'a>) -> Outcome<()>,
        keys: usize,
        slots: &'f [usize],
    ) -> Outcome<Tuples<'f>> {
        let mut groups = HashMap::<Vec<Option<Key>>, usize>::new();
        let (mut values, mut key) = (Vec::<Collector>::new(), Vec::new());
        tuples(self, &mut |own| {
            own.fuel.burn(SLOT_FUEL * slots.len())?;
            key.clear();
            let atomized = |slot: &usize| {
                own.local(*slot).clone().atomize(own.fuel).map_err(|error| error.prefixed("a key of `group by`"))
            };
            slots[..keys]
                .iter()
                .try_for_each(|slot| atomized(slot).map(|value| key.push(value.map(Atomic::into_key))))?;
            let known = groups.get(&key).copied();
            let start = known.unwrap_or(values.len());
            if known.is_none() {
                own.fuel.burn(SLOT_FUEL * slots.len())?;
                groups.insert(key.clone(), start);
                values.resize_with(start + slots.len(), Collector::default);
                for (value, slot) in values[start..].iter_mut().zip(&slots[..keys]) {
                    value.add(atomized(slot)?.into(), own.fuel)?;
                }
            }
            let mut others = values[start..].iter_mut().zip(slots).skip(keys);
            others.try_for_each(|(value, slot)| value.add(own.local(*slot).clone(), own.fuel))
        })?;
        let values = values.into_iter().map(Collector::finish).collect();
        Ok(Tuples { slots, values, order: (0..groups.len()).collect() })
    }

    pub(crate) fn quantified(&mut self, quantified: &Quantified, focus: Focus<'_>) -> Outcome<bool> {
        let all = self.eval(&quantified.each.items, focus)?;
        let items = self.narrowed(&quantified.each, &all)?;
        for index in 0..items.len() {
            self.bind_item(&quantified.each, &items, index)?;
            if self.holds(&quantified.test, focus)? != quantified.is_every {
                return Ok(!quantified.is_every);
            }
        }
        Ok(quantified.is_every)
    }
}
