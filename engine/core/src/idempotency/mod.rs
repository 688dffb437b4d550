//! Idempotency keys: a request that is repeated takes effect once, and a key serves only one request.

mod message;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Error, ErrorKind};

pub use message::MessageKey;

/// A hash of what a request asks. It is stored, so what goes into one must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub Uuid);

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
    }

    pub fn finish(self) -> Fingerprint {
        let digest: [u8; 32] = self.0.finalize().into();
        Fingerprint(Uuid::from_bytes(std::array::from_fn(|index| digest[index])))
    }
}

/// The key that a string in the form of RFC 8941 stands for: `"a\"b"` is `a"b`. `None` for any other text.
pub fn unquoted(text: &str) -> Option<String> {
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

pub fn reused() -> Error {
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
