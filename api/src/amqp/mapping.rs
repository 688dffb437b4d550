//! What each of a client's commands means to its broker connection, and the answer once it has taken effect.

use std::ops::ControlFlow;

use baton_amqp_codec::{
    Condition, Error,
    frame::Flow,
    reply::{self, Settled},
};

use super::{
    command::{Command, Content, Delivery, LinkId, Receipt, may_release},
    links::{Links, Role},
    refusal::{Refusal, Result},
    settlement::Transactions,
};
use crate::{
    broker::{Connection, Mapping, Step},
    wire::Chunk,
};

pub struct Amqp {
    links: Links,
    transactions: Transactions,
    /// How many of the dispositions that have yet to take effect may put messages back.
    releases: usize,
    /// Credit waits for those, so that a message which is put back comes before later ones.
    held_credit: Vec<(LinkId, Flow)>,
}

/// Frames that answer commands. Deliveries in a row that have the same answer share a disposition.
#[derive(Default)]
struct Answers {
    chunk: Chunk,
    run: Option<(u16, u32, u32, Settled)>,
}

impl Answers {
    fn settle(&mut self, channel: u16, id: u32, answer: &Settled) {
        match &mut self.run {
            Some((same, _, last, run)) if *same == channel && last.wrapping_add(1) == id && run == answer => *last = id,
            _ => {
                self.chunk();
                self.run = Some((channel, id, id, answer.clone()));
            }
        }
    }

    /// With all the dispositions so far.
    fn chunk(&mut self) -> &mut Chunk {
        if let Some((channel, first, last, answer)) = self.run.take() {
            self.chunk.add(|out| reply::disposition(out, channel, first, last, &answer));
        }
        &mut self.chunk
    }
}

impl Mapping for Amqp {
    type Frame = Command;
    type Receipt = Receipt;
    type Refusal = Refusal;

    fn receipt(command: &Command) -> Option<Receipt> {
        command.receipt()
    }

    fn is_barrier(command: &Command) -> bool {
        command.lane().is_none()
    }

    fn lane(&self, command: &Command) -> Option<u64> {
        command.lane()
    }

    async fn step(&mut self, connection: &mut Connection, command: &Command) -> Result<Step> {
        match command {
            Command::Transfer(delivery, content) => {
                self.transfer(connection, delivery, content).await.inspect_err(|refusal| {
                    if let Some(id) = delivery.transaction {
                        connection.doom(&id.to_string(), refusal.error.to_string());
                    }
                })
            }
            Command::Disposition(session, said) => {
                self.releases += usize::from(may_release(said));
                let Some(session) = self.links.sessions.get(session) else { return Ok(Step::default()) };
                self.transactions.settle(connection, session, said)
            }
            Command::Flow { session, link, flow } if let Some(session) = self.links.sessions.get(session) => {
                session.set_window(flow);
                let mut answers = Answers::default();
                match link {
                    Some(link) => self.held_credit.push((*link, *flow)),
                    None if flow.echo => answers.chunk().add(|out| session.write_flow(out, None)),
                    None => {}
                }
                self.take_credit(&mut answers);
                self.write(answers).await;
                Ok(Step::default())
            }
            _ => Ok(Step::default()),
        }
    }

