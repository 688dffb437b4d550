//! Deleting the rows that are kept only until a time, a batch of each table at once.

use baton_core::{Error, Result};

use crate::Connection;

const BATCH: i64 = 5000;

/// A statement that deletes a batch of the rows whose `$until` has passed.
macro_rules! expired {
    ($table:literal, $until:literal $(, $condition:literal)?) => {
        concat!(
            "delete from ", $table, " where ctid = any(array(select ctid from ", $table, " where ", $until, " < now()",
            $(" and ", $condition,)? " order by ", $until, " limit $1 for update skip locked))"
        )
    };
}

const STATEMENTS: [&str; 8] = [
    expired!("idempotency", "expires_at"),
    expired!("replies", "expires_at"),
    expired!("requests", "expires_at"),
    expired!("producers", "expires_at"),
    expired!("group_owners", "expires_at"),
    expired!("journal", "keep_until"),
    expired!("positions", "keep_until"),
    // An ended key stays while messages are parked under it, since they may be late.
    expired!("ended_keys", "keep_until", "(select true from parked_keys where key = ended_keys.key limit 1) is null"),
];

/// Says of each table whether it may have more. One that fails holds up no other.
pub async fn delete(db: &mut Connection) -> Vec<Result<bool>> {
    let mut outcomes = Vec::new();
    for statement in STATEMENTS {
        let done = sqlx::query(statement).bind(BATCH).execute(&mut *db).await;
        outcomes.push(done.map(|done| done.rows_affected() == BATCH as u64).map_err(Error::from));
    }
    outcomes
}
