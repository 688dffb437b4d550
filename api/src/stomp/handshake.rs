//! The first frame of a connection, which settles who the client is, the version and the heart-beats.

use std::{net::SocketAddr, time::Duration};

use baton_runtime::{Runtime, observe::Protocol};
use baton_stomp_codec::{Command, Frame, Version};
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use super::{
    reader::Reader,
    refusal::{Refusal, Result},
    writer::receipt,
};
use crate::{
    auth::Auth,
    broker::{Connection, Error, Frames, Login},
};

const SHORTEST_BEAT_MILLIS: u32 = 100;
const VERSIONS: &str = "1.0,1.1,1.2";

#[derive(Debug)]
pub struct Handshake {
    pub version: Version,
    receipt: Option<String>,
    /// Milliseconds between heart-beats, or 0 for none.
    server_beat: u32,
    client_beat: u32,
}

impl Handshake {
    /// The error is the frame to answer with.
    pub async fn accept(
        reader: &mut Reader,
        runtime: Runtime,
        auth: Auth,
        address: SocketAddr,
        ending: CancellationToken,
    ) -> Result<(Self, Connection), Frame> {
        let (transport, allowed) = (reader.input.transport, reader.input.transport.timeouts.handshake);
        let missing =
            || Refusal::new(format!("expected CONNECT within {allowed:?} (--handshake-timeout), found no whole frame"));
        let mut body = runtime.budget().arrival(0);
        let first = timeout_at(transport.handshake_deadline, reader.next_frame(&mut body)).await.unwrap_or(Ok(None));
        drop(body);
        let agreed = async {
            let frame = first?.ok_or_else(missing)?;
            let handshake = Self::of(&frame)?;
            let token = frame.header("passcode").map(str::trim).filter(|text| !text.is_empty());
            let client_id = frame.header("client-id").filter(|id| !id.is_empty());
            let login = Login { protocol: Protocol::Stomp, address, peer: transport.peer, token, client_id };
            match Connection::open(runtime, auth, login, ending).await {
                Err(Error::Unidentified(cause)) => Err(Refusal::new(format!("for `passcode`, {cause}"))),
                opened => Ok((handshake, opened?)),
            }
        };
        agreed.await.map_err(|refusal: Refusal| refusal.into_frame().with_header("version", VERSIONS))
    }

    fn of(frame: &Frame) -> Result<Self> {
        if !matches!(frame.command, Command::Connect | Command::Stomp) {
            let refusal = Refusal::expected("CONNECT as the first frame", frame.command.as_str());
            return Err(refusal.blaming(frame.header("receipt")));
        }
        let offered = frame.header("accept-version").unwrap_or("1.0");
        let is_offered = |version: &Version| offered.split(',').any(|one| one.trim() == version.as_str());
        let version = Version::ALL.into_iter().rfind(is_offered);
        let version =
            version.ok_or_else(|| Refusal::expected(format!("one of {VERSIONS} in accept-version"), offered))?;

        let beats = frame.header("heart-beat").filter(|_| version > Version::V1_0).unwrap_or("0,0");
        let interval = |text: &str| match text.trim().parse::<u32>().ok()? {
            0 => Some(0),
            millis => Some(millis.max(SHORTEST_BEAT_MILLIS)),
        };
        let (client_beat, server_beat) = (beats.split_once(','))
            .and_then(|(sends, wants)| interval(sends).zip(interval(wants)))
            .ok_or_else(|| Refusal::expected("two numbers of milliseconds as heart-beat, such as 0,10000", beats))?;
        let receipt = frame.header("receipt").map(String::from);
        Ok(Self { version, receipt, server_beat, client_beat })
    }

    /// The standard gives CONNECT no receipt, but a client that asks for one waits for it.
    pub fn connected(&self) -> impl Iterator<Item = Frame> + use<> {
        let connected = Frame::new(Command::Connected)
            .with_header("version", self.version.as_str())
            .with_header("server", concat!("Baton/", env!("CARGO_PKG_VERSION")))
            .with_header("session", uuid::Uuid::new_v4().to_string())
            .with_header("heart-beat", format!("{},{}", self.server_beat, self.client_beat));
        std::iter::once(connected).chain(self.receipt.as_deref().map(receipt))
    }

    /// How long the server may be silent: half of what it promised, so that a late beat is still in time.
    pub fn beat(&self) -> Option<Duration> {
        (self.server_beat > 0).then(|| Duration::from_millis(self.server_beat.into()) / 2)
    }

    /// How long the client may be silent.
    pub fn max_silence(&self) -> Option<Duration> {
        (self.client_beat > 0).then(|| Duration::from_millis(2 * u64::from(self.client_beat) + 500))
    }
}
