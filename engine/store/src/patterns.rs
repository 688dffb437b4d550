//! What activities keep outside their instance's state: chunks of gathered results, and the positions of sequences.

use baton_core::{KeyId, PatternWrites, Result};
use baton_interpreter::{BufferId, Position};
use baton_model::{InstanceId, Timestamp};
use uuid::Uuid;

use crate::{Connection, codec, column, time};

pub async fn write(db: &mut Connection, writes: &PatternWrites) -> Result<()> {
    let PatternWrites { spent, chunks, positions } = writes;
    if !spent.is_empty() {
        let query = sqlx::query(
            "delete from chunks
             where instance = any($1) and pile = any($2)
               and (instance, pile) in (select * from unnest($1::uuid[], $2::bigint[]))",
        );
        let query = query.bind(column(spent, |(id, _)| id.0)).bind(column(spent, |(_, buffer)| buffer.0 as i64));
        query.execute(&mut *db).await?;
    }
    if !chunks.is_empty() {
        let query = sqlx::query(
            "insert into chunks (instance, pile, number, content)
             select * from unnest($1::uuid[], $2::bigint[], $3::integer[], $4::bytea[])",
        );
        let query = query
            .bind(column(chunks, |(id, _)| id.0))
            .bind(column(chunks, |(_, chunk)| chunk.buffer.0 as i64))
            .bind(column(chunks, |(_, chunk)| chunk.number as i32))
            .bind(column(chunks, |(_, chunk)| &chunk.blob[..]));
        query.execute(&mut *db).await?;
    }
    if !positions.is_empty() {
        let rows = Vec::from_iter(positions);
        let query = sqlx::query(
            "insert into positions (key, position, keep_until)
             select * from unnest($1::uuid[], $2::bytea[], $3::timestamptz[])
             on conflict (key) do update set position = excluded.position, keep_until = excluded.keep_until",
        );
        let query = query
            .bind(column(&rows, |(key, _)| key.0))
            .bind(column(&rows, |(_, (position, _))| codec::encode(position)))
            .bind(column(&rows, |(_, (_, until))| time(*until)));
        query.execute(db).await?;
    }
    Ok(())
}

/// Each chunk, with the index of its buffer in `buffers`.
pub async fn chunks(db: &mut Connection, buffers: &[(InstanceId, BufferId)]) -> Result<Vec<(usize, Vec<u8>)>> {
    if buffers.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "select place, content
         from unnest($1::uuid[], $2::bigint[]) with ordinality wanted (instance, pile, place),
         lateral (select content from chunks
                  where chunks.instance = wanted.instance and chunks.pile = wanted.pile order by number) found",
    );
    let query = query.bind(column(buffers, |(id, _)| id.0)).bind(column(buffers, |(_, buffer)| buffer.0 as i64));
    let rows: Vec<(i64, Vec<u8>)> = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(place, content)| (place as usize - 1, content)).collect())
}

pub async fn positions(db: &mut Connection, keys: &[KeyId], now: Timestamp) -> Result<Vec<(KeyId, Position)>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // The expiry is tested here, which leaves the planner no choice of index.
    let query = sqlx::query_as("select key, position, keep_until > $2 from positions where key = any($1)");
    let rows: Vec<(Uuid, Vec<u8>, bool)> = query.bind(column(keys, |key| key.0)).bind(time(now)).fetch_all(db).await?;
    let kept = rows.into_iter().filter(|(.., is_kept)| *is_kept);
    kept.map(|(key, position, _)| Ok((KeyId(key), codec::decode("position", &position)?))).collect()
}
