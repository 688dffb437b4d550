//! One client's connection, from CONNECT to the last frame.
//!
//! Sends, acknowledgements and transactions become steps of the pipeline. Any other frame, and any refusal, waits
//! until the steps before it have taken effect. The last frame is written after the client's messages are released.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use baton_runtime::{
    Runtime,
    access::Right,
    broker::{Post, Verdict},
};
use baton_stomp_codec::{Command, Frame, Version};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, sleep},
};

use super::{
    Flag,
    addresses::Addresses,
    handshake::Terms,
    ledger::{Ledger, Reference},
    message,
    pipeline::{Pipeline, Progress, Step, receipt},
    pump::Shared,
    reader::{Arrival, Arrivals, Reader, weight},
    refusal::{Refusal, Result},
    subscribe::Subscriptions,
    transaction::Transactions,
    transport::Outbound,
    writer::{Chunk, Writer},
};
use crate::auth::Auth;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How long the sends of a producer that has gone still wait for room.
const ORPHANED: Duration = Duration::from_secs(60);

pub async fn serve(runtime: Runtime, auth: Auth, client: SocketAddr, mut reader: Reader, outbound: Outbound) {
    let ending = Flag::default();
    let addresses = Addresses::new(runtime.clone());
    let (terms, caller) = match Terms::agree(&mut reader, &auth, &addresses).await {
        Ok(agreed) => agreed,
        Err(error) => {
            ending.raise();
            Writer::spawn(outbound, Version::V1_0, None, ending).0.send([error]).await;
            return reader.discard_the_rest().await;
        }
    };
    let (writer, writing) = Writer::spawn(outbound, terms.version, terms.beat(), ending.clone());
    writer.send(terms.connected()).await;
    let arrivals = reader.spawn(terms.version, terms.max_silence(), ending.clone());
    let shared = Shared {
        runtime: runtime.clone(),
        client,
        caller: caller.clone(),
        addresses,
        ledger: Ledger::default(),
        writer,
        ending: ending.clone(),
    };
    let connection = Connection::new(Arc::new(shared), arrivals, terms.client_id);
    let (failed, connection) = (connection.failed.clone(), connection.run());
    tokio::pin!(connection);
    tokio::select! {
        () = &mut connection => {}
        // It may be waiting for a client that does not read.
        () = runtime.draining() => {
            ending.raise();
            connection.await;
        }
        cause = auth.revoked(&caller) => {
            failed.try_send(Refusal::new(format!("this connection may not go on: {cause}"))).ok();
            ending.raise();
            connection.await;
        }
    }
    writing.await.ok();
}

/// What must wait for the steps before it.
enum Barrier {
    Frame(Frame),
    Refused(Refusal),
    /// No more frames will come.
    Closed,
}

struct Connection {
    shared: Arc<Shared>,
    arrivals: Arrivals,
    /// Ends the connection from outside.
    failed: mpsc::Sender<Refusal>,
    failures: mpsc::Receiver<Refusal>,
    pipeline: Pipeline,
    barrier: Option<Barrier>,
    transactions: Transactions,
    subscriptions: Subscriptions,
}

impl Connection {
    fn new(shared: Arc<Shared>, arrivals: Arrivals, client_id: Option<String>) -> Self {
        let (failed, failures) = mpsc::channel(1);
        Self {
            arrivals,
            failed: failed.clone(),
            failures,
            pipeline: Pipeline::new(shared.runtime.clone(), shared.writer.clone()),
            barrier: None,
            transactions: Transactions::default(),
            subscriptions: Subscriptions::new(shared.clone(), client_id, failed),
            shared,
        }
    }

    async fn run(mut self) {
        let last = self.converse().await.unwrap_or_else(|refusal| Some(refusal.into_frame()));
        let Self { shared, arrivals, subscriptions, .. } = self;
        drop(arrivals);
        shared.ending.raise();
        subscriptions.close().await;
        if let Some(Shared { addresses, writer, .. }) = Arc::into_inner(shared) {
            addresses.close().await;
            writer.send(last).await;
        }
    }

    /// Gives the receipt for DISCONNECT.
    async fn converse(&mut self) -> Result<Option<Frame>> {
        loop {
            let arrival = tokio::select! {
                biased;
                () = self.shared.runtime.draining() => return Err(Refusal::stopping()),
                Some(refusal) = self.failures.recv() => return Err(refusal),
                arrival = self.arrivals.recv() => arrival,
            };
            self.admit(arrival).await;
            self.flush().await?;
            let frame = match self.barrier.take() {
                None => continue,
                Some(Barrier::Closed) => return Ok(None),
                Some(Barrier::Refused(refusal)) => return Err(refusal),
                Some(Barrier::Frame(frame)) => frame,
            };
            let outcome = match frame.command {
                Command::Disconnect => {
                    // What cannot be given back now is released with the session.
                    self.subscriptions.leave().await.ok();
                    return Ok(frame.header("receipt").map(receipt));
                }
                Command::Subscribe => self.subscriptions.subscribe(&frame).await,
                _ => self.unsubscribe(&frame).await,
            };
            outcome.map_err(|refusal| refusal.blaming(frame.header("receipt")))?;
        }
    }

