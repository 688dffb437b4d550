//! Terms, by which selectors and messages find each other without trying every pair.
//!
//! A term is the name of a field together with a value. A message has one for each of its fields. A selector that
//! demands `field = literal` has that one, and chooses no message that lacks it. Hashes of terms are stored, so what goes
//! into one must never change.

use jaq_core::ops::Cmp;

use super::{
    field::{Field, Operand},
    number::Number,
    tree::Expr,
};
use crate::{Message, Property};

const CORRELATION_ID: &str = "JMSCorrelationID";
/// The headers that a sender sets, and that never change afterwards.
const HEADERS: [&str; 3] = [CORRELATION_ID, "JMSType", "JMSXGroupID"];

pub fn terms_of(message: &Message) -> Vec<String> {
    let headers = HEADERS.into_iter().map(|name| (name, Field::named(name).read(message)));
    let properties = message.fields.properties.iter().map(|(name, value)| (name.as_str(), Property::operand(value)));
    headers.chain(properties).filter_map(|(name, value)| Some(term(name, &plain(&value?)?))).collect()
}

/// Of several, the one that looks most like an id, since few messages should have it.
pub(super) fn demanded(condition: &Expr) -> Option<String> {
    let mut found = Vec::new();
    gather(condition, &mut found);
    let is_numbered = |value: &str| value.contains(|character: char| character.is_ascii_digit());
    let best = found.into_iter().max_by_key(|(name, value)| (*name == CORRELATION_ID, is_numbered(value), value.len()));
    best.map(|(name, value)| term(name, &value))
}

fn gather<'a>(condition: &'a Expr, found: &mut Vec<(&'a str, String)>) {
    match condition {
        Expr::And(conditions) => conditions.iter().for_each(|condition| gather(condition, found)),
        Expr::Compare(left, Cmp::Eq, right) => found.extend(equality(left, right).or_else(|| equality(right, left))),
        _ => {}
    }
}

fn equality<'a>(field: &'a Expr, literal: &Expr) -> Option<(&'a str, String)> {
    let name = match field {
        Expr::Field(Field::Property(name)) => name,
        Expr::Field(Field::Header(name, _)) if HEADERS.contains(&&**name) => name,
        _ => return None,
    };
    let value = match literal {
        Expr::String(text) => Operand::Untyped(text),
        Expr::Number(number) => Operand::Number(number.clone()),
        _ => return None,
    };
    Some((name, plain(&value)?))
}

/// The same for all values that can be equal. Text may equal a number, so text that reads as one counts as one.
fn plain(value: &Operand) -> Option<String> {
    // Adding zero takes the sign off a negative zero.
    let of_number = |number: &Number| (number.nearest_float() + 0.0).to_string();
    let of_text = |text: &str| Number::from_text(text).as_ref().map_or_else(|| text.to_owned(), of_number);
    match value {
        Operand::Boolean(_) | Operand::Id(..) | Operand::Other => None,
        Operand::Number(number) => Some(of_number(number)),
        Operand::String(text) => Some(of_text(text)),
        Operand::Untyped(text) => Some(of_text(text)),
    }
}

fn term(name: &str, value: &str) -> String {
    format!("{name}={value}")
}
