//! The task that feeds one subscription.
//!
//! It asks for a batch only when it has credit and the client has room for the last. With [`AckMode::Auto`] a message is
//! leased like any other, and acknowledged once it has been written, so one that was never written is not lost.

use std::{collections::VecDeque, sync::Arc};

use baton_runtime::{
    Envelope, Result, Runtime,
    broker::{Consumer, QueueName, Received, Settlement, Verdict},
    observe::Consuming,
};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    flow::{Allowance, Flow},
    pipeline::settle,
    unsettled::{Delivery, SubscriptionId, Tag, Unsettled},
};

pub(super) const LARGEST_BATCH: usize = 256;

/// Writes one subscription's messages to its client.
pub trait Sink: Send + Sync + 'static {
    /// The right to write once.
    type Room: Send;

    /// Waits until the client has room. It is safe to cancel. `None` means that the client has gone.
    fn room(&self) -> impl Future<Output = Option<Self::Room>> + Send;

    /// Takes one or more of the messages, and tells `written` once they are on their way.
    fn write(
        &self,
        room: Self::Room,
        messages: &mut (dyn Iterator<Item = (Envelope, Tag)> + Send),
        written: Option<oneshot::Sender<()>>,
    );

    /// Whether the client can take the message. If not, it stays in its queue and nothing more is written.
    fn takes(&self, _: &Envelope) -> bool {
        true
    }

    /// Tells the client that the subscription has stopped at a message that it cannot take.
    fn stopped(&self, _: Self::Room) {}

    /// Answers [`Flow::drain`]. `total` is what has now been used of the allowance.
    fn drained(&self, _: Self::Room, _total: u64) {}

    /// Tells a browser that it has seen all the messages.
    fn end_browsing(&self) -> impl Future<Output = ()> + Send;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AckMode {
    /// A message is acknowledged once it has been written.
    Auto,
    /// Settling a message also settles the subscription's earlier ones.
    Cumulative,
    Individual,
}

pub struct DeliveryTask<S> {
    pub runtime: Runtime,
    pub sink: S,
    pub subscription: SubscriptionId,
    pub queue: QueueName,
    pub mode: AckMode,
    pub unsettled: Arc<Unsettled>,
    pub flow: Flow,
    pub stop: CancellationToken,
}

/// Deliveries that are acknowledged as soon as they have been written.
type Unwritten = (oneshot::Receiver<()>, Vec<Delivery>);

impl<S: Sink> DeliveryTask<S> {
    pub async fn consume(&self, consumer: Consumer, listed: Consuming, credit: usize) -> Result<()> {
        // The credit bounds it.
        let (unwritten, awaited) = mpsc::unbounded_channel();
        tokio::try_join!(self.deliver(consumer, listed, credit, unwritten), self.acknowledge(awaited)).map(drop)
    }

    async fn deliver(
        &self,
        consumer: Consumer,
        listed: Consuming,
        credit: usize,
        unwritten: mpsc::UnboundedSender<Unwritten>,
    ) -> Result<()> {
        let mut consumer = consumer.reading_ahead();
        let mut unsent = self.write_all(&mut consumer, listed, credit, unwritten).await?;
        unsent.extend(consumer.withdraw().await);
        self.give_back(unsent).await
    }

