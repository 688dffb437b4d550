//! How values become the blobs that are stored: MessagePack, with named fields.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("writing plain data to memory cannot fail")
}

pub fn decode<T: DeserializeOwned>(what: &str, blob: &[u8]) -> Result<T> {
    rmp_serde::from_slice(blob).map_err(|error| Error::corrupt(what, error))
}
