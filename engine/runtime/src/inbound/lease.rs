//! A source's lease. One session at a time holds it, and each transaction under it checks that it still does. So the work
//! keeps its order on any number of nodes, and its checkpoint and counts are exact.

use std::sync::atomic::{AtomicBool, Ordering};

use baton_connector::{Committed, Consumer, Departure, Lease, Stop, async_trait};
use baton_core::{
    Checkpoint, Disposition, ErrorKind, MessageState, Party, Progress, QueueName, Received, Record, Result, Settlement,
    Signal, Verdict, locked,
};
use baton_model::selector::Selector;
use baton_store as store;

use super::{Sources, admit::admit};
use crate::{
    broker::{self, Session},
    node::UnitOfWork,
    queues::settle,
};

pub struct HeldLease {
    sources: Sources,
    name: String,
    party: Option<Party>,
    session: Session,
    checkpoint: Checkpoint,
    last_report: Option<Vec<u8>>,
    /// Its session may have messages, which only ending it returns.
    has_consumed: AtomicBool,
}

impl HeldLease {
    pub async fn acquire(sources: &Sources, name: &str, party: Option<Party>) -> Result<Option<Self>> {
        if store::leases::is_held(&mut *sources.database.connection().await?, name).await? {
            return Ok(None);
        }
        let spare = locked(&sources.spare_session).take();
        let session = match spare {
            Some(session) => session,
            None => sources.broker.open_session().await?,
        };
        let found = store::leases::acquire(&mut *sources.database.connection().await?, name, session.id()).await?;
        let (sources, name, has_consumed) = (sources.clone(), name.to_owned(), AtomicBool::new(false));
        Ok(found.map(|(checkpoint, last_report)| Self {
            sources,
            name,
            party,
            session,
            checkpoint,
            last_report,
            has_consumed,
        }))
    }

    /// The lease's lock keeps the session open, and with it the leases of its messages.
    async fn begin(&self) -> Result<UnitOfWork<'_>> {
        let mut work = self.sources.database.begin_unlocked().await?;
        match store::leases::lock(&mut work.db, &self.name, self.session.id()).await? {
            true => Ok(work),
            false => Err(ErrorKind::Conflict.because("the work went to another node while this one was out of touch")),
        }
    }

    async fn end(&self, mut work: UnitOfWork<'_>, progress: Progress, checkpoint: Option<&Checkpoint>) -> Result<()> {
        store::leases::advance(&mut work.db, &self.name, &progress, checkpoint).await?;
        work.commit().await
    }
}

#[async_trait]
impl Lease for HeldLease {
    fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    fn last_report(&self) -> Option<&[u8]> {
        self.last_report.as_deref()
    }

    async fn commit(&self, records: &[Record], checkpoint: Option<&Checkpoint>) -> Result<Committed> {
        let mut work = self.begin().await?;
        let (committed, progress) = admit(&mut work, records, self.party.as_ref()).await?;
        let is_void = if checkpoint.is_some() { committed.full.is_some() } else { committed.taken == 0 };
        if is_void {
            return work.db.rollback().await.map(|()| Committed { taken: 0, ..committed });
        }
        self.end(work, progress, checkpoint).await.map(|()| committed)
    }

    async fn report(&self, report: &[u8], error: Option<&str>) -> Result<()> {
        let mut work = self.begin().await?;
        store::leases::report(&mut work.db, &self.name, report).await?;
        self.end(work, Progress { error: error.map(String::from), ..Progress::default() }, None).await
    }

    fn consume(&self, queue: &QueueName, selector: Option<&Selector>) -> Box<dyn Consumer> {
        self.has_consumed.store(true, Ordering::Relaxed);
        Box::new(self.session.consume(queue, selector).shown_as(self.party.clone().unwrap_or(Party::Clients)))
    }

    async fn settle(&self, queue: &QueueName, departures: Vec<Departure>) -> Result<()> {
        if departures.is_empty() {
            return Ok(());
        }
        let mut work = self.begin().await?;
        let (mut progress, mut consumed, mut dead) = (Progress::default(), Vec::new(), Vec::new());
        for Departure { message: Received { envelope, receipt, .. }, disposition } in departures {
            progress.count(&disposition, || queue.address());
            if let Disposition::DeadLetter(reason) = disposition {
                work.outbox.dead_letter(queue.address(), envelope, &reason);
                dead.push(receipt.seq);
            } else {
                consumed.push(Settlement { queue: queue.clone(), receipt, verdict: Verdict::Ack, cause: None });
            }
        }
        settle(&mut work, &Vec::from_iter(&consumed)).await?;
        if !dead.is_empty() {
            store::messages::remove(&mut work.db, queue, &dead).await?;
            work.outbox.deltas.moved(queue, MessageState::Leased, MessageState::DeadLettered, dead.len());
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        self.end(work, progress, None).await
    }

    async fn release(self: Box<Self>) -> Result<()> {
        let Self { sources, session, has_consumed, .. } = *self;
        if has_consumed.into_inner() {
            return session.close().await;
        }
        if !store::leases::release(&mut *sources.database.connection().await?, &[session.id()]).await?.is_empty() {
            *locked(&sources.spare_session) = Some(session);
        }
        Ok(())
    }
}

#[async_trait]
impl Consumer for broker::Consumer {
    async fn receive(&mut self, max: usize, stop: Stop<'_>) -> Result<Vec<Received>> {
        let mut messages = Self::receive(self, max, stop).await?;
        self.read_bodies(&mut messages).await?;
        match messages.iter().all(|message| message.unread == 0) {
            true => Ok(messages),
            false => Err(ErrorKind::Conflict.because("a message left its queue before its body was read")),
        }
    }
}
