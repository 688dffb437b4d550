//! The one place where background tasks say that they are failing, and that they have recovered.
//!
//! A task holds a [`Health`] and reports each outcome to it. A failure that lasts shows in the log, in the metrics and
//! in the node's profile, which the console reads. All of it is kept in memory, so it works when nothing else does.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use baton_core::{Error, ErrorKind, LastingFailure, Result, clock::now, locked};

/// A failure that has gone on for this long is no passing one.
const LASTING: Duration = Duration::from_secs(5);
/// How often the log repeats a failure that goes on.
const REMINDER: Duration = Duration::from_secs(300);
/// A failure without a handle lasts only by being repeated, since its work may be gone or done elsewhere. It is
/// forgotten when it has not been for this long.
const LAPSE: Duration = Duration::from_secs(30);
const LONGEST_CAUSE: usize = 1000;
/// The task of the heartbeat. While it fails, it stands for all that fail for want of the database.
pub(crate) const DATABASE: &str = "database";

/// The kind of task, which is a fixed word, and the thing that it works on, if there are several.
type Key = (&'static str, String);

struct Entry {
    failure: LastingFailure,
    began: Instant,
    /// Of a failure without a handle.
    repeated_at: Option<Instant>,
    /// When the log last said that it lasts. Until it has, the failure is shown nowhere.
    logged_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub(crate) struct Failures(Arc<Mutex<BTreeMap<Key, Entry>>>);

/// How one background task is doing. Dropping it withdraws its failure, unless the task has panicked.
pub struct Health {
    failures: Failures,
    key: Key,
}

impl Health {
    /// The task is failing from now until [`Self::recovered`]. Saying so again only updates the cause.
    pub fn failed(&self, cause: impl Display) {
        self.failures.fail(&self.key, &cause, true, None);
    }

    /// It costs next to nothing, so a task can call it after every success.
    pub fn recovered(&self) {
        self.failures.recover(&self.key);
    }

    /// Reports either outcome, and gives the value. An outage of the database is left to the heartbeat to report.
    pub fn note<T>(&self, outcome: Result<T>) -> Option<T> {
        match &outcome {
            Ok(_) => self.recovered(),
            Err(error) => self.failures.note_error(&self.key, error, None),
        }
        outcome.ok()
    }
}

impl Drop for Health {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.failed("it has met a bug in Baton and stopped; restart the node");
        } else {
            locked(&self.failures.0).remove(&self.key);
        }
    }
}

impl Failures {
    pub fn health(&self, task: &'static str, subject: &str) -> Health {
        Health { failures: self.clone(), key: (task, subject.to_owned()) }
    }

    /// As [`Health::note`], for work that passes from task to task.
    pub fn note(&self, task: &'static str, subject: &str, outcome: &Result<()>) {
        match outcome {
            Ok(()) if locked(&self.0).is_empty() => {}
            Ok(()) => self.recover(&(task, subject.to_owned())),
            Err(error) => self.note_error(&(task, subject.to_owned()), error, Some(Instant::now())),
        }
    }

    /// In the order of their names.
    pub fn lasting(&self) -> Vec<LastingFailure> {
        locked(&self.0).values().filter(|entry| entry.logged_at.is_some()).map(|entry| entry.failure.clone()).collect()
    }

    fn note_error(&self, key: &Key, error: &Error, repeated_at: Option<Instant>) {
        let is_passing = error.is_transient();
        let mut entries = locked(&self.0);
        if is_passing && entries.contains_key(&(DATABASE, String::new())) {
            if entries.get(key).is_some_and(|entry| entry.logged_at.is_none()) {
                entries.remove(key);
            }
            return;
        }
        drop(entries);
        self.fail(key, error, error.kind == ErrorKind::Internal, repeated_at);
    }

    /// A grave failure is logged at once, even if it does not last.
    fn fail(&self, key: &Key, cause: &dyn Display, is_grave: bool, repeated_at: Option<Instant>) {
        let mut cause = cause.to_string();
        cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        let mut entries = locked(&self.0);
        if let Some(entry) = entries.get_mut(key) {
            (entry.failure.cause, entry.repeated_at) = (cause, repeated_at);
            return;
        }
        let (task, subject) = (key.0.to_owned(), key.1.clone());
        let failure = LastingFailure { task, subject, since: now(), cause: cause.clone() };
        entries.insert(key.clone(), Entry { failure, began: Instant::now(), repeated_at, logged_at: None });
        drop(entries);
        let (task, subject) = fields(key);
        if is_grave && task != DATABASE {
            tracing::warn!(task, subject, "A task failed: {cause}");
        } else {
            tracing::debug!(task, subject, "A task failed: {cause}");
        }
    }

