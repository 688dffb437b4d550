//! WebSocket (RFC 6455) as a stream of bytes, so that a large message is never in memory whole.
//!
//! tungstenite makes the handshake, and reads and writes the headers of frames. Its own socket is not used, since that
//! gathers each message before it gives it, and keeps buffers as large as the largest that it has had.

use std::{
    io::{self, Cursor},
    sync::Arc,
    time::Duration,
};

use axum::{body::Body, extract::Request, http::header::SEC_WEBSOCKET_PROTOCOL, response::Response};
use baton_runtime::memory::Departure;
use bytes::{Buf, Bytes, BytesMut};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncWriteExt, ReadHalf, WriteHalf},
    sync::{Mutex, watch},
    time::sleep,
};
use tungstenite::{
    handshake::server::create_response_with_body,
    protocol::frame::{
        FrameHeader,
        coding::{Control, Data, OpCode},
    },
};

use crate::listener::read_some;

const LONGEST_CONTROL: u64 = 125;
/// For how long the answer to a last control frame waits for a client that does not read.
const LAST_ANSWER: Duration = Duration::from_secs(3);

/// Whoever writes a frame has it locked throughout. It is gone once a Close frame has been written.
type Sending = Arc<Mutex<Option<WriteHalf<TokioIo<Upgraded>>>>>;

/// The answer to a handshake, with the first of `protocols` that the client offers. Otherwise, what is wrong with it.
pub fn accept(request: &Request, protocols: &[&str]) -> Result<Response, String> {
    let mut response = create_response_with_body(request, Body::empty)
        .map_err(|error| format!("expected a WebSocket handshake: {error}"))?;
    let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    let offered = Vec::from_iter(offered.flat_map(|list| list.split(',')).map(str::trim));
    let chosen = protocols.iter().find(|name| offered.contains(name)).and_then(|name| name.parse().ok());
    response.headers_mut().extend(chosen.map(|name| (SEC_WEBSOCKET_PROTOCOL, name)));
    Ok(response)
}

pub fn split(socket: Upgraded) -> (Receiver, Sender) {
    let (reading, writing) = tokio::io::split(TokioIo::new(socket));
    let (sending, (answer, answers)) = (Arc::new(Mutex::new(Some(writing))), watch::channel(None));
    tokio::spawn(answer_controls(sending.clone(), answers));
    (Receiver { socket: reading, raw: BytesMut::new(), left: 0, mask: [0; 4], answer }, Sender(sending))
}

/// The control frame that is to be written next. Of several pings, only the latest need be answered.
type Answer = Option<(Control, Bytes)>;

/// In a task of its own, so that reading never waits for writing.
async fn answer_controls(sending: Sending, mut answers: watch::Receiver<Answer>) {
    let mut reader = answers.clone();
    let answering = async {
        while answers.changed().await.is_ok() {
            let answer = answers.borrow_and_update().clone();
            if let Some((control, payload)) = answer {
                write_control(&sending, control, &payload).await.ok();
            }
        }
    };
    let given_up = async {
        while reader.changed().await.is_ok() {}
        sleep(LAST_ANSWER).await;
    };
    tokio::select! {
        () = answering => {}
        () = given_up => {}
    }
}

async fn write_control(sending: &Sending, control: Control, payload: &[u8]) -> io::Result<()> {
    let (mut sending, mut frame) = (sending.lock().await, Vec::new());
    let Some(socket) = &mut *sending else { return Ok(()) };
    add_header(&mut frame, OpCode::Control(control), payload.len())?;
    frame.extend_from_slice(payload);
    socket.write_all(&frame).await?;
    socket.flush().await?;
    sending.take_if(|_| control == Control::Close);
    Ok(())
}

fn add_header(out: &mut Vec<u8>, opcode: OpCode, length: usize) -> io::Result<()> {
    FrameHeader { opcode, ..FrameHeader::default() }.format(length as u64, out).map_err(io::Error::other)
}

