//! Passes wake-ups between nodes by `NOTIFY`. They are gathered, and sent after the commit.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use baton_core::{ChangeSet, Signal, locked};
use baton_store::{self as store, listener::Listener, server::Server};
use tokio::time::sleep;
use uuid::Uuid;

use super::database::Database;

/// The least time between two `NOTIFY`s from one node.
const COALESCE: Duration = Duration::from_millis(5);

const AFTER_FAILURE: Duration = Duration::from_millis(500);

pub async fn tell_others(database: Arc<Database>, node: Uuid) {
    let health = database.telemetry.health("notifying", "");
    database.wakeups.pass_on(Signal::Changed);
    loop {
        database.wakeups.has_outgoing.notified().await;
        let signals = std::mem::take(&mut *locked(&database.wakeups.outgoing));
        let texts = signals.iter().filter_map(Signal::to_text);
        let payloads: Vec<String> = texts.map(|text| format!("{node} {text}")).collect();
        if !payloads.is_empty() {
            let sent = async { store::nodes::notify(&mut *database.background_connection().await?, &payloads).await };
            let sent = sent.await;
            let pause = if sent.is_ok() { COALESCE } else { AFTER_FAILURE };
            if health.note(sent).is_none() {
                // So that this task tries again, and the others then look for what they have missed.
                database.wakeups.send(Signal::Changed);
            }
            sleep(pause).await;
        }
    }
}

pub async fn hear_others(database: Arc<Database>, node: Uuid, server: Arc<Server>) {
    let (health, own) = (database.telemetry.health("listening", ""), node.to_string());
    for attempt in 0_u64.. {
        if let Some(mut listener) = health.note(Listener::open(&server).await) {
            if attempt > 0 {
                // Notifications may have been lost meanwhile.
                database.wakeups.poll_now.notify_one();
                database.wakeups.react(&Signal::Changes(ChangeSet::ALL));
            }
            while let Some(payload) = health.note(listener.next().await) {
                if let Some((_, text)) = payload.split_once(' ').filter(|(sender, _)| *sender != own) {
                    database.wakeups.has_peers.store(true, Ordering::Relaxed);
                    Signal::from_text(text).inspect(|signal| database.wakeups.react(signal));
                }
            }
        }
        sleep(AFTER_FAILURE).await;
    }
}
