//! What a route needs of the protocol that it speaks. Neither side of it does any I/O after the handshake.

use std::time::Duration;

use baton_core::{Disposition, Received};
use baton_model::Outgoing;
use bytes::{Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf},
    time::timeout,
};

use crate::{
    config::{Inbound, Route},
    dialect::Dialect,
    error::{Result, RouteError, hung_up, outage},
    leaving::Leaving,
};

/// More than the brokers allow by default, so that a message over Baton's own limit can still be set aside whole.
pub const LARGEST_BODY: usize = 256 << 20;

/// What the peer says.
pub enum Event {
    Message(Box<dyn Delivery>),
    /// It has done the request of this name.
    Receipt(String),
    /// Its words, without the passcode.
    Refusal(String),
}

/// A message of the peer's, as it came.
pub trait Delivery: Send {
    /// About how much memory its body takes once it is opened.
    fn size(&self) -> usize;

    fn open(self: Box<Self>, route: &Route, config: &Inbound, max_body_bytes: usize) -> Arrival;
}

/// A message of the peer's, as one of ours.
pub struct Arrival {
    pub message: Outgoing,
    /// Why it cannot be forwarded. The message is then all that could be saved.
    pub fault: Option<String>,
    /// Where it was, as `/queue/NAME`.
    pub source: Option<String>,
    pub reply_to: Option<String>,
    /// The id that the peer shows for it, if that lasts.
    pub shown_id: Option<String>,
    /// Is the same when the peer delivers it again.
    pub lasting_id: Option<String>,
    /// The value of the route's `id-header`.
    pub named_id: Option<String>,
    /// The peer is sure that it has not delivered it before.
    pub is_first_delivery: bool,
    /// To be written once it is stored.
    pub acknowledgement: Bytes,
}

/// Bytes to write, which the peer confirms with an [`Event::Receipt`].
pub struct Request {
    pub bytes: Bytes,
    pub receipt: String,
}

/// Makes what a route writes.
pub trait Session: Send + Sync {
    /// `subscription` is the name of the durable one, for a topic.
    fn subscribe(&mut self, route: &Route, config: &Inbound, subscription: Option<&str>) -> Result<Request>;

    /// Or else why the message is not to be sent.
    fn send(&mut self, route: &Route, message: &Received, leaving: Leaving) -> Result<Request, Disposition>;

    fn goodbye(&mut self) -> Request;

    fn heart_beat(&self) -> Bytes;
}

/// Finds the peer's events in what it has sent.
pub trait Events: Send {
    /// `None` means that it needs more input.
    fn next(&mut self, input: &mut BytesMut) -> Result<Option<Event>>;
}

/// The result of a handshake.
pub struct Agreement {
    /// As `NAME/VERSION`.
    pub server: Option<String>,
    pub dialect: Dialect,
    /// How long we may be silent.
    pub beat: Duration,
    pub session: Box<dyn Session>,
    pub events: Box<dyn Events>,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Input {
    pub source: ReadHalf<Box<dyn Stream>>,
    pub buffer: BytesMut,
    /// How long the peer may be silent.
    pub patience: Duration,
}

impl Input {
    /// Reads until `find` finds something.
    pub async fn until<T>(&mut self, mut find: impl FnMut(&mut BytesMut) -> Result<Option<T>>) -> Result<T> {
        loop {
            if let Some(found) = find(&mut self.buffer)? {
                return Ok(found);
            }
            self.buffer.reserve(64 << 10);
            let silent = |_| outage(format!("the peer was silent for {:?}", self.patience));
            match timeout(self.patience, self.source.read_buf(&mut self.buffer)).await.map_err(silent)? {
                Ok(0) => return Err(hung_up()),
                Ok(_) => {}
                Err(error) => return Err(RouteError::Refused(format!("the connection was lost: {error}"))),
            }
        }
    }
}

pub struct Output(pub WriteHalf<Box<dyn Stream>>);

impl Output {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).await.map_err(outage)?;
        self.0.flush().await.map_err(outage)
    }
}
