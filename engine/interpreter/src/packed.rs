//! A part of a state that most turns leave alone, kept as bytes so that they need not decode and encode it.
//!
//! The bytes are a value like any other. So a large one is stored once, on its own, and is not written again.

use std::collections::HashMap;

use baton_model::{Value, value::BYTES};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::codec::{self, Encoded, HoldsValues, Visitor};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Packed<T> {
    /// Until the state is next stored.
    #[serde(rename = "O")]
    Open(T),
    /// With the large values that the bytes refer to.
    #[serde(rename = "C")]
    Closed(Value, Vec<Value>),
}

impl<T: Clone + Serialize + DeserializeOwned + HoldsValues> Packed<T> {
    /// Damaged bytes make it panic, and so give the instance an incident.
    pub fn into_inner(self) -> T {
        match self {
            Self::Open(content) => content,
            Self::Closed(bytes, large) => {
                let large: HashMap<_, _> = large.into_iter().map(|value| (*value.digest(), value)).collect();
                codec::decode(bytes.stored().1, &large).unwrap_or_else(|error| panic!("{error}"))
            }
        }
    }

    pub fn open(&mut self) -> &mut T {
        if matches!(self, Self::Closed(..)) {
            *self = Self::Open(self.clone().into_inner());
        }
        match self {
            Self::Open(content) => content,
            Self::Closed(..) => unreachable!("it has just been opened"),
        }
    }
}

impl<T: Clone + Serialize + HoldsValues> HoldsValues for Packed<T> {
    fn visit(&mut self, visitor: &mut Visitor) {
        if let Self::Open(content) = self {
            let Encoded { blob, large, .. } = codec::encode(&*content);
            *self = Self::Closed(Value::from_body(BYTES, blob), large);
        }
        if let Self::Closed(bytes, large) = self {
            visitor(bytes);
            large.iter_mut().for_each(visitor);
        }
    }
}