    /// Until the subscription ends. Gives what it has received by then and not written.
    async fn write_all(
        &self,
        consumer: &mut Consumer,
        listed: Consuming,
        credit: usize,
        unwritten: mpsc::UnboundedSender<Unwritten>,
    ) -> Result<VecDeque<Received>> {
        let (credit, is_auto) = (Arc::new(Semaphore::new(credit)), self.mode == AckMode::Auto);
        let mut tag = Tag { subscription: self.subscription, number: 0 };
        while let Some(mut batch) = self.next_batch(consumer, &credit).await? {
            while !batch.is_empty() {
                if self.flow.now().left() == 0 {
                    batch.extend(consumer.withdraw().await);
                    self.give_back(batch).await?;
                    break;
                }
                let Some(Some(room)) = self.unless_stopped(self.sink.room()).await else { return Ok(batch) };
                let Some(read) = self.unless_stopped(consumer.read_next_bodies(&mut batch)).await else {
                    return Ok(batch);
                };
                let _share = read?;
                let ((written, when_written), mut automatic) = (is_auto.then(oneshot::channel).unzip(), Vec::new());
                let (before, mut is_taken) = (batch.len(), true);
                let mut messages = std::iter::from_fn(|| {
                    is_taken = self.sink.takes(&batch.front().filter(|next| next.unread == 0)?.envelope);
                    (is_taken && self.flow.take()).then_some(())?;
                    let Received { envelope, receipt, .. } = batch.pop_front()?;
                    tag.number += 1;
                    let (message, queue, credit) =
                        (envelope.message.id, self.queue.clone(), credit.clone().try_acquire_owned().ok());
                    let cumulative = self.mode == AckMode::Cumulative;
                    let delivery = Delivery { tag, message, queue, receipt, cumulative, credit };
                    if is_auto {
                        automatic.push(delivery)
                    } else {
                        self.unsettled.add(delivery)
                    }
                    Some((envelope, tag))
                });
                self.sink.write(room, &mut messages, written);
                listed.delivered(before - batch.len());
                if let Some(when_written) = when_written {
                    unwritten.send((when_written, automatic)).ok();
                }
                if !is_taken {
                    self.stop_at_message().await;
                    return Ok(batch);
                }
            }
        }
        Ok(VecDeque::new())
    }

    /// As many messages as there is credit for, or none if it is worth asking again. `None` when the subscription ends.
    async fn next_batch(&self, consumer: &mut Consumer, credit: &Semaphore) -> Result<Option<VecDeque<Received>>> {
        let allowance = self.flow.now();
        let max = allowance.left().min(credit.available_permits()).min(LARGEST_BATCH);
        let interruption = async {
            self.unless_stopped(self.flow.until_narrowed(allowance)).await;
        };
        let batch = match max {
            _ if self.stop.is_cancelled() => return Ok(None),
            0 if allowance.left() == 0 || allowance.drains => {
                // The client may have taken back an allowance for which messages have been leased.
                self.give_back(consumer.withdraw().await.into()).await?;
                Vec::new()
            }
            0 => {
                tokio::select! {
                    _ = credit.acquire() => {}
                    () = interruption => {}
                }
                return Ok(Some(VecDeque::new()));
            }
            _ if allowance.drains => consumer.receive_now(max, interruption).await?,
            _ => consumer.receive(max, interruption).await?,
        };
        if batch.is_empty() && self.rest(allowance).await.is_none() {
            return Ok(None);
        }
        Ok(Some(batch.into()))
    }

    /// For when nothing can be written under the allowance `seen`. Answers its drain, and waits until the client wants
    /// more. `None` when the subscription ends.
    pub(super) async fn rest(&self, seen: Allowance) -> Option<()> {
        if seen.drains {
            let room = self.unless_stopped(self.sink.room()).await??;
            if let Some(total) = self.flow.end_drain(seen) {
                self.sink.drained(room, total);
            }
        }
        self.unless_stopped(self.flow.until(|now| now.left() > 0 || now.drains)).await
    }

    /// For when the sink does not take the next message.
    pub(super) async fn stop_at_message(&self) {
        if let Some(Some(room)) = self.unless_stopped(self.sink.room()).await {
            self.sink.stopped(room);
        }
    }

    async fn give_back(&self, batch: VecDeque<Received>) -> Result<()> {
        let unsent = |one: Received| Settlement {
            queue: self.queue.clone(),
            receipt: one.receipt,
            verdict: Verdict::Undelivered,
            cause: None,
        };
        settle(&self.runtime, &Vec::from_iter(batch.into_iter().map(unsent))).await
    }

    async fn acknowledge(&self, mut awaited: mpsc::UnboundedReceiver<Unwritten>) -> Result<()> {
        let mut writes = Vec::new();
        while awaited.recv_many(&mut writes, LARGEST_BATCH).await > 0 {
            let mut settlements = Vec::new();
            for (written, deliveries) in &mut writes {
                let verdict = if written.await.is_ok() { Verdict::Ack } else { Verdict::Release };
                settlements.extend(deliveries.iter().map(|delivery| delivery.settlement(verdict)));
            }
            settle(&self.runtime, &settlements).await?;
            writes.clear();
        }
        Ok(())
    }

    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => None,
            outcome = work => Some(outcome),
        }
    }
}
