//! Messages that wait for an instance. Adding, changing or removing one needs the locks of all its keys.

use baton_core::{Address, Filing, KeyId, PageRequest, ParkedRow, Result, Seq, Subset};
use baton_model::{InstanceId, Timestamp};
use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use crate::{Connection, Time, batch::within_batch, codec, column, time};

pub(crate) fn split_keys(bytes: &[u8]) -> Vec<KeyId> {
    bytes.as_chunks::<16>().0.iter().map(|key| KeyId(Uuid::from_bytes(*key))).collect()
}

/// For each request, up to `limit` numbers in order, each with the size of its message's body.
pub async fn pages(db: &mut Connection, requests: &[PageRequest], limit: usize) -> Result<Vec<Vec<(Seq, i64)>>> {
    let query = sqlx::query_as(
        "select position, seq, (select octet_length(body)::bigint from parked where parked.seq = page.seq)
         from unnest($1::uuid[], $2::bigint[], $3::smallint[], $4::bigint[])
              with ordinality wanted (key, channel, rerouting, after, position),
         lateral ((select seq from parked_keys
                   where num_nonnulls(wanted.channel, wanted.rerouting) = 0 and key = wanted.key and seq > after
                   order by seq limit $5)
                  union all
                  (select seq from parked_keys
                   where uuid_send(key) = uuid_send(wanted.key) and channel = wanted.channel and rerouting is not null
                     and seq > after
                   order by seq limit $5)
                  union all
                  (select seq from parked_keys
                   where uuid_send(key) = uuid_send(wanted.key) and rerouting = wanted.rerouting and rerouting < 3
                     and seq > after
                   order by seq limit $5)) page
         order by position, seq",
    );
    let query = query
        .bind(column(requests, |one| if let Subset::Lookup(lookup) = one.subset { lookup.0 } else { one.key.0 }))
        .bind(column(requests, |one| if let Subset::Channel(tag) = one.subset { Some(tag.0) } else { None }))
        .bind(column(requests, |one| if let Subset::Rerouting(when) = one.subset { Some(when as i16) } else { None }))
        .bind(column(requests, |one| one.after))
        .bind(limit as i64);
    let rows: Vec<(i64, Seq, i64)> = query.fetch_all(db).await?;
    let mut pages = vec![Vec::new(); requests.len()];
    for (position, seq, size) in rows {
        pages[position as usize - 1].push((seq, size));
    }
    Ok(pages)
}

/// Those that still exist, in order.
pub async fn read(db: &mut Connection, seqs: &[Seq]) -> Result<Vec<(Seq, ParkedRow)>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query("select * from parked where seq = any($1) order by seq").bind(seqs).fetch_all(db).await?;
    rows.iter().map(parked_from).collect()
}

/// Messages whose time may be up, with their keys. It takes no lock.
pub async fn due(db: &mut Connection, now: Timestamp, limit: usize) -> Result<Vec<(Seq, Vec<KeyId>)>> {
    let query = sqlx::query_as(within_batch!(
        "size",
        "seq",
        "select seq, keys, octet_length(body) as size from parked where review_at <= $1 order by review_at limit $2"
    ));
    let rows: Vec<(Seq, Vec<u8>)> = query.bind(time(now)).bind(limit as i64).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(seq, keys)| (seq, split_keys(&keys))).collect())
}

/// The next messages that were sent to one of the processes or came from one of the queues.
pub async fn addressed_to(db: &mut Connection, processes: &[&str], queues: &[&str], after: Seq) -> Result<Vec<Seq>> {
    let query = sqlx::query_scalar(within_batch!(
        "size",
        "seq",
        "select seq, octet_length(body) as size from parked
         where seq > $3 and (process = any($1) or queue = any($2)) order by seq limit 500"
    ));
    Ok(query.bind(processes).bind(queues).bind(after).fetch_all(db).await?)
}

