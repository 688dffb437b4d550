//! HMAC signatures by the Standard Webhooks scheme.
//!
//! A signature covers a message's id, the time in seconds since 1970, and the exact bytes of its body.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use ring::hmac;

use crate::credentials::Secret;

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
