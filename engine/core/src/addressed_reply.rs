//! A reply on its way to the `ReplyTo` or `FaultTo` of a SOAP request. It outlives its instance.
//!
//! Between attempts it is an internal message for [`OPERATION`] of its process, and during one a call that no instance
//! awaits. So it can wait, become a dead letter and be resubmitted as any message can.

use std::sync::Arc;

use baton_model::{
    CallId, HttpRequest, InstanceId, Message, Property, Reach, Span, Target, Value,
    soap::security::{Additions, Security},
};

use crate::{Address, PendingCall};

/// No operation of a process has a space in its name.
const OPERATION: &str = "addressed replies";
/// The property that has the URL.
pub const URL: &str = "replyUrl";
const TIMEOUT: Span = Span::from_secs(30);
/// Before each further attempt.
const DELAY_SECONDS: [i64; 9] = [1, 4, 15, 60, 300, 900, 3600, 3600, 3600];

pub fn address(process: Arc<str>) -> Address {
    Address::Operation { process, operation: OPERATION.into() }
}

/// The next attempt, if the message at this address is such a reply.
pub fn call(address: &Address, message: &Message) -> Option<PendingCall> {
    let Address::Operation { process, operation } = address else { return None };
    let context = message.fields.soap.as_ref().filter(|_| &**operation == OPERATION)?;
    let security = Security { timestamp: context.has_timestamp, username_token: false };
    let request = HttpRequest {
        method: "POST".into(),
        url: message.fields.properties.get(URL).and_then(Property::as_str)?.to_owned(),
        reach: Reach::Computed,
        headers: message.fields.http.clone().into_iter().collect(),
        body: Some(message.body.clone()),
        once: false,
        pages: None,
        soap: Some(Additions { security, to: context.addressing.as_ref().map(|it| it.version) }),
    };
    Some(PendingCall {
        instance: InstanceId(message.id.0),
        id: CallId { serial: 0, attempt: message.delivery_count },
        idempotency_key: message.id,
        target: Target::Http(request),
        body: None,
        timeout: Some(TIMEOUT),
        process: Some(process.clone()),
        reply: Some(Box::new(Message { body: Value::null(), ..message.clone() })),
    })
}

/// The wait after this attempt has failed. `None` after the last.
pub fn delay(attempt: u32) -> Option<Span> {
    DELAY_SECONDS.get(attempt.checked_sub(1)? as usize).copied().map(Span::from_secs)
}
