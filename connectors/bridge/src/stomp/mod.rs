//! The bridge as a STOMP client.

mod message;
mod reader;
mod sanitize;

use std::{sync::Arc, time::Duration};

use baton_core::{Disposition, Received};
use baton_stomp_codec::{Command, Frame, HEART_BEAT, Version};
use bytes::{Bytes, BytesMut};

pub use self::message::send_frame;
use self::reader::Reader;
use crate::{
    config::{Inbound, Peer, Route},
    dialect::Dialect,
    error::{Result, RouteError, outage},
    leaving::Leaving,
    protocol::{Agreement, Input, Output, Request, Session},
};

pub async fn handshake(
    peer: &Arc<Peer>,
    client_id: Option<&str>,
    largest_body: usize,
    input: &mut Input,
    output: &mut Output,
) -> Result<Agreement> {
    output.write(&encode(&connect(peer, client_id), Version::V1_0)).await?;
    let mut reader = Reader::new(peer.clone(), largest_body);
    let connected = input.until(|buffer| reader.frame(buffer)).await?;
    let version = match (connected.command, connected.header("version").map(str::trim)) {
        (Command::Connected, Some("1.2")) => Version::V1_2,
        (Command::Connected, Some("1.1")) => Version::V1_1,
        (Command::Connected, _) => return Err(outage("expected STOMP 1.1 or 1.2, found 1.0")),
        _ => return Err(RouteError::Refused(reader.refusal(&connected))),
    };
    let (sends, wants) = connected.header("heart-beat").and_then(|text| text.split_once(',')).unwrap_or_default();
    let agreed = |text: &str| {
        let millis = text.trim().parse().ok().filter(|millis| *millis > 0)?;
        Some(peer.heart_beat.max(Duration::from_millis(millis)))
    };
    input.patience = agreed(sends).map_or(Duration::MAX, |beat| beat.saturating_mul(3));
    let server = connected.header("server").map(|name| peer.quote(name));
    let stomp = Stomp { version, dialect: Dialect::of(server.as_deref()) };
    reader.agree(stomp);
    let beat = agreed(wants).map_or(Duration::MAX, |beat| beat / 2);
    Ok(Agreement { server, dialect: stomp.dialect, beat, session: Box::new(stomp), events: Box::new(reader) })
}

fn connect(peer: &Peer, client_id: Option<&str>) -> Frame {
    let beat = peer.heart_beat.as_millis();
    let mut frame = Frame::new(Command::Connect)
        .with_header("accept-version", "1.1,1.2")
        .with_header("host", &peer.virtual_host)
        .with_header("heart-beat", format!("{beat},{beat}"));
    let passcode = peer.passcode.as_ref().map(|secret| secret.expose());
    let optional = [("login", peer.login.as_deref()), ("passcode", passcode), ("client-id", client_id)];
    frame.headers.extend(optional.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))));
    frame
}

pub fn encode(frame: &Frame, version: Version) -> Bytes {
    let mut bytes = BytesMut::new();
    frame.encode(version, &mut bytes);
    bytes.freeze()
}

#[derive(Clone, Copy)]
struct Stomp {
    version: Version,
    dialect: Dialect,
}

impl Stomp {
    fn request(self, frame: Frame, receipt: String, as_text: bool) -> Request {
        let (frame, mut bytes) = (frame.with_header("receipt", &receipt), BytesMut::new());
        if as_text {
            frame.encode_as_text(self.version, &mut bytes)
        } else {
            frame.encode(self.version, &mut bytes)
        }
        Request { bytes: bytes.freeze(), receipt }
    }
}

impl Session for Stomp {
    fn subscribe(&mut self, route: &Route, config: &Inbound, subscription: Option<&str>) -> Result<Request> {
        let mut frame = Frame::new(Command::Subscribe).with_header("destination", &route.from);
        frame.headers.extend_from_slice(&route.headers);
        let mut add = |name: &str, value: &str| {
            if frame.header(name).is_none() {
                frame.headers.push((name.to_owned(), value.to_owned()));
            }
        };
        add("id", &route.name.route);
        add("ack", "client-individual");
        let is_rabbit = self.dialect == Dialect::RabbitMq;
        add(if is_rabbit { "prefetch-count" } else { "activemq.prefetchSize" }, &route.peer.window.to_string());
        match &config.selector {
            Some(_) if is_rabbit => {
                let cause = "RabbitMQ ignores selectors; remove `selector`, and choose by routing key or in Baton";
                return Err(outage(cause));
            }
            Some(selector) => add("selector", selector),
            None => {}
        }
        match subscription {
            Some(name) if is_rabbit => {
                add("x-queue-name", name);
                add("durable", "true");
                add("auto-delete", "false");
            }
            Some(name) => add("activemq.subscriptionName", name),
            None => {}
        }
        Ok(self.request(frame, "subscribed".to_owned(), false))
    }

    fn send(&mut self, route: &Route, message: &Received, leaving: Leaving) -> Result<Request, Disposition> {
        let (frame, as_text) = send_frame(route, self.dialect, &message.envelope, leaving);
        Ok(self.request(frame, message.receipt.to_string(), as_text))
    }

    fn goodbye(&mut self) -> Request {
        self.request(Frame::new(Command::Disconnect), "goodbye".to_owned(), false)
    }

    fn heart_beat(&self) -> Bytes {
        Bytes::from_static(HEART_BEAT)
    }
}
