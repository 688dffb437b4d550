//! The schedules of a process. Each feeds a channel of its own, so routing treats it like any other.

use std::sync::Arc;

use crate::schedule::Plan;

#[derive(Debug)]
pub struct Schedule {
    /// As the API knows it, which is the same in every version.
    pub name: Arc<str>,
    /// The channel of its ticks. It is not among the process's operations, so nobody else can call it.
    pub operation: Arc<str>,
    pub plan: Plan,
}
