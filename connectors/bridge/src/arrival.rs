//! What happens to a message as it comes in, by whichever protocol: it gets an identity and one more hop, and loses what
//! means nothing here. Nothing fails: what cannot be forwarded is marked as a dead letter.

use baton_core::{Disposition, Identity, KeyId, Recipient, Record};
use baton_model::{Destination, Property, jms};
use bytes::Bytes;

use crate::{
    config::{Inbound, local},
    hops::{self, End, Hops},
    leaving::ORIGINAL_REPLY_TO,
    protocol::{Arrival, Delivery},
    worker::Worker,
};

/// The peer's id, if it has one that lasts.
const ORIGINAL_ID: &str = "originalMessageId";

/// What to store, and what to tell the peer after that.
pub fn record(worker: &Worker, config: &Inbound, delivery: Box<dyn Delivery>) -> (Record, Bytes) {
    let limit = worker.context.environment.max_body_bytes;
    let Arrival {
        mut message,
        fault,
        source,
        reply_to,
        shown_id,
        lasting_id,
        named_id,
        is_first_delivery,
        acknowledgement,
    } = delivery.open(&worker.route, config, limit);
    let source = source.unwrap_or_else(|| worker.route.from.clone());
    let (fields, body) = (&mut message.fields, message.body.body().1);
    let trail = fields.properties.remove(hops::HEADER).map(|trail| trail.to_string());
    let mut hops = Hops::read(trail.as_deref(), &body);
    let is_first_delivery = is_first_delivery && named_id.is_none();
    // One id can be on copies in several destinations, and a careless producer's on different bodies.
    let identity = named_id.or(lasting_id).map(|id| {
        let (name, remember) = (&worker.route.name, worker.route.peer.remember);
        let key =
            KeyId::idempotency(["bridge", &name.bridge, &name.route], &format!("{} {source:?} {id}", hops.body_digest));
        Identity { key, remember, is_first_delivery }
    });

    let size = if jms::is_absent(&message.body) { 0 } else { body.len() };
    let to = config.to.clone().map_or_else(|| local(&source), Ok);
    let disposition = match (fault, &to) {
        (Some(fault), _) => Disposition::DeadLetter(fault),
        (_, Err(cause)) => Disposition::DeadLetter(format!("in its destination, {cause}; give the route a `to`")),
        _ if size > limit => {
            Disposition::DeadLetter(format!("expected a body of at most {limit} bytes (--max-body), found {size}"))
        }
        (_, Ok(to)) => {
            let to = End { is_remote: false, destination: &to.to_string() };
            hops.extend(
                &worker.route,
                worker.context.environment.site,
                End { is_remote: true, destination: &source },
                to,
            )
        }
    };
    fields.reply_to = reply_to.as_deref().and_then(|text| local(text).ok());
    let unreachable = reply_to.filter(|_| fields.reply_to.is_none());
    // A dead letter has no hops, so that it can be resubmitted.
    let hops = matches!(disposition, Disposition::Forward).then(|| hops.header());
    for (name, text) in [(hops::HEADER, hops), (ORIGINAL_ID, shown_id), (ORIGINAL_REPLY_TO, unreachable)] {
        fields.properties.extend(text.map(|text| (name.to_owned(), Property::String(text))));
    }
    let to = to.ok().filter(|to| matches!((to, &disposition), (Destination::Queue(_), _) | (_, Disposition::Forward)));
    let to = Recipient::Destination(to.unwrap_or_else(|| config.own_queue.destination()));
    (Record { to, message, identity, disposition }, acknowledgement)
}
