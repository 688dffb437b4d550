//! Copies of the messages that have left a queue, for as long as its policy says.

use baton_core::{Envelope, JournalEntry, NewEntry, QueueName, Result};

use crate::{Connection, Time, batch::within_batch, codec, column, portions, time};

pub async fn add(db: &mut Connection, rows: &[NewEntry]) -> Result<()> {
    for rows in portions(rows, |row| row.entry.envelope.size()) {
        let query = sqlx::query(
            "insert into journal (queue, at, keep_until, expired, head, body)
             select * from unnest($1::text[], $2::timestamptz[], $3::timestamptz[], $4::boolean[], $5::bytea[], $6::bytea[])",
        );
        let query = query
            .bind(column(rows, |row| row.queue.as_str()))
            .bind(column(rows, |row| time(row.entry.at)))
            .bind(column(rows, |row| time(row.keep_until)))
            .bind(column(rows, |row| row.entry.expired))
            .bind(column(rows, |row| codec::head(&row.entry.envelope)))
            .bind(column(rows, |row| codec::body(&row.entry.envelope)));
        query.execute(&mut *db).await?;
    }
    Ok(())
}

/// The next entries, oldest first. Only an empty page is the last.
pub async fn page(
    db: &mut Connection,
    queue: &QueueName,
    after: i64,
    limit: usize,
) -> Result<Vec<(i64, JournalEntry)>> {
    let query = sqlx::query_as(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq",
        "select seq, at, expired, head, body from journal where queue = $1 and seq > $2 order by seq limit $3"
    ));
    let query = query.bind(queue.as_str()).bind(after).bind(limit as i64);
    type Found = (i64, Time, bool, Vec<u8>, Vec<u8>);
    let rows: Vec<Found> = query.fetch_all(db).await?;
    let entries = rows.into_iter().map(|(seq, at, expired, head, body)| {
        Ok((seq, JournalEntry { envelope: codec::envelope(seq, &head, body), at: at.into(), expired }))
    });
    entries.collect()
}

/// The lengths of the bodies that [`page`] would come to.
pub async fn sizes(db: &mut Connection, queue: &QueueName, after: i64, limit: usize) -> Result<Vec<i32>> {
    let query = sqlx::query_scalar(
        "select octet_length(body) + octet_length(head) from journal where queue = $1 and seq > $2 order by seq limit $3",
    );
    Ok(query.bind(queue.as_str()).bind(after).bind(limit as i64).fetch_all(db).await?)
}

/// The newest messages in the journals of several queues together, as far as they make a batch.
pub async fn newest(db: &mut Connection, queues: &[&str], limit: usize) -> Result<Vec<Envelope>> {
    let query = sqlx::query_as(within_batch!(
        "(octet_length(body) + octet_length(head))",
        "seq desc",
        "select seq, head, body from unnest($1::text[]) name,
              lateral (select * from journal where queue = name order by seq desc limit $2) latest
         order by seq desc limit $2"
    ));
    let rows: Vec<(i64, Vec<u8>, Vec<u8>)> = query.bind(queues).bind(limit as i64).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, head, body)| codec::envelope(seq, &head, body)).collect())
}

pub async fn last(db: &mut Connection, queue: &QueueName) -> Result<i64> {
    let query = sqlx::query_scalar("select coalesce(max(seq), 0) from journal where queue = $1");
    Ok(query.bind(queue.as_str()).fetch_one(db).await?)
}
