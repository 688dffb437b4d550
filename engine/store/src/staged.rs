//! The sources of versions that are about to become active, for other nodes to compile. Nothing depends on these rows
//! but how long that switch takes.

use std::collections::HashMap;

use baton_core::{Error, Result};
use baton_model::bundle::Bundle;
use bytes::Bytes;
use uuid::Uuid;

use crate::{Connection, codec};

#[derive(Clone)]
pub struct Staged {
    pub process: String,
    pub fingerprint: Vec<u8>,
    pub sources: Bundle,
}

/// Each content once, since versions share files. Then each version's process, fingerprint, and paths with the numbers
/// of their contents.
type Packed = (Vec<Bytes>, Vec<(String, Vec<u8>, Vec<(String, usize)>)>);

pub fn pack(versions: &[Staged]) -> Vec<u8> {
    let ((mut contents, mut listed), mut numbers) = (Packed::default(), HashMap::<&[u8], usize>::new());
    for Staged { process, fingerprint, sources } in versions {
        let mut files = Vec::new();
        for (path, content) in sources.files() {
            let number = numbers.entry(content).or_insert_with(|| {
                contents.push(content.clone());
                contents.len() - 1
            });
            files.push((path.to_owned(), *number));
        }
        listed.push((process.clone(), fingerprint.clone(), files));
    }
    codec::encode(&(contents, listed))
}

pub fn unpack(packed: &[u8]) -> Result<Vec<Staged>> {
    let ((contents, listed), mut versions): (Packed, _) = (codec::decode("deployment", packed)?, Vec::new());
    for (process, fingerprint, files) in listed {
        let mut sources = Bundle::default();
        for (path, number) in files {
            let content = contents.get(number).ok_or_else(|| Error::corrupt("deployment", "a file is missing"))?;
            sources.insert(&path, content.clone()).map_err(|error| Error::corrupt("deployment", error))?;
        }
        versions.push(Staged { process, fingerprint, sources });
    }
    Ok(versions)
}

/// It also removes what nodes have left behind.
pub async fn add(db: &mut Connection, id: Uuid, node: Uuid, packed: &[u8]) -> Result<()> {
    let query = sqlx::query(
        "with forgotten as (delete from staged_versions where staged_at < now() - interval '10 minutes')
         insert into staged_versions (id, ready, content) values ($1, array[$2], $3)",
    );
    query.bind(id).bind(node).bind(packed).execute(db).await?;
    Ok(())
}

/// One that the node has yet to compile.
pub async fn next(db: &mut Connection, node: Uuid) -> Result<Option<(Uuid, Vec<u8>)>> {
    let query = sqlx::query_as(
        "select id, content from staged_versions
         where $1 <> all(ready) and staged_at > now() - interval '10 minutes' order by id limit 1",
    );
    Ok(query.bind(node).fetch_optional(db).await?)
}

pub async fn mark_ready(db: &mut Connection, id: Uuid, node: Uuid) -> Result<()> {
    sqlx::query("update staged_versions set ready = ready || $2 where id = $1").bind(id).bind(node).execute(db).await?;
    Ok(())
}

/// Whether every node that has had a heartbeat lately has compiled it.
pub async fn is_ready(db: &mut Connection, id: Uuid) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select not exists (select from staged_versions staged, nodes
                            where staged.id = $1 and nodes.id <> all(ready) and seen_at > now() - interval '3 seconds')",
    );
    Ok(query.bind(id).fetch_one(db).await?)
}

pub async fn remove(db: &mut Connection, id: Uuid) -> Result<()> {
    sqlx::query("delete from staged_versions where id = $1").bind(id).execute(db).await?;
    Ok(())
}
