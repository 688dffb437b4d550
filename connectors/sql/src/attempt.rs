//! One transaction of a call, and what its failure means.
//!
//! A change stores its key first, so a repeat never runs it. A query or procedure runs first, and stores its key only
//! if it turns out to have written, so that reading needs neither the table nor the right to write. Either way the
//! result is read and checked before the commit.

use std::{slice, sync::atomic::Ordering};

use baton_connector::{Call, Environment, Outcome};
use baton_model::{Value, connector::Decline, json};
use jaq_json::Val;
use tokio::time::{Instant, timeout_at};

use crate::{
    answer::{self, Answer},
    failure::{Failure, ServerError},
    keys::{Keys, OPT_OUT, Stored},
    pool::Pool,
    session::{Rows, Session, Step, Transaction},
    statement::Kind,
    tokens::Dialect,
};

pub struct Attempt<'a> {
    pub call: &'a Call,
    pub environment: Environment,
    pub dialect: Dialect,
    pub step: Step<'a>,
    /// `None` if the process has opted out.
    pub keys: Option<&'a Keys>,
    pub deadline: Instant,
    /// A lost connection would leave the outcome unknown.
    pub is_exposed: bool,
    /// This attempt has stored the call's result, or has found it.
    pub has_stored_key: bool,
}

/// What to do after a failure.
pub enum Verdict {
    /// Nothing has been done, and another transaction may well succeed at once. If it is not tried, that is the
    /// outcome.
    Again(Outcome),
    Final(Outcome),
}

