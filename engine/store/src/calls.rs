//! HTTP calls between the turn that decided on them and the turn that takes their result.

use baton_core::{
    Result,
    call::{PendingCall, endpoint_route},
};
use baton_model::{CallId, InstanceId};
use uuid::Uuid;

use crate::{Connection, codec, column, portions};

pub async fn add(db: &mut Connection, calls: &[PendingCall]) -> Result<()> {
    for calls in portions(calls, |call| call.request.body.as_ref().map_or(0, |body| body.stored().1.len())) {
        let query = sqlx::query(
            "insert into calls (instance, serial, attempt, host, route, request)
             select * from unnest($1::uuid[], $2::bigint[], $3::integer[], $4::text[], $5::text[], $6::bytea[])",
        );
        let query = query
            .bind(column(calls, |call| call.instance.0))
            .bind(column(calls, |call| call.id.serial as i64))
            .bind(column(calls, |call| call.id.attempt as i32))
            .bind(column(calls, PendingCall::host))
            .bind(column(calls, |call| endpoint_route(&call.request)))
            .bind(column(calls, codec::encode));
        query.execute(&mut *db).await?;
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

/// The calls that a node has room and means for.
pub struct Wanted<'a> {
    pub busy_hosts: Vec<&'a str>,
    /// Those of its endpoints.
    pub routes: Vec<&'a str>,
    /// Those of its endpoints that are at their limit.
    pub full_routes: Vec<&'a str>,
    pub limit: usize,
}

/// The oldest calls that nobody is making. One that only another node has the endpoint for is left to that node.
macro_rules! oldest_wanted {
    () => {
        "from calls
         where node is null and host <> all($1)
           and case when route is null then true
                    when route ^@ any($2) then not route ^@ any($3)
                    else not route ^@ any(array(select unnest(routes) from nodes)) end
         order by seq limit $4"
    };
}

/// Ends a statement that gives calls to the node `$node`, which must have a row for anyone to take them over.
macro_rules! returning_claimed {
    ($node:literal) => {
        concat!(
            " returning seq, instance, serial, attempt, claims > 1, request
             ), listed as (
                 insert into nodes (id, seen_at, watched, routes)
                 select ",
            $node,
            ", now(), false, '{}' where not exists (select from nodes where id = ",
            $node,
            ")
                 on conflict do nothing
             )
             select * from claimed order by seq"
        )
    };
}

pub struct Claimed {
    pub seq: i64,
    pub instance: InstanceId,
    pub id: CallId,
    /// A node has had it before, and may have made it.
    pub was_claimed: bool,
    /// An error if its row is damaged.
    pub call: Result<PendingCall>,
}

/// Gives `node` the oldest calls that it wants.
pub async fn claim(db: &mut Connection, node: Uuid, wanted: &Wanted<'_>) -> Result<Vec<Claimed>> {
    let query = sqlx::query_as(concat!(
        "with claimed as (
             update calls set node = $5, claims = claims + 1
             where node is null and seq = any(array(select seq ",
        oldest_wanted!(),
        " for update skip locked))",
        returning_claimed!("$5")
    ));
    let query = query.bind(&wanted.busy_hosts).bind(&wanted.routes).bind(&wanted.full_routes).bind(wanted.limit as i64);
    Ok(decode(query.bind(node).fetch_all(db).await?))
}

/// What [`claim`] would give, by number and route, for a node that has to choose among them.
pub async fn offered(db: &mut Connection, wanted: &Wanted<'_>) -> Result<Vec<(i64, Option<String>)>> {
    let query = sqlx::query_as(concat!("select seq, route ", oldest_wanted!()));
    let query = query.bind(&wanted.busy_hosts).bind(&wanted.routes).bind(&wanted.full_routes).bind(wanted.limit as i64);
    Ok(query.fetch_all(db).await?)
}

/// Gives `node` those of the calls that are still free.
pub async fn take(db: &mut Connection, node: Uuid, seqs: &[i64]) -> Result<Vec<Claimed>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(concat!(
        "with claimed as (
             update calls set node = $1, claims = claims + 1
             where node is null and seq = any(array(
                 select seq from calls where node is null and seq = any($2) for update skip locked))",
        returning_claimed!("$1")
    ));
    Ok(decode(query.bind(node).bind(seqs).fetch_all(db).await?))
}

fn decode(rows: Vec<(i64, Uuid, i64, i32, bool, Vec<u8>)>) -> Vec<Claimed> {
    let claimed = rows.into_iter().map(|(seq, instance, serial, attempt, was_claimed, request)| Claimed {
        seq,
        was_claimed,
        instance: InstanceId(instance),
        id: CallId { serial: serial as u64, attempt: attempt as u32 },
        call: codec::decode("call", &request),
    });
    claimed.collect()
}

/// Offers the node's calls to all nodes again, except those that it is still making.
pub async fn release(db: &mut Connection, node: Uuid, in_flight: &[i64]) -> Result<()> {
    let query = sqlx::query("update calls set node = null where node = $1 and seq <> all($2)");
    query.bind(node).bind(in_flight).execute(db).await?;
    Ok(())
}
