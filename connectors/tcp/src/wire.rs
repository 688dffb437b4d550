//! One connection, as frames. It holds one read's worth of bytes, and the rest of a frame goes into the memory budget.

use std::{
    io,
    pin::pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use baton_connector::memory::Arrival;
use bytes::{Buf, Bytes, BytesMut};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::framing::{Framing, Position};

const READ_BYTES: usize = 16 << 10;
/// How long a peer may go on sending after the last answer.
const LINGER: Duration = Duration::from_secs(1);
/// Ends a quiet connection a minute after its peer has vanished, and keeps a firewall from forgetting one.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10)).with_retries(3);

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub fn tune(socket: &TcpStream) {
    socket.set_nodelay(true).ok();
    SockRef::from(socket).set_tcp_keepalive(&KEEPALIVE).ok();
}

pub struct Wire {
    stream: Box<dyn Stream>,
    framing: Framing,
    position: Position,
    buffer: BytesMut,
    /// The rest of a frame that was too long is still to be passed over.
    is_skipping: bool,
}

/// Why there is no whole frame.
pub enum NoFrame {
    /// The connection has ended between frames.
    Closed(String),
    /// It has ended inside one.
    Cut(String),
    /// Reading can go on after it.
    TooLong(String),
    /// Where the next one begins is unknown.
    Malformed(String),
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>, framing: Framing) -> Self {
        Self { stream, framing, position: Position::Between, buffer: BytesMut::new(), is_skipping: false }
    }

    /// Gives all that is unread, once there is more of it.
    pub async fn fill(&mut self) -> io::Result<&[u8]> {
        self.buffer.reserve(READ_BYTES);
        match (&mut self.stream).take(READ_BYTES as u64).read_buf(&mut self.buffer).await {
            Ok(1..) => Ok(&self.buffer),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Err(io::Error::other("the peer closed the connection")),
        }
    }

    /// Reads the next frame, or as much of it as there is. It gives up if `silence` resolves before more bytes come.
    pub async fn read<F: Future<Output = String>>(
        &mut self,
        frame: &mut Arrival,
        limit: usize,
        silence: impl Fn() -> F,
    ) -> Result<(), NoFrame> {
        loop {
            let piece = self.framing.read(&mut self.position, &self.buffer).map_err(NoFrame::Malformed)?;
            if self.is_skipping {
                self.buffer.advance(piece.used);
                self.is_skipping = !piece.is_last;
                if piece.is_last {
                    continue;
                }
            } else {
                let unreadable = |error: io::Error| NoFrame::Malformed(error.to_string());
                frame.push(&self.buffer[piece.content]).await.map_err(unreadable)?;
                self.buffer.advance(piece.used);
                let too_long = || format!("a frame is longer than the limit of {limit} bytes");
                match self.position {
                    // It is likelier that the two ends disagree about the framing.
                    Position::Within(Some(left)) if left.saturating_add(frame.length()) > limit => {
                        return Err(NoFrame::Malformed(too_long()));
                    }
                    _ if frame.length() > limit => {
                        self.is_skipping = !piece.is_last;
                        return Err(NoFrame::TooLong(too_long()));
                    }
                    _ if piece.is_last => return Ok(()),
                    _ => {}
                }
            }
            let cause = tokio::select! {
                biased;
                filled = self.fill() => match filled {
                    Ok(_) => continue,
                    Err(error) => error.to_string(),
                },
                cause = silence() => cause,
            };
            if self.is_skipping || (self.position == Position::Between && self.buffer.is_empty()) {
                return Err(NoFrame::Closed(cause));
            }
            frame.push(&self.buffer.split()).await.ok();
            return Err(NoFrame::Cut(format!("{cause} in the middle of a frame")));
        }
    }

    /// The next frame, if all of it has been read already.
    pub fn buffered(&mut self, limit: usize) -> Option<Bytes> {
        let mut position = Some(self.position).filter(|position| *position == Position::Between)?;
        let piece = self.framing.read(&mut position, &self.buffer).ok()?;
        (piece.is_last && piece.content.len() <= limit)
            .then(|| self.buffer.split_to(piece.used).freeze().slice(piece.content))
    }

    /// Reads without waiting. Says whether anything had come, and fails if the connection has ended.
    pub fn fill_now(&mut self) -> io::Result<bool> {
        match pin!(self.fill()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(filled) => filled.map(|_| true),
            Poll::Pending => Ok(false),
        }
    }

    /// Forgets what has been read, and says whether there was anything.
    pub fn discard(&mut self) -> bool {
        let length = self.buffer.len();
        self.buffer.advance(length);
        length > 0
    }

    pub async fn write(&mut self, frames: &[u8]) -> io::Result<()> {
        self.stream.write_all(frames).await?;
        self.stream.flush().await
    }

    /// Closing a socket that has unread input resets it, and the peer might never see the last answer.
    pub async fn close(mut self) {
        let linger = async {
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        timeout(LINGER, linger).await.ok();
    }
}
