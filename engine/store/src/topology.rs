//! Queues' policies and exclusive consumers, and topics' subscriptions. Every change starts a new generation, and records its queues.

use baton_core::{Policy, Result, SubscriptionRow, Topology, TopologyRows};
use baton_model::Timestamp;
use uuid::Uuid;

use crate::{
    Connection, Time,
    changes::{self, Changes, Subject},
    codec, column,
};

/// A queue with its policy, its topic, its selector and its exclusive consumer.
type QueueRow = (String, Option<Vec<u8>>, Option<String>, Option<Vec<u8>>, Option<Uuid>);

/// What has changed since `known`, or else everything.
pub async fn read(db: &mut Connection, known: &Topology) -> Result<TopologyRows> {
    let Changes { generation, token, names } =
        changes::since(db, Subject::Topology, known.generation, known.token).await?;
    let query = match &names {
        Some(queues) => sqlx::query_as(
            "select name, (select policy from queue_policies where queue = name), topic, selector,
                    (select id from consumers where queue = name and exclusive order by number limit 1)
             from unnest($1::text[]) name
             left join lateral (select topic, selector from subscriptions where queue = name limit 1) found on true",
        )
        .bind(queues),
        None => sqlx::query_as(
            "select queue, policy, null::text, null::bytea, null::uuid from queue_policies
             union all
             select queue, null, topic, selector, null from subscriptions
             union all
             (select distinct on (queue) queue, null, null, null, id from consumers where exclusive
              order by queue, number)",
        ),
    };
    let found = query.fetch_all(db).await?;
    filled(TopologyRows { generation, token, only: names, ..TopologyRows::default() }, found)
}

fn filled(mut rows: TopologyRows, found: Vec<QueueRow>) -> Result<TopologyRows> {
    for (queue, policy, topic, selector, exclusive) in found {
        rows.exclusive.extend(exclusive.map(|consumer| (queue.clone(), consumer)));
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

/// Every other change waits from here to the commit.
pub(crate) async fn advance(db: &mut Connection, queues: &[&str]) -> Result<()> {
    sqlx::query("update topology set generation = generation + 1").execute(&mut *db).await?;
    changes::record(db, Subject::Topology, queues).await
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
