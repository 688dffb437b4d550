//! The value of a correlation set.
//!
//! Its parts are text. A number such as `10.50` has two forms, as written and by its value, `10.5`. An instance owns
//! both and a message is looked for under both, so the number matches `10.5` and also the text `"10.50"`.

use std::{fmt, iter::once};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A key is stored as one list: its parts, and then perhaps this, which no part can be, and the parts by value.
const BY_VALUE: &str = "\0";

/// The parts as written, and the parts by value if those differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Vec<String>, Option<Box<[String]>>);

impl Key {
    pub fn new(parts: Vec<String>) -> Self {
        Self(parts, None)
    }

    pub fn with_value(written: Vec<String>, by_value: Vec<String>) -> Self {
        let by_value = (by_value != written).then(|| by_value.into());
        Self(written, by_value)
    }

    pub fn has_two_forms(&self) -> bool {
        self.1.is_some()
    }

    /// Each form as a key that has no other.
    pub fn into_forms(self) -> impl Iterator<Item = Self> {
        once(self.0).chain(self.1.map(Vec::from)).map(Self::new)
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.forms().any(|form| other.forms().any(|its| its == form))
    }

    fn forms(&self) -> impl Iterator<Item = &[String]> {
        once(&self.0[..]).chain(self.1.as_deref())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", crate::excerpt(&self.0.join(", ")))
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.1 {
            None => self.0.serialize(serializer),
            Some(by_value) => [&self.0[..], &[BY_VALUE.to_owned()], by_value].concat().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut parts = Vec::<String>::deserialize(deserializer)?;
        let mark = parts.iter().position(|part| part == BY_VALUE);
        let by_value = mark.map(|mark| parts.drain(mark..).skip(1).collect());
        Ok(Self(parts, by_value))
    }
}