    async fn admit(&mut self, arrival: Option<Result<Arrival>>) {
        self.barrier = match arrival {
            None => Some(Barrier::Closed),
            Some(Err(refusal)) => Some(Barrier::Refused(refusal)),
            Some(Ok(Arrival { frame, budget })) => match frame.command {
                Command::Subscribe | Command::Unsubscribe | Command::Disconnect => Some(Barrier::Frame(frame)),
                _ => match self.step(&frame, budget).await {
                    Ok(step) => return self.pipeline.push(step),
                    Err(refusal) => Some(Barrier::Refused(refusal.blaming(frame.header("receipt")))),
                },
            },
        };
    }

    /// Takes in what else has arrived, up to a barrier, and commits it all. A full queue makes this wait.
    async fn flush(&mut self) -> Result<()> {
        let (mut pause, mut present) = (SHORTEST_PAUSE, Instant::now());
        loop {
            while self.barrier.is_none()
                && let Ok(arrival) = self.arrivals.try_recv()
            {
                self.admit(Some(arrival)).await;
            }
            let before = self.pipeline.len();
            let Progress::Blocked(refusal) = self.pipeline.advance().await? else { return Ok(()) };
            let waiting = self.pipeline.len();
            pause = if waiting < before { SHORTEST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            let is_consumer = !self.subscriptions.is_empty();
            if !self.shared.ending.is_raised() {
                present = Instant::now();
            } else if is_consumer || present.elapsed() > ORPHANED {
                tracing::warn!("A STOMP connection has ended with {waiting} unconfirmed frames behind a full queue");
                return Err(refusal);
            }
            if is_consumer && pause == LONGEST_PAUSE {
                // The reader may have stopped too, and then only a write shows that the client has gone.
                self.shared.writer.chunks.try_send(Chunk::heart_beat()).ok();
            }
            tokio::select! {
                () = self.shared.runtime.draining() => return Err(Refusal::stopping()),
                Some(refusal) = self.failures.recv() => return Err(refusal),
                () = sleep(pause) => {}
            }
        }
    }

    async fn step(&mut self, frame: &Frame, budget: OwnedSemaphorePermit) -> Result<Step> {
        let receipt = frame.header("receipt").map(String::from);
        let mut step = Step { post: Post::default(), receipt, credit: Vec::new(), _budget: budget };
        match frame.command {
            Command::Send => {
                let Shared { runtime, caller, addresses, .. } = &*self.shared;
                caller.may(Right::Send)?;
                let mut sends = message::sends(frame, addresses).await?;
                sends
                    .iter_mut()
                    .try_for_each(|(to, message)| runtime.access.authorize_send(caller, Some(to), message))?;
                match frame.header("transaction") {
                    Some(name) => self.transactions.send(name, sends, weight(frame))?,
                    None => step.post.sends = sends,
                }
            }
            Command::Ack => self.settle(frame, Verdict::Ack, &mut step)?,
            Command::Nack if frame.boolean("requeue")? == Some(false) => {
                self.settle(frame, Verdict::Reject, &mut step)?
            }
            Command::Nack => self.settle(frame, Verdict::Nack, &mut step)?,
            Command::Begin => self.transactions.begin(frame.required("transaction")?)?,
            Command::Commit => step.post = self.transactions.commit(frame.required("transaction")?)?,
            Command::Abort => step.post = self.transactions.abort(frame.required("transaction")?)?,
            other => return Err(Refusal::expected("a frame that a connected client may send", other.as_str())),
        }
        Ok(step)
    }

    /// Outside a transaction, a delivery that has ended is no error: an ACK may cross its own UNSUBSCRIBE.
    fn settle(&mut self, frame: &Frame, verdict: Verdict, step: &mut Step) -> Result<()> {
        let (usual, other) = match self.shared.writer.version {
            Version::V1_2 => ("id", "message-id"),
            Version::V1_0 | Version::V1_1 => ("message-id", "id"),
        };
        let named = frame.required(usual).or_else(|missing| frame.header(other).ok_or(missing))?;
        let reference = Reference::parse(named)?;
        // No subscription has the serial 0.
        let subscription = frame.header("subscription").map(|id| self.subscriptions.serial(id).unwrap_or(0));
        let deliveries = self.shared.ledger.take(reference, subscription);
        if let Some(name) = frame.header("transaction") {
            return self.transactions.settle(name, reference, deliveries, verdict);
        }
        for delivery in deliveries {
            step.post.settlements.push(delivery.settlement(verdict));
            step.credit.extend(delivery.credit);
        }
        Ok(())
    }

    async fn unsubscribe(&mut self, frame: &Frame) -> Result<()> {
        for queue in self.subscriptions.unsubscribe(frame).await? {
            self.transactions.forget(&queue);
        }
        self.shared.writer.send(frame.header("receipt").map(receipt)).await;
        Ok(())
    }
}
