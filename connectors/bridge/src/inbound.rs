//! From the peer to us. Whatever has arrived is stored in one transaction, and acknowledged only after the commit.

use std::time::Duration;

use baton_connector::Committed;
use baton_core::RouteState;
use tokio::time::timeout;

use crate::{
    arrival,
    config::Inbound,
    connection::{BYTES_IN_FLIGHT, Connection},
    error::Result,
    lease::RouteLease,
    protocol::{Delivery, Event},
    worker::{Attempts, POLL, Worker},
};

const WAIT_FOR_ROOM: Duration = Duration::from_millis(100);
/// A node has been silent for at least this long by the time that its routes are free.
const SILENT_ALREADY: Duration = Duration::from_secs(5);

/// `Ok` means that the node is stopping.
pub async fn run(worker: &Worker, config: &Inbound, lease: &mut RouteLease, attempts: &mut Attempts) -> Result<()> {
    let peer = &worker.route.peer;
    // Until the peer gives up on a frozen node's connection, it keeps the oldest messages for that.
    let stale_for = peer.heart_beat.saturating_mul(3).saturating_sub(SILENT_ALREADY);
    if lease.was_abandoned() && !worker.context.pause(stale_for).await {
        return Ok(());
    }
    // With a part of the site's id, so that installations with one configuration do not take each other's messages.
    let (name, site) = (&worker.route.name, worker.context.environment.site.as_fields().0);
    let fresh = format!("baton.{}.{}.{site:08x}", name.bridge, name.route);
    let subscription =
        config.is_durable.then(|| lease.name_subscription(config.subscription.as_deref(), fresh)).transpose()?;
    let opening = worker.connect(subscription.as_deref());
    let Some(mut connection) = worker.context.unless_stopping(opening).await.transpose()? else { return Ok(()) };
    let outcome = receive(worker, config, subscription.as_deref(), lease, &mut connection, attempts).await;
    connection.close().await;
    outcome
}

async fn receive(
    worker: &Worker,
    config: &Inbound,
    subscription: Option<&str>,
    lease: &mut RouteLease,
    connection: &mut Connection,
    attempts: &mut Attempts,
) -> Result<()> {
    lease.connected(&connection.address, connection.server.as_deref()).await?;
    let request = connection.session.subscribe(&worker.route, config, subscription)?;
    connection.ask(request);
    let mut subscribed = false;
    while let Some(waited) = worker.context.unless_stopping(timeout(POLL, connection.next())).await {
        let Ok(first) = waited else {
            // This fails if the route has gone to another.
            lease.held.commit(&[], None).await?;
            if subscribed {
                worker.succeeded(attempts);
            }
            continue;
        };
        let (mut messages, mut bytes, mut next) = (Vec::new(), 0, Some(first));
        while let Some(event) = next.transpose()? {
            if let Event::Message(delivery) = event {
                bytes += delivery.size();
                messages.push(delivery);
            }
            next = (messages.len() < worker.route.peer.window && bytes < BYTES_IN_FLIGHT)
                .then(|| connection.ready())
                .flatten();
        }
        subscribed = true;
        lease.set_state(RouteState::Running, None).await?;
        if !messages.is_empty() {
            store(worker, config, lease, connection, messages).await?;
            worker.succeeded(attempts);
        }
    }
    Ok(())
}

/// While there is no room it acknowledges nothing more, so the peer stops at the window.
async fn store(
    worker: &Worker,
    config: &Inbound,
    lease: &mut RouteLease,
    connection: &Connection,
    messages: Vec<Box<dyn Delivery>>,
) -> Result<()> {
    let translate = |delivery| arrival::record(worker, config, delivery);
    let (mut arrivals, acknowledgements): (Vec<_>, Vec<_>) =
        tokio::task::block_in_place(|| messages.into_iter().map(translate).unzip());
    let mut acknowledgements = acknowledgements.into_iter();
    loop {
        let Committed { taken, full } = lease.held.commit(&arrivals, None).await?;
        acknowledgements.by_ref().take(taken).for_each(|bytes| connection.write(bytes));
        arrivals.drain(..taken);
        let Some(full) = full else { return Ok(lease.set_state(RouteState::Running, None).await?) };
        lease.set_state(RouteState::Blocked, Some(&full)).await?;
        if !worker.context.pause(WAIT_FOR_ROOM).await {
            return Ok(());
        }
    }
}
