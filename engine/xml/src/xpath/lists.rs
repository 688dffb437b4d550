//! The operators and functions that can give their result without reading all of a shared list.

use std::rc::Rc;

use super::ast::{Comparison, Expr, Operator};
use super::eval::{Evaluator, Focus, Outcome};
use super::functions::Function;
use super::lazy::{LONG, Lazy};
use super::memo::{self, Answer, Question, Selection};
use super::path::normalise;
use super::{Dialect, Value, operators};
use crate::tree::{NodeList, Places, Reads};

impl Evaluator<'_> {
    /// For `and` and `or` the left operand has not settled the result.
    pub(super) fn operator(&mut self, operator: Operator, left: Lazy, right: Lazy) -> Outcome<Lazy> {
        if operator == Operator::General(Comparison::Equal)
            && let Some(equal) = self.have_equal_items(&left, &right)?
        {
            return Ok(Value::from(equal).into());
        }
        let (left, right) = match operator {
            Operator::General(Comparison::Less | Comparison::LessOrEqual) => self.least_and_greatest(left, right)?,
            Operator::General(Comparison::Greater | Comparison::GreaterOrEqual) => {
                self.least_and_greatest(right, left).map(|(right, left)| (left, right))?
            }
            _ => (left, right),
        };
        let read = |operand: Lazy| match operator {
            Operator::And | Operator::Or | Operator::Arithmetic(_) => Ok(operand.into_head()),
            _ => operand.into_value(self.fuel),
        };
        let apply = |left, right| operators::apply(operator, read(left)?, read(right)?, self.dialect, self.fuel);
        match (operator, &left, &right) {
            (Operator::Union, Lazy::List(a), Lazy::List(b))
                if a.is_whole() && b.is_whole() && a.any().is_stored_with(b.any()) =>
            {
                let (selection, any) = (Selection::Union { lists: [a.id(), b.id()] }, a.any().clone());
                self.remembered(selection, &any, || Ok(Places::of(&apply(left, right)?.into_nodes()?))).map(Lazy::List)
            }
            _ => apply(left, right).map(Lazy::from),
        }
    }

    /// XPath 1.0 orders nodes as numbers. So one is less than another if the least of those is less than the greatest.
    fn least_and_greatest(&self, lower: Lazy, higher: Lazy) -> Outcome<(Lazy, Lazy)> {
        let is_boolean = |operand: &Lazy| matches!(operand, Lazy::Value(Value::Boolean(_)));
        if self.dialect != Dialect::XPath1 || is_boolean(&lower) || is_boolean(&higher) {
            return Ok((lower, higher));
        }
        let extreme = |operand, name, pick: fn(f64, f64) -> f64| match operand {
            Lazy::List(list) if list.is_whole() && list.len() >= LONG => {
                let find = || Ok(Value::Number(self.numbers(&list)?.into_iter().fold(f64::NAN, pick)));
                self.total(&list, name, find).map(Lazy::from)
            }
            other => Ok(other),
        };
        Ok((extreme(lower, "least", f64::min)?, extreme(higher, "greatest", f64::max)?))
    }

    fn numbers(&self, list: &NodeList) -> Outcome<Vec<f64>> {
        let number = |node: Value| self.fuel.burn(1 + node.text_weight()).map(|()| node.number_in(self.dialect));
        list.iter().map(Value::from).map(number).collect()
    }

    /// `count(. | $nodes)` is how XPath 1.0 asks whether a node is among others.
    pub(super) fn count_union(&mut self, left: &Expr, right: &Expr, focus: Focus<'_>) -> Outcome<usize> {
        let (left, right) = (self.lazy(left, focus)?, self.lazy(right, focus)?);
        match if left.count() > right.count() { (left, right) } else { (right, left) } {
            (Lazy::List(list), fewer) => {
                let mut others = fewer.into_nodes(self.fuel)?;
                normalise(&mut others);
                Ok(list.len() + others.iter().filter(|node| !list.contains(node)).count())
            }
            (more, fewer) => Ok(self.operator(Operator::Union, more, fewer)?.count()),
        }
    }

    /// Calls a function whose only argument is the list.
    pub(super) fn call_with_list(&self, function: &Function, list: NodeList) -> Outcome {
        let with_all = |list| self.run(function, &[Lazy::List(list).into_value(self.fuel)?], None);
        match function.name {
            "count" => Ok(self.dialect.whole(list.len())),
            "sum" | "avg" | "min" | "max" if list.is_whole() => {
                self.total(&list, function.name, || with_all(list.clone()))
            }
            "sum" if self.dialect == Dialect::XPath1 && list.is_prefix() && list.len() >= LONG => {
                let sums = self.running_sums(&list.whole())?;
                sums.map_or_else(|| with_all(list.clone()), |sums| Ok(Value::Number(sums[list.len() - 1])))
            }
            _ => with_all(list),
        }
    }

    fn about_all(&self, list: &NodeList, function: &'static str) -> Question {
        Question::Total { list: list.id(), function, dialect: self.dialect, edition: list.any().edition(Reads::ALL) }
    }

    /// What `find` gives, or gave before, for a whole list.
    fn total(&self, list: &NodeList, function: &'static str, find: impl FnOnce() -> Outcome) -> Outcome {
        let question = self.about_all(list, function);
        if let Some(Answer::Total(total)) = memo::recall(&question) {
            return Ok(total);
        }
        find().inspect(|total| memo::keep(question, Answer::Total(total.clone())))
    }

    /// They are worked out when they are wanted a second time.
    fn running_sums(&self, list: &NodeList) -> Outcome<Option<Rc<[f64]>>> {
        let question = self.about_all(list, "running sums");
        let sums = match memo::recall(&question) {
            Some(Answer::Sums(sums)) => return Ok(Some(sums)),
            Some(_) => Some(Rc::from_iter(self.numbers(list)?.into_iter().scan(-0.0, |sum, number| {
                *sum += number;
                Some(*sum)
            }))),
            None => None,
        };
        memo::keep(question, sums.clone().map_or(Answer::AskedOnce, Answer::Sums));
        Ok(sums)
    }
}
