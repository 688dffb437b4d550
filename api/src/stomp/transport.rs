//! The two halves of a socket, whether it carries frames bare or in WebSocket messages.

use std::io;

use axum::extract::ws::{Message, WebSocket};
use baton_runtime::memory::Departure;
use bytes::BytesMut;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use crate::listener::Stream;

const READ_BYTES: usize = 32 << 10;

pub enum Inbound {
    Tcp(ReadHalf<Stream>),
    WebSocket(SplitStream<WebSocket>),
}

impl Inbound {
    /// Appends what has come. False means that the client has closed its side. It is safe to cancel.
    pub async fn read(&mut self, input: &mut BytesMut) -> io::Result<bool> {
        match self {
            Self::Tcp(socket) => {
                if input.capacity() - input.len() < READ_BYTES / 8 {
                    input.reserve(READ_BYTES);
                }
                match socket.read_buf(input).await {
                    // Many clients end TLS without saying so. Frames mark their own ends, so nothing is cut unseen.
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
                    read => Ok(read? > 0),
                }
            }
            // A frame may span messages, as @stomp/stompjs sends large ones, and a message may hold several frames.
            Self::WebSocket(socket) => {
                match socket.next().await.transpose().map_err(io::Error::other)? {
                    None | Some(Message::Close(_)) => return Ok(false),
                    Some(Message::Text(text)) => input.extend_from_slice(text.as_bytes()),
                    Some(Message::Binary(bytes)) => input.extend_from_slice(&bytes),
                    Some(Message::Ping(_) | Message::Pong(_)) => {}
                }
                Ok(true)
            }
        }
    }
}

pub enum Outbound {
    Tcp(WriteHalf<Stream>),
    WebSocket(SplitSink<WebSocket, Message>),
}

impl Outbound {
    /// Writes frames that lie end to end in `bytes`, and have these `lengths`. On a WebSocket each is a message.
    pub async fn write(&mut self, bytes: Departure, lengths: &[usize]) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => {
                for part in bytes {
                    socket.write_all(&part?).await?;
                }
                socket.flush().await
            }
            Self::WebSocket(socket) => {
                let mut bytes = bytes.into_bytes()?;
                for length in lengths {
                    let frame = bytes.split_to(*length);
                    let message = frame.clone().try_into().map_or(Message::Binary(frame), Message::Text);
                    socket.feed(message).await.map_err(io::Error::other)?;
                }
                socket.flush().await.map_err(io::Error::other)
            }
        }
    }

    pub async fn close(&mut self) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => socket.shutdown().await,
            Self::WebSocket(socket) => socket.close().await.map_err(io::Error::other),
        }
    }
}
