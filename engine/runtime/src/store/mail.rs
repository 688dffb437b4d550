//! Input that turns leave for each other. One node at a time reads it, so it is handled in order.

use baton_model::Timestamp;

use super::{BATCH_BYTES, Connection, Time, codec, column, damage, portions, time};
use crate::{Address, Result, envelope::Mail};

/// The address of damaged mail is lost with the rest. It goes to the dead letters of this queue.
const UNADDRESSED: &str = "baton.mail";

pub async fn add(db: &mut Connection, mail: &[(Mail, Option<Timestamp>)], now: Timestamp) -> Result<()> {
    for mail in portions(mail, |(mail, _)| mail.size()) {
        let query = sqlx::query(
            "insert into mail (due_at, call, recipient, content, arrived_at)
             select *, coalesce(due_at, $5)
             from unnest($1::timestamptz[], $2::uuid[], $3::uuid[], $4::bytea[]) sent (due_at, call, recipient, content)",
        );
        let query = query
            .bind(column(mail, |(_, due)| due.map(time)))
            .bind(column(mail, |(mail, _)| mail.call_key().map(|key| key.0)))
            .bind(column(mail, |(mail, _)| mail.backlog().map(|backlog| backlog.recipient())))
            .bind(column(mail, |(mail, _)| codec::encode(mail)));
        query.bind(time(now)).execute(&mut *db).await?;
    }
    Ok(())
}

/// Returns mail that was taken to its place. Each is given with its number, its arrival, and the process whose release
/// makes it due again.
pub async fn put_back(db: &mut Connection, mail: &[(i64, Timestamp, &Mail, &str)]) -> Result<()> {
    if mail.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "insert into mail (due_at, seq, arrived_at, waits_for, call, recipient, content) overriding system value
         select $1, * from unnest($2::bigint[], $3::timestamptz[], $4::text[], $5::uuid[], $6::uuid[], $7::bytea[])",
    );
    let query = query
        .bind(time(Timestamp::MAX))
        .bind(column(mail, |one| one.0))
        .bind(column(mail, |one| time(one.1)))
        .bind(column(mail, |one| one.3))
        .bind(column(mail, |one| one.2.call_key().map(|key| key.0)))
        .bind(column(mail, |one| one.2.backlog().map(|backlog| backlog.recipient())))
        .bind(column(mail, |one| codec::encode(one.2)));
    query.execute(db).await?;
    Ok(())
}

/// Removes the oldest that are due, and gives each with its number and the time of its arrival.
pub async fn take(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<(i64, Timestamp, Mail)>> {
    let query = sqlx::query_as(
        "with due as (
             select * from (
                 (select seq, octet_length(content) as size from mail where due_at is null order by seq limit $2)
                 union all
                 (select seq, octet_length(content) from mail where due_at <= $1 order by due_at, seq limit $2)
             ) both_kinds order by seq limit $2
         ), taken as (
             delete from mail
             where seq = any(array(
                 select seq from (select seq, sum(size) over (order by seq) - size as bytes_before from due) sized
                 where bytes_before < $3))
             returning seq, arrived_at, content
         )
         select * from taken order by seq",
    );
    let rows: Vec<(i64, Time, Vec<u8>)> =
        query.bind(time(now)).bind(limit as i64).bind(BATCH_BYTES).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, at, content)| (seq, at.into(), decode(seq, content))).collect())
}

fn decode(seq: i64, content: Vec<u8>) -> Mail {
    codec::decode("message", &content).unwrap_or_else(|cause| Mail::Message {
        address: Address::Queue(UNADDRESSED.into()),
        envelope: Box::new(damage::salvage(seq, &[], content.into(), &cause)),
    })
}
