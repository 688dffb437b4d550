//! Statistics over time. A node writes only its own rows, whole, so writing takes no lock and can be repeated.

use baton_core::{Result, Sample};
use baton_model::Timestamp;
use uuid::Uuid;

use crate::{Connection, Time, codec, column, time};

const FORGET_BATCH: i64 = 10_000;

pub struct SampleRow {
    pub subject: String,
    /// The interval's length, in seconds.
    pub step: i32,
    pub at: Timestamp,
    figures: Vec<u8>,
}

impl SampleRow {
    pub fn new(subject: String, step: i32, at: Timestamp, sample: &Sample) -> Self {
        Self { subject, step, at, figures: codec::encode(sample) }
    }
}

pub async fn write(db: &mut Connection, node: Uuid, rows: &[SampleRow]) -> Result<()> {
    let query = sqlx::query(
        "insert into samples (node, subject, step, at, figures)
         select $1, * from unnest($2::text[], $3::integer[], $4::timestamptz[], $5::bytea[])
         on conflict (subject, step, at, node) do update set figures = excluded.figures",
    );
    let query = query
        .bind(node)
        .bind(column(rows, |row| row.subject.as_str()))
        .bind(column(rows, |row| row.step))
        .bind(column(rows, |row| time(row.at)))
        .bind(column(rows, |row| &row.figures[..]));
    query.execute(db).await?;
    Ok(())
}

/// Every node's samples of one subject.
pub async fn read(db: &mut Connection, subject: &str, step: i32, from: Timestamp) -> Result<Vec<(Timestamp, Sample)>> {
    let query = sqlx::query_as("select at, figures from samples where subject = $1 and step = $2 and at >= $3");
    let rows: Vec<(Time, Vec<u8>)> = query.bind(subject).bind(step).bind(time(from)).fetch_all(db).await?;
    rows.into_iter().map(|(at, figures)| Ok((at.into(), codec::decode("statistic", &figures)?))).collect()
}

/// Says whether there may be more to forget.
pub async fn forget(db: &mut Connection, step: i32, before: Timestamp) -> Result<bool> {
    let query = sqlx::query(
        "delete from samples
         where ctid = any(array(select ctid from samples
                                where -step = -$1 and at at time zone 'UTC' < $2 at time zone 'UTC'
                                limit $3 for update skip locked))",
    );
    let done = query.bind(step).bind(time(before)).bind(FORGET_BATCH).execute(db).await?;
    Ok(done.rows_affected() == FORGET_BATCH as u64)
}
