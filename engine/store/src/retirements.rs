//! Retired versions. They change only under the exclusive deployment lock, and with the catalog's generation.

use baton_core::{Result, Retirement};
use baton_interpreter::history::Attribution;
use baton_model::Timestamp;

use crate::{Connection, Time, codec, time};

/// Newest version first.
pub async fn list(db: &mut Connection, process: &str) -> Result<Vec<Retirement>> {
    let query = sqlx::query_as(
        "select version, retired_at, attribution from retirements where process = $1 order by version desc",
    );
    let rows: Vec<(i32, Time, Vec<u8>)> = query.bind(process).fetch_all(db).await?;
    let retirement = |(version, at, by): (i32, Time, Vec<u8>)| {
        Ok(Retirement { version: version as u32, at: at.into(), by: codec::decode("retirement", &by)? })
    };
    rows.into_iter().map(retirement).collect()
}

/// The processes whose newest version is retired.
pub async fn processes(db: &mut Connection) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "select process from retirements
         where version = (select max(version) from process_versions where process = retirements.process)",
    );
    Ok(query.fetch_all(db).await?)
}

/// False if it was retired already.
pub async fn add(db: &mut Connection, process: &str, version: u32, by: &Attribution, now: Timestamp) -> Result<bool> {
    let query = sqlx::query(
        "insert into retirements (process, version, retired_at, attribution) values ($1, $2, $3, $4)
         on conflict do nothing",
    );
    let query = query.bind(process).bind(version as i32).bind(time(now)).bind(codec::encode(by));
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// False if it was not retired.
pub async fn remove(db: &mut Connection, process: &str, version: u32) -> Result<bool> {
    let query = sqlx::query("delete from retirements where process = $1 and version = $2");
    Ok(query.bind(process).bind(version as i32).execute(db).await?.rows_affected() > 0)
}
