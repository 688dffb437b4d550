//! Queues' policies and topics' subscriptions. Every change starts a new generation, and records its queues.

use std::collections::BTreeSet;

use baton_core::{Policy, Result, SubscriptionRow, Topology, TopologyRows};
use baton_model::Timestamp;
use uuid::Uuid;

use crate::{Connection, Time, codec, column};

/// A node that falls further behind than this many generations reads everything again.
const KEPT_CHANGES: i64 = 4096;

/// A queue with its policy, its topic and its selector.
type QueueRow = (String, Option<Vec<u8>>, Option<String>, Option<Vec<u8>>);

/// What has changed since `known`, or else everything.
///
/// The generation is read first, so a change between the reads is only read again next time.
pub async fn read(db: &mut Connection, known: &Topology) -> Result<TopologyRows> {
    let query = sqlx::query_as(
        "select generation, token, case when generation > $1 then queues else '{}' end
         from topology_changes where generation >= $1 order by generation",
    );
    let changes: Vec<(i64, Uuid, Vec<String>)> = query.bind(known.generation).fetch_all(&mut *db).await?;
    let (Some(&(generation, token, _)), true) = (changes.last(), changes.first().is_some_and(|it| it.1 == known.token))
    else {
        return read_all(db).await;
    };
    let queues = Vec::from_iter(BTreeSet::from_iter(changes.into_iter().flat_map(|(.., queues)| queues)));
    let query = sqlx::query_as(
        "select name, (select policy from queue_policies where queue = name), topic, selector
         from unnest($1::text[]) name
         left join lateral (select topic, selector from subscriptions where queue = name limit 1) found on true",
    );
    let found = if queues.is_empty() { Vec::new() } else { query.bind(&queues).fetch_all(db).await? };
    filled(TopologyRows { generation, token, only: Some(queues), ..TopologyRows::default() }, found)
}

async fn read_all(db: &mut Connection) -> Result<TopologyRows> {
    let query = sqlx::query_as(
        "select generation, (select token from topology_changes where generation = topology.generation) from topology",
    );
    let (generation, token): (i64, Option<Uuid>) = query.fetch_one(&mut *db).await?;
    let query = sqlx::query_as(
        "select queue, policy, null, null from queue_policies
         union all
         select queue, null, topic, selector from subscriptions",
    );
    let rows = TopologyRows { generation, token: token.unwrap_or_default(), ..TopologyRows::default() };
    filled(rows, query.fetch_all(db).await?)
}

fn filled(mut rows: TopologyRows, found: Vec<QueueRow>) -> Result<TopologyRows> {
    for (queue, policy, topic, selector) in found {
        if let Some(policy) = policy {
            rows.policies.push((queue.clone(), codec::decode("policy", &policy)?));
        }
        rows.subscriptions.extend(topic.map(|topic| SubscriptionRow {
            queue,
            topic,
            selector: selector.map(codec::text),
        }));
    }
    Ok(rows)
}

/// Locks the queue's policy, and gives it if one was set. If none was, the caller must set one or roll back.
pub async fn lock_policy(db: &mut Connection, queue: &str) -> Result<Option<Policy>> {
    let query = sqlx::query_scalar(
        "insert into queue_policies (queue, policy) values ($1, '')
         on conflict (queue) do update set policy = queue_policies.policy
         returning policy",
    );
    let stored: Vec<u8> = query.bind(queue).fetch_one(db).await?;
    (!stored.is_empty()).then(|| codec::decode("policy", &stored)).transpose()
}

pub async fn set_policy(db: &mut Connection, queue: &str, policy: &Policy) -> Result<()> {
    let query = sqlx::query(
        "insert into queue_policies (queue, policy) values ($1, $2)
         on conflict (queue) do update set policy = excluded.policy, next_at = null",
    );
    query.bind(queue).bind(codec::encode(policy)).execute(&mut *db).await?;
    advance(db, &[queue]).await
}

/// Locks the queue's subscription, and gives it if there is one. If not, the caller must subscribe or roll back.
pub async fn lock_subscription(db: &mut Connection, queue: &str) -> Result<Option<SubscriptionRow>> {
    let query = sqlx::query_as(
        "insert into subscriptions (queue, topic) values ($1, '')
         on conflict (queue) do update set topic = subscriptions.topic
         returning queue, topic, selector",
    );
    let (queue, topic, selector): (String, String, Option<Vec<u8>>) = query.bind(queue).fetch_one(db).await?;
    Ok((!topic.is_empty()).then(|| SubscriptionRow { queue, topic, selector: selector.map(codec::text) }))
}

pub async fn subscribe(db: &mut Connection, rows: &[&SubscriptionRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into subscriptions (queue, topic, selector) select * from unnest($1::text[], $2::text[], $3::bytea[])
         on conflict (queue) do update set topic = excluded.topic, selector = excluded.selector",
    );
    let queues = column(rows, |row| row.queue.as_str());
    let query = query.bind(&queues).bind(column(rows, |row| row.topic.as_str()));
    query.bind(column(rows, |row| row.selector.as_deref().map(str::as_bytes))).execute(&mut *db).await?;
    advance(db, &queues).await
}

/// Queues that have no subscription are passed over.
pub async fn unsubscribe(db: &mut Connection, queues: &[&str]) -> Result<()> {
    let query = sqlx::query_scalar("delete from subscriptions where queue = any($1) returning queue");
    let ended: Vec<String> = query.bind(queues).fetch_all(&mut *db).await?;
    if ended.is_empty() { Ok(()) } else { advance(db, &column(&ended, String::as_str)).await }
}

/// Every other change waits from here to the commit, so generations become visible in the order of their numbers.
async fn advance(db: &mut Connection, queues: &[&str]) -> Result<()> {
    let query = sqlx::query(
        "with next as (
             update topology set generation = generation + 1 returning generation
         ), forgotten as (
             delete from topology_changes where generation = (table next) - $2
         )
         insert into topology_changes (generation, queues) select generation, $1 from next",
    );
    query.bind(queues).bind(KEPT_CHANGES).execute(db).await?;
    Ok(())
}

/// In microseconds since 1970, as a fast rate leaves less than a millisecond between messages. Needs the queue's lock.
pub async fn next_delivery(db: &mut Connection, queue: &str) -> Result<i64> {
    let query = sqlx::query_scalar("select next_at from queue_policies where queue = $1");
    let at: Option<Option<Time>> = query.bind(queue).fetch_optional(db).await?;
    Ok(at.flatten().map_or(Timestamp::MIN.millis() * 1000, |at| at.timestamp_micros()))
}

pub async fn set_next_delivery(db: &mut Connection, queue: &str, micros: i64) -> Result<()> {
    let query = sqlx::query("update queue_policies set next_at = $2 where queue = $1");
    query.bind(queue).bind(Time::from_timestamp_micros(micros)).execute(db).await?;
    Ok(())
}
