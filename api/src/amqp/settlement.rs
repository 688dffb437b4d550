//! The outcomes that a consumer gives its deliveries, and the transactions that hold outcomes and sends back.

use std::{collections::HashMap, sync::Arc};

use baton_amqp_codec::{
    Condition, Outcome, TransactionId,
    frame::Disposition,
    reply::{self, Settled},
};
use baton_runtime::broker::Verdict;

use super::{
    command::{LinkId, SessionId},
    refusal::Result,
    session::{Sent, Session},
};
use crate::{
    broker::{Connection, Reference, Step},
    wire::Chunk,
};

const PROMPT_RETRIES: u32 = 2;
/// Of a consumer's cause for rejecting, as its dead letters keep it.
const MAX_CAUSE_BYTES: usize = 2048;

/// `failure` is for a message that the consumer has tried and could not handle.
pub fn verdict(outcome: Option<Outcome>, failure: impl FnOnce() -> Verdict) -> Verdict {
    match outcome {
        Some(Outcome::Accepted) => Verdict::Ack,
        Some(Outcome::Rejected | Outcome::Modified { undeliverable: true, .. }) => Verdict::Reject,
        Some(Outcome::Modified { failed: true, .. }) => failure(),
        Some(Outcome::Released | Outcome::Modified { .. }) => Verdict::Undelivered,
        None => Verdict::Return,
    }
}

/// JMS programs expect a message that they have rolled back to come before later ones. Only if it keeps failing does it
/// wait, so that it neither spins nor holds up the rest. A queue that has its own delays gets those from the first time.
fn failure(connection: &Connection, sent: &Sent) -> Verdict {
    let comes_at_once = sent.deliveries <= PROMPT_RETRIES && !connection.has_own_delays(sent.tag.subscription);
    if comes_at_once { Verdict::Release } else { Verdict::Nack }
}

#[derive(Default)]
pub struct Transactions {
    open: HashMap<TransactionId, Transaction>,
    /// Of those whose commit is under way, the deliveries that the client has left to Baton to settle.
    committing: HashMap<TransactionId, Vec<Retired>>,
}

struct Transaction {
    /// The link to the coordinator on which it was declared.
    declared_on: (SessionId, LinkId),
    retired: Vec<Retired>,
}

/// A delivery that has its outcome in a transaction.
struct Retired {
    session: Arc<Session>,
    id: u32,
    sent: Sent,
    outcome: Outcome,
}

impl Transactions {
    pub fn settle(&mut self, connection: &mut Connection, session: &Arc<Session>, said: &Disposition) -> Result<Step> {
        let (&Disposition { first, last, settled, state, .. }, mut step) = (said, Step::default());
        if !said.is_receiver || (!settled && state.outcome.is_none()) {
            return Ok(step);
        }
        let mut deliveries = session.state();
        let named = deliveries.between(first, last);
        if let Some(within) = state.transaction.filter(|_| named.is_empty() && state.outcome.is_some()) {
            // Committing would send the results of a message that is delivered again.
            connection.doom(
                &within.to_string(),
                "it gave an outcome to a delivery that was settled, or whose link had ended",
            );
        }
        for (id, mut sent) in named {
            let named = Reference::Tag(sent.tag);
            match (state.transaction, state.outcome) {
                _ if sent.transaction.is_some() => {}
                (Some(within), Some(outcome)) if let Some(transaction) = self.open.get_mut(&within) => {
                    let verdict = verdict(Some(outcome), || failure(connection, &sent));
                    // An error here makes the commit fail, with its cause.
                    connection.settle(named, None, verdict, Some(&within.to_string())).ok();
                    sent.transaction = Some(within);
                    transaction.retired.push(Retired { session: session.clone(), id, sent, outcome });
                }
                // A transaction that is not open can never commit.
                (Some(_), Some(_)) => step.join(connection.settle(named, None, Verdict::Return, None)?),
                (_, outcome) => {
                    let verdict = verdict(outcome.or(sent.default_outcome), || failure(connection, &sent));
                    step.join(connection.settle(named, None, verdict, None)?);
                }
            }
            match sent.transaction {
                Some(_) if !settled => deliveries.unsettled.insert(id, sent),
                _ => deliveries.unsettled.remove(&id),
            };
        }
        Ok(match &said.cause {
            Some(cause) => step.because(&cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]),
            None => step,
        })
    }

    pub fn declare(&mut self, connection: &mut Connection, id: TransactionId, on: (SessionId, LinkId)) -> Result<Step> {
        let step = connection.begin(&id.to_string())?;
        self.open.insert(id, Transaction { declared_on: on, retired: Vec::new() });
        Ok(step)
    }

    pub fn check(&self, id: TransactionId) -> Result<()> {
        let cause = "expected a transaction that this connection has declared and not yet discharged";
        if self.open.contains_key(&id) { Ok(()) } else { Err(Condition::UnknownTransaction.because(cause).into()) }
    }

    fn end(&mut self, id: TransactionId) -> Result<Vec<Retired>> {
        self.check(id)?;
        Ok(self.open.remove(&id).map(|transaction| transaction.retired).unwrap_or_default())
    }

    pub async fn commit(&mut self, connection: &mut Connection, id: TransactionId) -> Result<Step> {
        self.check(id)?;
        let step = match connection.commit(&id.to_string()) {
            Ok(step) => step,
            Err(doomed) => {
                let rollback = self.roll_back(connection, id)?;
                connection.perform(rollback).await?;
                return Err(doomed.into());
            }
        };
        let mut retired = self.end(id)?;
        retired.retain(|one| one.session.state().unsettled.remove(&one.id).is_some());
        if !retired.is_empty() {
            self.committing.insert(id, retired);
        }
        Ok(step)
    }

    /// Settles what the client has not, now that the commit has taken effect or been refused.
    pub fn write_outcomes(&mut self, id: TransactionId, is_committed: bool, chunk: &mut Chunk) {
        for Retired { session, id, outcome, .. } in self.committing.remove(&id).unwrap_or_default() {
            let settled = Settled::Sent(Some(if is_committed { outcome } else { Outcome::Released }));
            chunk.add(|out| reply::disposition(out, session.channel, id, id, &settled));
        }
    }

    /// What the client has settled comes again. What it has not settled stays with it, without an outcome.
    pub fn roll_back(&mut self, connection: &mut Connection, id: TransactionId) -> Result<Step> {
        let retired = self.end(id)?;
        let mut step = connection.abort(&id.to_string(), None)?;
        for Retired { session, id, sent, .. } in retired {
            match session.state().unsettled.get_mut(&id) {
                Some(unsettled) => unsettled.transaction = None,
                None => {
                    let verdict = failure(connection, &sent);
                    step.join(connection.settle(Reference::Tag(sent.tag), None, verdict, None)?);
                }
            }
        }
        Ok(step)
    }

    /// Rolls back the transactions whose link to the coordinator ends.
    pub async fn abandon(
        &mut self,
        connection: &mut Connection,
        ends: impl Fn(SessionId, LinkId) -> bool,
    ) -> Result<()> {
        let ending = self.open.iter().filter(|(_, one)| ends(one.declared_on.0, one.declared_on.1));
        let mut step = Step::default();
        for id in Vec::from_iter(ending.map(|(id, _)| *id)) {
            step.join(self.roll_back(connection, id)?);
        }
        Ok(connection.perform(step).await?)
    }
}
