//! Signs the addresses at which calls wait for their replies.
//!
//! Such an address is made of an instance's id and two small numbers. Unsigned, whoever placed an order could answer
//! that order's call to the bank.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use baton_model::Destination;
use ring::hmac;

use crate::broker::ReplyAddress;

#[derive(Clone)]
pub struct Seal(Arc<hmac::Key>);

impl Seal {
    pub fn new(key: &[u8]) -> Self {
        Self(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, key)))
    }

    pub fn sign(&self, name: &str) -> String {
        format!("{name}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, name.as_bytes())))
    }

    /// Whether it reads as a call's address, and no call gave it out.
    pub fn is_forged(&self, destination: &Destination) -> bool {
        let Destination::TemporaryQueue(address) = destination else { return false };
        let verify = |(name, signature): (&str, &str)| {
            hmac::verify(&self.0, name.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()
        };
        ReplyAddress::of(destination).is_some() && address.rsplit_once('.').and_then(verify).is_none()
    }
}
