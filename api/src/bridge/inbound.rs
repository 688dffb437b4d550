//! From the peer to us. Whatever has arrived is stored in one transaction, and acknowledged only after the commit.

use std::time::Duration;

use baton_runtime::bridges::{Claim, RouteState};
use baton_stomp_codec::{Command, Frame};
use tokio::time::timeout;

use super::{
    Memory, POLL, Result, Worker,
    config::Inbound,
    link::{BYTES_IN_FLIGHT, Link},
    translate,
};

const WAIT_FOR_ROOM: Duration = Duration::from_millis(100);
/// A node has been silent for at least this long by the time that its routes are free.
const SILENT_ALREADY: Duration = Duration::from_secs(5);

/// `Ok` means that the node is stopping.
pub async fn run(worker: &Worker, way: &Inbound, claim: &mut Claim, memory: &mut Memory) -> Result<()> {
    let peer = &worker.route.peer;
    // Until the peer gives up on a frozen node's connection, it keeps the oldest messages for that.
    let stale_for = peer.heart_beat.saturating_mul(3).saturating_sub(SILENT_ALREADY);
    if claim.was_abandoned() && !worker.pause(stale_for).await {
        return Ok(());
    }
    let subscription = way.is_durable.then(|| claim.name_subscription(way.subscription.as_deref()));
    let opening = Link::open(peer, subscription.as_deref(), worker.max_body_bytes);
    let Some(mut link) = worker.unless_stopping(opening).await.transpose()? else { return Ok(()) };
    let outcome = receive(worker, way, subscription.as_deref(), claim, &mut link, memory).await;
    link.close().await;
    outcome
}

async fn receive(
    worker: &Worker,
    way: &Inbound,
    subscription: Option<&str>,
    claim: &mut Claim,
    link: &mut Link,
    memory: &mut Memory,
) -> Result<()> {
    claim.connected(&link.address, link.server.as_deref()).await?;
    link.send(link.dialect.subscribe(&worker.route, way, subscription)?, false);
    let mut subscribed = false;
    while let Some(waited) = worker.unless_stopping(timeout(POLL, link.next())).await {
        let Ok(first) = waited else {
            claim.check().await?;
            if subscribed {
                worker.succeeded(memory);
            }
            continue;
        };
        let (mut messages, mut bytes, mut next) = (Vec::new(), 0, Some(first));
        while let Some(frame) = next.transpose()? {
            bytes += frame.body.len();
            messages.extend(Some(frame).filter(|frame| frame.command == Command::Message));
            next =
                (messages.len() < worker.route.peer.window && bytes < BYTES_IN_FLIGHT).then(|| link.ready()).flatten();
        }
        subscribed = true;
        claim.set_state(RouteState::Running, None).await?;
        if !messages.is_empty() {
            store(worker, way, claim, link, messages).await?;
            worker.succeeded(memory);
        }
    }
    Ok(())
}

/// While there is no room it acknowledges nothing more, so the peer stops at the window.
async fn store(worker: &Worker, way: &Inbound, claim: &mut Claim, link: &Link, messages: Vec<Frame>) -> Result<()> {
    // ActiveMQ answers a NACK by moving the message, whole, to its own dead letters.
    let answer = |frame| if translate::may_hide_body(way, link.dialect, frame) { Command::Nack } else { Command::Ack };
    let acknowledgements = messages.iter().map(|frame| link.acknowledgement(answer(frame), frame));
    let mut acknowledgements = Vec::from_iter(acknowledgements).into_iter();
    let translate = |frame| translate::arrival(worker, way, link.dialect, frame);
    let mut arrivals: Vec<_> = tokio::task::block_in_place(|| messages.into_iter().map(translate).collect());
    loop {
        let (taken, full) = claim.accept(&arrivals, worker.route.peer.remember).await?;
        acknowledgements.by_ref().take(taken).for_each(|frame| link.send(frame, false));
        arrivals.drain(..taken);
        let Some(full) = full else { return Ok(claim.set_state(RouteState::Running, None).await?) };
        claim.set_state(RouteState::Blocked, Some(&full)).await?;
        if !worker.pause(WAIT_FOR_ROOM).await {
            return Ok(());
        }
    }
}
