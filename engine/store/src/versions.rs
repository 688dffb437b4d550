//! A process's versions, with the counts of their instances.

use baton_core::Result;

use crate::{Connection, catalog::VersionRow};

#[derive(sqlx::FromRow)]
pub struct CountedVersion {
    #[sqlx(flatten)]
    pub version: VersionRow,
    counters: Vec<String>,
    amounts: Vec<i64>,
}

impl CountedVersion {
    pub fn count(&self, counter: &str) -> u64 {
        let own = self.counters.iter().zip(&self.amounts).filter(|(name, _)| *name == counter);
        own.map(|(_, amount)| amount).sum::<i64>().max(0) as u64
    }
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    process: &str,
    before: Option<u32>,
    limit: usize,
) -> Result<Vec<CountedVersion>> {
    let query = sqlx::query_as(
        "select listed.*, counted.*
         from process_versions listed,
              lateral (
                  select coalesce(array_agg(counter), '{}') as counters,
                         coalesce(array_agg(amount::bigint), '{}') as amounts
                  from counters where kind = 'process' and name = $1 and counters.version = listed.version
              ) counted
         where listed.process = $1 and listed.version < $2
         order by listed.version desc limit $3",
    );
    Ok(query.bind(process).bind(before.map_or(i64::MAX, i64::from)).bind(limit as i64).fetch_all(db).await?)
}
