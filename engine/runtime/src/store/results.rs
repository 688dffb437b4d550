//! What callers may come back for: the results of requests with an idempotency key, and replies.

use baton_model::{InstanceId, MessageId, Response, Timestamp};
use uuid::Uuid;

use super::{Connection, codec, column, time};
use crate::{Result, key::KeyId, turn::Answer};

/// Needs the keys' locks.
pub async fn earlier(db: &mut Connection, keys: &[KeyId], now: Timestamp) -> Result<Vec<(KeyId, Answer)>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // The expiry is compared outside the `where`, lest a plan use its index.
    let query = sqlx::query_as("select key, result, expires_at > $2 from idempotency where key = any($1)");
    let rows: Vec<(Uuid, Vec<u8>, bool)> = query.bind(column(keys, |key| key.0)).bind(time(now)).fetch_all(db).await?;
    let current = rows.into_iter().filter(|(_, _, current)| *current);
    current.map(|(key, result, _)| Ok((KeyId(key), codec::decode("result", &result)?))).collect()
}

pub async fn remember(db: &mut Connection, results: &[(KeyId, Answer)], until: Timestamp) -> Result<()> {
    if !results.is_empty() {
        let query = sqlx::query(
            "insert into idempotency (expires_at, key, result) select $1, * from unnest($2::uuid[], $3::bytea[])
             on conflict (key) do update set expires_at = excluded.expires_at, result = excluded.result",
        );
        let query = query.bind(time(until)).bind(column(results, |(key, _)| key.0));
        query.bind(column(results, |(_, answer)| codec::encode(answer))).execute(db).await?;
    }
    Ok(())
}

/// Where a request stands.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Absent while the request is held.
    pub instance: Option<InstanceId>,
    /// Absent until the process replies.
    pub response: Option<Response>,
    /// The name of the token that sent the request. It is saved with the row, and never changes.
    pub sender: Option<String>,
}

/// No message may occur twice.
pub async fn save_replies(db: &mut Connection, replies: &[(&MessageId, &Reply)], until: Timestamp) -> Result<()> {
    if !replies.is_empty() {
        let query = sqlx::query(
            "insert into replies (message, instance, response, sender, expires_at)
             select *, case when response is not null then $5::timestamptz end
             from unnest($1::uuid[], $2::uuid[], $3::bytea[], $4::text[]) reply (message, instance, response, sender)
             on conflict (message) do update
             set instance = excluded.instance, response = excluded.response, expires_at = excluded.expires_at",
        );
        let query = query
            .bind(column(replies, |(message, _)| message.0))
            .bind(column(replies, |(_, reply)| reply.instance.map(|id| id.0)))
            .bind(column(replies, |(_, reply)| reply.response.as_ref().map(codec::encode)))
            .bind(column(replies, |(_, reply)| reply.sender.as_deref()));
        query.bind(time(until)).execute(db).await?;
    }
    Ok(())
}

pub async fn reply(db: &mut Connection, message: MessageId) -> Result<Option<Reply>> {
    let query = sqlx::query_as("select instance, response, sender from replies where message = $1");
    let row: Option<(Option<Uuid>, Option<Vec<u8>>, _)> = query.bind(message.0).fetch_optional(db).await?;
    let Some((instance, response, sender)) = row else { return Ok(None) };
    let response = response.map(|blob| codec::decode("reply", &blob)).transpose()?;
    Ok(Some(Reply { instance: instance.map(InstanceId), response, sender }))
}

/// Deletes a batch of each kind that has expired, and says whether there may be more.
pub async fn forget_expired(db: &mut Connection) -> Result<bool> {
    let query = sqlx::query_scalar(
        "with results as (
             delete from idempotency where key = any(array(
                 select key from idempotency where expires_at < now()
                 order by expires_at limit 1000 for update skip locked))
             returning 1
         ), answered as (
             delete from replies where message = any(array(
                 select message from replies where expires_at < now()
                 order by expires_at limit 1000 for update skip locked))
             returning 1
         ), asked as (
             delete from requests where key = any(array(
                 select key from requests where expires_at < now()
                 order by expires_at limit 1000 for update skip locked))
             returning 1
         )
         select 1000 in ((select count(*) from results), (select count(*) from answered), (select count(*) from asked))",
    );
    Ok(query.fetch_one(db).await?)
}
