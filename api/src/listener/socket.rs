//! A client's socket. It has the connection's slot under the cap, and fails a write that the client neither makes
//! room for nor excuses by sending something, as a busy consumer does with its heart-beats.

use std::{
    io::{self, IoSlice},
    net::Shutdown,
    pin::Pin,
    sync::Weak,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    time::{Instant, Sleep, sleep},
};

/// Ends a quiet connection a minute after its client has vanished. The system's own setting would take two hours.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10)).with_retries(3);

/// Under the cap, and in its port's count.
type Slot = (OwnedSemaphorePermit, Weak<()>);

pub struct Socket {
    /// Before the stream, so that the slot is free by the time that the client sees the end.
    _slot: Slot,
    stream: TcpStream,
    timeout: Duration,
    /// Runs while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, slot: Slot, timeout: Duration) -> Self {
        stream.set_nodelay(true).ok();
        SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE).ok();
        Self { _slot: slot, stream, timeout, stall: None }
    }

    pub async fn peek(&self) -> io::Result<Option<u8>> {
        let mut first = [0];
        Ok((self.stream.peek(&mut first).await? == 1).then_some(first[0]))
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (socket, before) = (self.get_mut(), buffer.filled().len());
        let read = Pin::new(&mut socket.stream).poll_read(cx, buffer);
        if let Some(stall) = socket.stall.as_mut().filter(|_| buffer.filled().len() > before) {
            stall.as_mut().reset(Instant::now() + socket.timeout);
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (written, timeout) = (Pin::new(&mut self.stream).poll_write_vectored(cx, slices), self.timeout);
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(cx));
        self.stall = None;
        // The kernel reports room only once there is a megabyte or so, which a slow reader takes long to make.
        Poll::Ready(SockRef::from(&self.stream).send_vectored(slices).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => {
                let cause = format!("the client has read nothing for {timeout:?} (--write-timeout)");
                tracing::info!(client = self.stream.peer_addr().ok().map(tracing::field::display), "Closing: {cause}");
                // So that whoever reads from it learns of the end too.
                SockRef::from(&self.stream).shutdown(Shutdown::Both).ok();
                io::Error::new(io::ErrorKind::TimedOut, cause)
            }
            _ => error,
        }))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
