//! A connection from its first byte to its last: the greeting, the login, and the goodbye.

use std::{net::SocketAddr, time::Duration};

use baton_openwire_codec::{
    BrokerId, Command, Frame, Greeting, Version,
    command::{BrokerInfo, ConnectionInfo, Response},
};
use baton_runtime::{Runtime, observe::Protocol};
use tokio::time::{sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{
    mapping::OpenWire,
    output::{KEEP_ALIVE, Output},
    reader::Reader,
    refusal::{Class, Receipt, Refusal, Result},
};
use crate::{
    auth::Auth,
    broker::{self, Connection, Error, Login},
    listener::{Accepted, Transport},
    wire::{Beat, Chunk, Inbound, Input, Outbound, Writer},
};

const SHORTEST_BEAT: Duration = Duration::from_millis(100);
/// A failover client whose socket opens takes that for success, and would come back at once after a refused login.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// What every connection of a server is given.
pub struct Context {
    pub runtime: Runtime,
    pub auth: Auth,
    pub max_body_bytes: usize,
}

pub async fn serve(server: &Context, Accepted { stream, client, transport, closing: _closing, .. }: Accepted) {
    let ((inbound, outbound), ending) = (tokio::io::split(stream), CancellationToken::new());
    let has_read_all = CancellationToken::new();
    let mut reader = Reader {
        input: Input::new(Inbound::Tcp(inbound), transport),
        version: Version::NEWEST,
        max_body_bytes: server.max_body_bytes,
        _reading: has_read_all.clone().drop_guard(),
    };
    let Some(greeted) = in_time(transport, "WireFormatInfo", reader.greeting()).await.transpose() else { return };
    let agreed = *greeted.as_ref().unwrap_or(&Greeting::OWN);
    let beat = agreed.beat().map(|after| Beat { after: after.max(SHORTEST_BEAT), bytes: KEEP_ALIVE });
    (reader.version, reader.input.max_silence) = (agreed.version, beat.map(|beat| beat.after * 9 / 2));
    let (writer, writing) = Writer::spawn(Outbound::Tcp(outbound), beat, ending.clone());
    writer.send(Chunk::of(|out| agreed.encode(out))).await;
    let output = Output { writer, version: agreed.version };

    let logged_in = match greeted {
        Ok(_) => Box::pin(Handshake { server, client, output: &output, ending: &ending }.log_in(&mut reader)).await,
        Err(refusal) => Err(refusal),
    };
    match logged_in {
        Ok(Some((info, connection))) => {
            let requests = broker::read_ahead(reader, connection.budget().clone(), ending.clone());
            let mapping = OpenWire::new(output.clone(), &info, server.max_body_bytes, client, ending);
            match Box::pin(broker::serve(connection, mapping, requests)).await {
                Ok(goodbye) => {
                    let goodbye = goodbye.filter(|receipt| receipt.wants_response);
                    output.send(goodbye.map(|receipt| Response { request: receipt.id }.into())).await;
                    // The client has one more frame to write, and its `close` throws if it cannot.
                    has_read_all.cancelled().await;
                }
                Err(refusal) => output.send(refusal.last_words(info.is_fault_tolerant)).await,
            }
            drop(output);
        }
        refused => {
            ending.cancel();
            output.send(refused.err().map_or_else(Vec::new, |refusal| refusal.last_words(false))).await;
            drop(output);
            reader.input.discard_the_rest().await;
        }
    }
    writing.await.ok();
}

async fn in_time<T>(transport: Transport, what: &str, read: impl Future<Output = Result<T>>) -> Result<T> {
    let allowed = transport.timeouts.handshake;
    let late = |_| Class::Protocol.because(format!("expected {what} within {allowed:?} (--handshake-timeout)"));
    timeout_at(transport.handshake_deadline, read).await.map_err(late)?
}

struct Handshake<'a> {
    server: &'a Context,
    client: SocketAddr,
    output: &'a Output,
    ending: &'a CancellationToken,
}

impl Handshake<'_> {
    /// `None` if there is nothing more to say to the client.
    async fn log_in(&self, reader: &mut Reader) -> Result<Option<(ConnectionInfo, Connection)>> {
        let (id, name) = (Some(BrokerId { value: "Baton".into() }), Some("Baton".into()));
        self.output.send([BrokerInfo { id, name, ..BrokerInfo::default() }.into()]).await;
        while let Some(frame) = self.next_command(reader).await? {
            let receipt = Some(Receipt { id: frame.id, wants_response: frame.wants_response, is_send: false });
            let blamed = |refusal| Refusal { receipt, ..refusal };
            let info = match &frame.command {
                Command::ConnectionInfo(info) => ConnectionInfo::clone(info),
                Command::BrokerInfo(_) => return Err(Refusal::unsupported("a network of brokers", "use a bridge")),
                other => {
                    let cause = format!("expected ConnectionInfo after WireFormatInfo, found {}", other.name());
                    return Err(blamed(Class::Protocol.because(cause)));
                }
            };
            let refusal = match self.open(&info, reader.input.transport).await {
                Ok(connection) => {
                    self.output.answer(&frame).await;
                    return Ok(Some((info, connection)));
                }
                Err(Error::InUse(cause)) => blamed(Class::ClientId.because(cause)),
                Err(error) => blamed(error.into()),
            };
            if info.is_reconnect || (info.is_fault_tolerant && refusal.class == Class::Passing) {
                sleep(RETRY_PAUSE).await;
                // Its id may still belong to the socket that it has lost.
                return if refusal.class == Class::Login { Err(refusal) } else { Ok(None) };
            }
            if refusal.class != Class::ClientId {
                return Err(refusal);
            }
            self.output.send(refusal.response()).await;
        }
        Ok(None)
    }

    /// A client logs in only when its program first uses the connection. Where anybody may, it can take its time.
    async fn next_command(&self, reader: &mut Reader) -> Result<Option<Frame>> {
        let transport = reader.input.transport;
        let read = async {
            match self.server.auth.is_open() {
                true => reader.next_command().await,
                false => in_time(transport, "the connection to be started or used", reader.next_command()).await,
            }
        };
        tokio::select! {
            () = self.server.runtime.draining() => Ok(None),
            read = read => read,
        }
    }

    async fn open(&self, info: &ConnectionInfo, transport: Transport) -> Result<Connection, Error> {
        let login = Login {
            protocol: Protocol::OpenWire,
            address: self.client,
            peer: transport.peer,
            token: info.password.as_deref().map(str::trim).filter(|token| !token.is_empty()),
            client_id: info.client_id.as_deref().filter(|id| !id.is_empty()),
        };
        Connection::open(self.server.runtime.clone(), self.server.auth.clone(), login, self.ending.clone()).await
    }
}
