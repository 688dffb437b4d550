//! HTTP calls between the turn that decided on them and the turn that takes their result.

use baton_model::{CallId, HttpRequest, InstanceId, MessageId, Span};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Connection, codec, column};
use crate::Result;

#[derive(Serialize, Deserialize)]
pub struct PendingCall {
    pub instance: InstanceId,
    pub id: CallId,
    pub idempotency_key: MessageId,
    pub request: HttpRequest,
    pub timeout: Span,
}

impl PendingCall {
    /// Host and port, which is what calls are rationed by. Empty if the URL is broken.
    pub fn host(&self) -> String {
        host_of(&self.request.url).unwrap_or_default()
    }
}

pub fn host_of(url: &str) -> Option<String> {
    let url = reqwest::Url::parse(url).ok()?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

pub async fn add(db: &mut Connection, calls: &[PendingCall]) -> Result<()> {
    if !calls.is_empty() {
        let query = sqlx::query(
            "insert into calls (instance, serial, attempt, host, request)
             select * from unnest($1::uuid[], $2::bigint[], $3::integer[], $4::text[], $5::bytea[])",
        );
        let query = query
            .bind(column(calls, |call| call.instance.0))
            .bind(column(calls, |call| call.id.serial as i64))
            .bind(column(calls, |call| call.id.attempt as i32))
            .bind(column(calls, PendingCall::host))
            .bind(column(calls, codec::encode));
        query.execute(db).await?;
    }
    Ok(())
}

/// Needs the instances' locks.
pub async fn remove(db: &mut Connection, calls: &[(InstanceId, CallId)]) -> Result<()> {
    if !calls.is_empty() {
        let query = sqlx::query(
            "delete from calls
             where instance = any($1) and serial = any($2)
               and (instance, serial, attempt) in (select * from unnest($1::uuid[], $2::bigint[], $3::integer[]))",
        );
        let query = query
            .bind(column(calls, |(instance, _)| instance.0))
            .bind(column(calls, |(_, call)| call.serial as i64))
            .bind(column(calls, |(_, call)| call.attempt as i32));
        query.execute(db).await?;
    }
    Ok(())
}

/// Gives `node` the oldest calls that nobody is making, except those to the `busy` hosts.
pub async fn claim(db: &mut Connection, node: Uuid, busy: &[&str], limit: usize) -> Result<Vec<(i64, PendingCall)>> {
    let query = sqlx::query_as(
        "with claimed as (
             update calls set node = $1
             where node is null and seq = any(array(
                 select seq from calls where node is null and host <> all($2)
                 order by seq limit $3 for update skip locked))
             returning seq, request
         )
         select * from claimed order by seq",
    );
    let rows: Vec<(i64, Vec<u8>)> = query.bind(node).bind(busy).bind(limit as i64).fetch_all(db).await?;
    rows.into_iter().map(|(seq, request)| Ok((seq, codec::decode("call", &request)?))).collect()
}

/// Offers the node's calls to all nodes again, except those that it is still making.
pub async fn release(db: &mut Connection, node: Uuid, in_flight: &[i64]) -> Result<()> {
    let query = sqlx::query("update calls set node = null where node = $1 and seq <> all($2)");
    query.bind(node).bind(in_flight).execute(db).await?;
    Ok(())
}
