//! Which session has each client id. A row goes with its session.

use baton_core::{KeyId, Result};
use uuid::Uuid;

use crate::{Connection, Time};

/// False if another session has it.
pub async fn claim(db: &mut Connection, key: KeyId, session: Uuid) -> Result<bool> {
    let query = sqlx::query("insert into client_ids (key, session) values ($1, $2) on conflict do nothing");
    Ok(query.bind(key.0).bind(session).execute(db).await?.rows_affected() > 0)
}

/// The last heartbeat of the node whose client has it.
pub async fn holder_seen_at(db: &mut Connection, key: KeyId) -> Result<Option<Time>> {
    let query = sqlx::query_scalar(
        "select seen_at from nodes
         where id = (select node from sessions where id = (select session from client_ids where key = $1))",
    );
    Ok(query.bind(key.0).fetch_optional(db).await?)
}
