//! What each type of acknowledgement settles, and how far it opens the consumer's window.
//!
//! After a failover the client drops a message that its program has had, and reports it as poison. If the program
//! acknowledges in order, only the acknowledgement was lost. Otherwise it may still be at work on the message. So such
//! a message waits for the next acknowledgement to show which, and becomes a dead letter only if none comes.

use std::time::Duration;

use baton_openwire_codec::command::{AckType, MessageAck};
use baton_runtime::broker::Verdict;
use tokio::time::Instant;

use super::{
    dispatched::{Covered, Delivery, identity},
    refusal::Result,
    subscribe::{Consumers, Open, key},
    transaction::Transactions,
};
use crate::broker::{Connection, Step};

/// How the client's cause begins for a duplicate.
const SUPPRESSED: &str = "Suppressing duplicate delivery";
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_CAUSE_BYTES: usize = 1000;

impl Consumers {
    pub fn acknowledge(
        &mut self,
        connection: &mut Connection,
        transactions: &mut Transactions,
        ack: &MessageAck,
    ) -> Result<Step> {
        transactions.end_replay();
        let transaction = transactions.join(ack.transaction.as_ref(), Some(ack.consumer.session))?;
        let consumes = matches!(ack.kind, AckType::Standard | AckType::Individual);
        let transaction = transaction.filter(|_| consumes);
        // Its commit will fail, and the messages stay where they are.
        if transaction.is_some() && !transactions.is_open(ack.transaction.as_ref()) {
            return Ok(Step::default());
        }
        let Some(open) = self.open.get_mut(&key(&ack.consumer)) else {
            transaction.inspect(|name| transactions.fail(connection, name));
            return Ok(Step::default());
        };
        let Some(Covered { mut deliveries, is_whole }) = open.cover(ack) else { return Ok(Step::default()) };
        if let Some(name) = transaction {
            if !is_whole {
                transactions.fail(connection, &name);
            }
            // A failure dooms the transaction, whose commit says why.
            settle(connection, &deliveries, Verdict::Ack, Some(&name)).ok();
            transactions.keep(ack.transaction.as_ref(), key(&ack.consumer), deliveries);
            return Ok(Step::default());
        }
        let cause = ack.poison_cause.as_ref().and_then(|cause| cause.message.as_deref()).unwrap_or("it gave no cause");
        match ack.kind {
            AckType::Poison if cause.starts_with(SUPPRESSED) => {
                open.suppressed.extend(deliveries.into_iter().map(|delivery| (delivery, Instant::now())));
                self.check_soon();
                Ok(Step::default())
            }
            AckType::Poison => {
                let cause =
                    format!("its consumer gave up on it: {}", &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]);
                Ok(settle(connection, &deliveries, Verdict::Reject, None)?.because(&cause))
            }
            AckType::Expired => Ok(settle(connection, &deliveries, Verdict::Reject, None)?
                .because("it expired in its consumer's prefetch")),
            _ => {
                let meant = ack.last.as_ref().filter(|_| !open.suppressed.is_empty()).map(identity);
                let is_done = |(delivery, _): &mut (Delivery, _)| {
                    ack.kind == AckType::Standard || Some(delivery.identity) == meant
                };
                deliveries.extend(open.suppressed.extract_if(.., is_done).map(|(delivery, _)| delivery));
                settle(connection, &deliveries, Verdict::Ack, None)
            }
        }
    }
}

impl Open {
    /// Opens the window. `None` if there is nothing to settle.
    fn cover(&self, ack: &MessageAck) -> Option<Covered> {
        let mut state = self.consumer.state();
        let dispatched = &mut state.dispatched;
        // The client may drop a message that is expired or poison while earlier ones still wait.
        if !matches!(ack.kind, AckType::Expired | AckType::Poison)
            && let Some(last) = ack.last.as_ref().and_then(|id| dispatched.find(id))
        {
            dispatched.see(last);
        }
        let covered = (!matches!(ack.kind, AckType::Delivered | AckType::Redelivered)).then(|| dispatched.take(ack));
        if self.consumer.is_browser {
            dispatched.forget_seen();
        }
        state.open_window();
        covered.filter(|_| !self.consumer.is_browser)
    }

    pub fn give_up_on_suppressed(&mut self, connection: &mut Connection) -> Result<Step> {
        let overdue = self.suppressed.extract_if(.., |(_, since)| since.elapsed() >= PATIENCE);
        let overdue = Vec::from_iter(overdue.map(|(delivery, _)| delivery));
        let cause = "its consumer dropped it as a duplicate after a failover, and has probably handled it";
        Ok(settle(connection, &overdue, Verdict::Reject, None)?.because(cause))
    }
}

fn settle(
    connection: &mut Connection,
    deliveries: &[Delivery],
    verdict: Verdict,
    transaction: Option<&str>,
) -> Result<Step> {
    let follows = |one: &Delivery, next: &Delivery| {
        (one.tag.subscription, one.tag.number + 1) == (next.tag.subscription, next.tag.number)
    };
    let (mut step, mut failure) = (Step::default(), None);
    for run in deliveries.chunk_by(follows) {
        match connection.settle_range(run[0].tag, run[run.len() - 1].tag, verdict, transaction) {
            Ok(settled) => step.join(settled),
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(step), |error| Err(error.into()))
}
