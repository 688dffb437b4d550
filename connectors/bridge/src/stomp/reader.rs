//! Finds the peer's frames, however a client of another protocol has spoilt them.

use std::sync::Arc;

use baton_stomp_codec::{Command, Decoder, Frame, Limits, Version};
use bytes::BytesMut;

use super::{Stomp, message::Delivered, sanitize};
use crate::{
    config::Peer,
    dialect::Dialect,
    error::{Result, outage},
    protocol::{Event, Events, LARGEST_BODY},
};

const LARGEST_HEAD: usize = 1 << 20;

pub struct Reader {
    decoder: Decoder,
    peer: Arc<Peer>,
    stomp: Stomp,
    /// A text that may go on, and how much of what follows has been searched for its end.
    unfinished: Option<(Frame, usize)>,
}

impl Reader {
    pub fn new(peer: Arc<Peer>, body_bytes: usize) -> Self {
        let decoder = Decoder::new(Limits { header_bytes: 3 * LARGEST_HEAD, body_bytes });
        Self { decoder, peer, stomp: Stomp { version: Version::V1_0, dialect: Dialect::Other }, unfinished: None }
    }

    pub(super) fn agree(&mut self, stomp: Stomp) {
        self.decoder.set_version(stomp.version);
        self.stomp = stomp;
    }

    pub fn frame(&mut self, input: &mut BytesMut) -> Result<Option<Frame>> {
        if self.decoder.partial().is_some() || sanitize::head(input) {
            let decoded = self.decoder.decode(input);
            decoded.map_err(|error| outage(self.peer.quote(&format!("cannot read the peer's frame: {error}"))))
        } else if input.first().is_some_and(|byte| !byte.is_ascii_uppercase()) {
            Err(outage(
                "expected a STOMP frame, found other bytes; check the port and `tls`, or begin the address with tcp:// \
                 for OpenWire",
            ))
        } else if input.len() > LARGEST_HEAD {
            Err(outage(format!("expected at most {LARGEST_HEAD} bytes of headers, found more")))
        } else {
            Ok(None)
        }
    }

    /// ActiveMQ does not count a text's bytes, even if one of them is the NUL that would end the frame.
    fn whole_frame(&mut self, input: &mut BytesMut) -> Result<Option<Frame>> {
        let (frame, searched) = match self.unfinished.take() {
            Some(unfinished) => unfinished,
            None => match self.frame(input)? {
                Some(frame) if self.may_go_on(&frame) => (frame, 0),
                other => return Ok(other),
            },
        };
        match sanitize::end_of_text(input, searched) {
            Some(0) => Ok(Some(frame)),
            Some(end) => {
                let rest = input.split_to(end);
                let body = [&frame.body[..], b"\0", &rest[..end - 1]].concat();
                Ok(Some(frame.with_body(body)))
            }
            None if input.len() > LARGEST_BODY => {
                Err(outage(format!("expected a body of at most {LARGEST_BODY} bytes, found more")))
            }
            None => {
                self.unfinished = Some((frame, input.len()));
                Ok(None)
            }
        }
    }

    fn may_go_on(&self, frame: &Frame) -> bool {
        self.stomp.dialect == Dialect::ActiveMq
            && frame.command == Command::Message
            && frame.header("content-length").is_none()
    }

    /// ActiveMQ's body is a stack trace, and RabbitMQ's is the explanation.
    pub fn refusal(&self, frame: &Frame) -> String {
        let (message, body) = (frame.header("message").unwrap_or_default(), String::from_utf8_lossy(&frame.body));
        let detail = body.lines().next().unwrap_or_default();
        self.peer.said(&if detail.contains(message) { detail.to_owned() } else { format!("{message}: {detail}") })
    }
}

impl Events for Reader {
    fn next(&mut self, input: &mut BytesMut) -> Result<Option<Event>> {
        while let Some(frame) = self.whole_frame(input)? {
            return Ok(Some(match (frame.command, frame.receipt_id()) {
                (Command::Error, _) => Event::Refusal(self.refusal(&frame)),
                (Command::Message, _) => Event::Message(Box::new(Delivered { frame, stomp: self.stomp })),
                (_, Some(receipt)) => Event::Receipt(receipt.to_owned()),
                _ => continue,
            }));
        }
        Ok(None)
    }
}
