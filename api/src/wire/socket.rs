//! The two halves of a socket, whether it carries frames bare or in WebSocket messages.

use std::io;

use baton_runtime::memory::Departure;
use bytes::BytesMut;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};

use super::websocket;
use crate::listener::{Stream, read_some};

pub enum Inbound {
    Tcp(ReadHalf<Stream>),
    WebSocket(websocket::Receiver),
}

impl Inbound {
    /// Appends what has come. False means that the client has closed its side. It is safe to cancel.
    pub async fn read(&mut self, input: &mut BytesMut) -> io::Result<bool> {
        match self {
            Self::Tcp(socket) => read_some(socket, input, false).await,
            // A frame may span messages, as @stomp/stompjs sends large ones, and a message may hold several frames.
            Self::WebSocket(socket) => socket.read(input).await,
        }
    }
}

pub enum Outbound {
    Tcp(WriteHalf<Stream>),
    WebSocket(websocket::Sender),
}

impl Outbound {
    /// Writes frames that lie end to end in `bytes`, each given by its length and by whether it is text. On a WebSocket
    /// each is a message.
    pub async fn write(&mut self, bytes: Departure, frames: &[(usize, bool)]) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => {
                for part in bytes {
                    socket.write_all(&part?).await?;
                }
                socket.flush().await
            }
            Self::WebSocket(socket) => Box::pin(socket.write(bytes, frames)).await,
        }
    }

    pub async fn close(&mut self) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => socket.shutdown().await,
            Self::WebSocket(socket) => Box::pin(socket.close()).await,
        }
    }
}