    fn recover(&self, key: &Key) {
        let ended = locked(&self.0).remove(key);
        if let Some(entry) = ended.filter(|entry| entry.logged_at.is_some()) {
            let (task, subject) = fields(key);
            tracing::info!(task, subject, "A task has recovered after {} s", entry.began.elapsed().as_secs());
        }
    }

    /// Finds the failures that have come to last, and logs them.
    fn review(&self, now: Instant) {
        let mut due = Vec::new();
        locked(&self.0).retain(|key, entry| {
            let known_until = entry.repeated_at.unwrap_or(now);
            if known_until >= entry.logged_at.map_or(entry.began + LASTING, |at| at + REMINDER) {
                entry.logged_at = Some(now);
                due.push((key.clone(), (now - entry.began).as_secs(), entry.failure.cause.clone()));
            }
            now < known_until + LAPSE
        });
        for (key, seconds, cause) in due {
            let (task, subject) = fields(&key);
            tracing::error!(task, subject, "A task has been failing for {seconds} s: {cause}");
        }
    }
}

fn fields((task, subject): &Key) -> (&'static str, Option<&str>) {
    (task, Some(subject.as_str()).filter(|subject| !subject.is_empty()))
}

pub(crate) async fn review_failures(failures: Failures) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        failures.review(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(failures: &Failures, task: &'static str) -> Health {
        Health { failures: failures.clone(), key: (task, String::new()) }
    }

    fn shown_after(failures: &Failures, time: Duration) -> Vec<String> {
        failures.review(Instant::now() + time);
        failures.lasting().into_iter().map(|failure| format!("{}: {}", failure.task, failure.cause)).collect()
    }

    #[test]
    fn a_failure_shows_once_it_lasts_and_until_the_task_recovers_or_ends() {
        let failures = Failures::default();
        let (one, other) = (health(&failures, "one"), health(&failures, "other"));
        one.failed("first");
        one.failed("second");
        other.failed("third");
        assert!(failures.lasting().is_empty());
        assert_eq!(shown_after(&failures, LASTING), ["one: second", "other: third"]);
        one.recovered();
        assert_eq!(shown_after(&failures, 2 * LAPSE), ["other: third"]);
        drop(other);
        assert!(failures.lasting().is_empty());
    }

    #[test]
    fn an_outage_shows_once_and_hides_no_other_failure() {
        let failures = Failures::default();
        let [database, waiting, broken] = [DATABASE, "waiting", "broken"].map(|task| health(&failures, task));
        waiting.note::<()>(Err(ErrorKind::Interrupted.because("cut off")));
        database.failed("away");
        waiting.note::<()>(Err(ErrorKind::Unavailable.because("no database")));
        broken.note::<()>(Err(ErrorKind::Internal.because("a bug")));
        assert_eq!(shown_after(&failures, LASTING), ["broken: a bug", "database: away"]);
    }

    #[test]
    fn a_failure_without_a_handle_lasts_only_while_it_is_repeated() {
        let (failures, error) = (Failures::default(), ErrorKind::Unavailable.because("no room"));
        failures.note("queue", "orders", &Err(error.clone()));
        assert!(shown_after(&failures, LASTING).is_empty());
        failures.note_error(&("queue", "orders".to_owned()), &error, Some(Instant::now() + LASTING));
        assert_eq!(shown_after(&failures, LASTING), ["queue: no room"]);
        assert!(shown_after(&failures, LASTING + LAPSE).is_empty());
    }

    #[tokio::test]
    async fn a_task_that_panics_stays_failed() {
        let failures = Failures::default();
        let health = health(&failures, "fragile");
        let task = tokio::spawn(async move {
            let _held = health;
            panic!("on purpose");
        });
        assert!(task.await.is_err());
        assert!(shown_after(&failures, LASTING)[0].starts_with("fragile: it has met a bug"));
    }
}
