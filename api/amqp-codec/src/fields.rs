//! The fields of a frame, a terminus or a section, by their position. An error names the field.

use crate::{
    decode::{Item, Value, value},
    error::{Result, malformed},
};

/// An attach has the most.
const MOST_FIELDS: usize = 14;

/// Those that the list leaves out are null.
#[derive(Clone, Copy, Default)]
pub struct Fields<'a>(pub [Item<'a>; MOST_FIELDS]);

impl<'a> Fields<'a> {
    pub fn of(encoded: &'a [u8]) -> Result<Self> {
        let Value::List(items) = value(encoded)? else { return Err(malformed("expected a list of fields")) };
        let mut fields = Self::default();
        for (field, item) in fields.0.iter_mut().zip(items.iter()) {
            *field = item?;
        }
        Ok(fields)
    }

    pub fn get<T>(&self, index: usize, name: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Result<Option<T>> {
        match self.0[index].value {
            Value::Null => Ok(None),
            value => read(value).map(Some).ok_or_else(|| malformed(format!("the field `{name}` has the wrong type"))),
        }
    }

    pub fn required<T>(&self, index: usize, name: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Result<T> {
        self.get(index, name, read)?.ok_or_else(|| malformed(format!("expected the field `{name}`, found null")))
    }

    pub fn flag(&self, index: usize, name: &str) -> Result<bool> {
        Ok(self.get(index, name, Value::boolean)?.unwrap_or(false))
    }

    pub fn symbols(&self, index: usize, name: &str) -> Result<Vec<String>> {
        Ok(self.get(index, name, Value::symbols)?.unwrap_or_default())
    }
}
