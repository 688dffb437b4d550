//! A turn: one transaction over a batch of inputs.
//!
//! 1. Work out from the inputs which keys and instances they name (`task`), lock those and read them (`facts`).
//! 2. Decide everything in memory (`decide`). Where that needs something not yet read, it assumes that there is
//!    nothing there, and notes the need.
//! 3. Try to lock what was noted, and read it. If an assumption was wrong, decide again. If a lock is taken, roll back
//!    and start over with it added to step 1: deferring a single input would reorder messages.
//! 4. Write (`changes`) and commit. Only then does anyone get an answer.

mod backlogs;
mod changes;
mod decide;
mod deferred;
mod facts;
mod input;
mod memory;
mod patterns;
mod requests;
mod task;

use std::time::Instant;

pub use changes::Changes;
use facts::{Facts, Fetched, Needs};
pub use input::{Answer, Input};
pub use memory::Memory;
pub use requests::Requests;
use task::Task;
pub use task::not_before;

use crate::{
    Error, ErrorKind, Result, compute,
    node::Node,
    store::{
        locks::{DeploymentLock, MAX_KEY_LOCKS},
        pool::Pool,
    },
    work::Work,
};

/// Each restart knows more locks than the last. After this many, the turn takes the one lock that covers them all.
const MAX_RESTARTS: u32 = 8;
/// Enough to get past every stale connection that a restart of PostgreSQL has left in the pool.
const MAX_INTERRUPTIONS: u32 = 3;

/// Gives a turn its inputs. It is asked again whenever the turn starts over.
pub trait Feed {
    async fn read(&mut self, work: &mut Work<'_>) -> Result<&[Input]>;

    /// Where the turn gets its connection, and the lock that it begins with.
    fn setting<'n>(&self, node: &'n Node) -> (&'n Pool, DeploymentLock) {
        (&node.turns, DeploymentLock::Shared)
    }

    /// Writes whatever must commit together with the answers.
    async fn record(&self, _: &mut Work<'_>, _: &[Result<Answer>]) -> Result<()> {
        Ok(())
    }
}

/// Unless the error says that it is in doubt, the turn changed nothing.
#[derive(Debug)]
pub enum Failure {
    /// Several inputs need more locks than one turn may take. A single input never fails so.
    TooManyKeys,
    Failed(Error),
}

enum Setback {
    Contended,
    TooManyKeys {
        inputs: usize,
    },
    /// Computing took so long that PostgreSQL has ended the transaction.
    Overran {
        inputs: usize,
    },
    Failed(Error),
}

