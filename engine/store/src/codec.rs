//! How values become blobs. A message's body is kept apart from its head, so that a scan can leave it unread.

use baton_core::Envelope;
use baton_model::Value;
use bytes::Bytes;

pub use baton_core::codec::{decode, encode};

pub fn head(envelope: &Envelope) -> Vec<u8> {
    encode(&with_body(envelope.clone(), Bytes::new()))
}

pub fn body(envelope: &Envelope) -> &[u8] {
    envelope.message.body.stored().1
}

/// Of the row numbered `seq`. One that cannot be read says so in its `damage`.
pub fn envelope(seq: i64, head: &[u8], body: Vec<u8>) -> Envelope {
    match decode("message", head) {
        Ok(envelope) => with_body(envelope, body.into()),
        Err(cause) => crate::damage::salvage(seq, head, body.into(), &cause),
    }
}

fn with_body(mut envelope: Envelope, body: Bytes) -> Envelope {
    envelope.message.body = Value::from_stored(envelope.message.body.stored().0, body);
    envelope
}

/// Users' text may have NUL in it, which `text` columns refuse, so it is stored as bytes.
pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
