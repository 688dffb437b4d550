//! Makes the writes that committed turns have decided on, once each, in two transactions.
//!
//! The first prepares a batch and stores a mark for each write. The second carries the batch out, in a way that can be
//! repeated (`output`), and swaps each row for the mail that answers its instance. One node at a time does either.

use std::{io, sync::Arc, time::Duration};

use baton_interpreter::Outcome;
use baton_model::{
    CallId, InstanceId, Response, Value,
    file::{FilePath, WriteMode},
};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{blocking, folder::reach, output};
use crate::{
    Result,
    envelope::Mail,
    key::KeyId,
    node::Node,
    signals::Signal,
    store::{self, files::WriteRow, locks::DeploymentLock},
    work::Work,
};

const IDLE: Duration = Duration::from_secs(1);
/// The pause while another node is writing.
const CONTENDED: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct PendingWrite {
    pub instance: InstanceId,
    pub call: CallId,
    pub path: FilePath,
    pub mode: WriteMode,
    pub body: Value,
}

pub async fn serve_writes(node: Arc<Node>) {
    let mut watch = node.signals.watch(Signal::Writes);
    while !node.settings.folders.is_empty() {
        let pause = round(&node).await.unwrap_or_else(|error| {
            error.log("Cannot write files");
            IDLE
        });
        if !node.wait(&mut watch, Instant::now() + pause).await {
            return;
        }
    }
}

/// Says when to come back.
async fn round(node: &Arc<Node>) -> Result<Duration> {
    let mut work = Work::begin(node, &node.turns, DeploymentLock::Unneeded).await?;
    if !store::locks::try_lock(&mut work.db, &[KeyId::job("writes")]).await? {
        return Ok(CONTENDED);
    }
    let reach = reach(&node.settings.folders);
    let prepared = store::files::prepared_writes(&mut work.db, &reach, node.id).await?;
    if prepared.iter().any(|row| row.is_anothers) {
        return Ok(CONTENDED);
    }
    if !prepared.is_empty() {
        return carry_out(node, work, prepared).await.map(|()| Duration::ZERO);
    }
    let waiting = store::files::waiting_writes(&mut work.db, &reach).await?;
    if waiting.is_empty() {
        return Ok(IDLE);
    }
    let shared = node.clone();
    let (marks, rows) = blocking(move || (output::prepare(&shared.settings.folders, &waiting), waiting)).await?;
    let (mut marked, mut failed) = (Vec::new(), Vec::new());
    for (row, mark) in rows.iter().zip(marks) {
        match mark {
            Ok(mark) => marked.push((row.seq, mark)),
            Err(error) => failed.push((row, Err(error))),
        }
    }
    store::files::mark_writes(&mut work.db, &marked, node.id).await?;
    answer(work, failed).await.map(|()| Duration::ZERO)
}

async fn carry_out(node: &Arc<Node>, work: Work<'_>, rows: Vec<WriteRow>) -> Result<()> {
    let shared = node.clone();
    let (outcomes, rows) = blocking(move || (output::carry_out(&shared.settings.folders, &rows), rows)).await?;
    let has_failures = outcomes.iter().any(io::Result::is_err);
    answer(work, rows.iter().zip(outcomes).collect()).await?;
    if has_failures {
        let shared = node.clone();
        blocking(move || output::discard_drafts(&shared.settings.folders, &rows)).await?;
    }
    Ok(())
}

async fn answer(mut work: Work<'_>, outcomes: Vec<(&WriteRow, io::Result<()>)>) -> Result<()> {
    store::files::remove_writes(&mut work.db, &Vec::from_iter(outcomes.iter().map(|(row, _)| row.seq))).await?;
    for (WriteRow { write, .. }, outcome) in outcomes {
        let outcome = match outcome {
            Ok(()) => Outcome::Answered(Response::new(200, None)),
            Err(error) => Outcome::Unreachable(error.to_string()),
        };
        work.outbox.mail(Mail::Answer { instance: write.instance, call: write.call, outcome }, None);
    }
    work.commit().await
}