impl Setback {
    fn name(&self) -> &'static str {
        match self {
            Self::Contended => "contended",
            Self::TooManyKeys { .. } => "tooManyKeys",
            Self::Overran { .. } => "overran",
            Self::Failed(_) => "failed",
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Commits a turn, and gives each input's answer.
pub async fn run(node: &Node, feed: &mut impl Feed) -> Result<Vec<Result<Answer>>, Failure> {
    let (_, mut lock) = feed.setting(node);
    let mut known = Needs::default();
    let (mut restarts, mut interruptions, mut has_overrun) = (0, 0, false);
    loop {
        let outcome = attempt(node, feed, lock, &mut known).await;
        match outcome.inspect_err(|setback| node.telemetry.metrics.count_setback(setback.name())) {
            Ok(answers) => return Ok(answers),
            Err(Setback::Contended) if restarts < MAX_RESTARTS => restarts += 1,
            Err(Setback::Contended | Setback::TooManyKeys { inputs: 0 | 1 }) => lock = DeploymentLock::Exclusive,
            Err(Setback::TooManyKeys { .. }) => return Err(Failure::TooManyKeys),
            // It may be the node that was frozen. A second time counts against the input, or it would be tried for ever.
            Err(Setback::Overran { inputs: 1 }) if !has_overrun => has_overrun = true,
            Err(Setback::Overran { .. }) => return Err(Failure::Failed(overrun(node))),
            Err(Setback::Failed(error))
                if error.kind == ErrorKind::Interrupted && interruptions < MAX_INTERRUPTIONS =>
            {
                interruptions += 1;
            }
            Err(Setback::Failed(error)) => return Err(Failure::Failed(error)),
        }
    }
}

async fn attempt(
    node: &Node,
    feed: &mut impl Feed,
    lock: DeploymentLock,
    known: &mut Needs,
) -> Result<Vec<Result<Answer>>, Setback> {
    let began = Instant::now();
    let mut work = Work::begin(node, feed.setting(node).0, lock).await?;
    let inputs = feed.read(&mut work).await?;
    let Some(lane) = inputs.first().map(Input::lane) else { return Ok(Vec::new()) };
    let answers = match Box::pin(play(&mut work, inputs, lock, known)).await {
        Ok(answers) => answers,
        Err(Setback::Failed(error)) if error.kind.http_status() == 503 => return Err(error.into()),
        Err(setback) => {
            // Or the next attempt would find its source locked by this one.
            work.db.rollback().await.ok();
            return Err(setback);
        }
    };
    feed.record(&mut work, &answers).await?;
    work.commit().await?;
    node.telemetry.metrics.count_turn(lane, answers.len(), began.elapsed());
    Ok(answers)
}

/// Plays the inputs within a transaction that has the exclusive deployment lock, and leaves the commit to the caller.
pub async fn play_alone(work: &mut Work<'_>, inputs: &[Input]) -> Result<()> {
    match Box::pin(play(work, inputs, DeploymentLock::Exclusive, &mut Needs::default())).await {
        Ok(_) => work.outbox.flush(&mut work.db).await,
        Err(Setback::Failed(error)) => Err(error),
        Err(Setback::Overran { .. }) => Err(overrun(work.node)),
        Err(_) => Err(ErrorKind::Internal.because("a turn that had every lock lacked one")),
    }
}

/// `known` has the locks that earlier attempts turned out to need, and gains those that this one could not get.
async fn play(
    work: &mut Work<'_>,
    inputs: &[Input],
    lock: DeploymentLock,
    known: &mut Needs,
) -> Result<Vec<Result<Answer>>, Setback> {
    let node = work.node;
    let mut needs = known.clone();
    let tasks: Vec<Task> = think(node, inputs, || {
        let tasks: Vec<_> = inputs.iter().map(|input| Task::new(input, &work.view, &node.settings)).collect();
        tasks.iter().for_each(|task| task.name_needs(&work.view, &mut needs));
        Ok(tasks)
    })?;
    let mut facts = Facts::new(lock);
    facts.backlogs.in_hand.extend(inputs.iter().filter_map(Input::queued_as));
    let too_many = |facts: &Facts, needs: &Needs| {
        let over = lock != DeploymentLock::Exclusive && facts.lock_count() + needs.lock_count() > MAX_KEY_LOCKS;
        if over { Err(Setback::TooManyKeys { inputs: inputs.len() }) } else { Ok(()) }
    };
    too_many(&facts, &needs)?;
    facts.wait_for(work, &needs).await?;
    loop {
        let (changes, needs): (Option<Changes>, Needs) =
            think(node, inputs, || decide::decide(&tasks, &facts, &work.view, &node.settings))?;
        too_many(&facts, &needs)?;
        match (facts.try_for(work, &needs).await?, changes) {
            (Fetched::AsAssumed, Some(changes)) => {
                changes.deferred.write(work, inputs).await?;
                return Ok(changes.write(work, &tasks).await?);
            }
            (Fetched::Contended, _) => {
                known.keys.extend(facts.locked_keys().chain(needs.keys));
                known.instances.extend(facts.locked_instances().chain(needs.instances));
                return Err(Setback::Contended);
            }
            _ => {}
        }
    }
}

fn think<T>(node: &Node, inputs: &[Input], function: impl FnOnce() -> Result<T>) -> Result<T, Setback> {
    let began = Instant::now();
    let outcome = compute(function)?;
    if began.elapsed() >= node.settings.turn_timeout {
        return Err(Setback::Overran { inputs: inputs.len() });
    }
    Ok(outcome)
}

fn overrun(node: &Node) -> Error {
    let limit = node.settings.turn_timeout;
    ErrorKind::Internal.because(format!("handling it took longer than the turn timeout of {limit:?}"))
}
