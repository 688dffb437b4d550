//! One connection to the peer. A task of its own reads and writes, so that heart-beats go on whatever the route
//! waits for, and reads ahead only so far. Whatever the peer says is cleared of the passcode before anyone sees it.

use std::{sync::Arc, time::Duration};

use baton_stomp_codec::{Command, Decoder, Frame, HEART_BEAT, Limits, Version};
use bytes::BytesMut;
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::JoinSet,
    time::timeout,
};

use crate::{
    config::Peer,
    dialect::Dialect,
    error::{Result, RouteError},
    sanitize,
};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(3);
const GOODBYE: &str = "goodbye";
const LARGEST_HEAD: usize = 1 << 20;
/// More than the brokers allow by default, so that a message over Baton's own limit can still be set aside whole.
const LARGEST_BODY: usize = 256 << 20;
/// About how many bytes of bodies a route holds at each stage. A larger body is there alone.
pub const BYTES_IN_FLIGHT: usize = 8 << 20;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Connection {
    pub address: String,
    pub server: Option<String>,
    pub dialect: Dialect,
    version: Version,
    peer: Arc<Peer>,
    /// The route's window bounds it. A frame comes with whether it is a text message.
    output: mpsc::UnboundedSender<(Frame, bool)>,
    /// The permits bound it.
    input: mpsc::UnboundedReceiver<Result<(Frame, OwnedSemaphorePermit)>>,
    _tasks: JoinSet<()>,
}

impl Connection {
    /// To the first of the peer's addresses that lets it in.
    pub async fn open(peer: &Arc<Peer>, client_id: Option<&str>, max_body_bytes: usize) -> Result<Self> {
        let mut causes = Vec::new();
        for (address, name) in &peer.addresses {
            let opening = timeout(CONNECT_PATIENCE, Self::open_at(peer, address, name, client_id, max_body_bytes));
            match opening.await.unwrap_or_else(|_| Err(outage(format!("no answer within {CONNECT_PATIENCE:?}")))) {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(format!("cannot connect to {address}: {cause}")),
            }
        }
        Err(RouteError::Outage(causes.join("; ")))
    }

    async fn open_at(
        peer: &Arc<Peer>,
        address: &str,
        name: &ServerName<'static>,
        client_id: Option<&str>,
        max_body_bytes: usize,
    ) -> Result<Self> {
        let socket = TcpStream::connect(address).await.map_err(outage)?;
        socket.set_nodelay(true).map_err(outage)?;
        let stream: Box<dyn Stream> = match peer.tls.clone().map(tokio_rustls::TlsConnector::from) {
            Some(tls) => Box::new(tls.connect(name.clone(), socket).await.map_err(outage)?),
            None => Box::new(socket),
        };
        let (source, mut sink) = tokio::io::split(stream);
        let mut hello = BytesMut::new();
        connect(peer, client_id).encode(Version::V1_0, &mut hello);
        write(&mut sink, &hello).await.map_err(outage)?;

        let decoder =
            Decoder::new(Limits { header_bytes: 3 * LARGEST_HEAD, body_bytes: max_body_bytes.max(LARGEST_BODY) });
        let mut reader =
            Reader { source, input: BytesMut::new(), decoder, patience: Duration::MAX, peer: peer.clone() };
        let connected = reader.next().await?;
        let version = match (connected.command, connected.header("version").map(str::trim)) {
            (Command::Connected, Some("1.2")) => Version::V1_2,
            (Command::Connected, Some("1.1")) => Version::V1_1,
            (Command::Connected, _) => return Err(outage("expected STOMP 1.1 or 1.2, found 1.0")),
            _ => return Err(refusal(peer, &connected)),
        };
        let (sends, wants) = connected.header("heart-beat").and_then(|text| text.split_once(',')).unwrap_or_default();
        let agreed = |text: &str| {
            let millis = text.trim().parse().ok().filter(|millis| *millis > 0)?;
            Some(peer.heart_beat.max(Duration::from_millis(millis)))
        };
        reader.decoder.set_version(version);
        reader.patience = agreed(sends).map_or(Duration::MAX, |beat| beat.saturating_mul(3));

        let server = connected.header("server").map(|name| quote(peer, name));
        let (address, dialect, peer) = (address.to_owned(), Dialect::of(server.as_deref()), peer.clone());
        let ((output, to_write), (read, input)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let mut tasks = JoinSet::new();
        tasks.spawn(reader.forward(dialect, read));
        tasks.spawn(write_all(sink, to_write, version, agreed(wants).map_or(Duration::MAX, |beat| beat / 2)));
        Ok(Self { address, server, dialect, version, peer, output, input, _tasks: tasks })
    }

    /// If the connection has failed, [`Self::next`] says so.
    pub fn send(&self, frame: Frame, as_text: bool) {
        self.output.send((frame, as_text)).ok();
    }

    /// The ACK or NACK for a MESSAGE.
    pub fn acknowledgement(&self, command: Command, message: &Frame) -> Frame {
        let names: &[_] = match self.version {
            Version::V1_2 => &[("id", "ack")],
            _ => &[("message-id", "message-id"), ("subscription", "subscription")],
        };
        let header = |(ours, theirs): &(&str, &str)| Some(((*ours).to_owned(), message.header(theirs)?.to_owned()));
        Frame { headers: names.iter().filter_map(header).collect(), ..Frame::new(command) }
    }

    /// An ERROR is a failure. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Frame> {
        let read = self.input.recv().await.unwrap_or_else(|| Err(hung_up()));
        self.interpret(read)
    }

