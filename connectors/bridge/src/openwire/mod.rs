//! The bridge as an OpenWire client, with one session, one producer and at most one consumer.

mod message;

use std::{sync::Arc, time::Duration};

use baton_core::{Disposition, Received};
use baton_model::jms::Entry;
use baton_openwire_codec::{
    Command, ConnectionId, ConsumerId, Frame, Greeting, Kind, MessageId, Name, ObjectId, PREFIX_BYTES, ProducerId,
    SessionId, Version,
    command::{ConnectionInfo, ConsumerInfo, Exception, ProducerInfo, RemoveInfo, SessionInfo},
    frame_length,
};
use bytes::{Bytes, BytesMut};
use uuid::Uuid;

use self::message::Dispatched;
use crate::{
    config::{Inbound, Peer, Route},
    dialect::Dialect,
    error::{Result, RouteError, outage},
    leaving::Leaving,
    protocol::{Agreement, Event, Events, Input, Output, Request, Session},
};

const LARGEST_GREETING: usize = 64 << 10;
/// For a message's headers and properties.
const LARGEST_HEAD: usize = 2 << 20;
/// For [`RemoveInfo`]: what is still unacknowledged has not been looked at.
const NONE_DELIVERED: i64 = -1;

pub async fn handshake(
    peer: &Arc<Peer>,
    client_id: Option<&str>,
    largest_body: usize,
    input: &mut Input,
    output: &mut Output,
) -> Result<Agreement> {
    // ActiveMQ may take twice this long to notice a silence, and must let go of a frozen node within three heart-beats.
    let max_silence = Some(peer.heart_beat.saturating_mul(3) / 2);
    let mut hello = BytesMut::new();
    Greeting { max_silence, ..Greeting::OWN }.encode(&mut hello);
    output.write(&hello).await?;
    let theirs = input.until(|buffer| {
        payload(buffer, LARGEST_GREETING).map_err(|_| {
            outage("expected an OpenWire frame, found other bytes; check the port, and whether it needs ssl://")
        })
    });
    let theirs = theirs.await?;
    let (agreed, options) = (Greeting::agree(&theirs).map_err(outage)?, Greeting::options(&theirs).map_err(outage)?);
    let option = |wanted: &str| options.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
    let server = match (option("ProviderName"), option("ProviderVersion")) {
        (Some(Entry::String(name)), Some(Entry::String(version))) => Some(peer.quote(&format!("{name}/{version}"))),
        _ => None,
    };
    let largest_frame = match option("MaxFrameSize") {
        Some(Entry::Long(bytes)) => usize::try_from(*bytes).unwrap_or(usize::MAX),
        _ => usize::MAX,
    };
    let dialect = Some(Dialect::of(server.as_deref())).filter(|it| *it != Dialect::RabbitMq).unwrap_or(Dialect::Other);
    let agreed = Greeting { max_silence: agreed.max_silence.min(max_silence), ..agreed };
    let (connection, version) = (format!("ID:baton-{}", Uuid::new_v4()), agreed.version);
    let mut session = OpenWire { connection, version, dialect, largest_frame, requests: 0 };
    let mut reader = Reader { peer: peer.clone(), version, largest: largest_body.saturating_add(LARGEST_HEAD) };
    for command in session.opening(peer, client_id) {
        output.write(&session.request(command).bytes).await?;
        if let Event::Refusal(words) = input.until(|buffer| reader.next(buffer)).await? {
            return Err(RouteError::Refused(words));
        }
    }
    input.patience = agreed.max_silence.map_or(Duration::MAX, |_| peer.heart_beat.saturating_mul(3));
    let beat = agreed.beat().unwrap_or(Duration::MAX);
    Ok(Agreement { server, dialect, beat, session: Box::new(session), events: Box::new(reader) })
}

/// The peer's name for `/queue/NAME` or `/topic/NAME`.
pub fn name(text: &str) -> Option<Name> {
    let kinds = [("/queue/", Kind::Queue), ("/topic/", Kind::Topic)];
    kinds.into_iter().find_map(|(prefix, kind)| Some(Name { kind, text: text.strip_prefix(prefix)?.to_owned() }))
}

fn encode(frame: &Frame, version: Version) -> Bytes {
    let mut bytes = BytesMut::new();
    frame.encode(version, &mut bytes);
    bytes.freeze()
}

struct OpenWire {
    connection: String,
    version: Version,
    dialect: Dialect,
    /// The peer hangs up on a larger one.
    largest_frame: usize,
    /// How many have been made.
    requests: i64,
}