impl Attempt<'_> {
    fn transaction(&self) -> Transaction {
        match (self.step.statement.kind, self.keys) {
            (Kind::Procedure | Kind::Other, Some(_)) => Transaction::Unbreakable,
            (Kind::Procedure | Kind::Other, None) if self.step.sets.len() == 1 => Transaction::None,
            _ => Transaction::Usual,
        }
    }

    /// Whether the statement may have changed its connection, which other calls then must not get.
    pub fn spoils_connection(&self) -> bool {
        self.step.statement.kind == Kind::Other || (self.step.statement.kind == Kind::Procedure && self.keys.is_none())
    }

    pub async fn run(&mut self, session: &mut dyn Session) -> Result<Value, Failure> {
        let Some(keys) = self.keys else { return self.run_without_key(session).await };
        let key = Keys::of(self.call, self.environment);
        // A query that wrote the first time may find nothing to do the second.
        if self.is_repeat() && keys.is_taken(session, &key, self.deadline - Instant::now()).await? {
            match keys.stored(session, &key).await? {
                Stored::Result(result) => return self.take(&result).await,
                Stored::Fence(fence) => {
                    // If the call is still this attempt's, the fence is that of an earlier one.
                    self.check_is_held().await?;
                    keys.remove_fence(session, &key, fence).await?;
                }
            }
        }
        let mut outcome = self.run_with_key(session, keys, &key).await;
        if matches!(&outcome, Err(Failure::Key(error)) if error.is_missing_table()) && !session.has_written_for_good() {
            session.rollback().await?;
            keys.create(session).await?;
            outcome = self.run_with_key(session, keys, &key).await;
        }
        if !matches!(&outcome, Err(Failure::Key(error)) if error.is_duplicate()) {
            return outcome;
        }
        session.rollback().await?;
        match keys.stored(session, &key).await? {
            Stored::Result(result) => self.take(&result).await,
            Stored::Fence(_) => Err(Failure::Lost("another attempt has ended the call".to_owned())),
        }
    }

    fn is_repeat(&self) -> bool {
        self.call.is_resumed || self.call.request.id.attempt > 1
    }

    /// Fails if the call has been withdrawn, or has gone to another node.
    async fn check_is_held(&self) -> Result<(), Failure> {
        self.call.marks.store(&[(self.call.seq, None)]).await.map_err(|error| Failure::Lost(error.to_string()))
    }

    /// The result of another attempt.
    async fn take(&mut self, result: &[u8]) -> Result<Value, Failure> {
        self.has_stored_key = true;
        answer::admit(&self.call.answer, self.call.answer.arrival(result.len()), result).await
    }

    /// An outcome that says that nothing was written must hold for the call's other attempts too.
    pub async fn confirm(&self, verdict: Verdict, pool: &Pool) -> Verdict {
        use Outcome::{Answered, Declined, Refused, Unreadable};
        let Some(keys) = self.keys.filter(|_| !self.has_stored_key) else { return verdict };
        let confirming = async {
            match &verdict {
                // An earlier attempt may yet wake up.
                Verdict::Final(Answered(_) | Declined(_) | Refused(_) | Unreadable(_)) if self.is_repeat() => {
                    keys.fence(pool, &Keys::of(self.call, self.environment)).await
                }
                // This one may have been frozen, and then have run into what a later one has written.
                Verdict::Final(Declined(_)) => self.check_is_held().await.map(|()| true),
                _ => Ok(true),
            }
        };
        match timeout_at(self.deadline, confirming).await {
            Ok(Ok(true)) => verdict,
            Ok(Ok(false)) => Verdict::Again(Outcome::Interrupted("another attempt is making the call".to_owned())),
            Ok(Err(failure)) => Verdict::Final(Outcome::Interrupted(failure.to_string())),
            Err(_) => Verdict::Final(Outcome::TimedOut),
        }
    }

    async fn run_with_key(&mut self, session: &mut dyn Session, keys: &Keys, key: &Val) -> Result<Value, Failure> {
        if let Some(table) = session.table_without_transactions(self.step.statement).await? {
            return Err(Failure::Unfit(format!(
                "{table} has no transactions, so a write to it cannot take effect exactly once; make it InnoDB, or \
                 {OPT_OUT}"
            )));
        }
        let could_be_fenced = keys.exists.load(Ordering::Relaxed);
        let is_change = matches!(self.step.statement.kind, Kind::Change | Kind::Other);
        let first = is_change.then_some(Step { statement: &keys.insert, sets: slice::from_ref(key) });
        let result = self.read(session, first).await?;
        let has_written = is_change || session.has_written().await?;
        if has_written && !is_change {
            Rows::of(session, &keys.insert, key.clone()).await.map_err(Failure::of_key)?;
        }
        if session.has_written_for_good() {
            return Err(Failure::Unfit("the statement cannot take effect exactly once".to_owned()));
        } else if has_written {
            keys.store_result(session, key, result.stored().1).await?;
            // A repeat may have ended the call while there was no table. One that comes from now on waits for the key.
            if !could_be_fenced {
                self.check_is_held().await?;
                keys.exists.store(true, Ordering::Relaxed);
            }
        }
        self.commit(session).await?;
        self.has_stored_key = has_written;
        Ok(result)
    }

    async fn run_without_key(&mut self, session: &mut dyn Session) -> Result<Value, Failure> {
        self.is_exposed = self.transaction() == Transaction::None || self.dialect == Dialect::MySql;
        let result = self.read(session, None).await?;
        self.commit(session).await.map(|()| result)
    }

    async fn read(&self, session: &mut dyn Session, key: Option<Step<'_>>) -> Result<Value, Failure> {
        session.begin(self.transaction(), self.deadline - Instant::now());
        let mut answer = Answer::new(&self.call.answer, self.environment.max_body_bytes, self.step.statement.kind);
        session.run(key, self.step, &mut answer).await?;
        answer.finish().await
    }

    async fn commit(&mut self, session: &mut dyn Session) -> Result<(), Failure> {
        // A node that has been frozen must not commit what its instance has long given up.
        if Instant::now() >= self.deadline && self.transaction() != Transaction::None {
            return Err(Failure::Lost("the call's time was up before its commit".to_owned()));
        }
        self.is_exposed = true;
        session.commit().await
    }

    /// Rolls back if the connection allows it. Otherwise closing it does.
    pub async fn judge(&self, failure: Failure, session: &mut dyn Session, is_new: bool) -> Verdict {
        let is_in_step = matches!(failure, Failure::Server(_) | Failure::Key(_));
        let is_rolled_back = is_in_step && matches!(timeout_at(self.deadline, session.rollback()).await, Ok(Ok(())));
        let has_effect = session.has_written_for_good() || self.transaction() == Transaction::None;
        if has_effect && self.keys.is_some() {
            return Verdict::Final(Outcome::Unreadable(format!(
                "{failure}; it has changed a table without transactions, such as one of MyISAM, which keeps that \
                 change while the others are undone, so make the table InnoDB, or {OPT_OUT}"
            )));
        }
        let is_undone = !has_effect && (is_rolled_back || !self.is_exposed);
        Verdict::Final(match failure {
            Failure::Lost(cause) if is_undone && !is_new => return Verdict::Again(Outcome::Unreachable(cause)),
            Failure::Lost(cause) if is_undone => Outcome::Unreachable(cause),
            Failure::Lost(cause) => Outcome::Interrupted(cause),
            Failure::Unfit(cause) => Outcome::Refused(cause),
            Failure::Unreadable(cause) if has_effect => Outcome::Unreadable(cause),
            Failure::Unreadable(cause) => Outcome::Unreadable(format!("{cause}; nothing was committed")),
            Failure::Server(error) | Failure::Key(error) if error.is_timeout() => Outcome::TimedOut,
            Failure::Server(error) | Failure::Key(error) if error.is_transient() => match error.to_string() {
                cause if !is_undone => Outcome::Interrupted(cause),
                cause if error.is_conflict() => return Verdict::Again(Outcome::Unreachable(cause)),
                cause => Outcome::Unreachable(cause),
            },
            Failure::Key(error) => Outcome::Refused(self.keys.map(|keys| keys.unusable(&error)).unwrap_or_default()),
            Failure::Server(error) if error.leaves_transaction() && self.keys.is_some() => Outcome::Refused(format!(
                "the statement commits by itself, so it cannot take effect exactly once; take the commit out of it, or \
                 {OPT_OUT}; the server said: {error}"
            )),
            Failure::Server(error) if error.may_be_outdated() && is_undone && !is_new => {
                return Verdict::Again(declined(*error));
            }
            Failure::Server(error) => declined(*error),
        })
    }
}

fn declined(ServerError { state, number, message, details }: ServerError) -> Outcome {
    let texts = [("sqlState", state.clone()), ("message", message.clone())].into_iter().chain(details);
    let number = number.map(|number| ("number", Val::from(usize::from(number))));
    let body = json::object(texts.map(|(name, text)| (name, Val::from(text))).chain(number));
    Outcome::Declined(Box::new(Decline { code: state, message, body: Some(Value::from_json(body)) }))
}
