//! Applies predicates: to a long list by their plan, and otherwise by trying them on each item.

use std::ops::Range;
use std::rc::Rc;

use super::ast::Expr;
use super::eval::{Evaluator, Focus, Outcome};
use super::memo::{self, Answer, Question, Selection};
use super::path::normalise;
use super::predicate::{Plan, Predicate};
use super::sequence::{Collector, LONG};
use super::{Dialect, EvalError, Item, Sequence};
use crate::atomic::{Atomic, Comparison};
use crate::tree::{NodeList, Places};

impl Evaluator<'_> {
    /// The items keep their order. With `is_reverse`, their positions count from the last.
    pub(super) fn filter(&mut self, items: Sequence, predicates: &[Predicate], is_reverse: bool) -> Outcome {
        self.filter_some(items, predicates, usize::MAX, is_reverse)
    }

    /// It may stop once it has as many as are `wanted`.
    pub(super) fn filter_some(
        &mut self,
        mut items: Sequence,
        predicates: &[Predicate],
        wanted: usize,
        is_reverse: bool,
    ) -> Outcome {
        for (index, predicate) in predicates.iter().enumerate() {
            let later = &predicates[index + 1..];
            let enough = if later.is_empty() { wanted } else { Predicate::enough(later) };
            items = match self.by_plan(&items, predicate, enough, is_reverse)? {
                Some(kept) => kept,
                None => self.keep(&items, &predicate.expr, enough, is_reverse)?,
            };
        }
        Ok(items)
    }

    /// Tries the predicate on each item.
    pub(super) fn keep(&mut self, items: &Sequence, predicate: &Expr, enough: usize, is_reverse: bool) -> Outcome {
        let (size, mut kept, mut count) = (items.len(), Collector::default(), 0);
        for position in 1..=size {
            let item = items.at(if is_reverse { size - position } else { position - 1 });
            let holds = match self.eval(predicate, Focus::on_item(&item, position, size))? {
                Sequence::One(Item::Atomic(number)) if number.is_numeric() => number.same(&position.into()),
                other => other.boolean()?,
            };
            if holds {
                kept.push(item.into_owned());
                count += 1;
            }
            if count >= enough {
                break;
            }
        }
        Ok(if is_reverse && count > 1 { kept.finish().iter().rev().collect() } else { kept.finish() })
    }

    /// `None` if the predicate has to be tried on each item.
    pub(crate) fn by_plan(
        &mut self,
        items: &Sequence,
        predicate: &Predicate,
        enough: usize,
        is_reverse: bool,
    ) -> Outcome<Option<Sequence>> {
        let (size, list) = (items.len(), if let Sequence::List(list) = items { Some(list) } else { None });
        if size < if predicate.plan == Plan::Fixed { 2 } else { LONG }
            || (predicate.needs_one_document && list.is_none())
        {
            return Ok(None);
        }
        let first = items.at(0);
        let focus = Focus::on_item(&first, 1, size);
        let indexes = match (predicate.plan, list) {
            (Plan::Fixed, _) => match self.eval(&predicate.expr, focus)? {
                Sequence::One(number) if number.is_number() => indexes(Comparison::Equal, &number, self.dialect, size),
                other => Some(0..if other.boolean()? { size } else { 0 }),
            },
            (Plan::Positions, _) => self.positions(&predicate.expr, focus, size)?,
            (Plan::Closed, Some(list)) if !predicate.is_positional || (list.is_whole() && !is_reverse) => {
                return Ok(self.closed(list, predicate)?.map(Sequence::List));
            }
            (Plan::Lookup, _) => return self.look_up(items, predicate, enough, is_reverse),
            (Plan::Alternatives, Some(list)) => return unless_invalid(self.union(list, predicate, enough, is_reverse)),
            _ => None,
        };
        Ok(indexes
            .map(|Range { start, end }| items.slice(if is_reverse { size - end..size - start } else { start..end })))
    }

    /// The nodes that any of the alternatives keeps. As `or` would not evaluate them all, its errors are not final.
    fn union(&mut self, list: &NodeList, predicate: &Predicate, enough: usize, is_reverse: bool) -> Outcome {
        let mut found = Vec::new();
        for terms in &predicate.alternatives {
            let kept = self.filter_some(Sequence::List(list.clone()), terms, enough, is_reverse)?;
            let needed = if is_reverse { kept.len().saturating_sub(enough)..kept.len() } else { 0..enough };
            found.append(&mut kept.slice(needed).into_nodes(self.fuel)?);
        }
        normalise(&mut found);
        Ok(Sequence::from(found).shared())
    }

    fn positions(&mut self, predicate: &Expr, focus: Focus<'_>, size: usize) -> Outcome<Option<Range<usize>>> {
        let mut left = 0..size;
        for term in predicate.terms() {
            let Some((_, comparison, bound)) = term.as_comparison() else { return Ok(None) };
            let bound = self.eval(bound, focus)?;
            let is_read_as_number = |bound: &Item| {
                let is_cast = bound.untyped().is_some() && !bound.number_in(self.dialect).is_nan();
                bound.is_number() || (bound.is_text() && term.is_general() && (self.dialect.is_lenient() || is_cast))
            };
            self.fuel.burn(bound.first_text_weight())?;
            let bound = bound.first().filter(|first| bound.len() == 1 && is_read_as_number(first));
            let Some(allowed) = bound.and_then(|bound| indexes(comparison, &bound, self.dialect, size)) else {
                return Ok(None);
            };
            left = left.start.max(allowed.start)..left.end.min(allowed.end);
            if left.is_empty() {
                return Ok(Some(0..0));
            }
        }
        Ok(Some(left))
    }

    /// Filters the whole list once, for all its runs.
    fn closed(&mut self, list: &NodeList, predicate: &Predicate) -> Outcome<Option<NodeList>> {
        let edition = list.any().edition(predicate.reads);
        let selection = Selection::Filter { list: list.id(), predicate: predicate.id, edition };
        let answer = match self.recall(&selection, list.any())? {
            Some(answer) => answer,
            None => {
                let kept = unless_invalid(self.keep_anew(&list.whole(), predicate))?;
                let answer = kept.map_or(Answer::Impossible, Answer::Places);
                memo::keep(Question::Nodes { layout: list.any().layout(), selection }, answer.clone());
                answer
            }
        };
        let Answer::Places(places) = answer else { return Ok(None) };
        Ok(Some(NodeList::new(list.any(), places).within(list.bounds())))
    }

    /// If it is known what an inward predicate kept a few edits ago, only the nodes that those have touched are tried.
    fn keep_anew(&mut self, list: &NodeList, predicate: &Predicate) -> Outcome<Rc<Places>> {
        let (any, mut edited) = (list.any(), Vec::new());
        for (edition, node) in any.edits().filter(|_| predicate.is_inward) {
            let selection = Selection::Filter { list: list.id(), predicate: predicate.id, edition };
            self.fuel.burn(memo::RECALL_FUEL)?;
            if self.recall(&selection, any)?.is_some()
                && let Some(Answer::Places(mut kept)) = memo::take(&Question::Nodes { layout: any.layout(), selection })
            {
                for node in edited.iter().flat_map(|edited| list.touching(edited)) {
                    let holds = self.holds(&predicate.expr, Focus::on(&node, 1, 1))?;
                    self.fuel.burn(Rc::make_mut(&mut kept).set(&node, holds, list.all()) / 16)?;
                }
                return Ok(kept);
            }
            edited.push(node);
        }
        let kept = self.keep(&Sequence::List(list.clone()), &predicate.expr, usize::MAX, false)?;
        Ok(Places::of(&kept.into_nodes(self.fuel)?))
    }
}

/// The indexes below `size` whose positions compare so with the bound, if that is compared as a double would be.
fn indexes(comparison: Comparison, bound: &Item, dialect: Dialect, size: usize) -> Option<Range<usize>> {
    let number = bound.number_in(dialect);
    if number.fract() == 0.0 && matches!(bound, Item::Atomic(Atomic::Decimal(exact)) if !exact.is_integer()) {
        return None;
    }
    let [below, up_to] = [number.ceil() - 1.0, number.floor()].map(|count| (count as usize).min(size));
    match comparison {
        Comparison::NotEqual => None,
        _ if number.is_nan() => Some(0..0),
        Comparison::Equal => Some(below..up_to),
        Comparison::Less => Some(0..below),
        Comparison::LessOrEqual => Some(0..up_to),
        Comparison::Greater => Some(up_to..size),
        Comparison::GreaterOrEqual => Some(below..size),
    }
}

/// For work that the expression might not have done, whose errors are therefore not the expression's.
pub(crate) fn unless_invalid<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(limit @ EvalError::Limit(..)) => Err(limit),
        other => Ok(other.ok()),
    }
}