pub struct Receiver {
    socket: ReadHalf<TokioIo<Upgraded>>,
    raw: BytesMut,
    /// How much of the present frame's payload has yet to be given, and the mask from there on.
    left: u64,
    mask: [u8; 4],
    answer: watch::Sender<Answer>,
}

impl Receiver {
    /// Appends what has come of any messages, which is nothing for a ping. False means that the client has closed.
    pub async fn read(&mut self, input: &mut BytesMut) -> io::Result<bool> {
        let mut has_heard = false;
        while !self.is_closed() {
            if self.decode(input)? {
                has_heard = true;
            } else if has_heard {
                break;
            } else if !read_some(&mut self.socket, &mut self.raw, self.left > 0).await? {
                return Ok(false);
            }
        }
        Ok(has_heard)
    }

    fn is_closed(&self) -> bool {
        matches!(*self.answer.borrow(), Some((Control::Close, _)))
    }

    /// Takes a header, some payload or a whole control frame from what has come. False if that is too little.
    fn decode(&mut self, input: &mut BytesMut) -> io::Result<bool> {
        if self.left > 0 {
            let length = self.left.min(self.raw.len() as u64);
            self.left -= length;
            self.unmask(length as usize, input);
            return Ok(length > 0);
        }
        let mut cursor = Cursor::new(&self.raw[..]);
        let Some((header, length)) = FrameHeader::parse(&mut cursor).map_err(io::Error::other)? else {
            return Ok(false);
        };
        let start = cursor.position() as usize;
        let mask = header.mask.filter(|_| !(header.rsv1 || header.rsv2 || header.rsv3));
        self.mask = mask.ok_or_else(|| io::Error::other("expected a WebSocket frame with a mask and no extension"))?;
        let OpCode::Control(control) = header.opcode else {
            self.raw.advance(start);
            self.left = length;
            return Ok(true);
        };
        if length > LONGEST_CONTROL || !header.is_final {
            return Err(io::Error::other("expected a WebSocket control frame in one piece of at most 125 bytes"));
        }
        if self.raw.len() < start + length as usize {
            return Ok(false);
        }
        let mut payload = BytesMut::new();
        self.raw.advance(start);
        self.unmask(length as usize, &mut payload);
        match control {
            Control::Ping => drop(self.answer.send_replace(Some((Control::Pong, payload.freeze())))),
            Control::Close => drop(self.answer.send_replace(Some((Control::Close, payload.freeze())))),
            Control::Pong | Control::Reserved(_) => {}
        }
        Ok(true)
    }

    fn unmask(&mut self, length: usize, out: &mut BytesMut) {
        let mut masked = self.raw.split_to(length);
        masked.chunks_mut(4).for_each(|word| word.iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask));
        self.mask.rotate_left(length % 4);
        out.extend_from_slice(&masked);
    }
}

pub struct Sender(Sending);

impl Sender {
    /// Writes messages that lie end to end in `bytes`. Each is given by its length, and by whether it is text.
    pub async fn write(&mut self, bytes: Departure, messages: &[(usize, bool)]) -> io::Result<()> {
        let mut sending = self.0.lock().await;
        let socket = sending.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let (mut messages, mut left, mut out) = (messages.iter(), 0, Vec::new());
        for part in bytes {
            let mut part = part?;
            while !part.is_empty() {
                if left == 0 {
                    let &(length, is_text) = messages.next().ok_or(io::ErrorKind::InvalidInput)?;
                    add_header(&mut out, OpCode::Data(if is_text { Data::Text } else { Data::Binary }), length)?;
                    left = length;
                }
                let piece = part.split_to(left.min(part.len()));
                left -= piece.len();
                out.extend_from_slice(&piece);
            }
            socket.write_all(&out).await?;
            out.clear();
        }
        socket.flush().await
    }

    pub async fn close(&mut self) -> io::Result<()> {
        write_control(&self.0, Control::Close, &[]).await
    }
}
