//! The deadline of every connection.
//!
//! A statement may rightly take long, so time alone proves nothing. When one has had no answer for a while, another
//! connection asks the server about it. If the server is not working on it, the statement or its answer is lost: the
//! connection is given up, and its process on the server is ended, which frees its locks.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use baton_core::{Error, ErrorKind, Result, locked};

use crate::{
    Connection, column,
    connection::{Backend, State},
};

const LEAST_PATIENCE: Duration = Duration::from_secs(4);

pub struct Watchdog {
    /// A large statement must get to the server in this time, so it grows with the turn timeout.
    pub patience: Duration,
    open: Mutex<Vec<Weak<State>>>,
    /// Their processes may live on, with locks, or with a statement still on its way to them.
    given_up: Mutex<Vec<Backend>>,
}

#[derive(sqlx::FromRow)]
struct Activity {
    pid: i32,
    waits_for: Option<String>,
    blockers: Vec<i32>,
}

impl Watchdog {
    pub fn new(turn_timeout: Duration) -> Self {
        Self { patience: (turn_timeout / 2).max(LEAST_PATIENCE), open: Mutex::default(), given_up: Mutex::default() }
    }

    pub fn add(&self, db: &Connection) {
        let mut open = locked(&self.open);
        open.retain(|state| state.strong_count() > 0);
        open.push(Arc::downgrade(&db.state));
    }

    fn open(&self) -> Vec<Arc<State>> {
        locked(&self.open).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn give_up(&self, cause: &str, which: impl Fn(&Backend) -> bool) {
        let chosen = self.open().into_iter().filter(|state| which(&state.backend) && state.give_up());
        let backends = Vec::from_iter(chosen.map(|state| state.backend));
        if !backends.is_empty() {
            tracing::warn!("Giving up {} of the connections to PostgreSQL, since {cause}", backends.len());
            locked(&self.given_up).extend(backends);
        }
    }

    /// Gives up the connections that have fallen silent, and describes a statement that is only slow, if there is one.
    /// It asks nothing unless some answer is overdue.
    pub async fn review(&self, db: &mut Connection) -> Result<Option<String>> {
        let mut overdue = self.open();
        overdue.retain(|state| state.is_usable() && state.silence() >= self.patience);
        if overdue.is_empty() {
            return Ok(None);
        }
        // The answer of one that has only just finished may be on its way.
        let query = sqlx::query_as(
            "select pid, wait_event_type || ' ' || wait_event as waits_for, pg_blocking_pids(pid) as blockers
             from pg_stat_activity join unnest($1::integer[], $2::timestamptz[]) own (pid, started) using (pid)
             where backend_start is not distinct from started
               and (wait_event_type is distinct from 'Client' or state_change > now() - interval '2 seconds')",
        );
        let query = query.bind(column(&overdue, |it| it.backend.pid)).bind(column(&overdue, |it| it.backend.started));
        let working: Vec<Activity> = query.fetch_all(db).await?;
        overdue.retain(|state| state.silence() >= self.patience);
        self.give_up("an answer has been lost", |backend| {
            overdue.iter().any(|state| state.backend.pid == backend.pid)
                && working.iter().all(|activity| activity.pid != backend.pid)
        });
        Ok(working.iter().max_by_key(|activity| activity.blockers.len()).map(Activity::describe))
    }

    /// Ends the processes of the connections that were given up. One that waits for a synchronous standby is left,
    /// since ending it would show others a commit that a failover may undo, and this fails while there is such a one.
    pub async fn end_given_up(&self, db: &mut Connection) -> Result<()> {
        let backends = locked(&self.given_up).clone();
        if backends.is_empty() {
            return Ok(());
        }
        // A pooler may have passed a process on to another of its clients.
        let query = sqlx::query_scalar(
            "select case when wait_event = 'SyncRep' then null else pg_terminate_backend(pid) end
             from pg_stat_activity join unnest($1::integer[], $2::timestamptz[]) own (pid, started) using (pid)
             where backend_start = started and pid <> pg_backend_pid()
               and application_name = current_setting('application_name')",
        );
        let query = query.bind(column(&backends, |it| it.pid)).bind(column(&backends, |it| it.started));
        let ended: Result<Vec<Option<bool>>, sqlx::Error> = query.fetch_all(db).await;
        match ended.map_err(Error::from) {
            Ok(ended) if ended.contains(&None) => {
                return Err(
                    ErrorKind::Unavailable.because("PostgreSQL's commits are waiting for a synchronous standby")
                );
            }
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => tracing::warn!("Leaving it to PostgreSQL to end the sessions that were given up: {error}"),
            Ok(_) => {}
        }
        let mut given_up = locked(&self.given_up);
        let done = backends.len().min(given_up.len());
        given_up.drain(..done);
        Ok(())
    }
}

impl Activity {
    fn describe(&self) -> String {
        let doing = match (&self.blockers[..], &self.waits_for) {
            ([blocker, ..], _) => format!("waits for a lock behind process {blocker}"),
            ([], Some(event)) => format!("waits for {event}"),
            ([], None) => "is still working on it".to_owned(),
        };
        format!("a statement is overdue: PostgreSQL's process {} {doing}", self.pid)
    }
}
