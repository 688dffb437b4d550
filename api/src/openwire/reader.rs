//! Cuts a connection's input into frames. A long message is left undecoded until its turn, and one that is too long is
//! skipped, since a failover client whose connection closed would send it again for ever.

use baton_openwire_codec::{
    Command, Error, Frame, Greeting, MessageHead, PREFIX_BYTES, Version, frame_length, is_message,
    message::{MAX_PROPERTY_BYTES, too_large},
};
use baton_runtime::memory::{Arrival, SMALL_BYTES};
use bytes::Bytes;
use tokio_util::sync::DropGuard;

use super::refusal::{Class, Refusal, Result};
use crate::{broker::Frames, wire::Input};

const MAX_GREETING_BYTES: usize = 4 << 10;
/// Of any command but a message, and of a message's headers.
const MAX_COMMAND_BYTES: usize = 256 << 10;

pub struct Incoming {
    pub content: Content,
    /// Of its payload.
    pub length: usize,
}

pub enum Content {
    Decoded(Frame),
    Long(Box<MessageHead>, Bytes),
    Refused(Box<MessageHead>, Error),
}

pub struct Reader {
    pub input: Input,
    pub version: Version,
    pub max_body_bytes: usize,
    /// It goes once the client has closed its side, or has had its time to.
    pub _reading: DropGuard,
}

impl Reader {
    /// `None` if the client has gone without one.
    pub async fn greeting(&mut self) -> Result<Option<Greeting>> {
        let Some(length) = self.next_length().await? else { return Ok(None) };
        let payload = if length <= MAX_GREETING_BYTES { self.input.take(length).await? } else { Bytes::new() };
        Ok(Some(Greeting::agree(&payload).map_err(fatal)?))
    }

    /// For before the login, when a message has no place.
    pub async fn next_command(&mut self) -> Result<Option<Frame>> {
        while let Some(length) = self.next_length().await? {
            match self.command(length).await? {
                // A client that reconnects begins with the second.
                Frame { command: Command::KeepAlive | Command::ConnectionControl(_), .. } => {}
                Frame { command: Command::Shutdown, .. } => break,
                frame => return Ok(Some(frame)),
            }
        }
        Ok(None)
    }

    async fn next_length(&mut self) -> Result<Option<usize>> {
        let length = self.input.peek(PREFIX_BYTES).await?.and_then(frame_length);
        if length.is_some() {
            self.input.take(PREFIX_BYTES).await?;
        }
        Ok(length)
    }

    async fn command(&mut self, length: usize) -> Result<Frame> {
        if length > MAX_COMMAND_BYTES {
            let expected = format!("a command of at most {MAX_COMMAND_BYTES} bytes");
            return Err(Class::Protocol.because(format!("expected {expected}, found {length}")));
        }
        Frame::decode(&self.input.take(length).await?, self.version).map_err(fatal)
    }

    async fn message(&mut self, length: usize, long: &mut Arrival) -> Result<Content> {
        let start = self.input.take(length.min(SMALL_BYTES)).await?;
        let (mut rest, version) = (length - start.len(), self.version);
        let head = || MessageHead::decode(&start, version).map(Box::new).map_err(fatal);
        if rest == 0 {
            return match Frame::decode(&start, version) {
                Ok(frame) => Ok(Content::Decoded(frame)),
                Err(malformed @ Error::Malformed(_)) => Err(malformed.into()),
                Err(cause) => Ok(Content::Refused(head()?, cause)),
            };
        }
        let head = head()?;
        if length > self.max_body_bytes.saturating_add(MAX_PROPERTY_BYTES + MAX_COMMAND_BYTES) {
            while rest > 0 {
                rest -= self.input.take(rest.min(SMALL_BYTES)).await?.len();
            }
            return Ok(Content::Refused(head, too_large(self.max_body_bytes)));
        }
        long.push(&start).await?;
        self.input.take_into(rest, long).await?;
        Ok(Content::Long(head, Bytes::new()))
    }
}

fn fatal(error: Error) -> Refusal {
    Class::Protocol.because(error.to_string())
}

impl Frames for Reader {
    type Frame = Incoming;
    type Refusal = Refusal;

    async fn next_frame(&mut self, long: &mut Arrival) -> Result<Option<Incoming>> {
        while let Some(length) = self.next_length().await? {
            let has_message = length > 0 && self.input.peek(1).await?.is_some_and(|start| is_message(start[0]));
            let content = match has_message {
                true => self.message(length, long).await?,
                false => match self.command(length).await? {
                    Frame { command: Command::KeepAlive, .. } => continue,
                    Frame { command: Command::Shutdown, .. } => break,
                    frame => Content::Decoded(frame),
                },
            };
            return Ok(Some(Incoming { content, length }));
        }
        Ok(None)
    }

    fn weight(frame: &Incoming) -> usize {
        1024 + match &frame.content {
            // What expands to more is counted then.
            Content::Decoded(Frame { command: Command::Message(_, message), .. }) if message.is_compressed => {
                frame.length + SMALL_BYTES
            }
            Content::Decoded(_) => frame.length,
            Content::Long(_, payload) => payload.len(),
            Content::Refused(..) => 0,
        }
    }

    fn set_body(frame: &mut Incoming, body: Bytes) {
        if let Content::Long(_, payload) = &mut frame.content {
            *payload = body;
        }
    }

    fn input(&mut self) -> &mut Input {
        &mut self.input
    }
}
