//! The temporary destinations whose names their clients chose. A row goes with its session.

use std::collections::HashSet;

use baton_core::Result;
use uuid::Uuid;

use crate::{Connection, column};

pub struct NewName<'a> {
    pub destination: String,
    pub session: Uuid,
    pub creator: Option<&'a str>,
}

/// Gives the names that were free, each with the session that now has it.
pub async fn add(db: &mut Connection, names: &[NewName<'_>]) -> Result<HashSet<(String, Uuid)>> {
    if names.is_empty() {
        return Ok(HashSet::new());
    }
    let query = sqlx::query_as(
        "insert into temporary_names (destination, session, creator)
         select * from unnest($1::text[], $2::uuid[], $3::text[])
         on conflict do nothing returning destination, session",
    );
    let query = query.bind(column(names, |name| name.destination.as_str())).bind(column(names, |name| name.session));
    Ok(query.bind(column(names, |name| name.creator)).fetch_all(db).await?.into_iter().collect())
}

/// Gives those that their sessions still had.
pub async fn remove(db: &mut Connection, names: &[(String, Uuid)]) -> Result<HashSet<String>> {
    if names.is_empty() {
        return Ok(HashSet::new());
    }
    let query = sqlx::query_scalar(
        "delete from temporary_names where (destination, session) in (select * from unnest($1::text[], $2::uuid[]))
         returning destination",
    );
    let query = query.bind(column(names, |name| name.0.as_str())).bind(column(names, |name| name.1));
    Ok(query.fetch_all(db).await?.into_iter().collect())
}

pub async fn exists(db: &mut Connection, destination: &str) -> Result<bool> {
    let query = sqlx::query_scalar("select exists (select from temporary_names where destination = $1)");
    Ok(query.bind(destination).fetch_one(db).await?)
}

/// Those of the other nodes' clients, each with its creator.
pub async fn elsewhere(db: &mut Connection, node: Uuid) -> Result<Vec<(String, Option<String>)>> {
    let query = sqlx::query_as(
        "select destination, creator from temporary_names join sessions on sessions.id = session where node <> $1",
    );
    Ok(query.bind(node).fetch_all(db).await?)
}
