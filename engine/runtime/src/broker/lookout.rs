//! Looks on behalf of all of a node's waiting consumers, in case a wake-up was lost. However many are idle, that takes
//! a statement or two.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use baton_core::{QueueName, Result, Signal};
use baton_store as store;
use tokio::time::sleep;
use uuid::Uuid;

use crate::{node::Database, queues::ended_elsewhere};

const PERIOD: Duration = Duration::from_secs(2);
/// A queue whose ready messages stay is mostly one whose consumers cannot take them. About so many of those consumers
/// look again in each round.
const REPEATS_AT_ONCE: usize = 64;

pub(super) async fn keep_looking(database: &Database, node: Uuid) {
    let mut had_ready = HashSet::new();
    for round in 0.. {
        sleep(PERIOD).await;
        let watched = database.wakeups.watched_queues();
        let ready = look(database, node, &watched).await;
        // If it has failed, they are to find that out for themselves.
        let ready = ready.unwrap_or_else(|_| watched.keys().cloned().collect());
        let repeats: usize = ready.intersection(&had_ready).map(|queue| watched[queue]).sum();
        let (rounds, mut in_order) = (repeats.div_ceil(REPEATS_AT_ONCE).max(1), Vec::from_iter(&ready));
        in_order.sort_unstable();
        for (index, queue) in in_order.into_iter().enumerate() {
            if !had_ready.contains(queue) || (round + index) % rounds == 0 {
                database.wakeups.wake(&Signal::Queue(queue.clone()));
            }
        }
        had_ready = ready;
    }
}

/// Gives those of the queues that have a ready message, and ends the consumers whose session another node has ended.
async fn look(database: &Database, node: Uuid, watched: &HashMap<QueueName, usize>) -> Result<HashSet<QueueName>> {
    if watched.is_empty() {
        return Ok(HashSet::new());
    }
    // Before the read, or a session that is opened meanwhile would seem to have ended.
    let lines = Vec::from_iter(database.wakeups.lines.all().into_iter().map(|line| (line.sessions(), line)));
    let mut db = database.background_connection().await?;
    if !lines.is_empty() {
        let open: HashSet<Uuid> = store::nodes::sessions(&mut db, node).await?.into_iter().collect();
        for (mut sessions, line) in lines {
            sessions.retain(|session| !open.contains(session));
            if !sessions.is_empty() {
                line.fail(Some(&sessions.into_iter().collect()), &ended_elsewhere());
            }
        }
    }
    let names = Vec::from_iter(watched.keys().map(QueueName::as_str));
    let ready = store::deliveries::with_ready(&mut db, &names).await?;
    Ok(ready.iter().map(|name| QueueName::from_stored(name)).filter(|queue| watched.contains_key(queue)).collect())
}
