//! Reads the rows whose marker says that they are unread, and marks them.
//!
//! ```text
//! lock and mark them -> store them in Baton, with a checkpoint that lists them -> commit the marks -> clear the list
//! ```
//!
//! After a crash the list says which rows may be delivered and not yet marked. Those that are unchanged are only
//! marked, unless the marks did commit: then somebody has set them back, and they are delivered again.

use std::time::{Duration, Instant};

use baton_core::{Checkpoint, codec};
use baton_model::{json, value::number};
use jaq_json::{Map, Val};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::table::{Delivery, Reading, Table, Trouble, parameters, stored_values, values};
use crate::{
    failure::Failure,
    session::{Rows, Transaction},
    statement::Statement,
    tokens::Dialect,
    values::{Row, Type},
};

/// While there is a backlog it reads on from the last row, and looks at the earlier ones again only this often.
const START_OVER_EVERY: Duration = Duration::from_secs(60);
/// A poll that is this late may be that of a node which was frozen, and has lost its lease.
const LATE: Duration = Duration::from_secs(2);
/// The low bits of a checkpoint's position count the listed rows, and the others sum up their digests.
const COUNT: u64 = 0xFFF;

#[derive(Serialize, Deserialize)]
struct Listed {
    /// Parameters, as JSON.
    key: String,
    digest: u64,
    /// On PostgreSQL, the first row has the id of the transaction that marks them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transaction: Option<String>,
}

pub struct Marker {
    table: Table,
    /// SQL, like the next two.
    is_unread: String,
    is_read: String,
    mark: String,
    /// Their parameters.
    marks: Map,
    /// `Err` has the position of a checkpoint whose list is damaged.
    listed: Result<Vec<Listed>, u64>,
    /// The key of the last row, and when it last read from the start.
    after: Option<(Map, Instant)>,
    polled_at: Option<Instant>,
}

