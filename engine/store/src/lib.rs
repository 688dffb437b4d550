//! All of Baton's SQL, a module to a subject. `migrations/` explains the tables, and [`locks`] what guards them.
//!
//! A statement takes a whole batch as parallel arrays, and is skipped when the batch is empty.

pub mod backlogs;
mod batch;
pub mod bridges;
pub mod catalog;
pub mod changes;
pub mod claims;
pub mod client_ids;
mod codec;
mod connection;
pub mod consumers;
pub mod counters;
pub mod damage;
pub mod database;
pub mod deliveries;
pub mod due;
pub mod expired;
pub mod gauges;
pub mod group_owners;
pub mod instances;
pub mod internal;
pub mod jobs;
pub mod journal;
pub mod keys;
pub mod leases;
pub mod libraries;
pub mod listener;
pub mod locks;
pub mod messages;
pub mod nodes;
pub mod nonces;
pub mod outbox;
pub mod parked;
pub mod patterns;
pub mod pool;
pub mod producers;
pub mod rates;
pub mod recent_values;
pub mod requests;
pub mod reroutings;
pub mod results;
pub mod retention;
pub mod retirements;
pub mod samples;
pub mod schedules;
pub mod schema;
pub mod search;
pub mod server;
pub mod settings;
pub mod skips;
pub mod staged;
pub mod steps;
pub mod temporary_names;
pub mod terms;
pub mod tokens;
pub mod topology;
mod tunnel;
pub mod unmatched;
mod url;
pub mod versions;
pub mod waiting;
mod warnings;
mod watchdog;
pub mod withdrawals;

use baton_model::Timestamp;
use chrono::{DateTime, Utc};

pub use batch::BATCH_BYTES;
pub use connection::Connection;
pub use pool::Transaction;

type Time = DateTime<Utc>;

/// PostgreSQL hangs up on a statement of 1 GB, which a turn would take for an outage and repeat for ever.
const STATEMENT_BYTES: usize = 64 << 20;

/// One field of every row, to be bound as an array.
fn column<'a, Row, Field>(rows: &'a [Row], field: impl FnMut(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}

/// Cuts what a turn sends into a run for each statement, in order. No rows make no runs.
fn portions<Row>(rows: &[Row], size: impl Fn(&Row) -> usize) -> Vec<&[Row]> {
    let (mut runs, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (index, row) in rows.iter().enumerate() {
        bytes += size(row);
        if bytes >= STATEMENT_BYTES || index + 1 == rows.len() {
            runs.push(&rows[start..=index]);
            (start, bytes) = (index + 1, 0);
        }
    }
    runs
}

fn time(at: Timestamp) -> Time {
    at.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn portions_keep_every_row_in_order_and_end_once_they_are_full() {
        let (half, large) = (STATEMENT_BYTES / 2, 2 * STATEMENT_BYTES);
        let rows = [1, half, half, large, 2, 3];
        assert_eq!(portions(&rows, |size| *size), [&[1, half, half][..], &[large], &[2, 3]]);
        assert!(portions(&rows[..0], |size| *size).is_empty());
    }
}