    /// Like [`Self::next`], for a frame that has been read already.
    pub fn ready(&mut self) -> Option<Result<Frame>> {
        let read = self.input.try_recv().ok()?;
        Some(self.interpret(read))
    }

    fn interpret(&self, read: Result<(Frame, OwnedSemaphorePermit)>) -> Result<Frame> {
        let (frame, _) = read.map_err(|failure| self.dialect.explain(failure))?;
        if frame.command == Command::Error { Err(refusal(&self.peer, &frame)) } else { Ok(frame) }
    }

    /// Waits briefly for the peer to deal with all that was sent, and gives the receipts that came meanwhile.
    pub async fn close(mut self) -> Vec<String> {
        self.send(Frame::new(Command::Disconnect).with_header("receipt", GOODBYE), false);
        let mut receipts = Vec::new();
        let last_words = async {
            while let Some(Ok((frame, _))) = self.input.recv().await {
                match frame.receipt_id() {
                    Some(GOODBYE) => break,
                    id => receipts.extend(id.map(String::from)),
                }
            }
        };
        timeout(GOODBYE_PATIENCE, last_words).await.ok();
        receipts
    }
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

fn outage(cause: impl ToString) -> RouteError {
    RouteError::Outage(cause.to_string())
}

fn hung_up() -> RouteError {
    RouteError::Refused("the peer closed the connection".into())
}

/// ActiveMQ's body is a stack trace, and RabbitMQ's is the explanation.
fn refusal(peer: &Peer, frame: &Frame) -> RouteError {
    let (message, body) = (frame.header("message").unwrap_or_default(), String::from_utf8_lossy(&frame.body));
    let detail = body.lines().next().unwrap_or_default();
    let text = if detail.contains(message) { detail.to_owned() } else { format!("{message}: {detail}") };
    RouteError::Refused(format!("the peer said: {}", quote(peer, text.trim_end_matches([':', ' ']))))
}

fn quote(peer: &Peer, text: &str) -> String {
    let text =
        peer.passcode.as_ref().map_or_else(|| text.to_owned(), |secret| text.replace(secret.expose(), "[secret]"));
    text.chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

struct Reader {
    source: ReadHalf<Box<dyn Stream>>,
    input: BytesMut,
    decoder: Decoder,
    /// How long the peer may be silent.
    patience: Duration,
    peer: Arc<Peer>,
}

impl Reader {
    async fn next(&mut self) -> Result<Frame> {
        loop {
            if self.decoder.partial().is_some() || sanitize::head(&mut self.input) {
                let decoded = self.decoder.decode(&mut self.input);
                let unreadable = |error| outage(quote(&self.peer, &format!("cannot read the peer's frame: {error}")));
                if let Some(frame) = decoded.map_err(unreadable)? {
                    return Ok(frame);
                }
            } else if self.input.first().is_some_and(|byte| !byte.is_ascii_uppercase()) {
                return Err(outage("expected a STOMP frame, found other bytes; check the port, and `tls`"));
            } else if self.input.len() > LARGEST_HEAD {
                return Err(outage(format!("expected at most {LARGEST_HEAD} bytes of headers, found more")));
            }
            self.read_more().await?;
        }
    }

    async fn read_more(&mut self) -> Result<()> {
        self.input.reserve(64 << 10);
        let silent = |_| outage(format!("the peer was silent for {:?}", self.patience));
        match timeout(self.patience, self.source.read_buf(&mut self.input)).await.map_err(silent)? {
            Ok(0) => Err(hung_up()),
            Ok(_) => Ok(()),
            Err(error) => Err(RouteError::Refused(format!("the connection was lost: {error}"))),
        }
    }

    /// ActiveMQ does not count a text's bytes, even if one of them is the NUL that would end the frame.
    async fn next_whole(&mut self, dialect: Dialect) -> Result<Frame> {
        let frame = self.next().await?;
        if dialect != Dialect::ActiveMq || frame.command != Command::Message || frame.header("content-length").is_some()
        {
            return Ok(frame);
        }
        let mut searched = 0;
        loop {
            match sanitize::end_of_text(&self.input, searched) {
                Some(0) => return Ok(frame),
                Some(end) => {
                    let rest = self.input.split_to(end);
                    let body = [&frame.body[..], b"\0", &rest[..end - 1]].concat();
                    return Ok(frame.with_body(body));
                }
                None if self.input.len() > LARGEST_BODY => {
                    return Err(outage(format!("expected a body of at most {LARGEST_BODY} bytes, found more")));
                }
                None => searched = self.input.len(),
            }
            self.read_more().await?;
        }
    }

    async fn forward(mut self, dialect: Dialect, to: mpsc::UnboundedSender<Result<(Frame, OwnedSemaphorePermit)>>) {
        let budget = Arc::new(Semaphore::new(BYTES_IN_FLIGHT));
        loop {
            let frame = match self.next_whole(dialect).await {
                Ok(frame) => frame,
                Err(failure) => return drop(to.send(Err(failure))),
            };
            if frame.body.len() > BYTES_IN_FLIGHT / 16 {
                // Or the connection would keep a buffer of its largest frame's size.
                self.input = BytesMut::from(&self.input[..]);
            }
            let weight = (frame.body.len() + 1024).min(BYTES_IN_FLIGHT);
            let Ok(permit) = budget.clone().acquire_many_owned(weight as u32).await else { return };
            to.send(Ok((frame, permit))).ok();
        }
    }
}

/// A failure only ends this. The reader meets it too, and may first find the ERROR that explains it.
async fn write_all(
    mut sink: WriteHalf<Box<dyn Stream>>,
    mut frames: mpsc::UnboundedReceiver<(Frame, bool)>,
    version: Version,
    beat: Duration,
) {
    loop {
        let (mut bytes, mut batch) = (BytesMut::new(), Vec::new());
        match timeout(beat, frames.recv_many(&mut batch, 256)).await {
            Ok(0) => return,
            Ok(_) => {}
            Err(_) => bytes.extend_from_slice(HEART_BEAT),
        }
        for (frame, as_text) in batch {
            if as_text { frame.encode_as_text(version, &mut bytes) } else { frame.encode(version, &mut bytes) }
        }
        if write(&mut sink, &bytes).await.is_err() {
            return;
        }
    }
}

async fn write(sink: &mut WriteHalf<Box<dyn Stream>>, bytes: &[u8]) -> std::io::Result<()> {
    sink.write_all(bytes).await?;
    sink.flush().await
}
