//! Message and correlation ids as JMS writes them. AMQP has ids of four types, so their text says which it was.

use std::fmt::Write;

use baton_model::jms::ID_PREFIX;
use uuid::Uuid;

use crate::{decode::Value, encode::Encoder};

const UUID: &str = "ID:AMQP_UUID:";
const ULONG: &str = "ID:AMQP_ULONG:";
const BINARY: &str = "ID:AMQP_BINARY:";
/// Before a string that would otherwise be taken for one of the others.
const STRING: &str = "ID:AMQP_STRING:";
/// Before a message id that did not begin with `ID:`.
const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";

pub fn message_id(value: Value) -> Option<String> {
    match value.text() {
        Some(text) if !text.starts_with(ID_PREFIX) => Some(format!("{NO_PREFIX}{text}")),
        _ => correlation_id(value),
    }
}

pub fn correlation_id(value: Value) -> Option<String> {
    Some(match value {
        Value::String(text) | Value::Symbol(text) => {
            let is_ambiguous = [UUID, ULONG, BINARY, STRING, NO_PREFIX].iter().any(|prefix| text.starts_with(prefix));
            if is_ambiguous { format!("{STRING}{text}") } else { text.to_owned() }
        }
        Value::Uuid(bytes) => format!("{UUID}{}", Uuid::from_bytes(bytes)),
        Value::Binary(bytes) => bytes.iter().fold(BINARY.to_owned(), |mut text, byte| {
            write!(text, "{byte:02X}").ok();
            text
        }),
        other => format!("{ULONG}{}", other.integer::<u64>()?),
    })
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

impl Encoder<'_> {
    /// The id that the text stands for.
    pub fn id(&mut self, text: &str) -> &mut Self {
        if let Some(uuid) = text.strip_prefix(UUID).and_then(|rest| Uuid::parse_str(rest).ok()) {
            self.fixed(0x98, uuid.as_bytes())
        } else if let Some(number) = text.strip_prefix(ULONG).and_then(|rest| rest.parse().ok()) {
            self.ulong(number)
        } else if let Some(bytes) = text.strip_prefix(BINARY).and_then(from_hex) {
            self.binary(&bytes)
        } else {
            self.string(text.strip_prefix(NO_PREFIX).or(text.strip_prefix(STRING)).unwrap_or(text))
        }
    }
}
