//! The index of held messages and dead letters. It only tries for rows' locks, and waits for none.

use baton_core::{ParkedRow, QueueName, QueuedMessage, Result, Seq};

use crate::{Connection, batch::within_batch, column, messages, parked};

const BATCH: i64 = 250;

pub async fn any_missing(db: &mut Connection, dead: bool) -> Result<bool> {
    let query = sqlx::query_scalar(match dead {
        true => "select seq from messages where terms is null and starts_with(queue, 'DLQ.') order by seq desc limit 1",
        false => "select seq from parked where terms is null and held_until is not null order by seq desc limit 1",
    });
    let newest: Option<i64> = query.fetch_optional(db).await?;
    Ok(newest.is_some())
}

/// A batch of those that have no terms.
pub async fn lock_held(db: &mut Connection) -> Result<Vec<(Seq, ParkedRow)>> {
    let query = sqlx::query_scalar(within_batch!(
        "size",
        "seq desc",
        "select seq, octet_length(body) as size from parked where terms is null and held_until is not null
         order by seq desc limit $1 for update skip locked"
    ));
    let seqs: Vec<Seq> = query.bind(BATCH).fetch_all(&mut *db).await?;
    parked::read(db, &seqs).await
}

/// A batch of those that have no terms.
pub async fn lock_dead_letters(db: &mut Connection) -> Result<Vec<QueuedMessage>> {
    let query = sqlx::query_as(
        "select queue, seq from messages where terms is null and starts_with(queue, 'DLQ.')
         order by seq desc limit $1 for update skip locked",
    );
    let rows: Vec<(String, i64)> = query.bind(BATCH).fetch_all(&mut *db).await?;
    messages::read_across(db, &rows).await
}

/// Of rows that are locked, each with its queue if it is a dead letter.
pub async fn save(db: &mut Connection, dead: bool, rows: &[(Option<QueueName>, i64, Vec<String>)]) -> Result<()> {
    // A likeness has no spaces. An upsert or a join might be planned as a scan, so each row is looked up by itself.
    let query = sqlx::query(match dead {
        true => {
            "update messages set terms = string_to_array(($3::text[])[array_position($2::bigint[], seq)], ' ')
             where ctid = any(array(select (select ctid from messages where queue = name and seq = number)
                                    from unnest($1::text[], $2::bigint[]) wanted (name, number)))"
        }
        false => {
            "update parked set terms = string_to_array(($3::text[])[array_position($2::bigint[], seq)], ' ')
             where ctid = any(array(select (select ctid from parked where seq = number)
                                    from unnest($1::text[], $2::bigint[]) wanted (name, number)))"
        }
    });
    let query = query.bind(column(rows, |row| row.0.as_ref().map(QueueName::as_str))).bind(column(rows, |row| row.1));
    query.bind(column(rows, |row| row.2.join(" "))).execute(db).await?;
    Ok(())
}

/// The newest that have one of the terms or are not indexed yet, each with its queue if it is a dead letter. It needs
/// a transaction.
pub async fn find(
    db: &mut Connection,
    dead: bool,
    terms: &[String],
    before: i64,
    limit: usize,
) -> Result<Vec<(String, i64)>> {
    // Such an index can be read in no other way.
    sqlx::query("set local enable_bitmapscan = on").execute(&mut *db).await?;
    let query = sqlx::query_as(match dead {
        true => {
            "with found as materialized (select queue, seq from messages where terms is not null and terms && $1)
             (select * from found where seq < $2)
             union all
             (select queue, seq from messages where terms is null and starts_with(queue, 'DLQ.') and seq < $2
              order by seq desc limit $3)
             order by seq desc limit $3"
        }
        false => {
            "with found as materialized (select seq, held_until from parked where terms is not null and terms && $1)
             (select ''::text, seq from found where seq < $2 and held_until is not null)
             union all
             (select ''::text, seq from parked where terms is null and held_until is not null and seq < $2
              order by seq desc limit $3)
             order by seq desc limit $3"
        }
    });
    Ok(query.bind(terms).bind(before).bind(limit as i64).fetch_all(db).await?)
}

/// Of the held messages with those numbers, in that order, as many as make a batch.
pub async fn batch_of_held(db: &mut Connection, seqs: &[Seq]) -> Result<Vec<Seq>> {
    let query = sqlx::query_scalar(within_batch!(
        "size",
        "position",
        "select number, position, coalesce((select octet_length(body) from parked where seq = number), 0) as size
         from unnest($1::bigint[]) with ordinality wanted (number, position)"
    ));
    Ok(query.bind(seqs).fetch_all(db).await?)
}

/// For when the keys of these queues' dead letters may have changed.
pub async fn forget(db: &mut Connection, queues: &[&str]) -> Result<()> {
    let query = sqlx::query(
        "update messages set terms = null
         where ctid = any(array(select ctid from messages where queue = any($1) and num_nulls(terms) = 0
                                for update skip locked))",
    );
    query.bind(queues).execute(db).await?;
    Ok(())
}
