//! Requests with an idempotency key, other than those that send messages. A row changes only under its key's lock.

use baton_core::{KeyId, Result};
use baton_model::Timestamp;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Connection, codec, time};

pub struct RequestRow {
    pub fingerprint: Uuid,
    pub attempt: Uuid,
    pub node: Uuid,
    pub progress: Option<Progress>,
    pub result: Option<Kept>,
}

/// Of work on the messages that are numbered up to `last`: it has passed `after`, and acted on `count`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Progress {
    pub last: i64,
    pub after: i64,
    pub count: u64,
}

/// What there is of an answer.
#[derive(Clone, Serialize, Deserialize)]
pub enum Kept {
    Plain(Bytes),
    Encrypted { nonce: [u8; 12], answer: Bytes },
    Nothing,
}

/// One that has expired is not found.
pub async fn read(db: &mut Connection, key: KeyId) -> Result<Option<RequestRow>> {
    // The expiry is compared outside the `where`, lest a plan use its index.
    let query = sqlx::query_as(
        "select fingerprint, attempt, node, progress, result, expires_at > now() from requests where key = $1",
    );
    type Found = (Uuid, Uuid, Uuid, Option<Vec<u8>>, Option<Vec<u8>>, bool);
    let found: Option<Found> = query.bind(key.0).fetch_optional(db).await?;
    let Some((fingerprint, attempt, node, progress, result, true)) = found else { return Ok(None) };
    let progress = progress.map(|blob| codec::decode("request", &blob)).transpose()?;
    let result = result.map(|blob| codec::decode("result", &blob)).transpose()?;
    Ok(Some(RequestRow { fingerprint, attempt, node, progress, result }))
}

/// Whether it has no result, and its node has gone.
pub async fn is_orphaned(db: &mut Connection, key: KeyId) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select result is null and not exists (select from nodes where id = requests.node) from requests where key = $1",
    );
    Ok(query.bind(key.0).fetch_optional(db).await?.unwrap_or(false))
}

pub async fn save(db: &mut Connection, key: KeyId, row: &RequestRow, until: Timestamp) -> Result<()> {
    let query = sqlx::query(
        "insert into requests (key, fingerprint, attempt, node, expires_at, progress, result)
         values ($1, $2, $3, $4, $5, $6, $7)
         on conflict (key) do update
         set fingerprint = $2, attempt = $3, node = $4, expires_at = $5, progress = $6, result = $7",
    );
    let query = query.bind(key.0).bind(row.fingerprint).bind(row.attempt).bind(row.node).bind(time(until));
    query
        .bind(row.progress.as_ref().map(codec::encode))
        .bind(row.result.as_ref().map(codec::encode))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, key: KeyId) -> Result<()> {
    sqlx::query("delete from requests where key = $1").bind(key.0).execute(db).await?;
    Ok(())
}
