//! How values become the blobs that are stored: MessagePack, with named fields.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("writing plain data to memory cannot fail")
}

/// The length of what [`encode`] would give.
pub fn size(value: &impl Serialize) -> usize {
    struct Count(usize);
    impl std::io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0);
    rmp_serde::encode::write_named(&mut count, value).expect("counting plain data cannot fail");
    count.0
}

pub fn decode<T: DeserializeOwned>(what: &str, blob: &[u8]) -> Result<T> {
    rmp_serde::from_slice(blob).map_err(|error| Error::corrupt(what, error))
}
