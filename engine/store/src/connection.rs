//! A connection to PostgreSQL that can be given up from outside.
//!
//! The driver has no deadline for an answer. Every statement passes through here, which lets the watchdog see that one
//! is waiting, and make it fail as on any lost connection. That costs a statement no timer and no system call.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use baton_core::{Result, locked};
use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
    task::AtomicWaker,
};
use sqlx::{
    Connection as _, Describe, Either, Error, Execute, Executor, PgConnection, Postgres, SqlStr,
    postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};

use crate::Time;

#[derive(Debug)]
pub struct Connection {
    pub driver: PgConnection,
    pub state: Arc<State>,
    /// Whether it has the statements with which a transaction begins.
    pub(crate) has_prepared: bool,
}

/// The server's process at the other end.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Backend {
    pub pid: i32,
    /// Tells it from a later process with the same id.
    pub started: Option<Time>,
    /// Tells one server from the next at the same address.
    pub server_started: Time,
}

/// What a connection shares with the watchdog.
#[derive(Debug)]
pub struct State {
    pub backend: Backend,
    pub opened: Instant,
    /// Odd while an answer is awaited. It rises with every statement and every row.
    progress: AtomicU64,
    /// What the watchdog last saw of the progress, and when it first saw that.
    seen: Mutex<(u64, Instant)>,
    has_failed: AtomicBool,
    is_spoiled: AtomicBool,
    is_given_up: AtomicBool,
    waker: AtomicWaker,
}

impl Connection {
    pub fn new(driver: PgConnection, backend: Backend) -> Self {
        let state = State {
            backend,
            opened: Instant::now(),
            progress: AtomicU64::new(0),
            seen: Mutex::new((0, Instant::now())),
            has_failed: AtomicBool::new(false),
            is_spoiled: AtomicBool::new(false),
            is_given_up: AtomicBool::new(false),
            waker: AtomicWaker::new(),
        };
        Self { driver, state: Arc::new(state), has_prepared: false }
    }

    pub fn is_usable(&self) -> bool {
        self.state.is_usable()
    }

    /// It also waits out a statement whose caller has gone.
    pub(crate) async fn ping(&mut self) -> Result<(), Error> {
        self.state.watch(self.driver.ping()).await
    }

    pub async fn close(self) {
        self.state.watch(self.driver.close()).await.ok();
    }
}

impl State {
    pub fn is_waiting(&self) -> bool {
        self.progress.load(Ordering::Relaxed) % 2 == 1
    }

    pub fn is_usable(&self) -> bool {
        !self.is_spoiled.load(Ordering::Relaxed) && !self.is_given_up.load(Ordering::SeqCst)
    }

    /// No pool hands it out again.
    pub(crate) fn spoil(&self) {
        self.is_spoiled.store(true, Ordering::Relaxed);
    }

    /// Whether a statement has failed since this was last asked, or may yet, since its caller has gone.
    pub(crate) fn take_failure(&self) -> bool {
        self.has_failed.swap(false, Ordering::Relaxed) || self.is_waiting()
    }

    /// For how long it has awaited an answer and heard nothing, as far as earlier calls of this have seen.
    pub fn silence(&self) -> Duration {
        let (progress, mut seen) = (self.progress.load(Ordering::Relaxed), locked(&self.seen));
        if progress != seen.0 || !self.is_waiting() {
            *seen = (progress, Instant::now());
        }
        seen.1.elapsed()
    }

    /// Fails the statement that waits, and all later ones. False if that has been done before.
    pub fn give_up(&self) -> bool {
        let was_given_up = self.is_given_up.swap(true, Ordering::SeqCst);
        self.waker.wake();
        !was_given_up
    }

    pub async fn watch<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut answer = pin!(answer);
        self.advance(true);
        let outcome = poll_fn(|cx| self.poll(cx, |cx| answer.as_mut().poll(cx))).await;
        self.advance(false);
        outcome
    }

    /// Only the connection's user calls it.
    fn advance(&self, is_waiting: bool) {
        let next = (self.progress.load(Ordering::Relaxed) | 1) + 1 + u64::from(is_waiting);
        self.progress.store(next, Ordering::Relaxed);
    }

    fn poll<T>(
        &self,
        cx: &mut Context<'_>,
        driver: impl FnOnce(&mut Context<'_>) -> Poll<Result<T, Error>>,
    ) -> Poll<Result<T, Error>> {
        if !self.is_given_up.load(Ordering::SeqCst) {
            if let Poll::Ready(outcome) = driver(cx) {
                if let Err(error) = &outcome {
                    self.has_failed.store(true, Ordering::Relaxed);
                    self.is_spoiled.fetch_or(spoils(error), Ordering::Relaxed);
                }
                return Poll::Ready(outcome);
            }
            self.waker.register(cx.waker());
            if !self.is_given_up.load(Ordering::SeqCst) {
                return Poll::Pending;
            }
        }
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the connection had to be given up").into()))
    }
}

/// The connection is lost, or leads to a server that takes no writes, so no pool may hand it out again.
fn spoils(error: &Error) -> bool {
    match error {
        Error::Io(_) | Error::Tls(_) | Error::Protocol(_) => true,
        Error::Database(refusal) => {
            matches!(refusal.code().unwrap_or_default().get(..2), Some("08" | "25" | "26" | "57"))
        }
        _ => false,
    }
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let (state, mut steps) = (&*self.state, self.driver.fetch_many(query));
        state.advance(true);
        Box::pin(stream::poll_fn(move |cx| {
            let step = state.poll(cx, |cx| steps.poll_next_unpin(cx).map(Option::transpose));
            if let Poll::Ready(step) = &step {
                state.advance(matches!(step, Ok(Some(_))));
            }
            step.map(Result::transpose)
        }))
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        Box::pin(self.state.watch(self.driver.fetch_optional(query)))
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, Result<PgStatement, Error>>
    where
        'c: 'e,
    {
        Box::pin(self.state.watch(self.driver.prepare_with(sql, parameters)))
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>, Error>>
    where
        'c: 'e,
    {
        Box::pin(self.state.watch(self.driver.describe(sql)))
    }
}
