//! Counts of instances and messages, kept as deltas in the transactions that change them.

use std::{collections::HashMap, sync::Arc};

use baton_interpreter::Status;

use super::{Connection, column, database::TransactionId};
use crate::{Result, broker::QueueName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Process,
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

#[derive(Default)]
pub struct Tally(HashMap<(Kind, Arc<str>, u32, &'static str), i64>);

impl Tally {
    pub fn instance(&mut self, process: &Arc<str>, version: u32, from: Option<Status>, to: Status) {
        if let Some(from) = from {
            self.add(Kind::Process, process.clone(), version, from.as_str(), -1);
        }
        self.add(Kind::Process, process.clone(), version, to.as_str(), 1);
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
        self.add(Kind::Queue, TEMPORARY.into(), 0, DISCARDED, count as i64);
    }

    pub fn published(&mut self, topic: &Arc<str>, copies: usize) {
        self.add(Kind::Topic, topic.clone(), 0, IN, 1);
        self.add(Kind::Topic, topic.clone(), 0, DISCARDED, i64::from(copies == 0));
    }

    pub fn absorb(&mut self, other: Self) {
        for (counter, amount) in other.0 {
            *self.0.entry(counter).or_default() += amount;
        }
    }

    fn queue(&mut self, queue: &QueueName, counter: &'static str, amount: i64) {
        let name = if queue.is_temporary() { TEMPORARY.into() } else { queue.stored().clone() };
        self.add(Kind::Queue, name, 0, counter, amount);
    }

    fn add(&mut self, kind: Kind, name: Arc<str>, version: u32, counter: &'static str, amount: i64) {
        *self.0.entry((kind, name, version, counter)).or_default() += amount;
    }
}

/// Every transaction that changes something ends with this, so it also names the transaction.
pub async fn append(db: &mut Connection, tally: &Tally) -> Result<TransactionId> {
    let rows: Vec<_> = tally.0.iter().filter(|(_, amount)| **amount != 0).collect();
    let query = sqlx::query_as(
        "with appended as (
             insert into counter_deltas (kind, name, version, counter, amount)
             select * from unnest($1::text[], $2::text[], $3::integer[], $4::text[], $5::bigint[])
         )
         select pg_current_xact_id()::text as id, (select token from epoch) as epoch",
    );
    let query = query
        .bind(column(&rows, |(key, _)| <&str>::from(key.0)))
        .bind(column(&rows, |(key, _)| &*key.1))
        .bind(column(&rows, |(key, _)| key.2 as i32))
        .bind(column(&rows, |(key, _)| key.3))
        .bind(column(&rows, |(_, amount)| **amount));
    Ok(query.fetch_one(db).await?)
}

/// Needs a lock that keeps other nodes from doing the same.
pub async fn roll_up(db: &mut Connection) -> Result<()> {
    let query = sqlx::query(
        "with taken as (delete from counter_deltas returning *)
         insert into counter_totals
         select kind, name, version, counter, sum(amount) from taken group by kind, name, version, counter
         on conflict (kind, name, version, counter) do update set amount = counter_totals.amount + excluded.amount",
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
