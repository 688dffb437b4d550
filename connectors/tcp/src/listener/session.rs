//! One connection to a listener. Each message is committed before the next is read, so they keep their order, and one
//! that has to wait for room holds its sender back.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_connector::{
    Context, Endpoint, Health, Intake, Stored,
    memory::{Arrival, SMALL_BYTES, Share},
};
use baton_core::{Disposition, Error, ErrorKind, Recipient, Record, locked};
use baton_model::{Destination, Outgoing, Property, Response, Value, addressable, destination::check_name, value};
use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    config::Dialect,
    framing::Framing,
    wire::{NoFrame, Wire},
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LAST_PAUSE: Duration = Duration::from_millis(500);
/// A node that is stopping reads on until its sender has been silent for this long.
const LAST_SILENCE: Duration = Duration::from_millis(100);
/// A web page can make a browser send these to any port on loopback.
const HTTP_REQUESTS: [&[u8]; 4] = [b"GET /", b"POST /", b"HEAD /", b"OPTIONS /"];
const TLS_HANDSHAKE: &[u8] = b"\x16\x03\x01";

pub enum Target {
    Queue(Destination),
    Operation(Arc<str>, Arc<str>),
}

impl Target {
    pub fn new(queue: Option<String>, process: Option<String>, operation: Option<String>) -> Result<Self, String> {
        let name = |name: String| check_name(&name).map(|()| Arc::from(name)).map_err(|error| error.to_string());
        match (queue, process, operation) {
            (Some(queue), None, None) => {
                addressable::check(&queue).and(name(queue)).map(Destination::Queue).map(Self::Queue)
            }
            (None, Some(process), Some(operation)) => Ok(Self::Operation(name(process)?, name(operation)?)),
            _ => Err("expected either a `queue`, or a `process` and its `operation`".into()),
        }
    }

    fn recipient(&self) -> Recipient {
        match self {
            Self::Queue(queue) => Recipient::Destination(queue.clone()),
            Self::Operation(process, operation) => {
                Recipient::Operation { process: process.clone(), operation: operation.clone(), exclusive_key: None }
            }
        }
    }
}

/// What a listener does with its connections.
pub struct Rules {
    pub endpoint: Arc<Endpoint>,
    pub dialect: Dialect,
    pub target: Target,
    /// The frame that says that a message is stored.
    pub answer: Option<Vec<u8>>,
    pub max_frame_bytes: usize,
    pub idle_timeout: Duration,
    pub answer_timeout: Duration,
}

impl Rules {
    /// It shows as the listener's last error. The log has one a second at most, whatever senders do.
    pub fn report(&self, peer: IpAddr, cause: &str) {
        static LOGGED_AT: Mutex<Option<Instant>> = Mutex::new(None);
        self.endpoint.note_failure(&format!("from {peer}: {cause}"));
        let mut logged_at = locked(&LOGGED_AT);
        if logged_at.is_none_or(|at| at.elapsed().as_secs() > 0) {
            *logged_at = Some(Instant::now());
            tracing::warn!("The listener {} has trouble with {peer}: {cause}", self.endpoint.name);
        }
    }
}

/// The connection is to be closed.
pub struct Close;

pub struct Frame {
    pub bytes: Bytes,
    pub share: Share,
    /// If so, `bytes` are only its start.
    pub flaw: Option<String>,
    pub is_last: bool,
}

pub struct Session<'a> {
    pub rules: &'a Rules,
    pub intake: &'a dyn Intake,
    pub to: Recipient,
    pub wire: Wire,
    pub limit: usize,
    context: &'a Context,
    health: &'a dyn Health,
    peer: IpAddr,
}

/// Whether the message may be taken later.
pub fn is_temporary(error: &Error) -> bool {
    error.is_transient() || error.kind == ErrorKind::Full
}

async fn silence(context: &Context, idle_timeout: Duration) -> String {
    if context.pause(idle_timeout).await {
        return format!("the sender was silent for {idle_timeout:?}");
    }
    sleep(LAST_SILENCE).await;
    "the node stopped".into()
}

impl<'a> Session<'a> {
    pub fn new(rules: &'a Rules, context: &'a Context, health: &'a dyn Health, wire: Wire, peer: IpAddr) -> Self {
        let limit = rules.max_frame_bytes.min(context.environment.max_body_bytes);
        Self {
            rules,
            intake: context.inbound.intake(),
            to: rules.target.recipient(),
            wire,
            limit,
            context,
            health,
            peer,
        }
    }

    pub fn report(&self, cause: &str) {
        self.rules.report(self.peer, cause);
    }

    pub fn close(&self, cause: &str) -> Close {
        self.report(&format!("{cause}, so its connection was closed"));
        Close
    }

    /// Waits for the first bytes, and turns away what speaks another protocol.
    pub async fn greet(&mut self) -> Result<(), Close> {
        let first = tokio::select! {
            biased;
            first = self.wire.fill() => first.map_err(|_| Close)?,
            _ = silence(self.context, self.rules.idle_timeout) => return Err(Close),
        };
        let is_tls = first.starts_with(TLS_HANDSHAKE) && !matches!(self.rules.dialect.framing, Framing::Length(..=2));
        match (HTTP_REQUESTS.iter().any(|start| first.starts_with(start)), is_tls) {
            (true, _) => Err(self.close("it sent an HTTP request")),
            (_, true) => Err(self.close("it began TLS, which this listener does not have")),
            _ => Ok(()),
        }
    }

