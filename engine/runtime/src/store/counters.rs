//! Counts of instances and messages, kept as deltas in the transactions that change them.

use std::{collections::HashMap, sync::Arc};

use baton_interpreter::Status;
use sqlx::{Postgres, postgres::PgArguments, query::QueryAs};

use super::{Connection, column, database::TransactionId};
use crate::{Error, Result, broker::QueueName, insight::Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Process,
    /// Instances that wait at too many activities for their spot to name, counted once more at each.
    Branch,
    Queue,
    Topic,
}

/// Where a message that has entered a queue is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Place {
    Waiting,
    Leased,
    Consumed,
    DeadLettered,
    Removed,
}

/// The counter of all that entered a queue, or was published to a topic.
pub const IN: &str = "in";
/// Sent to a temporary destination that had gone, or published to a topic that nobody wanted it from.
pub const DISCARDED: &str = "discarded";
/// Temporary destinations come and go, so they are counted together, under a name that nothing else can have.
pub const TEMPORARY: &str = "*";

#[derive(PartialEq, Eq, Hash)]
pub struct Counter {
    pub kind: Kind,
    pub name: Arc<str>,
    pub version: u32,
    pub counter: &'static str,
    pub spot: String,
}

#[derive(Default)]
pub struct Tally(HashMap<Counter, i64>);

impl Tally {
    /// Counts an instance in, with an `amount` of 1, or out, with -1.
    pub fn instance(&mut self, process: &Arc<str>, version: u32, status: Status, spot: &Spot, amount: i64) {
        let branches = spot.unnamed().iter().map(|node| (Kind::Branch, Spot::Waiting(vec![*node]).to_string()));
        for (kind, spot) in branches.chain([(Kind::Process, spot.to_string())]) {
            let counter = Counter { kind, name: process.clone(), version, counter: status.as_str(), spot };
            *self.0.entry(counter).or_default() += amount;
        }
    }

    pub fn entered(&mut self, queue: &QueueName) {
        self.queue(queue, IN, 1);
        self.queue(queue, Place::Waiting.into(), 1);
    }

    /// The only other way to change a queue's counts, which is why they always add up.
    pub fn moved(&mut self, queue: &QueueName, from: Place, to: Place, count: usize) {
        self.queue(queue, from.into(), -(count as i64));
        self.queue(queue, to.into(), count as i64);
    }

    pub fn discarded(&mut self, count: usize) {
        self.add(Kind::Queue, TEMPORARY.into(), DISCARDED, count as i64);
    }

    pub fn published(&mut self, topic: &Arc<str>, copies: usize) {
        self.add(Kind::Topic, topic.clone(), IN, 1);
        self.add(Kind::Topic, topic.clone(), DISCARDED, i64::from(copies == 0));
    }

    /// The counters that it changes.
    pub fn deltas(&self) -> impl Iterator<Item = (&Counter, i64)> {
        self.0.iter().map(|(counter, amount)| (counter, *amount)).filter(|(_, amount)| *amount != 0)
    }

    pub fn absorb(&mut self, other: Self) {
        for (counter, amount) in other.0 {
            *self.0.entry(counter).or_default() += amount;
        }
    }

    fn queue(&mut self, queue: &QueueName, counter: &'static str, amount: i64) {
        let name = if queue.is_temporary() { TEMPORARY.into() } else { queue.stored().clone() };
        self.add(Kind::Queue, name, counter, amount);
    }

    fn add(&mut self, kind: Kind, name: Arc<str>, counter: &'static str, amount: i64) {
        *self.0.entry(Counter { kind, name, version: 0, counter, spot: String::new() }).or_default() += amount;
    }
}

/// A statement that appends a tally and names the transaction, after the further `with` items that it is given. Their
/// parameters start at `$7`.
macro_rules! appending {
    ($tally:expr, $items:literal) => {
        $crate::store::counters::bound(
            $tally,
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
pub(super) use appending;

pub(super) fn bound<'q>(
    tally: &'q Tally,
    statement: &'static str,
) -> QueryAs<'q, Postgres, TransactionId, PgArguments> {
    let rows: Vec<_> = tally.deltas().collect();
    sqlx::query_as(statement)
        .bind(column(&rows, |(key, _)| <&str>::from(key.kind)))
        .bind(column(&rows, |(key, _)| &*key.name))
        .bind(column(&rows, |(key, _)| key.version as i32))
        .bind(column(&rows, |(key, _)| key.counter))
        .bind(column(&rows, |(key, _)| key.spot.as_str()))
        .bind(column(&rows, |(_, amount)| *amount))
}

/// It also names the transaction, so one that changes something does this, unless writing its steps has.
///
/// PostgreSQL waits for a synchronous standby only if a transaction has written. One that has not, such as the repeat
/// of a request, may answer from a commit that the standby lacks. So it writes a count of nothing.
pub async fn append(db: &mut Connection, tally: &Tally) -> Result<TransactionId> {
    let query = appending!(
        tally,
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
        self.get(Place::Waiting) + self.get(Place::Leased)
    }
}

/// Names that have never been counted are left out.
pub async fn read(db: &mut Connection, kind: Kind, names: &[&str]) -> Result<HashMap<String, Counts>> {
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

/// The names that have been counted, in order.
pub async fn names(db: &mut Connection, kind: Kind, after: &str, limit: usize) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "select distinct name from counters where kind = $1 and name > $2 and name <> '*' order by name limit $3",
    );
    Ok(query.bind(<&str>::from(kind)).bind(after).bind(limit as i64).fetch_all(db).await?)
}

pub async fn total_depth(db: &mut Connection) -> Result<u64> {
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
    pub spot: String,
    pub size: u64,
}

impl Cohort {
    pub(super) fn from_row((process, version, status, spot, size): (String, i32, String, String, i64)) -> Result<Self> {
        let status = status.parse().map_err(|_| Error::corrupt("status", &status))?;
        Ok(Self { process, version: version as u32, status, spot, size: size as u64 })
    }
}

/// Those that have any instance, of one process or of all. `kind` is `Process` or `Branch`.
pub async fn cohorts(
    db: &mut Connection,
    kind: Kind,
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