/// Parks them behind all others, in order.
pub async fn add(db: &mut Connection, rows: &[ParkedRow], now: Timestamp) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let query = sqlx::query_scalar("select nextval('parked_seq') from generate_series(1, $1) order by 1");
    let seqs: Vec<Seq> = query.bind(rows.len() as i64).fetch_all(&mut *db).await?;
    insert(db, &seqs, rows, now).await
}

async fn insert(db: &mut Connection, seqs: &[Seq], rows: &[ParkedRow], now: Timestamp) -> Result<()> {
    let query = sqlx::query(
        "insert into parked (parked_at, seq, held_until, review_at, process, queue, keys, address, head, body, call,
                             rerouting, lookups)
         select $1, * from unnest($2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::text[], $6::text[],
                                  $7::bytea[], $8::bytea[], $9::bytea[], $10::bytea[], $11::uuid[], $12::smallint[],
                                  $13::bytea[])",
    );
    let query = query
        .bind(time(now))
        .bind(seqs)
        .bind(column(rows, |row| row.held_until.map(time)))
        .bind(column(rows, |row| row.review_at().map(time)))
        .bind(column(rows, |row| row.address.process().map(|name| &**name)))
        .bind(column(rows, |row| row.address.queue().map(|name| &**name)))
        .bind(column(rows, |row| join_keys(&row.keys)))
        .bind(column(rows, |row| codec::encode(&row.address)))
        .bind(column(rows, |row| codec::head(&row.envelope)))
        .bind(column(rows, |row| codec::body(&row.envelope)))
        .bind(column(rows, |row| row.envelope.message.call_key().map(|key| key.0)))
        .bind(column(rows, |row| row.filing.rerouting as i16))
        .bind(column(rows, |row| join_keys(&row.filing.lookups)));
    query.execute(&mut *db).await?;
    file(db, seqs.iter().copied().zip(rows)).await
}

fn join_keys(keys: &[KeyId]) -> Vec<u8> {
    keys.iter().flat_map(|key| key.0.into_bytes()).collect()
}

/// Lists each message under each of its keys and lookups.
async fn file(db: &mut Connection, rows: impl Iterator<Item = (Seq, &ParkedRow)>) -> Result<()> {
    let mut slots = Vec::new();
    for (seq, row) in rows {
        let tag = row.address.tag();
        slots.extend(row.keys.iter().map(|key| (key.0, seq, tag.0, Some(row.filing.rerouting as i16))));
        slots.extend(row.filing.lookups.iter().map(|lookup| (lookup.0, seq, tag.0, None)));
    }
    let query = sqlx::query(
        "insert into parked_keys (key, seq, channel, rerouting)
         select * from unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::smallint[])",
    );
    let query = query.bind(column(&slots, |slot| slot.0)).bind(column(&slots, |slot| slot.1));
    query.bind(column(&slots, |slot| slot.2)).bind(column(&slots, |slot| slot.3)).execute(db).await?;
    Ok(())
}

/// Takes the messages off the lists of the keys that they have now.
async fn unfile(db: &mut Connection, seqs: &[Seq]) -> Result<()> {
    let query = sqlx::query(
        "delete from parked_keys
         where ctid = any(array(
             select (select ctid from parked_keys
                     where key = encode(substring(keys || lookups from start for 16), 'hex')::uuid
                       and parked_keys.seq = parked.seq)
             from parked, generate_series(1, length(keys) + length(lookups), 16) start
             where seq = any($1)))",
    );
    query.bind(seqs).execute(db).await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, seqs: &[Seq]) -> Result<()> {
    if !seqs.is_empty() {
        unfile(db, seqs).await?;
        sqlx::query("delete from parked where seq = any($1)").bind(seqs).execute(db).await?;
    }
    Ok(())
}

/// Stores new keys, filings and deadlines. The messages keep their places.
pub async fn update(db: &mut Connection, rows: &[(Seq, ParkedRow)]) -> Result<()> {
    // The statement searches its arrays once for each row, so they are kept short.
    for rows in rows.chunks(256) {
        update_few(db, rows).await?;
    }
    Ok(())
}

