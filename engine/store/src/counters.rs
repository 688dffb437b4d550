//! Counts of instances and messages, kept as deltas in the transactions that change them.

use std::collections::{BTreeSet, HashMap};

use baton_core::{CounterDeltas, CounterKind, Error, MessageState, QueueName, Result};
use baton_interpreter::Status;
use sqlx::{Postgres, postgres::PgArguments, query::QueryAs};

use crate::{Connection, column, database::TransactionId};

/// A statement that appends counter deltas and names the transaction, after the further `with` items that it is given.
/// Their parameters start at `$7`.
macro_rules! appending {
    ($deltas:expr, $items:literal) => {
        $crate::counters::bound(
            $deltas,
            concat!(
                "with appended as (
                     insert into counter_deltas (kind, name, version, counter, spot, amount)
                     select unnest($1::text[]), unnest($2::text[]), unnest($3::integer[]), unnest($4::text[]),
                            unnest($5::text[]), unnest($6::bigint[])
                 )",
                $items,
                " select pg_current_xact_id()::text as id, (select token from epoch) as epoch"
            ),
        )
    };
}

pub(crate) use appending;

pub(crate) fn bound<'q>(
    deltas: &'q CounterDeltas,
    statement: &'static str,
) -> QueryAs<'q, Postgres, TransactionId, PgArguments> {
    let rows: Vec<_> = deltas.changed().collect();
    sqlx::query_as(statement)
        .bind(column(&rows, |(key, _)| <&str>::from(key.kind)))
        .bind(column(&rows, |(key, _)| &*key.name))
        .bind(column(&rows, |(key, _)| key.version as i32))
        .bind(column(&rows, |(key, _)| key.counter))
        .bind(column(&rows, |(key, _)| key.location.as_str()))
        .bind(column(&rows, |(_, amount)| *amount))
}

/// It also names the transaction, so one that changes something does this, unless writing its steps has.
///
/// PostgreSQL waits for a synchronous standby only if a transaction has written. One that has not, such as the repeat
/// of a request, may answer from a commit that the standby lacks. So it writes a count of nothing.
pub async fn append(db: &mut Connection, deltas: &CounterDeltas) -> Result<TransactionId> {
    let query = appending!(
        deltas,
        ", written as (
             insert into counter_deltas (kind, name, version, counter, spot, amount)
             select '', '', 0, '', '', 0
             where cardinality($6::bigint[]) = 0 and current_setting('synchronous_standby_names') <> ''
         )"
    );
    Ok(query.fetch_one(db).await?)
}

/// Needs a lock that keeps other nodes from doing the same.
pub async fn roll_up(db: &mut Connection) -> Result<()> {
    let query = sqlx::query(
        "with taken as (delete from counter_deltas returning *)
         insert into counter_totals
         select kind, name, version, counter, spot, sum(amount) from taken group by kind, name, version, counter, spot
         on conflict (kind, name, version, counter, spot) do update set amount = counter_totals.amount + excluded.amount",
    );
    query.execute(db).await?;
    Ok(())
}

/// One name's counters.
#[derive(Default)]
pub struct Counts(HashMap<String, i64>);

impl Counts {
    pub fn get(&self, counter: impl Into<&'static str>) -> u64 {
        self.0.get(counter.into()).map_or(0, |amount| (*amount).max(0) as u64)
    }

    pub fn depth(&self) -> u64 {
        self.get(MessageState::Waiting) + self.get(MessageState::Leased)
    }
}

/// Names that have never been counted are left out.
pub async fn read(db: &mut Connection, kind: CounterKind, names: &[&str]) -> Result<HashMap<String, Counts>> {
    let query = sqlx::query_as(
        "select name, counter, sum(amount)::bigint from counters where kind = $1 and name = any($2) group by 1, 2",
    );
    let rows: Vec<(String, String, i64)> = query.bind(<&str>::from(kind)).bind(names).fetch_all(db).await?;
    let mut counts = HashMap::<String, Counts>::new();
    for (name, counter, amount) in rows {
        counts.entry(name).or_default().0.insert(counter, amount);
    }
    Ok(counts)
}

/// Of each of these queues, and for `None` of all together.
pub async fn depths(db: &mut Connection, of: &BTreeSet<Option<QueueName>>) -> Result<HashMap<Option<QueueName>, u64>> {
    let queues = Vec::from_iter(of.iter().flatten().map(QueueName::as_str));
    let counts = if queues.is_empty() { HashMap::new() } else { read(db, CounterKind::Queue, &queues).await? };
    let total = if of.contains(&None) { total_depth(db).await? } else { 0 };
    let depth = |queue: &QueueName| counts.get(queue.as_str()).map_or(0, Counts::depth);
    Ok(of.iter().map(|queue| (queue.clone(), queue.as_ref().map_or(total, depth))).collect())
}

/// The names that have been counted, in order.
pub async fn names(db: &mut Connection, kind: CounterKind, after: &str, limit: usize) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "select distinct name from counters where kind = $1 and name > $2 and name <> '*' order by name limit $3",
    );
    Ok(query.bind(<&str>::from(kind)).bind(after).bind(limit as i64).fetch_all(db).await?)
}

async fn total_depth(db: &mut Connection) -> Result<u64> {
    let query = sqlx::query_scalar(
        "select coalesce(sum(amount), 0)::bigint from counters where kind = 'queue' and counter in ('waiting', 'leased')",
    );
    let depth: i64 = query.fetch_one(db).await?;
    Ok(depth.max(0) as u64)
}

/// Instances that are alike in all that their list index knows.
pub struct Cohort {
    pub process: String,
    pub version: u32,
    pub status: Status,
    pub location: String,
    pub size: u64,
}

impl Cohort {
    pub(crate) fn from_row(
        (process, version, status, location, size): (String, i32, String, String, i64),
    ) -> Result<Self> {
        let status = status.parse().map_err(|_| Error::corrupt("status", &status))?;
        Ok(Self { process, version: version as u32, status, location, size: size as u64 })
    }
}

/// Those that have any instance, of one process or of all. `kind` is `Process` or `Branch`.
pub async fn cohorts(
    db: &mut Connection,
    kind: CounterKind,
    process: Option<&str>,
    statuses: &[Status],
) -> Result<Vec<Cohort>> {
    let query = sqlx::query_as(
        "select name, version, counter, spot, sum(amount)::bigint from counters
         where kind = $1 and name between coalesce($2, '') and coalesce($2, $3) and counter = any($4)
         group by 1, 2, 3, 4 having sum(amount) > 0",
    );
    let query = query.bind(<&str>::from(kind)).bind(process).bind(char::MAX.to_string());
    let rows = query.bind(column(statuses, |status| status.as_str())).fetch_all(db).await?;
    rows.into_iter().map(Cohort::from_row).collect()
}

/// The queues whose names start with `prefix` and that hold anything, deepest first.
pub async fn deepest(db: &mut Connection, prefix: &str, limit: usize) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "select name, sum(amount)::bigint from counters
         where kind = 'queue' and starts_with(name, $1) and name <> '*' and counter in ('waiting', 'leased')
         group by 1 having sum(amount) > 0 order by 2 desc, 1 limit $2",
    );
    Ok(query.bind(prefix).bind(limit as i64).fetch_all(db).await?)
}
