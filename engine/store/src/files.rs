//! Checkpoints of files being read, and writes that have yet to be made. A write is claimed under the lock of
//! its job, and then changed only by the node that its row names.

use baton_core::{Error, Result, call::PendingWrite, envelope::Envelope};
use baton_model::{CallId, InstanceId, MessageId, records::Layout};
use serde::{Deserialize, Serialize};
use sqlx::Row;
use uuid::Uuid;

use crate::{Connection, batch::within_batch, codec, column, damage, portions};

pub struct Checkpoint {
    pub records: u64,
    pub ended: bool,
    pub failure: Option<String>,
    pub layout: Layout,
}

/// Makes `node` the file's reader, unless another live node is. It also forgets some files that ended long ago.
pub async fn adopt(db: &mut Connection, file: Uuid, node: Uuid, layout: &Layout) -> Result<Option<Checkpoint>> {
    let query = sqlx::query_as(
        "with forgotten as (
             delete from file_reads
             where id = any(array(select id from file_reads where ended_at < now() - interval '30 days' and id <> $1
                                  order by ended_at limit 10 for update skip locked))
         )
         insert into file_reads (id, node, layout) values ($1, $2, $3)
         on conflict (id) do update set node = $2
         where not exists (select from nodes where nodes.id = file_reads.node and nodes.id <> $2)
         returning records, ended_at is not null, failure, layout",
    );
    let row = query.bind(file).bind(node).bind(codec::encode(layout)).fetch_optional(db).await?;
    Ok(row.map(|(records, ended, failure, stored): (i64, bool, Option<Vec<u8>>, Vec<u8>)| {
        let at =
            Checkpoint { records: records as u64, ended, failure: failure.map(codec::text), layout: layout.clone() };
        match codec::decode("checkpoint", &stored) {
            Ok(layout) => Checkpoint { layout, ..at },
            Err(_) if ended || records == 0 => at,
            // Cut in another way, the file would have other records to skip.
            Err(cause) => {
                let failure = format!("The file failed: {cause}\nRecords delivered or set aside: {records}.");
                Checkpoint { ended: true, failure: Some(failure), ..at }
            }
        }
    }))
}

/// False if the file is no longer this node's, or is not where the node thinks.
pub async fn advance(db: &mut Connection, file: Uuid, node: Uuid, from: u64, to: &Checkpoint) -> Result<bool> {
    let query = sqlx::query(
        "update file_reads set records = $4, ended_at = case when $5 then now() end, failure = $6
         where id = $1 and node = $2 and records = $3",
    );
    let query = query.bind(file).bind(node).bind(from as i64).bind(to.records as i64).bind(to.ended);
    Ok(query.bind(to.failure.as_deref().map(str::as_bytes)).execute(db).await?.rows_affected() == 1)
}

pub async fn release(db: &mut Connection, file: Uuid, node: Uuid) -> Result<()> {
    let query = sqlx::query("update file_reads set node = null where id = $1 and node = $2");
    query.bind(file).bind(node).execute(db).await?;
    Ok(())
}

/// How many of the queue's messages are held or in inboxes, counting no further than `most`.
pub async fn parked(db: &mut Connection, queue: &str, most: u64) -> Result<u64> {
    let query = sqlx::query_scalar("select count(*) from (select from parked where queue = $1 limit $2) found");
    let count: i64 = query.bind(queue).bind(most as i64).fetch_one(db).await?;
    Ok(count as u64)
}

pub struct WriteRow {
    pub seq: i64,
    /// Zero until it is prepared.
    pub mark: u64,
    pub write: PendingWrite,
}

/// Who waits for a write. It is stored apart from the request, so that it outlasts damage to that.
#[derive(Serialize, Deserialize)]
struct Caller {
    instance: InstanceId,
    call: CallId,
}

pub struct DamagedWrite {
    pub seq: i64,
    pub path: String,
    pub caller: Option<(InstanceId, CallId)>,
    pub remains: Envelope,
    pub cause: Error,
}

#[derive(Default)]
pub struct WriteBatch {
    /// Of the rows and of the damaged ones.
    pub seqs: Vec<i64>,
    pub rows: Vec<WriteRow>,
    pub damaged: Vec<DamagedWrite>,
    /// Another live node has claimed some of them, perhaps for a disk that this one does not see.
    pub is_anothers: bool,
}

