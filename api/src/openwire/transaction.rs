//! Local transactions. A rollback leaves its messages with the client, which delivers them again by itself.
//!
//! After a failover the client replays the sends of its open transactions, but not their acknowledgements. To commit
//! such a transaction could store the results of a message that then comes again. So it commits only if nothing can be
//! missing.

use std::collections::{BTreeSet, HashMap};

use baton_openwire_codec::{
    TransactionId,
    command::{TransactionInfo, TransactionStep},
};

use super::{
    dispatched::Delivery,
    refusal::{Class, Refusal, Result},
    subscribe::{ConsumerKey, Consumers},
};
use crate::broker::{Connection, Step};

pub struct Transactions {
    open: HashMap<i64, Transaction>,
    /// Those whose commit has had no answer, by the id of its frame.
    committing: HashMap<i32, Transaction>,
    is_reconnect: bool,
    /// The client may still be sending what it had open on its last socket.
    is_replaying: bool,
    /// The client has messages that this socket has not given it, and only another failover makes it drop them.
    is_out_of_step: bool,
}

#[derive(Default)]
struct Transaction {
    /// The id of the frame that began it, and how many of its frames have come since.
    began: i32,
    frames: i32,
    is_replayed: bool,
    session: Option<i64>,
    acknowledged: Vec<(ConsumerKey, Delivery)>,
}

fn xa() -> Refusal {
    Class::Xa.because(
        "XA is not supported; use a local transaction, and make the other resource's work safe to repeat or hand it \
         to a process",
    )
}

fn number(id: Option<&TransactionId>) -> Result<i64> {
    match id {
        Some(TransactionId::Local { value, .. }) => Ok(*value),
        Some(TransactionId::Xa { .. }) | None => Err(xa()),
    }
}

impl Transactions {
    pub fn new(is_reconnect: bool) -> Self {
        let (open, committing) = Default::default();
        Self { open, committing, is_reconnect, is_replaying: is_reconnect, is_out_of_step: false }
    }

    pub fn is_replaying(&self) -> bool {
        self.is_replaying
    }

    /// For when the client has sent something that it never replays.
    pub fn end_replay(&mut self) {
        self.is_replaying = false;
    }

    pub fn session(&self, id: &TransactionId) -> Option<i64> {
        self.open.get(&number(Some(id)).ok()?)?.session
    }

    /// For a message or an acknowledgement. Gives the broker connection's name for its transaction.
    pub fn join(&mut self, id: Option<&TransactionId>, session: Option<i64>) -> Result<Option<String>> {
        if id.is_none() {
            self.end_replay();
            return Ok(None);
        }
        let number = number(id)?;
        if let Some(transaction) = self.open.get_mut(&number) {
            (transaction.session, transaction.frames) = (session, transaction.frames.wrapping_add(1));
        }
        Ok(Some(number.to_string()))
    }

    /// Keeps what the transaction has acknowledged, for a rollback.
    pub fn keep(&mut self, id: Option<&TransactionId>, consumer: ConsumerKey, deliveries: Vec<Delivery>) {
        if let Some(transaction) = number(id).ok().and_then(|number| self.open.get_mut(&number)) {
            transaction.acknowledged.extend(deliveries.into_iter().map(|delivery| (consumer, delivery)));
        }
    }

    pub fn is_open(&self, id: Option<&TransactionId>) -> bool {
        number(id).is_ok_and(|number| self.open.contains_key(&number))
    }

    /// For an acknowledgement of messages that the consumer does not have.
    pub fn fail(&mut self, connection: &mut Connection, name: &str) {
        self.is_out_of_step = self.is_reconnect;
        connection.doom(name, "it has received messages that have since gone back to their queue");
    }

    /// For a frame that has taken effect.
    pub fn confirm(&mut self, frame: i32) {
        self.committing.remove(&frame);
    }

    /// For a frame that has been refused. Says whether it was a commit, which has then been rolled back.
    pub fn undo(&mut self, consumers: &Consumers, frame: i32) -> bool {
        self.committing.remove(&frame).map(|transaction| transaction.restore(consumers)).is_some()
    }

    pub fn check_in_step(&self) -> Result<()> {
        let cause = "the client has messages from before its failover; connect again";
        if self.is_out_of_step { Err(Class::Passing.because(cause)) } else { Ok(()) }
    }

    pub async fn step(
        &mut self,
        connection: &mut Connection,
        consumers: &Consumers,
        frame: i32,
        info: &TransactionInfo,
    ) -> Result<Step> {
        let number = number(info.id.as_ref())?;
        let name = number.to_string();
        if info.step == TransactionStep::Begin {
            let step = connection.begin(&name)?;
            self.open
                .insert(number, Transaction { began: frame, is_replayed: self.is_replaying, ..Default::default() });
            return Ok(step);
        }
        self.end_replay();
        match (info.step, self.open.remove(&number)) {
            (TransactionStep::Rollback, None) => Ok(Step::default()),
            (TransactionStep::Rollback, Some(transaction)) => transaction.abort(connection, consumers, &name),
            (TransactionStep::CommitOnePhase, None) => {
                Err(Class::RolledBack.because("expected a transaction that has begun on this connection"))
            }
            (TransactionStep::CommitOnePhase, Some(transaction)) => {
                if transaction.may_lack_acknowledgements(consumers, frame) {
                    connection.doom(&name, "what it had received may have gone back to its queue in a failover");
                }
                let cause = match connection.commit(&name) {
                    Ok(step) => {
                        self.committing.insert(frame, transaction);
                        return Ok(step);
                    }
                    Err(cause) => cause,
                };
                let aborted = transaction.abort(connection, consumers, &name)?;
                connection.perform(aborted).await?;
                Err(Class::RolledBack.because(cause.to_string()))
            }
            _ => Err(Class::Protocol.because("expected a local transaction to begin, commit or roll back")),
        }
    }
}

impl Transaction {
    /// A client numbers its frames, so none is missing if all the numbers up to the commit's are this transaction's.
    fn may_lack_acknowledgements(&self, consumers: &Consumers, commit: i32) -> bool {
        if !self.is_replayed || commit.wrapping_sub(self.began) == self.frames.wrapping_add(1) {
            return false;
        }
        let heard = BTreeSet::from_iter(self.acknowledged.iter().map(|(consumer, _)| *consumer));
        self.session.is_none_or(|session| consumers.taking_in(session).any(|consumer| !heard.contains(&consumer)))
    }

    fn restore(self, consumers: &Consumers) {
        for (consumer, delivery) in self.acknowledged {
            consumers.restore(consumer, delivery);
        }
    }

    fn abort(self, connection: &mut Connection, consumers: &Consumers, name: &str) -> Result<Step> {
        self.restore(consumers);
        Ok(connection.abort(name, None)?)
    }
}
