//! The arguments of a built-in function. Reading one converts it by the dialect's rules and pays for its text, so that a
//! function is written once for all dialects. One that was left out reads as empty.

use std::borrow::Cow;

use super::eval::{Environment, Fuel, Outcome};
use super::functions::Prepared;
use super::{Dialect, Item, Sequence};
use crate::Node;
use crate::atomic::{Atomic, Type};

pub(crate) struct Arguments<'a> {
    pub values: &'a [Sequence],
    pub prepared: Option<&'a Prepared>,
    /// Of the place where the call is written.
    pub base_uri: Option<&'a str>,
    pub fuel: &'a Fuel,
    pub dialect: Dialect,
    pub host: &'a dyn Environment,
}

impl<'a> Arguments<'a> {
    pub fn has(&self, index: usize) -> bool {
        index < self.values.len()
    }

    /// `item()?`, whose text is about to be read.
    #[inline]
    pub fn item(&self, index: usize) -> Outcome<Option<Cow<'a, Item>>> {
        let Some(value) = self.values.get(index) else { return Ok(None) };
        let item = value.optional_in(self.dialect)?;
        self.fuel.burn(item.as_ref().map_or(0, |item| item.text_weight()))?;
        Ok(item)
    }

    /// `xs:string?`, with the empty string for none.
    pub fn string(&self, index: usize) -> Outcome<Cow<'a, str>> {
        self.optional_string(index).map(Option::unwrap_or_default)
    }

    pub fn optional_string(&self, index: usize) -> Outcome<Option<Cow<'a, str>>> {
        match self.item(index)? {
            Some(item) if !item.is_text() && !self.dialect.is_lenient() => Err(item.is_not("an xs:string")),
            item => Ok(item.map(|_| self.values[index].string_in(self.dialect))),
        }
    }

    pub fn required_string(&self, index: usize) -> Outcome<Cow<'a, str>> {
        let none = self.dialect.is_lenient().then_some(Cow::Borrowed(""));
        self.optional_string(index)?.or(none).ok_or_else(|| Sequence::Empty.is_not("an xs:string"))
    }

    pub fn double(&self, index: usize) -> Outcome<f64> {
        match self.optional(index, Type::Double)? {
            Some(number) => Ok(number.number()),
            None if self.dialect.is_lenient() => Ok(f64::NAN),
            None => Err(Sequence::Empty.is_not("an xs:double")),
        }
    }

    /// One that is too large is taken as the largest there is.
    pub fn integer(&self, index: usize) -> Outcome<i64> {
        self.required(index, Type::Integer).map(|number| number.as_i64().unwrap_or_else(|| number.number() as i64))
    }

    pub fn numeric(&self, index: usize) -> Outcome<Option<Atomic>> {
        Ok(self.optional(index, Type::Numeric)?.or_else(|| self.dialect.is_1().then(|| f64::NAN.into())))
    }

    pub fn optional(&self, index: usize, target: Type) -> Outcome<Option<Atomic>> {
        self.item(index)?.map(|item| item.convert(target, self.dialect)).transpose()
    }

    pub fn required(&self, index: usize, target: Type) -> Outcome<Atomic> {
        self.optional(index, target)?.ok_or_else(|| Sequence::Empty.is_not(&format!("an {target}")))
    }

    pub fn all(&self, index: usize, target: Type) -> Outcome<Vec<Atomic>> {
        self.items(index)?.map(|item| item.convert(target, self.dialect)).collect()
    }

    pub fn node(&self, index: usize) -> Outcome<Option<Node>> {
        let Some(value) = self.values.get(index) else { return Ok(None) };
        match value.optional_in(self.dialect)?.map(Cow::into_owned) {
            Some(Item::Node(node)) => Ok(Some(node)),
            Some(other) => Err(other.is_not(if self.dialect.is_1() { "a node-set" } else { "a node" })),
            None => Ok(None),
        }
    }

    pub fn nodes(&self, index: usize) -> Outcome<Vec<Node>> {
        self.values.get(index).cloned().unwrap_or_default().into_nodes(self.fuel)
    }

    /// The items of an argument, all of which are about to be read.
    pub fn items(&self, index: usize) -> Outcome<impl DoubleEndedIterator<Item = Item> + ExactSizeIterator + use<>> {
        let value = self.values.get(index).cloned().unwrap_or_default();
        self.fuel.burn_reading(&value)?;
        Ok((0..value.len()).map(move |index| value.at(index).into_owned()))
    }
}
