//! HMAC signatures by the Standard Webhooks scheme, and plain ones over a body alone.
//!
//! A standard signature covers a message's id, the time in seconds since 1970, and the exact bytes of its body.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use ring::hmac;

use crate::{Result, credentials::Secret};

pub const ID_HEADER: &str = "webhook-id";
pub const TIMESTAMP_HEADER: &str = "webhook-timestamp";
pub const SIGNATURE_HEADER: &str = "webhook-signature";

/// Its `Debug` form shows only the algorithm.
#[derive(Clone, Debug)]
pub struct SigningKey(hmac::Key);

impl SigningKey {
    /// The secret is base64, with or without `whsec_` before it. The error does not repeat it.
    pub fn new(secret: &Secret) -> Result<Self, String> {
        Self::parse(secret.expose())
    }

    /// The secret's own bytes are the key.
    pub fn of_text(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let encoded = text.strip_prefix("whsec_").unwrap_or(text).trim_end_matches('=');
        match STANDARD_NO_PAD.decode(encoded) {
            Ok(bytes) if !bytes.is_empty() => Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes))),
            _ => Err("expected a signing key in base64, with or without `whsec_` before it; \
                      `openssl rand -base64 32` makes one"
                .to_owned()),
        }
    }

    /// The value of [`SIGNATURE_HEADER`], given those of the other two headers.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            context.update(part);
        }
        format!("v1,{}", STANDARD.encode(context.sign()))
    }

    /// Whether one of the signatures that `header` lists is this key's.
    pub fn verifies(&self, id: &str, timestamp: &str, body: &[u8], header: &str) -> bool {
        let expected = self.sign(id, timestamp, body);
        header.split_whitespace().any(|shown| self.is_same(&expected, shown))
    }

    /// Whether `header` is the HMAC of the body, in hex or base64, with or without `sha256=` before it.
    pub fn verifies_body(&self, body: &[u8], header: &str) -> bool {
        let (expected, shown) = (hmac::sign(&self.0, body), header.strip_prefix("sha256=").unwrap_or(header));
        let hex: String = expected.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        self.is_same(&hex, &shown.to_ascii_lowercase()) || self.is_same(&STANDARD.encode(expected), shown)
    }

    /// Compares their HMACs, so the time taken does not tell how much of a guess was right.
    fn is_same(&self, expected: &str, shown: &str) -> bool {
        hmac::verify(&self.0, shown.as_bytes(), hmac::sign(&self.0, expected.as_bytes()).as_ref()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::SigningKey;

    #[test]
    fn a_signature_is_the_hmac_that_python_computes() {
        for secret in ["whsec_c2lnbmluZy1rZXk=", "c2lnbmluZy1rZXk"] {
            let signature = SigningKey::parse(secret).unwrap().sign("m1", "1700000000", b"{}");
            assert_eq!(signature, "v1,w1ZsoADFzb/isKW4XtT54H3cR9pFz1wnprJ9WLiIkK8=");
        }
    }

    #[test]
    fn a_key_that_is_not_base64_is_refused_without_being_repeated() {
        assert!(!SigningKey::parse("open sesame!").unwrap_err().contains("sesame"));
        assert!(SigningKey::parse("whsec_").is_err());
    }
}
