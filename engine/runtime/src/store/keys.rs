//! What stands under a key: its owner and its listeners. Reading needs the key's lock.

use baton_model::InstanceId;
use uuid::Uuid;

use super::{Connection, codec, column};
use crate::{Result, key::KeyId};

pub struct KeyRow {
    pub key: KeyId,
    pub owner: Option<InstanceId>,
    pub has_parked: bool,
    pub has_listeners: bool,
}

/// A row for every key.
pub async fn read(db: &mut Connection, keys: &[KeyId]) -> Result<Vec<KeyRow>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // Scalar subqueries, because `exists` may be planned as a hash of the whole table.
    let query = sqlx::query_as(
        "select wanted,
                (select instance from key_owners where key = wanted),
                (select true from parked_keys where key = wanted limit 1) is not null,
                (select true from listeners where key = wanted limit 1) is not null
         from unnest($1::uuid[]) wanted",
    );
    let rows: Vec<(Uuid, Option<Uuid>, bool, bool)> = query.bind(column(keys, |key| key.0)).fetch_all(db).await?;
    let rows = rows.into_iter().map(|(key, owner, has_parked, has_listeners)| KeyRow {
        key: KeyId(key),
        owner: owner.map(InstanceId),
        has_parked,
        has_listeners,
    });
    Ok(rows.collect())
}

pub struct ListenerRow {
    pub key: KeyId,
    pub instance: InstanceId,
    pub selector: Option<String>,
}

/// Longest waiting first.
pub async fn listeners(db: &mut Connection, key: KeyId) -> Result<Vec<ListenerRow>> {
    let query = sqlx::query_as("select instance, selector from listeners where key = $1 order by seq");
    let rows: Vec<(Uuid, Option<Vec<u8>>)> = query.bind(key.0).fetch_all(db).await?;
    let rows = rows.into_iter().map(|(instance, selector)| ListenerRow {
        key,
        instance: InstanceId(instance),
        selector: selector.map(codec::text),
    });
    Ok(rows.collect())
}

/// Gives `instances` the listeners in `rows`, and no others.
pub async fn replace_listeners(db: &mut Connection, instances: &[InstanceId], rows: &[ListenerRow]) -> Result<()> {
    if !instances.is_empty() {
        let query = sqlx::query(
            "with ended as (delete from listeners where instance = any($1))
             insert into listeners (key, instance, selector) select * from unnest($2::uuid[], $3::uuid[], $4::bytea[])",
        );
        let query = query
            .bind(column(instances, |id| id.0))
            .bind(column(rows, |row| row.key.0))
            .bind(column(rows, |row| row.instance.0))
            .bind(column(rows, |row| row.selector.as_deref().map(str::as_bytes)));
        query.execute(db).await?;
    }
    Ok(())
}
