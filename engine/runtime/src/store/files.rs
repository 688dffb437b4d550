//! Checkpoints of files being read, and writes that have yet to be made. Writes change under the lock of their job.

use baton_model::{MessageId, records::Layout};
use uuid::Uuid;

use super::{BATCH_BYTES, Connection, codec, column, portions};
use crate::{Result, files::PendingWrite};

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
    let checkpoint = |(records, ended, failure, layout): (i64, bool, Option<Vec<u8>>, Vec<u8>)| {
        let (failure, layout) = (failure.map(codec::text), codec::decode("checkpoint", &layout)?);
        Ok(Checkpoint { records: records as u64, ended, failure, layout })
    };
    row.map(checkpoint).transpose()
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
    /// Another live node prepared it, perhaps on a disk that this one does not see.
    pub is_anothers: bool,
    pub write: PendingWrite,
}

pub async fn add_writes(db: &mut Connection, writes: &[PendingWrite]) -> Result<()> {
    for writes in portions(writes, |write| write.body.stored().1.len()) {
        let query = sqlx::query(
            "insert into file_writes (path, call, request) select * from unnest($1::text[], $2::uuid[], $3::bytea[])",
        );
        let query = query.bind(column(writes, |write| write.path.as_str()));
        let query = query.bind(column(writes, |write| MessageId::derived(write.instance, write.call.serial).0));
        query.bind(column(writes, codec::encode)).execute(&mut *db).await?;
    }
    Ok(())
}

/// A batch of the oldest writes in this state whose paths start with one of `$1`, or are relative if `$2`.
macro_rules! oldest_writes {
    ($state:literal) => {
        concat!(
            "select seq, coalesce(mark, 0), exists (select from nodes where id = sized.node and id <> $4), request
             from (select *, sum(octet_length(request)) over (order by seq) - octet_length(request) as bytes_before
                   from (select * from file_writes
                         where (($2 and path not like '/%') or (path || '/') ^@ any($1)) and ",
            $state,
            // Locked, so that none is withdrawn while it is being prepared.
            " order by seq limit 128 for update) oldest) sized
             where bytes_before < $3 order by seq"
        )
    };
}

type Reach<'a> = (Vec<&'a str>, bool);

pub async fn prepared_writes(db: &mut Connection, reach: &Reach<'_>, node: Uuid) -> Result<Vec<WriteRow>> {
    writes(db, oldest_writes!("mark is not null"), reach, node).await
}

pub async fn waiting_writes(db: &mut Connection, reach: &Reach<'_>) -> Result<Vec<WriteRow>> {
    writes(db, oldest_writes!("mark is null"), reach, Uuid::nil()).await
}

async fn writes(db: &mut Connection, statement: &'static str, reach: &Reach<'_>, node: Uuid) -> Result<Vec<WriteRow>> {
    let query = sqlx::query_as(statement).bind(&reach.0).bind(reach.1).bind(BATCH_BYTES).bind(node);
    let row = |(seq, mark, is_anothers, request): (i64, i64, bool, Vec<u8>)| {
        Ok(WriteRow { seq, mark: mark as u64, is_anothers, write: codec::decode("write", &request)? })
    };
    query.fetch_all(db).await?.into_iter().map(row).collect()
}

pub async fn mark_writes(db: &mut Connection, marks: &[(i64, u64)], node: Uuid) -> Result<()> {
    let query = sqlx::query(
        "update file_writes set node = $3, mark = ($2::bigint[])[array_position($1::bigint[], seq)] where seq = any($1)",
    );
    query.bind(column(marks, |row| row.0)).bind(column(marks, |row| row.1 as i64)).bind(node).execute(db).await?;
    Ok(())
}

pub async fn remove_writes(db: &mut Connection, seqs: &[i64]) -> Result<()> {
    if !seqs.is_empty() {
        sqlx::query("delete from file_writes where seq = any($1)").bind(seqs).execute(db).await?;
    }
    Ok(())
}
