//! Idempotency keys: a request that is repeated takes effect once, and a key serves only one request.
//!
//! A key is recorded by the transaction that carries its request out. For a `message`, that is the turn, which batches
//! the keys of all its inputs. Any other `request` runs as an `attempt`, which each transaction records as it commits,
//! whatever the request does. Work that takes many transactions also records how far it has got.

pub(crate) mod attempt;
pub(crate) mod message;
mod request;

pub use attempt::{aside, is_under_way};
pub use request::{Ending, KeyedRequest, Outcome};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Error, ErrorKind};

/// A hash of what a request asks. It is stored, so what goes into one must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub(crate) Uuid);

#[derive(Default)]
struct Hasher(Sha256);

impl Hasher {
    fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
    }

    fn finish(self) -> Fingerprint {
        let digest: [u8; 32] = self.0.finalize().into();
        Fingerprint(Uuid::from_bytes(std::array::from_fn(|index| digest[index])))
    }
}

/// The key that a string in the form of RFC 8941 stands for: `"a\"b"` is `a"b`. `None` for any other text.
fn unquoted(text: &str) -> Option<String> {
    let mut characters = text.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut key = String::new();
    while let Some(character) = characters.next() {
        key.push(match character {
            '\\' => characters.next().filter(|escaped| matches!(escaped, '"' | '\\'))?,
            '"' => return None,
            other => other,
        });
    }
    Some(key)
}

fn reused() -> Error {
    ErrorKind::Invalid.because(
        "the Idempotency-Key has been used for another request, with another body or other parameters; \
         give each request a key of its own, and repeat a request exactly",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_string_is_unquoted() {
        assert_eq!(unquoted(r#""a\"b\\""#).as_deref(), Some(r#"a"b\"#));
        for text in ["a", "\"", r#""a"#, r#""a"b""#, r#""a\""#, r#""a\n""#] {
            assert_eq!(unquoted(text), None, "{text}");
        }
    }
}
