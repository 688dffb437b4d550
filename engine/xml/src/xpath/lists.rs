//! The operators and functions that can give their result without reading all of a shared list.

use std::rc::Rc;

use super::ast::{Call, Expr, Operator};
use super::eval::{Evaluator, Focus, Outcome};
use super::memo::{self, Answer, Question, Selection};
use super::path::normalise;
use super::sequence::LONG;
use super::{Dialect, Item, Sequence, operators};
use crate::atomic::Comparison;
use crate::tree::{NodeList, Places, Reads};

impl Evaluator<'_> {
    pub(super) fn operator(&mut self, operator: Operator, left: Sequence, right: Sequence) -> Outcome {
        if left.len() < LONG && right.len() < LONG && operator != Operator::Union {
            return operators::apply(operator, left, right, self.dialect, self.fuel);
        }
        if operator == Operator::General(Comparison::Equal)
            && let Some(equal) = self.have_equal_items(&left, &right)?
        {
            return Ok(equal.into());
        }
        let (left, right) = match operator {
            Operator::General(Comparison::Less | Comparison::LessOrEqual) => self.least_and_greatest(left, right)?,
            Operator::General(Comparison::Greater | Comparison::GreaterOrEqual) => {
                self.least_and_greatest(right, left).map(|(right, left)| (left, right))?
            }
            _ => (left, right),
        };
        let apply = |left, right| operators::apply(operator, left, right, self.dialect, self.fuel);
        match (operator, &left, &right) {
            (Operator::Union, Sequence::List(a), Sequence::List(b))
                if a.is_whole() && b.is_whole() && a.any().is_stored_with(b.any()) =>
            {
                let (selection, any) = (Selection::Union { lists: [a.id(), b.id()] }, a.any().clone());
                let unite = || Ok(Places::of(&apply(left, right)?.into_nodes(self.fuel)?));
                self.remembered(selection, &any, unite).map(Sequence::List)
            }
            _ => apply(left, right),
        }
    }

    /// Where nodes are ordered as numbers, one is less than another if the least of those is less than the greatest.
    fn least_and_greatest(&self, lower: Sequence, higher: Sequence) -> Outcome<(Sequence, Sequence)> {
        let is =
            |test: fn(&Item) -> bool| [&lower, &higher].iter().any(|it| matches!(it, Sequence::One(one) if test(one)));
        let by_number =
            if self.dialect.is_1() { !is(Item::is_boolean) } else { !self.dialect.is_lenient() && is(Item::is_number) };
        let extreme = |operand: Sequence, name, pick: fn(f64, f64) -> f64| match &operand {
            Sequence::List(list) if by_number && list.is_whole() && list.len() >= LONG => {
                let find = || Ok(self.numbers(list)?.map(|numbers| numbers.into_iter().fold(f64::NAN, pick)).into());
                self.total(list, name, find).map(|found| if found.is_empty() { operand.clone() } else { found })
            }
            _ => Ok(operand),
        };
        Ok((extreme(lower, "least", f64::min)?, extreme(higher, "greatest", f64::max)?))
    }

    /// `None` if one is no number, and the dialect takes that as an error.
    fn numbers(&self, list: &NodeList) -> Outcome<Option<Vec<f64>>> {
        let number = |node: Item| {
            self.fuel.burn(1 + node.text_weight())?;
            let number = node.number_in(self.dialect);
            Ok(Some(number).filter(|number| self.dialect.is_1() || (!number.is_nan() && node.untyped().is_some())))
        };
        list.iter().map(Item::Node).map(number).collect()
    }

    /// `count(. | $nodes)` is how XPath 1.0 asks whether a node is among others.
    pub(super) fn count_union(&mut self, left: &Expr, right: &Expr, focus: Focus<'_>) -> Outcome<usize> {
        let (left, right) = (self.eval(left, focus)?, self.eval(right, focus)?);
        match if left.len() > right.len() { (left, right) } else { (right, left) } {
            (Sequence::List(list), fewer) => {
                let mut others = fewer.into_nodes(self.fuel)?;
                normalise(&mut others);
                Ok(list.len() + others.iter().filter(|node| !list.contains(node)).count())
            }
            (more, fewer) => Ok(self.operator(Operator::Union, more, fewer)?.len()),
        }
    }

    /// Calls a function whose only argument is the list.
    pub(super) fn call_with_list(&self, call: &Call, list: NodeList) -> Outcome {
        let with_all = |list| self.run(call, &[Sequence::List(list)]);
        match call.function.name {
            name @ ("sum" | "avg" | "min" | "max") if list.is_whole() => {
                self.total(&list, name, || with_all(list.clone()))
            }
            "sum" if self.dialect != Dialect::XPath2Compatible && list.is_prefix() && list.len() >= LONG => {
                let sums = self.running_sums(&list.whole())?;
                sums.map_or_else(|| with_all(list.clone()), |sums| Ok(sums[list.len() - 1].into()))
            }
            _ => with_all(list),
        }
    }

    fn about_all(&self, list: &NodeList, function: &'static str) -> Question {
        Question::Total { list: list.id(), function, dialect: self.dialect, edition: list.any().edition(Reads::ALL) }
    }

    /// What `find` gives, or gave before, for a whole list. That is one atomic value at most.
    fn total(&self, list: &NodeList, function: &'static str, find: impl FnOnce() -> Outcome) -> Outcome {
        let question = self.about_all(list, function);
        if let Some(Answer::Total(total)) = memo::recall(&question) {
            return Ok(total.into());
        }
        find().inspect(|total| memo::keep(question, Answer::Total(total.first().map(|total| total.atomize()))))
    }

    /// They are worked out when they are wanted a second time.
    fn running_sums(&self, list: &NodeList) -> Outcome<Option<Rc<[f64]>>> {
        let question = self.about_all(list, "running sums");
        let add = |sum: &mut f64, number: f64| {
            *sum += number;
            Some(*sum)
        };
        let answer = match memo::recall(&question) {
            Some(Answer::Sums(sums)) => return Ok(Some(sums)),
            Some(Answer::AskedOnce) => self
                .numbers(list)?
                .map_or(Answer::Impossible, |all| Answer::Sums(all.into_iter().scan(-0.0, add).collect())),
            Some(_) => return Ok(None),
            None => Answer::AskedOnce,
        };
        memo::keep(question, answer.clone());
        Ok(if let Answer::Sums(sums) = answer { Some(sums) } else { None })
    }
}
