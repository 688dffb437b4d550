//! One connection to the peer. A task of its own reads and writes, so that heart-beats go on whatever the route
//! waits for, and reads ahead only so far.

use std::{sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use tokio::{
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::JoinSet,
    time::timeout,
};

use crate::{
    address::{Address, Scheme},
    config::Peer,
    dialect::Dialect,
    error::{Result, RouteError, hung_up, outage},
    openwire,
    protocol::{Agreement, Event, Events, Input, LARGEST_BODY, Output, Request, Session, Stream},
    stomp,
};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(3);
/// About how many bytes of bodies a route holds at each stage. A larger body is there alone.
pub const BYTES_IN_FLIGHT: usize = 8 << 20;

type Read = Result<(Event, OwnedSemaphorePermit)>;

pub struct Connection {
    pub address: String,
    pub server: Option<String>,
    pub dialect: Dialect,
    pub session: Box<dyn Session>,
    /// The route's window bounds it.
    output: mpsc::UnboundedSender<Bytes>,
    /// The permits bound it.
    input: mpsc::UnboundedReceiver<Read>,
    _tasks: JoinSet<()>,
}

impl Connection {
    /// To the first of the peer's addresses that lets it in.
    pub async fn open(peer: &Arc<Peer>, client_id: Option<&str>, max_body_bytes: usize) -> Result<Self> {
        let mut causes = Vec::new();
        for address in &peer.addresses {
            let opening = timeout(CONNECT_PATIENCE, Self::open_at(peer, address, client_id, max_body_bytes));
            match opening.await.unwrap_or_else(|_| Err(outage(format!("no answer within {CONNECT_PATIENCE:?}")))) {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(format!("cannot connect to {}: {cause}", address.text)),
            }
        }
        Err(RouteError::Outage(causes.join("; ")))
    }

    async fn open_at(peer: &Arc<Peer>, at: &Address, client_id: Option<&str>, max_body_bytes: usize) -> Result<Self> {
        let socket = TcpStream::connect(&at.text).await.map_err(outage)?;
        socket.set_nodelay(true).map_err(outage)?;
        let stream: Box<dyn Stream> = match peer.tls.clone().map(tokio_rustls::TlsConnector::from) {
            Some(tls) => Box::new(tls.connect(at.host.clone(), socket).await.map_err(outage)?),
            None => Box::new(socket),
        };
        let (source, sink) = tokio::io::split(stream);
        let (mut from, mut to) = (Input { source, buffer: BytesMut::new(), patience: Duration::MAX }, Output(sink));
        let largest = max_body_bytes.max(LARGEST_BODY);
        let Agreement { server, dialect, beat, session, events } = match peer.scheme {
            Scheme::Stomp => stomp::handshake(peer, client_id, largest, &mut from, &mut to).await?,
            Scheme::Tcp | Scheme::Ssl => openwire::handshake(peer, client_id, largest, &mut from, &mut to).await?,
        };
        let ((output, to_write), (read, input)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let mut tasks = JoinSet::new();
        tasks.spawn(read_all(from, events, read));
        tasks.spawn(write_all(to, to_write, beat, session.heart_beat()));
        Ok(Self { address: at.text.clone(), server, dialect, session, output, input, _tasks: tasks })
    }

    /// If the connection has failed, [`Self::next`] says so.
    pub fn write(&self, bytes: Bytes) {
        self.output.send(bytes).ok();
    }

    /// Gives the receipt to expect.
    pub fn ask(&self, Request { bytes, receipt }: Request) -> String {
        self.write(bytes);
        receipt
    }

    /// A refusal is a failure. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Event> {
        let read = self.input.recv().await.unwrap_or_else(|| Err(hung_up()));
        self.interpret(read)
    }

    /// Like [`Self::next`], for an event that has been read already.
    pub fn ready(&mut self) -> Option<Result<Event>> {
        let read = self.input.try_recv().ok()?;
        Some(self.interpret(read))
    }

    fn interpret(&self, read: Read) -> Result<Event> {
        match read.map_err(|failure| self.dialect.explain(failure))?.0 {
            Event::Refusal(words) => Err(RouteError::Refused(words)),
            event => Ok(event),
        }
    }

    /// Waits briefly for the peer to deal with all that was sent, and gives the receipts that came meanwhile.
    pub async fn close(mut self) -> Vec<String> {
        let request = self.session.goodbye();
        let (goodbye, mut receipts) = (self.ask(request), Vec::new());
        let last_words = async {
            while let Some(Ok((event, _))) = self.input.recv().await {
                match event {
                    Event::Receipt(receipt) if receipt == goodbye => break,
                    Event::Receipt(receipt) => receipts.push(receipt),
                    Event::Message(_) | Event::Refusal(_) => {}
                }
            }
        };
        timeout(GOODBYE_PATIENCE, last_words).await.ok();
        receipts
    }
}

async fn read_all(mut input: Input, mut events: Box<dyn Events>, to: mpsc::UnboundedSender<Read>) {
    let budget = Arc::new(Semaphore::new(BYTES_IN_FLIGHT));
    loop {
        let event = match input.until(|buffer| events.next(buffer)).await {
            Ok(event) => event,
            Err(failure) => return drop(to.send(Err(failure))),
        };
        let size = if let Event::Message(delivery) = &event { delivery.size() } else { 0 };
        if size > BYTES_IN_FLIGHT / 16 {
            // Or the connection would keep a buffer of its largest frame's size.
            input.buffer = BytesMut::from(&input.buffer[..]);
        }
        let weight = (size + 1024).min(BYTES_IN_FLIGHT);
        let Ok(permit) = budget.clone().acquire_many_owned(weight as u32).await else { return };
        to.send(Ok((event, permit))).ok();
    }
}

/// A failure only ends this. The reader meets it too, and may first find the refusal that explains it.
async fn write_all(mut output: Output, mut frames: mpsc::UnboundedReceiver<Bytes>, beat: Duration, heart_beat: Bytes) {
    loop {
        let mut batch = Vec::new();
        match timeout(beat, frames.recv_many(&mut batch, 256)).await {
            Ok(0) => return,
            Ok(_) => {}
            Err(_) => batch.push(heart_beat.clone()),
        }
        let bytes = batch.concat();
        drop(batch);
        if output.write(&bytes).await.is_err() {
            return;
        }
    }
}