pub async fn add_writes(db: &mut Connection, writes: &[PendingWrite]) -> Result<()> {
    for writes in portions(writes, |write| write.body.stored().1.len()) {
        let query = sqlx::query(
            "insert into file_writes (path, call, caller, request)
             select * from unnest($1::text[], $2::uuid[], $3::bytea[], $4::bytea[])",
        );
        let query = query.bind(column(writes, |write| write.path.as_str()));
        let query = query.bind(column(writes, |write| MessageId::derived(write.instance, write.call.serial).0));
        let query =
            query.bind(column(writes, |write| codec::encode(&Caller { instance: write.instance, call: write.call })));
        query.bind(column(writes, codec::encode)).execute(&mut *db).await?;
    }
    Ok(())
}

/// A batch of the oldest writes in this state whose paths start with one of `$1`, or are relative if `$2`.
macro_rules! oldest_writes {
    ($state:literal) => {
        within_batch!(
            "octet_length(request)",
            "seq",
            concat!(
                "select seq, coalesce(mark, 0) as mark, path, caller, request,
                    exists (select from nodes where id = file_writes.node and id <> $3) as is_anothers
             from file_writes where (($2 and path not like '/%') or (path || '/') ^@ any($1)) and ",
                $state,
                " order by seq limit 128"
            )
        )
    };
}

type Reach<'a> = (Vec<&'a str>, bool);

pub async fn prepared_writes(db: &mut Connection, reach: &Reach<'_>, node: Uuid) -> Result<WriteBatch> {
    writes(db, oldest_writes!("mark is not null"), reach, node).await
}

pub async fn waiting_writes(db: &mut Connection, reach: &Reach<'_>, node: Uuid) -> Result<WriteBatch> {
    writes(db, oldest_writes!("mark is null"), reach, node).await
}

async fn writes(db: &mut Connection, statement: &'static str, reach: &Reach<'_>, node: Uuid) -> Result<WriteBatch> {
    let query = sqlx::query(statement).bind(&reach.0).bind(reach.1).bind(node);
    let mut batch = WriteBatch::default();
    for row in query.fetch_all(db).await? {
        let (seq, request): (i64, &[u8]) = (row.try_get("seq")?, row.try_get("request")?);
        batch.seqs.push(seq);
        batch.is_anothers |= row.try_get::<bool, _>("is_anothers")?;
        match codec::decode("write", request) {
            Ok(write) => batch.rows.push(WriteRow { seq, mark: row.try_get::<i64, _>("mark")? as u64, write }),
            Err(cause) => {
                let caller = row.try_get::<Option<&[u8]>, _>("caller")?.unwrap_or(request);
                let caller = codec::decode("write", caller).ok().map(|Caller { instance, call }| (instance, call));
                let remains = damage::salvage(seq, &[], request.to_vec().into(), &cause);
                batch.damaged.push(DamagedWrite { seq, path: row.try_get("path")?, caller, remains, cause });
            }
        }
    }
    Ok(batch)
}

/// Needs the lock of the job.
pub async fn claim_writes(db: &mut Connection, seqs: &[i64], node: Uuid) -> Result<()> {
    let query = sqlx::query("update file_writes set node = $2 where seq = any($1) and node is distinct from $2");
    query.bind(seqs).bind(node).execute(db).await?;
    Ok(())
}

/// False if any has gone, or is no longer this node's.
pub async fn mark_writes(db: &mut Connection, rows: &[WriteRow], node: Uuid) -> Result<bool> {
    let query = sqlx::query(
        "update file_writes set mark = ($2::bigint[])[array_position($1::bigint[], seq)]
         where seq = any($1) and node = $3",
    );
    let query = query.bind(column(rows, |row| row.seq)).bind(column(rows, |row| row.mark as i64)).bind(node);
    Ok(query.execute(db).await?.rows_affected() == rows.len() as u64)
}

/// Says how many were still this node's.
pub async fn unmark_writes(db: &mut Connection, seqs: &[i64], node: Uuid) -> Result<usize> {
    if seqs.is_empty() {
        return Ok(0);
    }
    let query = sqlx::query("update file_writes set mark = null where seq = any($1) and node = $2");
    Ok(query.bind(seqs).bind(node).execute(db).await?.rows_affected() as usize)
}

/// Gives those that were still this node's.
pub async fn remove_writes(db: &mut Connection, seqs: &[i64], node: Uuid) -> Result<Vec<i64>> {
    if seqs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar("delete from file_writes where seq = any($1) and node = $2 returning seq");
    Ok(query.bind(seqs).bind(node).fetch_all(db).await?)
}
