//! The nonces that have been used. Each new one clears away some that are too old to matter.

use baton_core::Result;
use baton_model::Span;

use crate::Connection;

/// False if it has been used before.
pub async fn spend(db: &mut Connection, digest: &[u8], keep_for: Span) -> Result<bool> {
    let query = sqlx::query(
        "with cleared as (
             delete from nonces where digest = any(array(
                 select digest from nonces where keep_until < now() order by keep_until limit 10 for update skip locked))
         )
         insert into nonces (digest, keep_until) values ($1, now() + $2 * interval '1 millisecond')
         on conflict do nothing",
    );
    Ok(query.bind(digest).bind(keep_for.millis as f64).execute(db).await?.rows_affected() > 0)
}
