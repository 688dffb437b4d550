//! From us to the peer. A window of messages is in flight, and each stays leased until the peer's receipt for it.

use std::{collections::HashMap, pin::pin, time::Duration};

use baton_connector::{Consumer, Departure};
use baton_core::{Disposition, Received, RouteState};
use baton_model::Destination;
use tokio::time::{Instant, timeout};

use crate::{
    config::Outbound,
    connection::{BYTES_IN_FLIGHT, Connection},
    error::{Result, RouteError},
    lease::RouteLease,
    leaving::Leaving,
    protocol::Event,
    rabbitmq::QueueCheck,
    worker::{Attempts, POLL, Suspicion, Worker},
};

/// A peer that lives and confirms nothing for this long is holding its producers back.
const BLOCKED_AFTER: Duration = Duration::from_secs(3);

/// The connection ended in `error` with these messages unconfirmed.
pub struct Refused {
    pub unconfirmed: Vec<Received>,
    pub error: String,
}

/// `Ok(None)` means that the node is stopping.
pub async fn run(
    worker: &Worker,
    config: &Outbound,
    lease: &mut RouteLease,
    attempts: &mut Attempts,
) -> Result<Option<Refused>> {
    let opening = worker.connect(None);
    let Some(mut connection) = worker.context.unless_stopping(opening).await.transpose()? else { return Ok(None) };
    lease.connected(&connection.address, connection.server.as_deref()).await?;
    let mut in_flight = InFlight::default();
    let outcome = deliver(worker, config, lease, &mut connection, &mut in_flight, attempts).await;
    connection.close().await.iter().for_each(|receipt| in_flight.confirm(receipt));
    lease.held.settle(&config.queue, in_flight.to_settle).await?;
    match outcome {
        Err(RouteError::Refused(error)) if !in_flight.unconfirmed.is_empty() => {
            Ok(Some(Refused { unconfirmed: in_flight.unconfirmed.into_values().collect(), error }))
        }
        other => other.map(|()| None),
    }
}

#[derive(Default)]
struct InFlight {
    /// By the receipts that they wait for.
    unconfirmed: HashMap<String, Received>,
    /// Yet to be settled.
    to_settle: Vec<Departure>,
}

impl InFlight {
    fn confirm(&mut self, receipt: &str) {
        let confirmed = self.unconfirmed.remove(receipt);
        self.to_settle.extend(confirmed.map(|message| Departure { message, disposition: Disposition::Forward }));
    }

    fn room(&self, window: usize) -> usize {
        let bytes: usize = self.unconfirmed.values().map(|one| one.envelope.message.body.stored().1.len()).sum();
        if bytes < BYTES_IN_FLIGHT { window.saturating_sub(self.unconfirmed.len()) } else { 0 }
    }
}

pub fn consumer(config: &Outbound, lease: &RouteLease) -> Box<dyn Consumer> {
    // A subscription has applied the selector already.
    lease.held.consume(&config.queue, config.selector.as_ref().filter(|_| matches!(config.from, Destination::Queue(_))))
}

/// Gives the receipt to expect, or else why the message is not to be sent.
pub fn send(
    worker: &Worker,
    config: &Outbound,
    connection: &mut Connection,
    message: &mut Received,
) -> std::result::Result<String, Disposition> {
    let leaving = Leaving::new(&worker.route, worker.context.environment.site, config, &mut message.envelope)?;
    let request = connection.session.send(&worker.route, message, leaving)?;
    Ok(connection.ask(request))
}

async fn deliver(
    worker: &Worker,
    config: &Outbound,
    lease: &mut RouteLease,
    connection: &mut Connection,
    in_flight: &mut InFlight,
    attempts: &mut Attempts,
) -> Result<()> {
    let mut consumer = consumer(config, lease);
    let (mut waiting_since, mut is_proven) = (Instant::now(), attempts.backoff.is_none());
    let mut queue_check = QueueCheck::default();
    queue_check.require(worker, config, connection.dialect).await?;
    loop {
        if in_flight.unconfirmed.is_empty() {
            waiting_since = Instant::now();
        }
        if waiting_since.elapsed() >= BLOCKED_AFTER {
            lease.set_state(RouteState::Blocked, Some("the peer is withholding its receipts")).await?;
        } else if is_proven {
            lease.set_state(RouteState::Running, None).await?;
        }
        let mut heard = None;
        let listen = async { heard = Some(worker.context.unless_stopping(timeout(POLL, connection.next())).await) };
        let room = in_flight.room(attempts.suspicion.window(worker.route.peer.window));
        let taken = if room > 0 {
            consumer.receive(room, pin!(listen)).await?
        } else {
            listen.await;
            Vec::new()
        };
        let mut next = match heard {
            Some(None) => return Ok(()),
            Some(Some(Ok(event))) => Some(Ok(event?)),
            Some(Some(Err(_))) if in_flight.unconfirmed.is_empty() && taken.is_empty() => {
                is_proven = true;
                attempts.suspicion = Suspicion::default();
                worker.succeeded(attempts);
                continue;
            }
            Some(Some(Err(_))) | None => None,
        };
        if !taken.is_empty() {
            queue_check.require(worker, config, connection.dialect).await?;
            tokio::task::block_in_place(|| {
                for mut message in taken {
                    match send(worker, config, connection, &mut message) {
                        Ok(receipt) => drop(in_flight.unconfirmed.insert(receipt, message)),
                        Err(disposition) => in_flight.to_settle.push(Departure { message, disposition }),
                    }
                }
            });
        }
        while let Some(event) = next.take().or_else(|| connection.ready()).transpose()? {
            if let Event::Receipt(receipt) = event {
                in_flight.confirm(&receipt);
                attempts.suspicion.ease();
                worker.succeeded(attempts);
                (waiting_since, is_proven) = (Instant::now(), true);
            }
        }
        lease.held.settle(&config.queue, std::mem::take(&mut in_flight.to_settle)).await?;
    }
}
