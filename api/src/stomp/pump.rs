//! The task that feeds one subscription.
//!
//! It takes a batch only when it has credit and the writer has taken the last. With `ack:auto` a message is leased like
//! any other, and acknowledged once the socket has taken it, so one that was never written is not lost.

use std::{collections::VecDeque, net::SocketAddr, sync::Arc};

use baton_model::{Destination, selector::Selector};
use baton_runtime::{
    Envelope, Runtime,
    access::Caller,
    broker::{Consumer, MessageFilter, QueueName, Received, Settlement, Verdict},
    observe::{Consuming, Protocol},
};
use baton_stomp_codec::{Command, Frame};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{
    Flag,
    addresses::Addresses,
    ledger::{Delivery, Ledger, Tag},
    message,
    pipeline::settle,
    refusal::Result,
    writer::{Chunk, Writer},
};

const LARGEST_BATCH: usize = 256;

/// What a connection shares with its pumps.
pub struct Shared {
    pub runtime: Runtime,
    pub client: SocketAddr,
    pub caller: Caller,
    pub addresses: Addresses,
    pub ledger: Ledger,
    pub writer: Writer,
    /// The client has gone, or the connection is about to close.
    pub ending: Flag,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AckMode {
    Auto,
    Client,
    ClientIndividual,
}

pub struct Pump {
    pub shared: Arc<Shared>,
    /// The client's name for the subscription.
    pub id: String,
    pub serial: u64,
    pub source: Destination,
    pub queue: QueueName,
    pub mode: AckMode,
    pub stop: Flag,
}

/// Deliveries that are acknowledged as soon as their chunk has been written.
type Unwritten = (oneshot::Receiver<()>, Vec<Delivery>);

impl Pump {
    pub async fn consume(&self, consumer: Consumer, selector: Option<&Selector>, prefetch: usize) -> Result<()> {
        let Shared { runtime, client, .. } = &*self.shared;
        let listed = runtime.insight.consuming(Protocol::Stomp, client, &self.source, &self.queue, selector);
        // The prefetch bounds it.
        let (unwritten, awaited) = mpsc::unbounded_channel();
        tokio::try_join!(self.deliver(consumer, listed, prefetch, unwritten), self.acknowledge(awaited)).map(drop)
    }

    async fn deliver(
        &self,
        mut consumer: Consumer,
        listed: Consuming,
        prefetch: usize,
        auto: mpsc::UnboundedSender<Unwritten>,
    ) -> Result<()> {
        let credit = Arc::new(Semaphore::new(prefetch));
        let mut count = 0;
        while let Some(permit) = self.unless_stopped(credit.clone().acquire_owned()).await {
            let mut permits = permit?;
            let more = credit.available_permits().min(LARGEST_BATCH - 1);
            permits.merge(credit.clone().acquire_many_owned(more as u32).await?);
            let mut batch = VecDeque::from(consumer.receive(permits.num_permits(), self.stopped()).await?);
            listed.delivered(batch.len());
            while !batch.is_empty() {
                let Some(Ok(slot)) = self.unless_stopped(self.shared.writer.chunks.reserve()).await else {
                    return self.give_back(batch).await;
                };
                let (mut chunk, deliveries) = self.pack(&mut batch, &mut permits, &mut count);
                match self.mode {
                    AckMode::Auto => drop(auto.send((chunk.when_written(), deliveries))),
                    AckMode::Client | AckMode::ClientIndividual => self.shared.ledger.add(deliveries),
                }
                slot.send(chunk);
            }
        }
        Ok(())
    }

    /// Takes a chunk's worth off the front of the batch.
    fn pack(
        &self,
        batch: &mut VecDeque<Received>,
        permits: &mut OwnedSemaphorePermit,
        count: &mut u64,
    ) -> (Chunk, Vec<Delivery>) {
        let (mut chunk, mut deliveries) = (Chunk::default(), Vec::new());
        while !chunk.is_full()
            && let Some(Received { envelope, receipt }) = batch.pop_front()
        {
            *count += 1;
            let tag = Tag { subscription: self.serial, number: *count };
            let (message, queue, cumulative) = (envelope.message.id, self.queue.clone(), self.mode == AckMode::Client);
            deliveries.push(Delivery { tag, message, queue, receipt, cumulative, credit: permits.split(1) });
            self.encode(envelope, tag, &mut chunk);
        }
        (chunk, deliveries)
    }

    fn encode(&self, envelope: Envelope, tag: Tag, chunk: &mut Chunk) {
        let (mut frame, is_text) = message::frame(envelope, &self.source, &self.shared.addresses);
        frame = frame.with_header("subscription", &self.id);
        if self.mode != AckMode::Auto {
            frame = frame.with_header("ack", tag.to_string());
        }
        let version = self.shared.writer.version;
        chunk.add(|out| if is_text { frame.encode_as_text(version, out) } else { frame.encode(version, out) });
    }

    async fn give_back(&self, batch: VecDeque<Received>) -> Result<()> {
        let unsent = |one: Received| Settlement {
            queue: self.queue.clone(),
            receipt: one.receipt,
            verdict: Verdict::Undelivered,
        };
        settle(&self.shared.runtime, &Vec::from_iter(batch.into_iter().map(unsent))).await
    }

    async fn acknowledge(&self, mut awaited: mpsc::UnboundedReceiver<Unwritten>) -> Result<()> {
        let mut chunks = Vec::new();
        while awaited.recv_many(&mut chunks, LARGEST_BATCH).await > 0 {
            let mut settlements = Vec::new();
            for (written, deliveries) in &mut chunks {
                let verdict = if written.await.is_ok() { Verdict::Ack } else { Verdict::Release };
                settlements.extend(deliveries.iter().map(|delivery| delivery.settlement(verdict)));
            }
            settle(&self.shared.runtime, &settlements).await?;
            chunks.clear();
        }
        Ok(())
    }

    /// Shows the queue's messages without taking them, and then a message that marks the end.
    pub async fn browse(&self, filter: MessageFilter) -> Result<()> {
        let mut after = None;
        loop {
            let page = self.shared.runtime.broker.browse(&self.queue, &filter, after, LARGEST_BATCH).await?;
            for mut queued in page.items.into_iter().filter(|one| one.leased || one.hidden_until.is_none()) {
                let Some(Ok(slot)) = self.unless_stopped(self.shared.writer.chunks.reserve()).await else {
                    return Ok(());
                };
                queued.envelope.message.delivery_count += u32::from(!queued.leased);
                let mut chunk = Chunk::default();
                self.encode(queued.envelope, Tag { subscription: self.serial, number: 0 }, &mut chunk);
                slot.send(chunk);
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        let end = Frame::new(Command::Message)
            .with_header("subscription", &self.id)
            .with_header("destination", self.shared.addresses.name(&self.source))
            .with_header("message-id", "0")
            .with_header("browser", "end");
        self.unless_stopped(self.shared.writer.send([end])).await;
        Ok(())
    }

    async fn stopped(&self) {
        tokio::select! {
            () = self.stop.raised() => {}
            () = self.shared.ending.raised() => {}
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.stopped() => None,
            outcome = work => Some(outcome),
        }
    }
}
