//! What can be saved of rows that cannot be read, so that none holds up those behind it.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_core::{Envelope, Error, KeyId, RelatedRows, Result};
use baton_interpreter::BufferId;
use baton_model::{CallId, InstanceId, MessageId, Outgoing, Property, Timestamp, Value, value};
use bytes::Bytes;
use uuid::Uuid;

use crate::Connection;

/// So much of a damaged head is kept. In base64 it still fits among a STOMP frame's headers.
const MAX_HEAD_BYTES: usize = 16 << 10;

/// Stands in for the message in the row numbered `seq`. It has the body, and is fit only for a dead letter.
pub fn salvage(seq: i64, head: &[u8], body: Bytes, cause: &Error) -> Envelope {
    let guessed = Value::received(None, body.clone());
    let mut message = Outgoing::new(guessed.unwrap_or_else(|_| Value::from_body(value::BYTES, body)));
    if !head.is_empty() {
        let head = BASE64_STANDARD.encode(&head[..head.len().min(MAX_HEAD_BYTES)]);
        message.fields.properties.insert("damagedHead".to_owned(), Property::String(head));
    }
    // The same on every read, so that an operator can name it.
    let id = MessageId::derived(InstanceId(Uuid::nil()), seq as u64);
    let message = message.stamp(id, Timestamp::from_millis(0));
    Envelope { damage: Some(cause.detail.as_str().into()), ..Envelope::new(message) }
}

/// Needs the instance's lock. It reads all keys and replies, since an index for so rare a need would slow every turn.
pub async fn remains(db: &mut Connection, instance: InstanceId) -> Result<RelatedRows> {
    let query = sqlx::query_as(
        "select array(select key from key_owners where instance = $1),
                array(select key from listeners where instance = $1),
                array(select serial from outbox where instance = $1 order by serial, attempt),
                array(select attempt from outbox where instance = $1 order by serial, attempt),
                array(select distinct pile from chunks where instance = $1),
                array(select message from replies where instance = $1 and response is null),
                array(select call from callees where (select parent from instances where id = instance) = $1)",
    );
    type Found = (Vec<Uuid>, Vec<Uuid>, Vec<i64>, Vec<i32>, Vec<i64>, Vec<Uuid>, Vec<Uuid>);
    let (keys, listening, serials, attempts, buffers, requests, callees): Found =
        query.bind(instance.0).fetch_one(db).await?;
    let calls = serials.into_iter().zip(attempts);
    Ok(RelatedRows {
        keys: keys.into_iter().map(KeyId).collect(),
        listening: listening.into_iter().map(KeyId).collect(),
        calls: calls.map(|(serial, attempt)| CallId { serial: serial as u64, attempt: attempt as u32 }).collect(),
        callees: callees.into_iter().map(MessageId).collect(),
        buffers: buffers.into_iter().map(|buffer| BufferId(buffer as u64)).collect(),
        requests: requests.into_iter().map(MessageId).collect(),
    })
}