impl OpenWire {
    fn request(&mut self, command: impl Into<Command>) -> Request {
        self.requests += 1;
        // It may wrap, as only a window of them is ever open.
        let id = self.requests as i32;
        Request { bytes: encode(&Frame::request(id, command), self.version), receipt: id.to_string() }
    }

    fn id(&self) -> ConnectionId {
        ConnectionId { value: self.connection.clone() }
    }

    fn producer(&self) -> ProducerId {
        ProducerId { connection: self.connection.clone(), session: 1, value: 1 }
    }

    fn opening(&self, peer: &Peer, client_id: Option<&str>) -> [Command; 3] {
        let connection = ConnectionInfo {
            id: self.id(),
            client_id: Some(client_id.unwrap_or(&self.connection).to_owned()),
            user: peer.login.clone(),
            password: peer.passcode.as_ref().map(|secret| secret.expose().to_owned()),
            ..ConnectionInfo::default()
        };
        let session = SessionInfo { id: SessionId { connection: self.connection.clone(), value: 1 } };
        [connection.into(), session.into(), ProducerInfo { id: self.producer(), ..ProducerInfo::default() }.into()]
    }
}

impl Session for OpenWire {
    fn subscribe(&mut self, route: &Route, config: &Inbound, subscription: Option<&str>) -> Result<Request> {
        Ok(self.request(ConsumerInfo {
            id: ConsumerId { connection: self.connection.clone(), session: 1, value: 1 },
            destination: name(&route.from).ok_or_else(|| outage("expected a queue or a topic in `from`"))?,
            prefetch: route.peer.window as i32,
            dispatches_async: true,
            selector: config.selector.clone(),
            subscription: subscription.map(str::to_owned),
            ..ConsumerInfo::default()
        }))
    }

    fn send(&mut self, route: &Route, message: &Received, leaving: Leaving) -> Result<Request, Disposition> {
        let fresh = MessageId { text: None, producer: self.producer(), sequence: self.requests, broker_sequence: 0 };
        let request = self.request(message::send(route, self.dialect, &message.envelope, leaving, fresh)?);
        let (size, most) = (request.bytes.len() - PREFIX_BYTES, self.largest_frame);
        if size > most {
            let reason =
                format!("the peer takes frames of at most {most} bytes (its maxFrameSize), and this has {size}");
            return Err(Disposition::DeadLetter(reason));
        }
        Ok(request)
    }

    fn goodbye(&mut self) -> Request {
        self.request(RemoveInfo { id: ObjectId::Connection(self.id()), last_delivered: NONE_DELIVERED })
    }

    fn heart_beat(&self) -> Bytes {
        encode(&Frame::new(Command::KeepAlive), self.version)
    }
}

/// Takes the next frame, without its length.
fn payload(input: &mut BytesMut, largest: usize) -> Result<Option<Bytes>> {
    match frame_length(input) {
        Some(length) if length > largest => {
            Err(outage(format!("expected a frame of at most {largest} bytes, found {length}")))
        }
        Some(length) if input.len() >= PREFIX_BYTES + length => {
            Ok(Some(input.split_to(PREFIX_BYTES + length).freeze().slice(PREFIX_BYTES..)))
        }
        _ => Ok(None),
    }
}

struct Reader {
    peer: Arc<Peer>,
    version: Version,
    largest: usize,
}

impl Reader {
    fn refusal(&self, exception: Option<Exception>) -> Event {
        let Exception { class, message } = exception.unwrap_or_default();
        Event::Refusal(self.peer.said(&format!("{}: {}", class.unwrap_or_default(), message.unwrap_or_default())))
    }
}

impl Events for Reader {
    fn next(&mut self, input: &mut BytesMut) -> Result<Option<Event>> {
        while let Some(payload) = payload(input, self.largest)? {
            let unreadable = |error| outage(self.peer.quote(&format!("cannot read the peer's frame: {error}")));
            return Ok(Some(match Frame::decode(&payload, self.version).map_err(unreadable)?.command {
                Command::Response(response) => Event::Receipt(response.request.to_string()),
                Command::ExceptionResponse(response) => self.refusal(response.exception),
                Command::ConnectionError(error) => self.refusal(error.exception),
                // As when an operator deletes the destination.
                Command::ConsumerControl(control) if control.closes => {
                    Event::Refusal("the peer closed the subscription".to_owned())
                }
                Command::MessageDispatch(dispatch) => match Dispatched::of(*dispatch, self.version) {
                    Some(dispatched) => Event::Message(Box::new(dispatched)),
                    None => continue,
                },
                _ => continue,
            }));
        }
        Ok(None)
    }
}
