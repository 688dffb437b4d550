//! Destinations as clients name them.
//!
//! `/temp-queue/x` is private: each connection that says it means a queue of its own. Everyone else knows that queue
//! as `/remote-temp-queue/ID`, which is what they find in `reply-to`. Temporary topics are named likewise.

use std::borrow::Cow;

use baton_model::Destination;
use baton_stomp_codec::{Frame, message::REMOTE};

use super::refusal::{Refusal, Result};
use crate::broker::Connection;

/// The destination that a SEND means, which is made if it is a new temporary one.
pub async fn resolve(connection: &mut Connection, text: &str) -> Result<Destination> {
    match text.trim().strip_prefix(REMOTE) {
        Some(rest) => Ok(format!("/temp-{rest}").parse()?),
        None => Ok(connection.resolve(text.trim().parse()?).await?),
    }
}

/// What a SUBSCRIBE reads: a topic may have wildcards, and nothing may be another's.
pub fn source(text: &str) -> Result<Destination> {
    match text.trim().strip_prefix("/topic/") {
        _ if text.contains(',') => Err(Refusal::expected("one destination for each SUBSCRIBE", text)),
        _ if text.trim().starts_with(REMOTE) => {
            Err(Refusal::expected("a temporary destination of this connection's own", text))
        }
        Some(pattern) if pattern.split('.').any(|level| level == "#") => {
            Err(Refusal::expected("`>` as the wildcard for any number of levels", text))
        }
        Some(pattern) => Ok(Destination::Topic(pattern.into())),
        None => Ok(text.trim().parse()?),
    }
}

/// Artemis's clients give a bare name, and say in `header` whether it is a queue's or a topic's.
pub fn routed<'a>(frame: &Frame, header: &str, name: &'a str) -> Result<Cow<'a, str>> {
    let Some(routing) = frame.header(header).filter(|_| !name.trim().starts_with('/')) else { return Ok(name.into()) };
    match routing.trim() {
        _ if name.contains("::") => Err(Refusal::expected("the name of a queue or topic, without `::`", name)),
        "MULTICAST" => Ok(format!("/topic/{}", name.trim()).into()),
        "ANYCAST" => Ok(name.into()),
        other => Err(Refusal::expected(format!("ANYCAST or MULTICAST as `{header}`"), other)),
    }
}
