//! Where connections come in, on either port: accepted, counted against one cap, and secured.
//!
//! A connection holds its place under the cap for as long as its socket is open, whatever it is upgraded to.

mod http;
mod pace;
mod refusal;
mod socket;
mod tls;

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use baton_runtime::telemetry::Connections;
pub(crate) use pace::Pace;
use socket::Socket;
pub use tls::{Tls, TlsFiles};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout_at},
};

use crate::gate::Approach;

/// Connections over the cap that may be hearing why at one time. Any more are closed without a word.
pub const REFUSALS_AT_ONCE: usize = 64;
/// The first byte of a TLS handshake, which starts neither a method nor a command.
const TLS_HANDSHAKE: u8 = 0x16;
/// Reads of this size or more pass the buffer by, so it serves only to look at the first byte.
const PEEK_BYTES: usize = 64;

/// How long a client may take. None of them runs while the client is waiting for the server.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// From accepting until the end of the first request's headers, or of CONNECT.
    pub handshake: Duration,
    /// From an answer until the end of the next request's headers.
    pub idle: Duration,
    /// For each stretch of a body or frame.
    pub read: Duration,
    /// For a client to take some of what waits for it, or to send something.
    pub write: Duration,
}

/// An extension of every request, which tells of the connection that it came by.
#[derive(Clone, Copy, Debug)]
pub struct Transport {
    pub is_tls: bool,
    pub(crate) approach: Approach,
    pub(crate) timeouts: Timeouts,
    /// When the handshake timeout ends.
    pub(crate) introduced_by: Instant,
}

impl Transport {
    pub fn scheme(&self) -> &'static str {
        if self.is_tls { "https" } else { "http" }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Port {
    Http,
    Stomp,
}

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(crate) type Stream = BufReader<Box<dyn Duplex>>;

/// A connection that has sent its first byte.
pub(crate) struct Visitor {
    pub stream: Stream,
    pub client: SocketAddr,
    pub transport: Transport,
    /// On the STOMP port that is a WebSocket handshake.
    pub speaks_http: bool,
    /// Turns true when the port closes. Stopping waits for those who still have it.
    closing: watch::Receiver<bool>,
}

/// Clones share the cap.
#[derive(Clone)]
pub struct Door(Arc<Shared>);

struct Shared {
    max_connections: usize,
    places: Arc<Semaphore>,
    /// For each port. Every socket has a clone, so the references count them.
    open: [Arc<()>; 2],
    refusals: Arc<Semaphore>,
    refused: AtomicU64,
    timeouts: Timeouts,
    tls: Option<Tls>,
}

impl Door {
    pub fn new(max_connections: usize, timeouts: Timeouts, tls: Option<Tls>) -> Self {
        let (places, refusals) = (Semaphore::new(max_connections).into(), Semaphore::new(REFUSALS_AT_ONCE).into());
        Self(Arc::new(Shared {
            max_connections,
            places,
            open: Default::default(),
            refusals,
            refused: AtomicU64::new(0),
            timeouts,
            tls,
        }))
    }

    /// From here on, renewed TLS files that do not fit together show among the node's failures.
    pub fn report_to(&self, runtime: &baton_runtime::Runtime) {
        if let Some(tls) = &self.0.tls {
            tls.health.get_or_init(|| runtime.health("certificates", ""));
        }
    }

    pub fn scheme(&self) -> &'static str {
        if self.0.tls.is_some() { "https" } else { "http" }
    }

    pub(crate) fn connections(&self) -> Connections {
        let open = |port: Port| Arc::strong_count(&self.0.open[port as usize]) as u64 - 1;
        Connections {
            open: [("http", open(Port::Http)), ("stomp", open(Port::Stomp))],
            limit: self.0.max_connections as u64,
            refused: self.0.refused.load(Ordering::Relaxed),
        }
    }

    /// Gives each connection to `serve` in a task of its own. After `until`, it closes the port and waits for those
    /// that are in the middle of an HTTP request.
    pub(crate) async fn admit<Served: Future<Output = ()> + Send>(
        &self,
        listener: TcpListener,
        port: Port,
        until: impl Future<Output = ()>,
        serve: impl Fn(Visitor) -> Served + Clone + Send + 'static,
    ) {
        let closing = watch::Sender::new(false);
        tokio::pin!(until);
        loop {
            let (stream, client) = tokio::select! {
                () = &mut until => break,
                accepted = accept(&listener) => accepted,
            };
            let place = self.0.places.clone().try_acquire_owned().ok();
            let is_over_the_cap = place.is_none();
            if is_over_the_cap {
                self.count_refusal();
            }
            let Some(place) = place.or_else(|| self.0.refusals.clone().try_acquire_owned().ok()) else { continue };
            let socket = Socket::new(stream, (place, self.0.open[port as usize].clone()), self.0.timeouts.write);
            let (door, serve, mut closing) = (self.clone(), serve.clone(), closing.subscribe());
            tokio::spawn(async move {
                let patience = if is_over_the_cap { refusal::PATIENCE } else { door.0.timeouts.handshake };
                let deadline = Instant::now() + patience;
                let opening = timeout_at(deadline, door.open(socket, client, port, deadline, closing.clone()));
                let opened = tokio::select! {
                    biased;
                    opened = opening => opened.unwrap_or_else(|late| Err(late.into())),
                    () = closed(&mut closing) => return,
                };
                drop(closing);
                match opened {
                    Err(error) => tracing::debug!(%client, "A connection ended before its first request: {error}"),
                    Ok(visitor) if is_over_the_cap => refusal::too_many(visitor, door.0.max_connections).await,
                    Ok(visitor) if door.0.tls.is_some() && !visitor.transport.is_tls => refusal::plain(visitor).await,
                    Ok(visitor) => serve(visitor).await,
                }
            });
        }
        drop(listener);
        closing.send_replace(true);
        closing.closed().await;
    }

    async fn open(
        &self,
        socket: Socket,
        client: SocketAddr,
        port: Port,
        introduced_by: Instant,
        closing: watch::Receiver<bool>,
    ) -> std::io::Result<Visitor> {
        let (stream, is_tls): (Box<dyn Duplex>, _) = match &self.0.tls {
            Some(tls) if socket.peek().await? == Some(TLS_HANDSHAKE) => {
                (Box::new(tls.acceptor().accept(socket).await?), true)
            }
            _ => (Box::new(socket), false),
        };
        let mut stream = BufReader::with_capacity(PEEK_BYTES, stream);
        let first = *stream.fill_buf().await?.first().ok_or(std::io::ErrorKind::UnexpectedEof)?;
        // No STOMP command starts as GET does.
        let speaks_http = port == Port::Http || first == b'G';
        let approach = Approach::of_connection(client.ip(), is_tls);
        let transport = Transport { is_tls, approach, timeouts: self.0.timeouts, introduced_by };
        Ok(Visitor { stream, client, transport, speaks_http, closing })
    }

    /// Logs ever more rarely, so that a flood does not fill the disk.
    fn count_refusal(&self) {
        let refused = self.0.refused.fetch_add(1, Ordering::Relaxed) + 1;
        if refused.is_power_of_two() {
            let limit = self.0.max_connections;
            tracing::warn!(refused, "Refusing connections over the limit of {limit} (--max-connections)");
        }
    }
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!("Cannot accept a connection: {error}");
                sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

/// A loop that is dropped has handed its port to another, and its connections go on.
async fn closed(closing: &mut watch::Receiver<bool>) {
    if closing.wait_for(|closing| *closing).await.is_err() {
        std::future::pending().await
    }
}
