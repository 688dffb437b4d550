//! Makes the writes that committed turns have decided on, once each. No transaction is open while it waits for a disk.
//!
//! ```text
//! claim a batch -> prepare it -> store its marks -> carry it out -> swap each row for the mail that answers it
//! ```
//!
//! A row names the node that has claimed it, and each later step counts only if it still does. Other nodes wait for
//! that one while it lives, and then go on from the stored marks, since carrying out can be repeated (`output`).

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_core::{
    Result,
    envelope::{Address, InternalMessage},
    key::KeyId,
    locked,
    signal::Signal,
};
use baton_interpreter::Outcome;
use baton_model::Response;
use baton_store::{
    self as store,
    files::{DamagedWrite, WriteRow},
    locks::DeploymentLock,
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Files, blocking,
    drafts::Drafts,
    folder::{Folder, locate, reach},
    output::{self, Failure},
};
use crate::{
    node::{Purpose, UnitOfWork},
    telemetry::Health,
};

const IDLE: Duration = Duration::from_secs(1);
/// The pause while another node is writing.
const CONTENDED: Duration = Duration::from_millis(50);
/// A write that cannot be read goes to the dead letters of this queue.
const DAMAGED: &str = "baton.writes";

pub async fn serve_writes(files: Arc<Files>) {
    let mut watch = files.wakeups.watch(Signal::Writes);
    let mut writer = Writer { files: files.clone(), health: files.telemetry.health("writes", ""), drafts: None };
    while !files.folders.is_empty() {
        let outcome = writer.round().await;
        let pause = writer.health.note(outcome).unwrap_or(IDLE);
        if !files.shutdown.wait(&mut watch, Instant::now() + pause).await {
            return;
        }
    }
}

struct Writer {
    files: Arc<Files>,
    health: Health,
    /// From the first round on.
    drafts: Option<Arc<Mutex<Drafts>>>,
}

enum Found {
    Nothing,
    /// Another node is at work.
    Contention,
    Waiting(Vec<WriteRow>),
    Prepared(Vec<WriteRow>),
}

impl Writer {
    /// Says when to come back.
    async fn round(&mut self) -> Result<Duration> {
        let (rows, is_resumed) = match self.claim().await? {
            Found::Nothing => return self.on_disk(|drafts, folders| drafts.sweep(folders)).await.map(|()| IDLE),
            Found::Contention => return Ok(CONTENDED),
            Found::Waiting(rows) => (Box::pin(self.prepare(rows)).await?, false),
            Found::Prepared(rows) => (rows, true),
        };
        if rows.is_empty() || Box::pin(self.carry_out(rows, is_resumed)).await? {
            self.on_disk(|drafts, _| drafts.discard()).await?;
        }
        Ok(Duration::ZERO)
    }

