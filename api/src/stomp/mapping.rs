//! What each of a client's frames means to its broker connection, from CONNECT to the last.

use std::{net::SocketAddr, ops::ControlFlow};

use baton_runtime::{Runtime, broker::Verdict};
use baton_stomp_codec::{Command, Frame, HEART_BEAT, Version};
use tokio_util::sync::CancellationToken;

use super::{
    handshake::Handshake,
    reader::{Reader, weight},
    refusal::{Refusal, Result},
    send::sends,
    subscribe::Subscriptions,
    writer::{Writer, receipt},
};
use crate::{
    auth::Auth,
    broker::{self, Connection, Mapping, Reference, Step, SubscriptionId, Tag},
    wire::{Chunk, Outbound},
};

pub async fn serve(runtime: Runtime, auth: Auth, client: SocketAddr, mut reader: Reader, outbound: Outbound) {
    let ending = CancellationToken::new();
    let (handshake, connection) = match Handshake::accept(&mut reader, runtime, auth, client, ending.clone()).await {
        Ok(accepted) => accepted,
        Err(error) => {
            ending.cancel();
            Writer::spawn(outbound, Version::V1_0, None, ending).0.send([error]).await;
            return reader.input.discard_the_rest().await;
        }
    };
    let (writer, writing) = Writer::spawn(outbound, handshake.version, handshake.beat(), ending.clone());
    writer.send(handshake.connected()).await;
    reader.decoder.set_version(handshake.version);
    reader.input.max_silence = handshake.max_silence();
    let requests = broker::read_ahead(reader, connection.budget().clone(), ending);
    let mapping = Stomp { writer: writer.clone(), subscriptions: Subscriptions::default() };
    match broker::serve(connection, mapping, requests).await {
        Ok(goodbye) => writer.send(goodbye.as_deref().map(receipt)).await,
        Err(refusal) => writer.send([refusal.into_frame()]).await,
    }
    drop(writer);
    writing.await.ok();
}

struct Stomp {
    writer: Writer,
    subscriptions: Subscriptions,
}

impl Mapping for Stomp {
    type Frame = Frame;
    type Receipt = String;
    type Refusal = Refusal;

    fn receipt(frame: &Frame) -> Option<String> {
        frame.header("receipt").map(String::from)
    }

    fn is_barrier(frame: &Frame) -> bool {
        matches!(frame.command, Command::Subscribe | Command::Unsubscribe | Command::Disconnect)
    }

    async fn step(&mut self, connection: &mut Connection, frame: &Frame) -> Result<Step> {
        match frame.command {
            Command::Send => {
                let sends = sends(connection, frame).await?;
                Ok(connection.send(sends, weight(frame), frame.header("transaction"))?)
            }
            Command::Ack => self.settle(connection, frame, Verdict::Ack),
            Command::Nack if frame.boolean("requeue")? == Some(false) => {
                self.settle(connection, frame, Verdict::Reject)
            }
            Command::Nack => self.settle(connection, frame, Verdict::Nack),
            Command::Begin => Ok(connection.begin(frame.required("transaction")?)?),
            Command::Commit => Ok(connection.commit(frame.required("transaction")?)?),
            Command::Abort => Ok(connection.abort(frame.required("transaction")?, Some(Verdict::Nack))?),
            other => Err(Refusal::expected("a frame that a connected client may send", other.as_str())),
        }
    }

    async fn act(&mut self, connection: &mut Connection, frame: &Frame) -> Result<ControlFlow<()>> {
        match frame.command {
            Command::Subscribe => self.subscriptions.subscribe(connection, &self.writer, frame).await?,
            Command::Unsubscribe => {
                self.subscriptions.unsubscribe(connection, frame).await?;
                self.writer.send(frame.header("receipt").map(receipt)).await;
            }
            _ => {
                connection.leave().await;
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn confirm(&mut self, receipts: &mut (dyn Iterator<Item = &String> + Send)) {
        let chunk = self.writer.encode(receipts.map(|id| receipt(id)));
        self.writer.chunks.send(chunk).await;
    }

    fn probe(&self) {
        self.writer.chunks.try_send(Chunk::of(|out| out.extend_from_slice(HEART_BEAT)));
    }

    fn blame(refusal: Refusal, receipt: Option<String>) -> Refusal {
        refusal.blaming(receipt.as_deref())
    }
}

impl Stomp {
    /// Clients mix up the versions' ways to name a delivery, so either is taken in any.
    fn settle(&self, connection: &mut Connection, frame: &Frame, verdict: Verdict) -> Result<Step> {
        let (usual, other) = match self.writer.version {
            Version::V1_2 => ("id", "message-id"),
            Version::V1_0 | Version::V1_1 => ("message-id", "id"),
        };
        let text = frame.required(usual).or_else(|missing| frame.header(other).ok_or(missing))?;
        let tag = |(subscription, number): (&str, &str)| {
            Some(Reference::Tag(Tag {
                subscription: SubscriptionId(subscription.parse().ok()?),
                number: number.parse().ok()?,
            }))
        };
        let named = text.split_once('.').and_then(tag).or_else(|| text.parse().ok().map(Reference::Message));
        let named = named.ok_or_else(|| Refusal::expected("the `ack` or `message-id` header of a MESSAGE", text))?;
        let within = frame.header("subscription").map(|name| self.subscriptions.id(name));
        Ok(connection.settle(named, within, verdict, frame.header("transaction"))?)
    }
}
