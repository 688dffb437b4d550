//! Counts the nodes of a long list whose key is less or greater than a value, by a search in their sorted keys.
//!
//! It is for comparisons of doubles, as all are in XPath 1.0. Such a comparison holds if it does for the two extremes.

use super::ast::{Call, Expr};
use super::eval::{Evaluator, Focus, Outcome};
use super::filter::unless_invalid;
use super::memo::Answer;
use super::predicate::Predicate;
use super::sequence::LONG;
use super::{Dialect, Item, Sequence};
use crate::atomic::{self, Atomic, Comparison, Type};

/// What sorting costs for each node.
const SORTING_FUEL: usize = 8;

impl Evaluator<'_> {
    /// Calls a function that only counts the items for which the predicate holds.
    pub(super) fn call_ranked(&mut self, call: &Call, items: Sequence, predicate: &Predicate) -> Outcome {
        let is_ranked = self.dialect != Dialect::XPath2Compatible && predicate.expr.is_general();
        let found = match &items {
            Sequence::List(list) if is_ranked && list.is_whole() && list.len() >= LONG => {
                unless_invalid(self.search(&items, predicate))?
            }
            _ => None,
        };
        let kept = match found.flatten() {
            // Any nodes will do, if there are as many.
            Some(count) => items.slice(0..count),
            None => {
                let enough = if call.function.name == "count" || !items.is_nodes() { usize::MAX } else { 1 };
                self.filter_some(items, std::slice::from_ref(predicate), enough, false)?
            }
        };
        self.run(call, &[kept])
    }

    fn search(&mut self, items: &Sequence, predicate: &Predicate) -> Outcome<Option<usize>> {
        let Some((key, comparison, bound)) = predicate.expr.as_comparison() else { return Ok(None) };
        // A greater key is a less one once both sides are negated.
        let sign = if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) { 1.0 } else { -1.0 };
        let sort = |own: &mut Self, items: &Sequence| own.sorted_keys(items, key, sign);
        let Answer::Ranks(keys) = self.when_asked_again(items, Some(predicate), Type::Double, sort)? else {
            return Ok(None);
        };
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let number = |item: &Item| item.is_number().then(|| item.number_in(Dialect::XPath2));
        let bound = self.least(bound, Focus::on_item(&items.at(0), 1, items.len()), -sign, number)?;
        Ok(bound.map(|bound| keys.partition_point(|key| if is_strict { *key < -bound } else { *key <= -bound })))
    }

    fn sorted_keys(&mut self, items: &Sequence, key: &Expr, sign: f64) -> Outcome<Option<Answer>> {
        self.fuel.burn(SORTING_FUEL * items.len())?;
        let double = |item: &Item| match item {
            Item::Atomic(Atomic::Double(number)) => Some(*number),
            other => atomic::parse_double(&other.untyped()?),
        };
        let mut keys = Vec::new();
        for item in items.each() {
            let Some(least) = self.least(key, Focus::on_item(&item, 1, 1), sign, double)? else { return Ok(None) };
            keys.extend(Some(least).filter(|least| !least.is_nan()));
        }
        keys.sort_by(f64::total_cmp);
        Ok(Some(Answer::Ranks(keys.into())))
    }

    /// Of the expression's numbers, each times `sign`. `None` if one is not compared as a double, which in 2.0 is for
    /// `read` to say.
    fn least(
        &mut self,
        expr: &Expr,
        focus: Focus<'_>,
        sign: f64,
        read: fn(&Item) -> Option<f64>,
    ) -> Outcome<Option<f64>> {
        let value = self.eval(expr, focus)?;
        self.fuel.burn_reading(&value)?;
        let number = |item: &Item| match self.dialect {
            Dialect::XPath1 => (!item.is_boolean()).then(|| item.number_in(self.dialect)),
            _ => read(item),
        };
        Ok(value.each().try_fold(f64::NAN, |least, item| Some(least.min(sign * number(&item)?))))
    }
}
