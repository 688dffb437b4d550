//! Input that turns leave for each other. One turn at a time claims a partition of it, so each is handled in order.

use baton_core::{Address, InternalMessage, Result};
use baton_model::Timestamp;

use crate::{
    Connection, Time,
    batch::within_batch,
    claims::{Partitions, partition},
    codec, column, damage, portions, time,
};

/// The address of a damaged message is lost with the rest. It goes to the dead letters of this queue.
const UNADDRESSED: &str = "baton.mail";

pub async fn add(db: &mut Connection, internal: &[(InternalMessage, Option<Timestamp>)], now: Timestamp) -> Result<()> {
    for internal in portions(internal, |(internal, _)| internal.size()) {
        let query = sqlx::query(
            "insert into mail (due_at, call, recipient, content, partition, arrived_at)
             select *, coalesce(due_at, $6)
             from unnest($1::timestamptz[], $2::uuid[], $3::uuid[], $4::bytea[], $5::uuid[]) sent (due_at)",
        );
        let query = query
            .bind(column(internal, |(_, due)| due.map(time)))
            .bind(column(internal, |(internal, _)| internal.call_key().map(|key| key.0)))
            .bind(column(internal, |(internal, _)| internal.backlog().map(|backlog| backlog.recipient())))
            .bind(column(internal, |(internal, _)| codec::encode(internal)))
            .bind(column(internal, |(internal, _)| internal.partition()));
        query.bind(time(now)).execute(&mut *db).await?;
    }
    Ok(())
}

/// Returns those that were taken to their places. Each is given with its number, its arrival, and any process whose release
/// it must wait for.
pub async fn put_back(
    db: &mut Connection,
    internal: &[(i64, Timestamp, &InternalMessage, Option<&str>)],
) -> Result<()> {
    if internal.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into mail (due_at, seq, arrived_at, waits_for, call, recipient, content, partition) overriding system value
         select * from unnest($1::timestamptz[], $2::bigint[], $3::timestamptz[], $4::text[], $5::uuid[], $6::uuid[],
                              $7::bytea[], $8::uuid[])",
    );
    let query = query
        .bind(column(internal, |one| one.3.map(|_| time(Timestamp::MAX))))
        .bind(column(internal, |one| one.0))
        .bind(column(internal, |one| time(one.1)))
        .bind(column(internal, |one| one.3))
        .bind(column(internal, |one| one.2.call_key().map(|key| key.0)))
        .bind(column(internal, |one| one.2.backlog().map(|backlog| backlog.recipient())))
        .bind(column(internal, |one| codec::encode(one.2)))
        .bind(column(internal, |one| one.2.partition()));
    query.execute(db).await?;
    Ok(())
}

/// Removes the partitions' oldest that are due, and gives each with its number and the time of its arrival.
pub async fn take(
    db: &mut Connection,
    from: &Partitions,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<(i64, Timestamp, InternalMessage)>> {
    if from.ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(concat!(
        "with taken as (delete from mail where seq = any(array(select seq from (",
        within_batch!(
            "size",
            "seq",
            concat!(
                "(select seq, octet_length(content) as size from mail where due_at is null and seq <= $4 and ",
                partition!(),
                " = any($3) order by seq limit $2)
                 union all
                 (select seq, octet_length(content) from mail where due_at <= $1 and ",
                partition!(),
                " = any($3) order by due_at, seq limit $2)
                 order by seq limit $2"
            )
        ),
        ") due)) returning seq, arrived_at, content) select * from taken order by seq"
    ));
    let query = query.bind(time(now)).bind(limit as i64).bind(&from.ids).bind(from.through);
    let rows: Vec<(i64, Time, Vec<u8>)> = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, at, content)| (seq, at.into(), decode(seq, content))).collect())
}

fn decode(seq: i64, content: Vec<u8>) -> InternalMessage {
    codec::decode("message", &content).unwrap_or_else(|cause| InternalMessage::Message {
        address: Address::Queue(UNADDRESSED.into()),
        envelope: Box::new(damage::salvage(seq, &[], content.into(), &cause)),
    })
}
