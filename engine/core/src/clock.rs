//! This machine's clock. Whatever orders messages and timers goes by the database's instead.

use std::time::{Duration, UNIX_EPOCH};

use baton_model::Timestamp;

pub fn since_1970() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn now() -> Timestamp {
    Timestamp::from_millis(since_1970().as_millis() as i64)
}
