//! A STOMP 1.2 connection that gathers what it sends until it has to wait for the server.

use anyhow::{Context, bail, ensure};
use baton_stomp_codec::{Command, Decoder, Frame, Limits, Version};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::GRACE;

pub struct Client {
    socket: TcpStream,
    decoder: Decoder,
    input: BytesMut,
    output: BytesMut,
}

impl Client {
    pub async fn connect(address: &str, token: Option<&str>) -> anyhow::Result<Self> {
        let connecting = async { anyhow::Ok(timeout(GRACE, TcpStream::connect(address)).await??) };
        let socket = (connecting.await)
            .with_context(|| format!("cannot connect to {address} (start `baton serve` first, or pass its --stomp)"))?;
        socket.set_nodelay(true)?;
        let decoder = Decoder::new(Limits::default());
        let mut client = Self { socket, decoder, input: BytesMut::new(), output: BytesMut::new() };
        let connect = Frame::new(Command::Connect).with_header("accept-version", "1.2").with_header("host", "/");
        client.send(&connect.with_header("passcode", token.unwrap_or_default()));
        client.expect(Command::Connected).await?;
        client.decoder.set_version(Version::V1_2);
        Ok(client)
    }

    pub fn send(&mut self, frame: &Frame) {
        frame.encode(Version::V1_2, &mut self.output);
    }

    pub async fn expect(&mut self, command: Command) -> anyhow::Result<()> {
        loop {
            match self.buffered()? {
                Some(frame) if frame.command == command => return Ok(()),
                Some(frame) => bail!("expected {command} from the server, found {}", frame.command),
                None => self.flush().await?,
            }
            self.read().await?;
        }
    }

    /// The next frame, if it has been read.
    pub fn buffered(&mut self) -> anyhow::Result<Option<Frame>> {
        match self.decoder.decode(&mut self.input)? {
            Some(frame) if frame.command == Command::Error => {
                bail!("the server sent an ERROR frame: {}", frame.header("message").unwrap_or_default())
            }
            frame => Ok(frame),
        }
    }

    pub async fn flush(&mut self) -> anyhow::Result<()> {
        Ok(self.socket.write_all_buf(&mut self.output).await?)
    }

    /// It is safe to cancel.
    pub async fn read(&mut self) -> anyhow::Result<()> {
        self.input.reserve(64 << 10);
        let read = timeout(GRACE, self.socket.read_buf(&mut self.input)).await;
        ensure!(read.context("the server has stopped answering")?? > 0, "the server closed the connection");
        Ok(())
    }
}
