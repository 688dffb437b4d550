//! What a transaction first reads, and learning what became of a commit.

use baton_core::Result;
use uuid::Uuid;

use crate::{Connection, Time};

/// What every transaction first needs to know.
#[derive(sqlx::FromRow)]
pub struct Moment {
    pub now: Time,
    pub catalog: i64,
    pub topology: i64,
    pub settings: i64,
}

pub const MOMENT: &str =
    "select clock_timestamp() as now, catalog, (table topology) as topology, settings from generations";

pub async fn moment(db: &mut Connection) -> Result<Moment> {
    Ok(sqlx::query_as(MOMENT).fetch_one(db).await?)
}

/// Names a transaction, so that another connection can ask about it.
#[derive(sqlx::FromRow)]
pub struct TransactionId {
    id: String,
    epoch: Option<Uuid>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommitStatus {
    /// On this server, which does not say that a synchronous standby has it.
    Committed,
    Aborted,
    Undecided,
    /// PostgreSQL has crashed since, so the transaction that committed under this id may be another.
    Unknowable,
}

pub async fn commit_status(db: &mut Connection, transaction: &TransactionId) -> Result<CommitStatus> {
    // An id that has not been handed out is an error to ask about. It is one that a crash wiped from the log.
    let query = sqlx::query_as(
        "select case when $1::text::xid8 < pg_current_xact_id() then pg_xact_status($1::text::xid8) else 'aborted' end,
                (select token from epoch)",
    );
    let (status, epoch): (Option<String>, Option<Uuid>) = query.bind(&transaction.id).fetch_one(db).await?;
    Ok(match status.as_deref() {
        Some("committed") if epoch.is_some() && epoch == transaction.epoch => CommitStatus::Committed,
        Some("aborted") => CommitStatus::Aborted,
        Some("in progress") => CommitStatus::Undecided,
        _ => CommitStatus::Unknowable,
    })
}