async fn update_few(db: &mut Connection, rows: &[(Seq, ParkedRow)]) -> Result<()> {
    let seqs = column(rows, |(seq, _)| *seq);
    unfile(db, &seqs).await?;
    let query = sqlx::query(
        "update parked
         set held_until = ($2::timestamptz[])[array_position($1, seq)],
             review_at = ($3::timestamptz[])[array_position($1, seq)],
             terms = null,
             keys = ($4::bytea[])[array_position($1, seq)],
             rerouting = ($5::smallint[])[array_position($1, seq)],
             lookups = ($6::bytea[])[array_position($1, seq)]
         where seq = any($1::bigint[])",
    );
    let query = query
        .bind(&seqs)
        .bind(column(rows, |(_, row)| row.held_until.map(time)))
        .bind(column(rows, |(_, row)| row.review_at().map(time)))
        .bind(column(rows, |(_, row)| join_keys(&row.keys)))
        .bind(column(rows, |(_, row)| row.filing.rerouting as i16))
        .bind(column(rows, |(_, row)| join_keys(&row.filing.lookups)));
    query.execute(&mut *db).await?;
    file(db, rows.iter().map(|(seq, row)| (*seq, row))).await
}

pub struct ParkedListing {
    pub seq: Seq,
    pub row: ParkedRow,
    pub parked_at: Timestamp,
    /// A live instance that has one of its keys.
    pub owner: Option<InstanceId>,
}

/// Like [`read`], for people to look at. It needs no lock.
pub async fn list(db: &mut Connection, seqs: &[Seq]) -> Result<Vec<ParkedListing>> {
    let query = sqlx::query(
        "select *,
                (select instance
                 from generate_series(1, length(keys), 16) start,
                 lateral (select instance from key_owners
                          where key = encode(substring(keys from start for 16), 'hex')::uuid limit 1) owners
                 limit 1) as owner
         from parked where seq = any($1) order by seq",
    );
    let rows = query.bind(seqs).fetch_all(db).await?;
    let listing = |stored: &PgRow| {
        let (seq, row) = parked_from(stored)?;
        let owner = stored.try_get::<Option<Uuid>, _>("owner")?.map(InstanceId);
        Ok(ParkedListing { seq, row, parked_at: stored.try_get::<Time, _>("parked_at")?.into(), owner })
    };
    rows.iter().map(listing).collect()
}

fn parked_from(row: &PgRow) -> Result<(Seq, ParkedRow)> {
    let seq = row.try_get("seq")?;
    let mut envelope = codec::envelope(seq, row.try_get("head")?, row.try_get("body")?);
    let address = match codec::decode("address", row.try_get("address")?) {
        Ok(address) => address,
        Err(cause) => {
            envelope.damage = Some(cause.detail.into());
            match row.try_get::<Option<&str>, _>("queue")? {
                Some(queue) => Address::Queue(queue.into()),
                None => Address::Operation { process: row.try_get::<&str, _>("process")?.into(), operation: "".into() },
            }
        }
    };
    let parked = ParkedRow {
        address,
        envelope,
        keys: split_keys(row.try_get("keys")?),
        held_until: row.try_get::<Option<Time>, _>("held_until")?.map(Timestamp::from),
        filing: Filing { rerouting: row.try_get("rerouting")?, lookups: split_keys(row.try_get("lookups")?) },
    };
    Ok((seq, parked))
}

/// How many of the queue's messages are held or in inboxes, counting no further than `most`.
pub async fn count_from(db: &mut Connection, queue: &str, most: u64) -> Result<u64> {
    let query = sqlx::query_scalar("select count(*) from (select from parked where queue = $1 limit $2) found");
    let count: i64 = query.bind(queue).bind(most as i64).fetch_one(db).await?;
    Ok(count as u64)
}
