//! The key of a request that sends messages, as a turn needs it.

use baton_model::{Outgoing, Span, Timestamp};

use super::{Fingerprint, Hasher, reused, unquoted};
use crate::{
    Result,
    key::KeyId,
    trace::{TRACEPARENT, TRACESTATE},
};

#[derive(Clone, Copy)]
pub struct MessageKey {
    pub id: KeyId,
    /// Of a quoted key with its quotes, under which results without a fingerprint are stored.
    literal: Option<KeyId>,
    pub fingerprint: Fingerprint,
}

impl MessageKey {
    pub fn new<'a>(
        key: &str,
        place: impl IntoIterator<Item = &'a str>,
        messages: impl IntoIterator<Item = &'a Outgoing>,
    ) -> Self {
        let place = Vec::from_iter(place);
        let id = |key: &str| KeyId::idempotency(place.iter().copied(), key);
        let plain = unquoted(key);
        let mut hasher = Hasher::default();
        messages.into_iter().for_each(|message| add(&mut hasher, message));
        Self { id: id(plain.as_deref().unwrap_or(key)), literal: plain.map(|_| id(key)), fingerprint: hasher.finish() }
    }

    /// Where an earlier result may be.
    pub fn ids(self) -> impl Iterator<Item = KeyId> {
        std::iter::once(self.id).chain(self.literal)
    }

    /// Refuses a request that is not the one whose result is stored.
    pub fn check(self, stored: Fingerprint) -> Result<()> {
        if stored == self.fingerprint { Ok(()) } else { Err(reused()) }
    }
}

/// Headers are left out, and so is the trace, since a client or a proxy changes them from one try to the next.
fn add(hasher: &mut Hasher, message: &Outgoing) {
    let fields = &message.fields;
    hasher.add(message.body.stored().1);
    let reply_to = fields.reply_to.as_ref().map(ToString::to_string);
    for text in [&fields.correlation_id, &fields.kind, &fields.group, &reply_to] {
        hasher.add(text.as_deref().unwrap_or_default());
    }
    hasher.add([fields.priority()]);
    for Span { months, millis } in [message.ttl, message.delay].map(Option::unwrap_or_default) {
        hasher.add(i64::from(months).to_be_bytes());
        hasher.add(millis.to_be_bytes());
    }
    hasher.add(message.expires_at.map_or(0, Timestamp::millis).to_be_bytes());
    for (name, value) in
        fields.properties.iter().filter(|(name, _)| ![TRACEPARENT, TRACESTATE].contains(&name.as_str()))
    {
        hasher.add(name);
        hasher.add(value.to_string());
    }
    // No property has an empty name, so this ends the message.
    hasher.add("");
}
