//! What each command of a client that has logged in means to its broker connection.

use std::{net::SocketAddr, ops::ControlFlow};

use baton_model::Destination;
use baton_openwire_codec::{
    Command, Frame, ObjectId,
    command::{ConnectionInfo, DestinationInfo, RemoveInfo, Response},
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    output::{KEEP_ALIVE, Output},
    reader::{Content, Incoming},
    refusal::{Class, Receipt, Refusal, Result},
    send::Producers,
    subscribe::Consumers,
    transaction::Transactions,
};
use crate::{
    broker::{Connection, Durable, Mapping, Step},
    wire::Chunk,
};

pub struct OpenWire {
    output: Output,
    client: SocketAddr,
    producers: Producers,
    consumers: Consumers,
    transactions: Transactions,
    has_warned: bool,
}

impl OpenWire {
    pub fn new(
        output: Output,
        info: &ConnectionInfo,
        max_body_bytes: usize,
        client: SocketAddr,
        ending: CancellationToken,
    ) -> Self {
        Self {
            producers: Producers::new(max_body_bytes, info.is_fault_tolerant),
            consumers: Consumers::new(output.clone(), &info.id, ending),
            transactions: Transactions::new(info.is_reconnect),
            output,
            client,
            has_warned: false,
        }
    }

    /// For what is no message and no barrier.
    async fn step_command(&mut self, connection: &mut Connection, frame: &Frame) -> Result<Step> {
        match &frame.command {
            Command::MessageAck(ack) => return self.consumers.acknowledge(connection, &mut self.transactions, ack),
            Command::TransactionInfo(info) => {
                return Box::pin(self.transactions.step(connection, &self.consumers, frame.id, info)).await;
            }
            Command::ProducerInfo(info) => {
                self.producers.add(connection, info)?;
                if self.transactions.is_replaying() && frame.wants_response {
                    self.producers.reopen_window(frame.id, info);
                }
            }
            Command::RemoveInfo(info) => self.producers.remove(&info.id),
            Command::MessagePull(pull) => {
                self.consumers.get(&pull.consumer).iter().for_each(|it| it.pull(pull.timeout))
            }
            Command::ConsumerControl(control) => {
                self.transactions.end_replay();
                self.consumers.get(&control.consumer).iter().for_each(|it| it.set_prefetch(control.prefetch));
            }
            Command::SessionInfo(_) | Command::ConnectionControl(_) | Command::Flush => {}
            other => {
                let expected = "a command that a connected client may send";
                return Err(Class::Protocol.because(format!("expected {expected}, found {}", other.name())));
            }
        }
        Ok(Step::default())
    }

    async fn remove(&mut self, connection: &mut Connection, info: &RemoveInfo) -> Result<ControlFlow<()>> {
        self.producers.remove(&info.id);
        let subscriptions = self.consumers.remove(connection, info);
        if let ObjectId::Connection(_) = info.id {
            connection.leave().await;
            return Ok(ControlFlow::Break(()));
        }
        connection.unsubscribe(&subscriptions, None).await?;
        Ok(ControlFlow::Continue(()))
    }
}

async fn change_destination(connection: &mut Connection, info: &DestinationInfo) -> Result<()> {
    match (info.destination.destination()?, info.removes) {
        // It exists from its first use.
        (Destination::Queue(_) | Destination::Topic(_), false) => Ok(()),
        (Destination::Queue(_) | Destination::Topic(_), true) => {
            Err(Refusal::unsupported("`destroyDestination`", "purge the queue over HTTP or in the console"))
        }
        (temporary, false) => Ok(connection.create_temporary(temporary).await?),
        (temporary, true) => Ok(connection.delete_temporary(&temporary).await?),
    }
}

impl Mapping for OpenWire {
    type Frame = Incoming;
    type Receipt = Receipt;
    type Refusal = Refusal;

    const KEEPS_ROLLED_BACK: bool = true;

    fn receipt(frame: &Incoming) -> Option<Receipt> {
        let (id, wants_response, is_send) = match &frame.content {
            Content::Decoded(frame) => (frame.id, frame.wants_response, matches!(frame.command, Command::Message(..))),
            Content::Long(head, _) | Content::Refused(head, _) => (head.id, head.wants_response, true),
        };
        let is_of_transaction =
            matches!(&frame.content, Content::Decoded(Frame { command: Command::TransactionInfo(_), .. }));
        (wants_response || is_send || is_of_transaction).then_some(Receipt { id, wants_response, is_send })
    }

