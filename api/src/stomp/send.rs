//! A SEND as a message for each of its destinations.

use baton_model::{Destination, Outgoing, Span};
use baton_runtime::clock;
use baton_stomp_codec::{Frame, message};

use super::{
    addresses::{resolve, routed},
    refusal::{Refusal, Result},
};
use crate::broker::Connection;

/// How Artemis's clients delay a message, until some milliseconds since 1970.
const SCHEDULED_TIME: &str = "AMQ_SCHEDULED_TIME";
/// The most destinations in one `destination`, between commas.
const MAX_COMPOSITE: usize = 16;

pub async fn sends(connection: &mut Connection, frame: &Frame) -> Result<Vec<(Destination, Outgoing)>> {
    let destinations = frame.required("destination")?;
    if destinations.split(',').count() > MAX_COMPOSITE {
        return Err(Refusal::expected(format!("at most {MAX_COMPOSITE} destinations between commas"), destinations));
    }
    let mut message = message::outgoing(frame)?;
    if let Some(due) = frame.instant(SCHEDULED_TIME)? {
        message.delay = Some(Span::from_millis(due.saturating_sub(clock::now().millis()).max(0)));
        message.fields.properties.remove(SCHEDULED_TIME);
    }
    if let Some(reply_to) = frame.header("reply-to").filter(|text| !text.is_empty()) {
        message.fields.reply_to = Some(resolve(connection, reply_to).await?);
    }
    let mut sends: Vec<(Destination, Outgoing)> = Vec::with_capacity(1);
    for name in destinations.split(',') {
        // In `/topic/a,b` both are topics.
        let to = match sends.first() {
            Some((Destination::Topic(_), _)) if !name.trim().starts_with('/') => Destination::topic(name.trim())?,
            _ => resolve(connection, &routed(frame, "destination-type", name)?).await?,
        };
        sends.push((to, message.clone()));
    }
    Ok(sends)
}