    async fn act(&mut self, connection: &mut Connection, command: &Command) -> Result<ControlFlow<()>> {
        match *command {
            Command::Begin { session, channel, begin } => self.links.begin(session, channel, begin).await,
            Command::Attach { session, link, ref attach } => {
                self.links.attach(connection, link, session, attach).await?
            }
            Command::Detach { link, closed } => {
                self.transactions.abandon(connection, |_, declared_on| declared_on == link).await?;
                self.links.detach(connection, link, closed).await?;
            }
            Command::End(session) => {
                self.transactions.abandon(connection, |declared_in, _| declared_in == session).await?;
                self.links.end(connection, session).await?;
            }
            _ => {
                self.transactions.abandon(connection, |_, _| true).await?;
                self.links.close(connection).await;
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn confirm(&mut self, receipts: &mut (dyn Iterator<Item = &Receipt> + Send)) {
        let mut answers = Answers::default();
        for receipt in receipts {
            self.answer(receipt, None, &mut answers);
        }
        self.take_credit(&mut answers);
        self.write(answers).await;
    }

    async fn refuse(&mut self, refusal: Refusal) -> Result<()> {
        let Some(receipt @ Receipt::Transfer { .. }) = refusal.receipt.as_deref() else { return Err(refusal) };
        tracing::debug!(cause = refusal.error.description, "Rejecting an AMQP delivery");
        let (mut error, mut answers) = (self.links.output.fitted(refusal.error.clone()), Answers::default());
        if refusal.ends_connection() {
            // The node lacks memory for the transaction, or could not look up the destination.
            error.condition = Condition::LimitExceeded;
        }
        self.answer(receipt, Some(error), &mut answers);
        self.write(answers).await;
        Ok(())
    }

    fn probe(&self) {
        self.links.output.writer.try_send(Chunk::of(|out| out.extend_from_slice(reply::EMPTY_FRAME)));
    }

    fn blame(refusal: Refusal, receipt: Option<Receipt>) -> Refusal {
        Refusal { receipt: receipt.map(Box::new), ..refusal }
    }
}

impl Amqp {
    pub fn new(links: Links) -> Self {
        Self { links, transactions: Transactions::default(), releases: 0, held_credit: Vec::new() }
    }

    fn take_credit(&mut self, answers: &mut Answers) {
        if self.releases > 0 {
            return;
        }
        for (link, flow) in self.held_credit.drain(..) {
            match self.links.links.get_mut(&link).map(|link| &mut link.role) {
                Some(Role::Consumer(consumer)) => consumer.sender.take_credit(&flow),
                Some(Role::Producer(one)) if flow.echo && !one.is_detached => answers.chunk().add(|out| one.grant(out)),
                _ => {}
            }
        }
    }

    async fn transfer(&mut self, connection: &mut Connection, delivery: &Delivery, content: &Content) -> Result<Step> {
        let detached = || Condition::NotAllowed.because("a message was sent on a link that has been detached");
        let producer = self.links.producer(delivery.link).filter(|one| !one.is_detached).ok_or_else(detached)?;
        producer.session.state().transfers.next_incoming_id = delivery.next_incoming_id;
        match *content {
            Content::Message(ref payload) => {
                delivery.transaction.iter().try_for_each(|id| self.transactions.check(*id))?;
                producer.send(connection, delivery, payload).await
            }
            Content::Declare(id) => self.transactions.declare(connection, id, (delivery.session, delivery.link)),
            Content::Discharge { transaction, commits: true } => {
                Box::pin(self.transactions.commit(connection, transaction)).await
            }
            Content::Discharge { transaction, commits: false } => self.transactions.roll_back(connection, transaction),
            Content::Aborted => Ok(Step::default()),
            Content::Unreadable(ref error) => Err(error.clone().into()),
        }
    }

    fn answer(&mut self, receipt: &Receipt, error: Option<Error>, answers: &mut Answers) {
        match *receipt {
            Receipt::Transfer { delivery, ref answer, discharged: Some(id) } => {
                self.transactions.write_outcomes(id, error.is_none(), answers.chunk());
                let error = error.map(|error| match error.condition {
                    Condition::UnknownTransaction => error,
                    _ => Condition::RolledBack.because(error.description),
                });
                self.answer_transfer(delivery, answer, error, answers);
            }
            Receipt::Transfer { delivery, ref answer, .. } => self.answer_transfer(delivery, answer, error, answers),
            Receipt::Disposition { session, first, last, awaited, may_release } => {
                self.releases -= usize::from(may_release);
                if let Some((outcome, session)) = awaited.zip(self.links.sessions.get(&session)) {
                    let settled = Settled::Sent(Some(outcome));
                    answers.chunk().add(|out| reply::disposition(out, session.channel, first, last, &settled));
                }
            }
        }
    }

    fn answer_transfer(&mut self, delivery: Delivery, answer: &Settled, error: Option<Error>, answers: &mut Answers) {
        let Some(producer) = self.links.producer(delivery.link).filter(|one| !one.is_detached) else { return };
        let channel = producer.session.channel;
        match error {
            // There is no other way to tell a client that wants no answer.
            Some(error) if delivery.is_settled => {
                producer.is_detached = true;
                return answers.chunk().add(|out| reply::detach(out, channel, producer.handle, true, Some(&error)));
            }
            Some(error) => answers.settle(channel, delivery.id, &Settled::Rejected(delivery.transaction, error)),
            None if delivery.is_settled => {}
            None => answers.settle(channel, delivery.id, answer),
        }
        if producer.count() {
            answers.chunk().add(|out| producer.grant(out));
        }
    }

    async fn write(&self, mut answers: Answers) {
        self.links.output.writer.send(std::mem::take(answers.chunk())).await;
    }
}