    fn is_awaited(receipt: &Receipt) -> bool {
        receipt.wants_response
    }

    fn is_barrier(frame: &Incoming) -> bool {
        let Content::Decoded(frame) = &frame.content else { return false };
        match &frame.command {
            Command::ConsumerInfo(_) | Command::DestinationInfo(_) | Command::RemoveSubscriptionInfo(_) => true,
            Command::RemoveInfo(info) => !matches!(info.id, ObjectId::Producer(_)),
            _ => false,
        }
    }

    fn lane(&self, frame: &Incoming) -> Option<u64> {
        let session = match &frame.content {
            Content::Long(head, _) | Content::Refused(head, _) => head.producer.as_ref()?.session,
            Content::Decoded(frame) => match &frame.command {
                Command::Message(_, message) => message.producer.as_ref()?.session,
                Command::MessageAck(ack) => ack.consumer.session,
                Command::TransactionInfo(info) => self.transactions.session(info.id.as_ref()?)?,
                _ => return None,
            },
        };
        Some(session.cast_unsigned())
    }

    async fn step(&mut self, connection: &mut Connection, frame: &Incoming) -> Result<Step> {
        match &frame.content {
            Content::Decoded(frame) if !matches!(frame.command, Command::Message(..)) => {
                self.step_command(connection, frame).await
            }
            _ => self.producers.send(connection, &mut self.transactions, frame, self.output.version).await,
        }
    }

    async fn act(&mut self, connection: &mut Connection, frame: &Incoming) -> Result<ControlFlow<()>> {
        let Content::Decoded(frame) = &frame.content else { return Ok(ControlFlow::Continue(())) };
        let outcome = match &frame.command {
            Command::RemoveInfo(info) if self.remove(connection, info).await?.is_break() => {
                return Ok(ControlFlow::Break(()));
            }
            Command::ConsumerInfo(info) => Box::pin(self.consumers.add(connection, info)).await,
            Command::DestinationInfo(info) => change_destination(connection, info).await,
            Command::RemoveSubscriptionInfo(info) => {
                let durable = Durable::Unshared(info.subscription.clone().unwrap_or_default());
                connection.delete_durable(&durable).await.map_err(Refusal::from)
            }
            _ => Ok(()),
        };
        // Nobody waits for the answer to what a failover client opens again.
        if let Err(refusal) = &outcome
            && self.transactions.is_replaying()
            && !refusal.ends_connection()
        {
            self.output.send([refusal.report()]).await;
        }
        outcome?;
        self.output.answer(frame).await;
        Ok(ControlFlow::Continue(()))
    }

    async fn confirm(&mut self, receipts: &mut (dyn Iterator<Item = &Receipt> + Send)) {
        let mut chunk = Chunk::default();
        for receipt in receipts {
            self.transactions.confirm(receipt.id);
            if receipt.wants_response {
                self.output.add(&mut chunk, Response { request: receipt.id });
            }
            if let Some(ack) = self.producers.give_back(receipt.id) {
                self.output.add(&mut chunk, ack);
            }
        }
        self.output.writer.send(chunk).await;
    }

    fn probe(&self) {
        self.output.writer.try_send(Chunk::of(|out| out.extend_from_slice(KEEP_ALIVE)));
    }

    fn blame(refusal: Refusal, receipt: Option<Receipt>) -> Refusal {
        Refusal { receipt, ..refusal }
    }

    async fn refuse(&mut self, mut refusal: Refusal) -> Result<()> {
        if refusal.ends_connection() {
            return Err(refusal);
        }
        if refusal.receipt.is_some_and(|receipt| self.transactions.undo(&self.consumers, receipt.id)) {
            refusal.class = Class::RolledBack;
        }
        if let Some(response) = refusal.response() {
            self.output.send([response]).await;
            return self.transactions.check_in_step();
        }
        // The program may have no ExceptionListener.
        let send = refusal.receipt.filter(|receipt| receipt.is_send);
        if send.is_some() && !std::mem::replace(&mut self.has_warned, true) {
            let (client, cause) = (self.client, &refusal.cause);
            tracing::warn!(%client, "An asynchronous send was refused, and this connection may have more: {cause}");
        }
        let ack = send.and_then(|send| self.producers.give_back(send.id));
        self.output.send(ack.map(Command::from).into_iter().chain([refusal.report()])).await;
        Ok(())
    }

    fn next_check(&self) -> Option<Instant> {
        self.consumers.next_check
    }

    async fn check(&mut self, connection: &mut Connection) -> Result<()> {
        self.consumers.check(connection).await
    }
}