    /// Empty frames are passed over.
    pub async fn next(&mut self) -> Result<Frame, Close> {
        loop {
            let (mut frame, context, rules) = (self.intake.budget().arrival(0), self.context, self.rules);
            let (flaw, is_last) =
                match self.wire.read(&mut frame, self.limit, || silence(context, rules.idle_timeout)).await {
                    Ok(()) if frame.length() == 0 => continue,
                    Ok(()) => (None, false),
                    Err(NoFrame::Closed(_)) => return Err(Close),
                    Err(NoFrame::Cut(cause) | NoFrame::Malformed(cause)) if frame.length() == 0 => {
                        return Err(self.close(&cause));
                    }
                    Err(NoFrame::Cut(cause) | NoFrame::Malformed(cause)) => (Some(cause), true),
                    Err(NoFrame::TooLong(cause)) => (Some(cause), false),
                };
            let (mut bytes, share) = self.admit(frame).await.map_err(|error| self.close(&error.detail))?;
            if flaw.is_some() {
                bytes = Bytes::copy_from_slice(&bytes[..bytes.len().min(SMALL_BYTES)]);
            }
            return Ok(Frame { bytes, share, flaw, is_last });
        }
    }

    async fn admit(&self, frame: Arrival) -> Result<(Bytes, Share), Error> {
        let pool = self.intake.budget().for_message(&frame);
        let (bytes, share) =
            frame.admit(pool).await.map_err(|error| ErrorKind::Unavailable.because(error.to_string()))?;
        Ok((bytes.into(), share))
    }

    pub fn message(&self, body: Value) -> Outgoing {
        let mut message = Outgoing::new(body);
        message.fields.sender = Some(format!("listener:{}", self.rules.endpoint.name));
        message.fields.properties.insert("peer".into(), Property::String(self.peer.to_string()));
        message
    }

    /// Tries until the messages are stored or refused, or the node stops. For a sender that `awaits_answer`, and so
    /// will send them again, it gives up after `answer-timeout`.
    pub async fn commit(
        &self,
        messages: &mut [Outgoing],
        key: &str,
        mut share: Share,
        awaits_answer: bool,
    ) -> Result<Stored, Error> {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let error = match self.intake.commit(&self.to, messages.to_vec(), key, share).await {
                Err(error) if is_temporary(&error) => error,
                done => {
                    self.health.recovered();
                    return done.inspect(|_| self.rules.endpoint.note_success());
                }
            };
            self.health.met(&error);
            self.rules.endpoint.note_failure(&format!("messages wait, since {error}"));
            if self.context.stopping.is_cancelled() || (awaits_answer && began.elapsed() >= self.rules.answer_timeout) {
                return Err(error);
            }
            // While it waits it holds no memory that others need. Only the first of several can be large.
            let body = std::mem::replace(&mut messages[0].body, Value::null());
            let (content_type, mut waiting) = (body.stored().0.map(String::from), self.intake.budget().arrival(0));
            waiting.push(body.stored().1).await.map_err(|_| error)?;
            drop(body);
            self.context.pause(pause).await;
            let bytes;
            (bytes, share) = self.admit(waiting).await?;
            (messages[0].body, pause) = (Value::from_stored(content_type.as_deref(), bytes), LAST_PAUSE.min(pause * 2));
        }
    }

    /// `None` if there is none within `answer-timeout`.
    pub async fn reply(&self, stored: Stored) -> Option<Response> {
        match stored.reply {
            None => self.intake.reply(stored.id, self.rules.answer_timeout).await.ok()?,
            reply => reply,
        }
    }

    /// Keeps what is refused as a dead letter, for a sender that cannot be told.
    pub async fn set_aside(&self, message: Outgoing, cause: &str) -> Result<(), Close> {
        let (to, disposition) = (self.rules.target.recipient(), Disposition::DeadLetter(cause.to_owned()));
        let record = Record { to, message, identity: None, disposition };
        loop {
            match self.intake.set_aside(&record).await {
                Err(error) if error.is_transient() && self.context.pause(LAST_PAUSE).await => {}
                Err(error) => return Err(self.close(&format!("{cause}, and {error}"))),
                Ok(()) => break,
            }
        }
        self.report(&format!("a message became a dead letter, since {cause}"));
        Ok(())
    }

    /// For bytes that are not what they should be.
    pub fn unreadable(&self, bytes: Bytes) -> Outgoing {
        self.message(Value::from_body(if str::from_utf8(&bytes).is_ok() { value::TEXT } else { value::BYTES }, bytes))
    }

    /// A sender that gets answers knows how far it has got, so a node that is stopping need not read on.
    pub async fn answer(&mut self, frames: &[u8]) -> Result<(), Close> {
        match timeout(self.rules.answer_timeout, self.wire.write(frames)).await {
            Ok(Ok(())) if !self.context.stopping.is_cancelled() => Ok(()),
            Ok(_) => Err(Close),
            Err(_) => Err(self.close("it does not read its answers")),
        }
    }
}
