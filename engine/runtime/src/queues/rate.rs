//! A queue's rate limit, which all nodes share by keeping the time of the next delivery in the database.

use std::time::Duration;

use baton_core::{QueueName, Result};
use baton_store as store;

use crate::node::UnitOfWork;

/// How late a taker may be and still catch up. It is also the largest burst, as a share of a second's messages.
const SLACK_MICROS: i64 = 50_000;

/// What may be taken now. Using it needs the queue's lock.
pub struct Allowance {
    pub messages: usize,
    /// The time of the first delivery and between deliveries, in microseconds, if there is a limit.
    schedule: Option<(i64, f64)>,
}

impl Allowance {
    pub async fn of(work: &mut UnitOfWork<'_>, queue: &QueueName, wanted: usize) -> Result<Self> {
        let Some(rate) = work.view.topology.policy(queue).rate else {
            return Ok(Self { messages: wanted, schedule: None });
        };
        let (now, interval) = (work.view.micros, 1e6 / rate);
        let first = store::topology::next_delivery(&mut work.db, queue.as_str()).await?.max(now - SLACK_MICROS);
        let allowed = if first > now { 0 } else { ((now - first) as f64 / interval) as usize + 1 };
        Ok(Self { messages: wanted.min(allowed), schedule: Some((first, interval)) })
    }

    /// Records what was taken, and says how long it is until more may be.
    pub async fn spend(&self, work: &mut UnitOfWork<'_>, queue: &QueueName, taken: usize) -> Result<Duration> {
        let Some((first, interval)) = self.schedule else { return Ok(Duration::ZERO) };
        let next = first + (taken as f64 * interval) as i64;
        if taken > 0 {
            store::topology::set_next_delivery(&mut work.db, queue.as_str(), next).await?;
        }
        Ok(Duration::from_micros((next - work.view.micros).max(0) as u64))
    }
}
