//! The operators and functions that can give their result without reading all of a shared list.

use super::ast::{Comparison, Expr, Operator};
use super::eval::{Evaluator, Focus, Outcome};
use super::functions::Function;
use super::lazy::Lazy;
use super::memo::{self, Answer, Question};
use super::path::normalise;
use super::{Value, operators};
use crate::tree::{Names, NodeList, Places};

impl Evaluator<'_> {
    /// For `and` and `or` the left operand has not settled the result.
    pub(super) fn operator(&mut self, operator: Operator, left: Lazy, right: Lazy) -> Outcome<Lazy> {
        if operator == Operator::General(Comparison::Equal)
            && let Some(equal) = self.have_equal_items(&left, &right)?
        {
            return Ok(Value::from(equal).into());
        }
        let read = |operand: Lazy| match operator {
            Operator::And | Operator::Or | Operator::Arithmetic(_) => Ok(operand.into_head()),
            _ => operand.into_value(self.fuel),
        };
        let apply = |left, right| operators::apply(operator, read(left)?, read(right)?, self.dialect, self.fuel);
        match (operator, &left, &right) {
            (Operator::Union, Lazy::List(a), Lazy::List(b))
                if a.is_whole() && b.is_whole() && a.any().is_stored_with(b.any()) =>
            {
                let (question, any) = (Question::Union { lists: [a.id(), b.id()] }, a.any().clone());
                self.remembered(question, &any, || Ok(Places::of(&apply(left, right)?.into_nodes()?))).map(Lazy::List)
            }
            _ => apply(left, right).map(Lazy::from),
        }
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
                let (function, dialect, edition) = (function.name, self.dialect, list.any().edition(Names::ALL));
                let question = Question::Total { list: list.id(), function, dialect, edition };
                if let Some(Answer::Total(total)) = memo::recall(&question) {
                    return Ok(total);
                }
                with_all(list).inspect(|total| memo::keep(question, Answer::Total(total.clone())))
            }
            _ => with_all(list),
        }
    }
}
