//! Input that turns leave for each other. One node at a time reads it, so it is handled in order.

use baton_model::Timestamp;

use super::{BATCH_BYTES, Connection, codec, column, damage, portions, time};
use crate::{Address, Result, envelope::Mail};

/// The address of damaged mail is lost with the rest. It goes to the dead letters of this queue.
const UNADDRESSED: &str = "baton.mail";

pub async fn add(db: &mut Connection, mail: &[(Mail, Option<Timestamp>)]) -> Result<()> {
    for mail in portions(mail, |(mail, _)| mail.size()) {
        let query = sqlx::query(
            "insert into mail (due_at, call, content) select * from unnest($1::timestamptz[], $2::uuid[], $3::bytea[])",
        );
        let query = query.bind(column(mail, |(_, due)| due.map(time)));
        let query = query.bind(column(mail, |(mail, _)| mail.call_key().map(|key| key.0)));
        query.bind(column(mail, |(mail, _)| codec::encode(mail))).execute(&mut *db).await?;
    }
    Ok(())
}

/// Removes and gives the oldest that are due.
pub async fn take(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<(i64, Mail)>> {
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
             returning seq, content
         )
         select * from taken order by seq",
    );
    let rows: Vec<(i64, Vec<u8>)> = query.bind(time(now)).bind(limit as i64).bind(BATCH_BYTES).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, content)| (seq, decode(seq, content))).collect())
}

fn decode(seq: i64, content: Vec<u8>) -> Mail {
    codec::decode("message", &content).unwrap_or_else(|cause| Mail::Message {
        address: Address::Queue(UNADDRESSED.into()),
        envelope: Box::new(damage::salvage(seq, &[], content.into(), &cause)),
    })
}
