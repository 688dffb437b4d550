//! What a message gains as it goes out, by whichever protocol: its destination, one more hop, and our id.

use baton_core::{Disposition, Envelope};
use baton_model::Destination;
use uuid::Uuid;

use crate::{
    config::{Outbound, Route},
    hops::{self, End, Hops},
};

/// Carries our id to the peer, unless the route names another header.
const ID: &str = "batonMessageId";
/// A return address that means nothing on the other side.
pub const ORIGINAL_REPLY_TO: &str = "originalReplyTo";

/// A message on its way to the peer.
pub struct Leaving {
    /// The peer's name for where it goes.
    pub to: String,
    hops: Hops,
    /// Our id, under its header.
    id: (String, String),
}

impl Leaving {
    /// Or else why the message is not to be sent.
    pub fn new(route: &Route, site: Uuid, config: &Outbound, envelope: &mut Envelope) -> Result<Self, Disposition> {
        let source = match (&config.from, &envelope.topic) {
            (Destination::Topic(_), Some(topic)) => Destination::Topic(topic.clone()).to_string(),
            (from, _) => from.to_string(),
        };
        let to = route.to.as_deref().unwrap_or(&source);
        let header = envelope.message.fields.properties.get(hops::HEADER).map(ToString::to_string);
        let mut hops = Hops::read(header.as_deref(), &envelope.message.body.body().1);
        let from = End { is_remote: false, destination: &source };
        match hops.extend(route, site, from, End { is_remote: true, destination: to }) {
            Disposition::Forward => {
                let id = (route.id_header.as_deref().unwrap_or(ID).to_owned(), envelope.message.id.to_string());
                Ok(Self { to: to.to_owned(), hops, id })
            }
            other => {
                // So that a dead letter can be resubmitted.
                envelope.message.fields.properties.remove(hops::HEADER);
                Err(other)
            }
        }
    }

    /// Those that the bridge adds. `changed_body` is the body as a Baton beyond the peer will have it, if that differs.
    pub fn headers(mut self, changed_body: Option<&[u8]>) -> [(String, String); 2] {
        if let Some(body) = changed_body {
            self.hops.rebind(body);
        }
        [(hops::HEADER.to_owned(), self.hops.header()), self.id]
    }
}
