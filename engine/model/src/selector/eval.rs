//! Evaluates a selector in three-valued logic. `None` is both a missing value and an unknown truth.
//!
//! As JMS has it, a comparison with a missing value is unknown, and one between unlike types is false.

use std::borrow::Cow;

use jaq_core::ops::Cmp;

use super::{
    field::Operand,
    number::Number,
    tree::{Expr, needs_order},
};
use crate::Message;

impl Operand<'_> {
    fn boolean(&self) -> Option<bool> {
        match self {
            Self::Boolean(value) => Some(*value),
            Self::Untyped(text) if text.trim().eq_ignore_ascii_case("true") => Some(true),
            Self::Untyped(text) if text.trim().eq_ignore_ascii_case("false") => Some(false),
            _ => None,
        }
    }

    fn number(&self) -> Option<Number> {
        match self {
            Self::Number(value) => Some(value.clone()),
            Self::Untyped(text) => Number::from_text(text),
            _ => None,
        }
    }

    fn string(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Untyped(text) => Some(text),
            Self::Id(text, _) => Some(text),
            _ => None,
        }
    }

    /// Whether it is a string that passes the test.
    fn is_string(&self, test: impl Fn(&str) -> bool) -> bool {
        self.string().is_some_and(&test) || matches!(self, Self::Id(_, own) if test(own))
    }

    fn compare(&self, comparison: Cmp, other: &Self) -> bool {
        if !needs_order(comparison) {
            if self.string().is_some() && other.string().is_some() {
                return comparison.run(&self.is_string(|left| other.is_string(|right| left == right)), &true);
            }
            if let (Some(left), Some(right)) = (self.boolean(), other.boolean()) {
                return comparison.run(&left, &right);
            }
        }
        self.number().zip(other.number()).is_some_and(|(left, right)| left.compare(comparison, &right))
    }
}

pub fn truth(expr: &Expr, message: &Message) -> Option<bool> {
    value(expr, message)?.boolean()
}

fn value<'a>(expr: &'a Expr, message: &'a Message) -> Option<Operand<'a>> {
    let of = |expr: &'a Expr| value(expr, message);
    Some(Operand::Boolean(match expr {
        Expr::Number(number) => return Some(Operand::Number(number.clone())),
        Expr::String(text) => return Some(Operand::String(Cow::Borrowed(text))),
        Expr::Field(field) => return field.read(message),
        Expr::Arithmetic(first, rest) => {
            let mut result = of(first)?.number()?;
            for (operator, operand) in rest {
                result = result.apply(*operator, &of(operand)?.number()?)?;
            }
            return Some(Operand::Number(result));
        }
        Expr::Boolean(value) => *value,
        Expr::Or(terms) => settle(true, terms.iter().map(|term| truth(term, message)))?,
        Expr::And(terms) => settle(false, terms.iter().map(|term| truth(term, message)))?,
        Expr::Not(operand) => !truth(operand, message)?,
        Expr::Compare(left, comparison, right) => of(left)?.compare(*comparison, &of(right)?),
        Expr::Between { value, low, high, negated } => {
            let value = of(value)?;
            let bounds = match negated {
                false => [(Cmp::Ge, low), (Cmp::Le, high)],
                true => [(Cmp::Lt, low), (Cmp::Gt, high)],
            };
            settle(*negated, bounds.map(|(comparison, bound)| Some(value.compare(comparison, &of(bound)?))))?
        }
        Expr::In(value, strings) => {
            // Only a string is either in a list or not in it.
            let value = of(value).filter(|value| value.string().is_some())?;
            value.is_string(|text| strings.binary_search_by(|entry| (**entry).cmp(text)).is_ok())
        }
        Expr::Like(value, pattern, wildcards) => of(value)?.is_string(|text| wildcards.matches(pattern, text)),
        Expr::Body(test) => test.holds(message),
        Expr::IsNull(value) => of(value).is_none(),
    }))
}

/// `OR` if one true term is `decisive`, `AND` if one false term is.
fn settle(decisive: bool, terms: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for term in terms {
        match term {
            Some(value) if value == decisive => return term,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
