//! Queues' policies and topics' subscriptions. Every change starts a new generation.

use baton_core::{Policy, Result, SubscriptionRow, TopologyRows};
use baton_model::Timestamp;

use crate::{Connection, Time, codec};

pub async fn read(db: &mut Connection) -> Result<TopologyRows> {
    // The generation is read first, so a change between the reads only causes another reload.
    let generation = sqlx::query_scalar("select topology from generations").fetch_one(&mut *db).await?;
    let query = sqlx::query_as("select queue, policy from queue_policies");
    let policies: Vec<(String, Vec<u8>)> = query.fetch_all(&mut *db).await?;
    let policies = policies.into_iter().map(|(queue, policy)| Ok((queue, codec::decode("policy", &policy)?)));
    let policies = policies.collect::<Result<_>>()?;
    let query = sqlx::query_as("select queue, topic, selector from subscriptions order by queue");
    let rows: Vec<(String, String, Option<Vec<u8>>)> = query.fetch_all(db).await?;
    let rows = rows.into_iter();
    let rows =
        rows.map(|(queue, topic, selector)| SubscriptionRow { queue, topic, selector: selector.map(codec::text) });
    Ok(TopologyRows { generation, policies, subscriptions: rows.collect() })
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
    advance(db).await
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

pub async fn subscribe(db: &mut Connection, queue: &str, topic: &str, selector: Option<&str>) -> Result<()> {
    let query = sqlx::query(
        "insert into subscriptions (queue, topic, selector) values ($1, $2, $3)
         on conflict (queue) do update set topic = excluded.topic, selector = excluded.selector",
    );
    query.bind(queue).bind(topic).bind(selector.map(str::as_bytes)).execute(&mut *db).await?;
    advance(db).await
}

/// Whether any of the queues had a subscription.
pub async fn unsubscribe(db: &mut Connection, queues: &[&str]) -> Result<bool> {
    let query = sqlx::query("delete from subscriptions where queue = any($1)");
    let any = query.bind(queues).execute(&mut *db).await?.rows_affected() > 0;
    if any {
        advance(db).await?;
    }
    Ok(any)
}

async fn advance(db: &mut Connection) -> Result<()> {
    sqlx::query("update generations set topology = topology + 1").execute(db).await?;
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