    async fn on_disk<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Drafts, &[Folder]) -> T + Send + 'static,
    ) -> Result<T> {
        let drafts = match self.drafts.clone() {
            Some(drafts) => drafts,
            None => {
                let site = store::bridges::site(&mut *self.files.database.background_connection().await?).await?;
                self.drafts.insert(Arc::new(Mutex::new(Drafts::new(site)))).clone()
            }
        };
        let files = self.files.clone();
        blocking(move || work(&mut locked(&drafts), &files.folders)).await
    }

    async fn begin(&self) -> Result<UnitOfWork<'_>> {
        self.files.database.begin(Purpose::Background, DeploymentLock::Unneeded).await
    }

    async fn claim(&self) -> Result<Found> {
        // Whatever an earlier round did not discard, a stored mark may refer to.
        self.drafts.iter().for_each(|drafts| locked(drafts).abandon());
        let mut work = self.begin().await?;
        if !store::locks::try_lock(&mut work.db, &[KeyId::job("writes")]).await? {
            return Ok(Found::Contention);
        }
        let (reach, holder) = (reach(&self.files.folders), self.files.node_id);
        let mut batch = store::files::prepared_writes(&mut work.db, &reach, holder).await?;
        let is_prepared = !batch.seqs.is_empty();
        if !is_prepared {
            batch = store::files::waiting_writes(&mut work.db, &reach, holder).await?;
        }
        if batch.seqs.is_empty() || batch.is_anothers {
            return Ok(if batch.is_anothers { Found::Contention } else { Found::Nothing });
        }
        store::files::claim_writes(&mut work.db, &batch.seqs, holder).await?;
        set_aside(&mut work, holder, batch.damaged).await?;
        work.commit().await?;
        Ok(if is_prepared { Found::Prepared(batch.rows) } else { Found::Waiting(batch.rows) })
    }

    /// Gives those whose marks are stored. The failures are answered, and the others wait for the next round.
    async fn prepare(&mut self, rows: Vec<WriteRow>) -> Result<Vec<WriteRow>> {
        let (marks, rows) = self.on_disk(|drafts, folders| (output::prepare(drafts, folders, &rows), rows)).await?;
        let (mut marked, mut failed) = (Vec::new(), Vec::new());
        for (row, mark) in rows.into_iter().zip(marks) {
            match mark {
                Ok(mark) => marked.push(WriteRow { mark, ..row }),
                Err(failure) => failed.push((row, Err(failure))),
            }
        }
        let mut work = self.begin().await?;
        // An append's mark counts on the appends before it, so none may be missing.
        if !store::files::mark_writes(&mut work.db, &marked, self.files.node_id).await? {
            return Ok(Vec::new());
        }
        answer(work, self.files.node_id, &failed).await?;
        Ok(marked)
    }

    /// Says whether the batch is over, and no other node has any of it.
    async fn carry_out(&mut self, rows: Vec<WriteRow>, is_resumed: bool) -> Result<bool> {
        let writing =
            self.on_disk(move |drafts, folders| (output::carry_out(drafts, folders, &rows, is_resumed), rows));
        let (outcomes, rows) = writing.await?;
        let outcomes = Vec::from_iter(rows.into_iter().zip(outcomes));
        // The disk may not show these outcomes a second time, so they are kept through an outage.
        let is_over = loop {
            let answering = async { answer(self.begin().await?, self.files.node_id, &outcomes).await };
            match self.health.note(answering.await) {
                Some(is_over) => break is_over,
                None if self.files.shutdown.pause(IDLE).await => {}
                None => break false,
            }
        };
        let taken = outcomes.iter().filter(|(_, outcome)| is_over && *outcome == Err(Failure::DraftTaken));
        for place in taken.filter_map(|(row, _)| locate(&self.files.folders, &row.write.path)) {
            self.drafts.iter().for_each(|drafts| locked(drafts).note_taken(&place));
        }
        Ok(is_over)
    }
}

/// Says whether all were still this node's.
async fn answer(mut work: UnitOfWork<'_>, holder: Uuid, outcomes: &[(WriteRow, Result<(), Failure>)]) -> Result<bool> {
    let (mut again, mut ended) = (Vec::new(), Vec::new());
    for (WriteRow { seq, write, .. }, outcome) in outcomes {
        let outcome = match outcome {
            Ok(()) => Outcome::Answered(Response::new(200, None)),
            Err(Failure::NotWritten(cause)) => Outcome::Unreachable(cause.clone()),
            Err(Failure::Unconfirmed(cause)) => Outcome::Unreadable(format!(
                "the disk did not confirm what was written ({cause}); look at the file before you retry"
            )),
            Err(Failure::DraftTaken) => {
                again.push(*seq);
                continue;
            }
        };
        ended.push((*seq, InternalMessage::Answer { instance: write.instance, call: write.call, outcome }));
    }
    let seqs = Vec::from_iter(ended.iter().map(|(seq, _)| *seq));
    let removed = store::files::remove_writes(&mut work.db, &seqs, holder).await?;
    let unmarked = store::files::unmark_writes(&mut work.db, &again, holder).await?;
    for (_, internal) in ended.into_iter().filter(|(seq, _)| removed.contains(seq)) {
        work.outbox.send_internal(internal, None);
    }
    work.commit().await?;
    Ok(removed.len() + unmarked == outcomes.len())
}

/// Each becomes a dead letter, and fails its activity if that is known.
async fn set_aside(work: &mut UnitOfWork<'_>, holder: Uuid, damaged: Vec<DamagedWrite>) -> Result<()> {
    let seqs = Vec::from_iter(damaged.iter().map(|write| write.seq));
    store::files::remove_writes(&mut work.db, &seqs, holder).await?;
    for DamagedWrite { path, caller, remains, cause, .. } in damaged {
        tracing::error!(path, "A write is not made, and what is left of it is in DLQ.{DAMAGED}: {cause}");
        work.outbox.dead_letter(Address::Queue(DAMAGED.into()), remains, &cause.detail);
        if let Some((instance, call)) = caller {
            work.outbox.send_internal(
                InternalMessage::Answer { instance, call, outcome: Outcome::Unreachable(cause.detail) },
                None,
            );
        }
    }
    Ok(())
}