fn digest(row: &Row) -> u64 {
    Sha256::digest(row.values.to_string())[..8].iter().fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

fn position(listed: &[Listed]) -> u64 {
    listed.iter().fold(0, |sum: u64, one| sum.wrapping_add(one.digest)) & !COUNT | listed.len() as u64
}

/// An attribute's text, as a value of the column.
fn typed(kind: &Type, text: &str) -> Val {
    match (kind, text) {
        (Type::Boolean, "true" | "1") => Val::Bool(true),
        (Type::Boolean, "false" | "0") => Val::Bool(false),
        (Type::Boolean | Type::Integer | Type::Number, _) if let Some(number) = number::parse(text) => Val::Num(number),
        _ => json::string(text),
    }
}

impl Marker {
    pub async fn open(
        reading: &mut Reading<'_>,
        table: Table,
        [unread, read]: [Option<&str>; 2],
        checkpoint: &Checkpoint,
    ) -> Result<Self, Failure> {
        let (column, is_flag) = (table.quoted_column(), matches!(table.kind, Type::Boolean | Type::Integer));
        let is_unread = match unread {
            Some(_) => format!("{column} = :unread"),
            None if is_flag => format!("({column} is null or {column} = :unread)"),
            None => format!("{column} is null"),
        };
        let new_value = match read {
            None if matches!(table.kind, Type::Instant | Type::LocalTime) => "current_timestamp",
            None if !is_flag => return Err(Failure::Unfit(format!("`read` must say what to put in {column}"))),
            _ => ":read",
        };
        let is_read = if new_value == ":read" { format!("{column} = :read") } else { format!("not {is_unread}") };
        let values = [unread.unwrap_or("0"), read.unwrap_or("1")].map(|text| typed(&table.kind, text));
        let [one, other] = values.each_ref().map(|value| json::text(value).trim_end().to_lowercase());
        if one == other && (is_flag || unread.is_some()) {
            return Err(Failure::Unfit("`unread` and `read` must differ".to_owned()));
        } else if table.key.contains(&table.column) {
            return Err(Failure::Unfit(format!("the marker {column} cannot be part of the primary key")));
        }
        let mark = format!("update {} set {column} = {new_value} where {}", table.from, table.is_at(&table.key));
        let statement = Statement::parse(&mark, table.dialect).map_err(Failure::Unfit)?;
        if let Some(table) = reading.session.table_without_transactions(&statement).await? {
            return Err(Failure::Unfit(format!("{table} has no transactions, so a crash could lose a marked row")));
        }
        let listed = match checkpoint.position {
            0 => Ok(Vec::new()),
            position => codec::decode("checkpoint", &checkpoint.detail).map_err(|_| position),
        };
        let [unread, read] = values;
        Ok(Self {
            table,
            is_unread,
            is_read,
            mark,
            marks: parameters([("unread", unread), ("read", read)]),
            listed,
            after: None,
            polled_at: None,
        })
    }

    /// Says whether more may be waiting.
    pub async fn poll(&mut self, reading: &mut Reading<'_>, delivery: &mut Delivery<'_>) -> Result<bool, Trouble> {
        reading.begin(Transaction::ReadCommitted);
        if !self.listed.as_ref().is_ok_and(Vec::is_empty) {
            self.mark_listed(reading).await?;
            delivery.commit(&[], 0, Vec::new()).await?;
            self.listed = Ok(Vec::new());
            return Ok(true);
        }
        // The lease's new holder would pass over the rows that this node locks, and so read out of order.
        while self.polled_at.replace(Instant::now()).is_none_or(|at| at.elapsed() > delivery.flow.settings.poll + LATE)
        {
            delivery.commit(&[], 0, Vec::new()).await?;
        }
        let after = self.after.take().filter(|(_, since)| since.elapsed() < START_OVER_EVERY);
        let found = self.lock(reading, after.as_ref().map(|(key, _)| key), delivery.room).await?;
        let Some(last) = found.rows.last() else { return Ok(reading.commit().await.map(|()| after.is_some())?) };
        self.mark(reading, &found.rows).await?;
        let mut listed = self.list(&found.rows);
        if self.table.dialect == Dialect::Postgres {
            let own = reading.batch("select txid_current()::text as id", Map::default()).await?;
            listed[0].transaction = own.rows.first().map(|row| row.text("id"));
        }
        if !delivery.commit(&found.rows, position(&listed), codec::encode(&listed)).await? {
            return Ok(reading.rollback().await.map(|()| false)?);
        }
        reading.commit().await?;
        delivery.commit(&[], 0, Vec::new()).await?;
        let since = after.map_or_else(Instant::now, |(_, since)| since);
        self.after = delivery.is_filled_by(&found).then(|| (values(last, &self.table.key), since));
        Ok(self.after.is_some())
    }

    fn list(&self, rows: &[Row]) -> Vec<Listed> {
        let key = |row| Val::obj(values(row, &self.table.key)).to_string();
        rows.iter().map(|row| Listed { key: key(row), digest: digest(row), transaction: None }).collect()
    }

    fn with_marks(&self, mut set: Map) -> Map {
        set.extend(self.marks.clone());
        set
    }

    /// It passes over rows that others have locked, so it neither waits for them nor deadlocks with them.
    async fn lock(&self, reading: &mut Reading<'_>, after: Option<&Map>, most: usize) -> Result<Rows, Failure> {
        let Table { from, key, condition, .. } = &self.table;
        let later = if after.is_some() { format!("and {}", self.table.is_after(key)) } else { String::new() };
        let (is_unread, order) = (&self.is_unread, self.table.list(key));
        let sql = format!(
            "select * from {from} where {is_unread} and {condition} {later}
             order by {order} limit :most for update skip locked"
        );
        let mut set = self.with_marks(parameters([("most", Val::from(most))]));
        set.extend(after.cloned().unwrap_or_default());
        reading.batch(&sql, set).await
    }

    async fn mark(&self, reading: &mut Reading<'_>, rows: &[Row]) -> Result<(), Failure> {
        let sets = Vec::from_iter(rows.iter().map(|row| Val::obj(self.with_marks(values(row, &self.table.key)))));
        let count = reading.run(&self.mark, &sets, Rows::all()).await?.count;
        if count == rows.len() as u64 {
            return Ok(());
        }
        Err(Failure::Unfit(format!(
            "marking {} rows changed {count}; check that ({}) tells the rows apart, and that they may be updated",
            rows.len(),
            self.table.list(&self.table.key)
        )))
    }

    /// PostgreSQL can say. Elsewhere one row with its mark tells of all, since they are marked together.
    async fn have_marks_committed(
        &self,
        reading: &mut Reading<'_>,
        listed: &[Listed],
        keys: &[Val],
    ) -> Result<bool, Failure> {
        let found = match listed.first().and_then(|first| first.transaction.as_ref()) {
            Some(id) => {
                // After a restore, the id may be one that is yet to be used.
                let sql = "select true where case when :id::text::bigint < txid_current()
                                                  then txid_status(:id::text::bigint) = 'committed' end";
                reading.batch(sql, parameters([("id", json::string(id))])).await?
            }
            None => {
                let (from, is_at) = (&self.table.from, self.table.is_at(&self.table.key));
                reading
                    .run(&format!("select 1 from {from} where {is_at} and {}", self.is_read), keys, Rows::all())
                    .await?
            }
        };
        Ok(!found.rows.is_empty())
    }

    /// It waits for the locks, as the node before this one may still be committing.
    async fn mark_listed(&self, reading: &mut Reading<'_>) -> Result<(), Failure> {
        let delivered = match &self.listed {
            Ok(listed) => {
                let (from, is_at) = (&self.table.from, self.table.is_at(&self.table.key));
                let sql = format!("select * from {from} where {is_at} and {} for update", self.is_unread);
                let keys = listed.iter().filter_map(|one| stored_values(&one.key));
                let sets = Vec::from_iter(keys.map(|key| Val::obj(self.with_marks(key))));
                let mut rows = reading.run(&sql, &sets, Rows::all()).await?.rows;
                let were_marked = self.have_marks_committed(reading, listed, &sets).await?;
                rows.retain(|row| {
                    let digest = digest(row);
                    !were_marked && listed.iter().any(|one| one.digest == digest)
                });
                rows
            }
            // If the marks were lost, the same rows most likely come first again.
            Err(sum) => {
                let rows = self.lock(reading, None, (sum & COUNT) as usize).await?.rows;
                if position(&self.list(&rows)) == *sum { rows } else { Vec::new() }
            }
        };
        self.mark(reading, &delivered).await?;
        reading.commit().await
    }
}
