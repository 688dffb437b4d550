//! Stored work: queues that processes take from, mail, timers, busy instances, and messages whose time is up.
//!
//! Whichever node gets a source's lock reads it, oldest first. The others try again shortly.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::MAX_INPUTS;
use crate::{
    Error, ErrorKind, Result,
    broker::{QueueName, rate::Allowance, sweep::sweep},
    housekeeping::schedule_upcoming,
    key::KeyId,
    node::Node,
    store::{self, locks::DeploymentLock},
    survey::Survey,
    turn::{self, Failure, Feed, Input},
    work::Work,
};

/// The pause before another try at a source that some other node has.
const CONTENDED: Duration = Duration::from_millis(20);
/// Each uses a whole budget of activities, and keeps its row locked for the whole turn.
const BUSY_PER_TURN: usize = 2;
/// Each turn reads and writes an instance whole, so one with thousands of calls in flight takes many answers at once.
const ANSWERS_PER_TURN: usize = 4096;
/// A rate limit that allows nothing for this long does not hold back the messages that overdue alarms wait for.
const AS_GOOD_AS_PAUSED: Duration = Duration::from_secs(10);
const BETWEEN_EXPEDITED: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Queue(QueueName),
    Mail,
    Timers,
    Busy,
    Parked,
    /// Delays, leases and expiry in queues. It involves no process, so it takes no turn.
    Sweep,
    /// Queues that keep alarms waiting. They are only read, so this takes no turn either.
    Survey,
}

impl Source {
    /// Its names among the failures that last.
    fn task(&self) -> (&'static str, &str) {
        match self {
            Self::Queue(queue) => ("queue", queue.as_str()),
            Self::Mail => ("mail", ""),
            Self::Timers => ("timers", ""),
            Self::Busy => ("busy", ""),
            Self::Parked => ("parked", ""),
            Self::Sweep => ("sweep", ""),
            Self::Survey => ("survey", ""),
        }
    }

    fn lock(&self) -> KeyId {
        match self {
            Self::Queue(queue) => KeyId::queue(queue.as_str()),
            Self::Mail => KeyId::job("mail"),
            Self::Timers => KeyId::job("timers"),
            Self::Busy => KeyId::job("busy"),
            Self::Parked => KeyId::job("parked"),
            Self::Sweep => KeyId::job("sweep"),
            Self::Survey => KeyId::job("survey"),
        }
    }
}

pub async fn serve_sources(node: Arc<Node>) {
    loop {
        let source = tokio::select! {
            biased;
            () = node.draining() => return,
            source = node.agenda.next() => source,
        };
        // After a failure, housekeeping finds the work again within a second.
        let (task, subject) = source.task();
        node.telemetry.failures.note(task, subject, &serve(&node, &source).await);
        node.agenda.finish(&source);
    }
}

async fn serve(node: &Node, source: &Source) -> Result<()> {
    let again = match source {
        Source::Sweep => {
            let mut work = Work::begin(node, &node.turns, DeploymentLock::Unneeded).await?;
            match store::locks::try_lock(&mut work.db, &[source.lock()]).await? {
                true => sweep(work).await?.then_some(Duration::ZERO),
                false => Some(CONTENDED),
            }
        }
        Source::Survey => survey_next(node).await?,
        _ => take_turn(node, source).await?,
    };
    match (again, source) {
        (Some(after), _) => node.agenda.schedule(source.clone(), after),
        (None, Source::Queue(_) | Source::Survey) => {}
        (None, _) => schedule_upcoming(node, &mut *node.background_connection().await?, Some(source)).await?,
    }
    Ok(())
}

async fn survey_next(node: &Node) -> Result<Option<Duration>> {
    let queue = match node.surveys.next() {
        Ok(queue) => queue,
        Err(again) => return Ok(again),
    };
    let (began, mut db) = (Instant::now(), node.background_connection().await?);
    let view = node.cache.view(&mut db).await?;
    let survey = Survey::take(&mut db, &view, &QueueName::from_stored(&queue), || node.is_draining()).await;
    let (survey, outcome) = survey.map_or_else(|error| (None, Err(error)), |survey| (survey, Ok(Some(Duration::ZERO))));
    node.surveys.record(queue, survey, began.elapsed());
    outcome
}

/// Commits one turn, and says when to come back. A batch that fails is halved until its first half succeeds, or until
/// the culprit stands alone and is set aside.
async fn take_turn(node: &Node, source: &Source) -> Result<Option<Duration>> {
    let limit = if *source == Source::Busy { BUSY_PER_TURN } else { MAX_INPUTS };
    let mut reader = Reader { source, limit, has_failed: false, culprit: None, inputs: Vec::new(), again: None };
    loop {
        let outcome = turn::run(node, &mut reader).await;
        reader.has_failed = true;
        match (outcome, &reader.inputs[..]) {
            (Ok(_), _) => return Ok(reader.again),
            (Err(Failure::Failed(error)), _) if error.kind != ErrorKind::Internal => return Err(error),
            (Err(Failure::Failed(error)), [] | [Input::SetAside { .. }]) => return Err(error),
            (Err(Failure::Failed(error)), [culprit]) => {
                let instance = culprit.instance().map(tracing::field::display);
                tracing::error!(?source, instance, "Setting aside an input that cannot be handled: {error}");
                reader.culprit = Some((culprit.clone(), error));
                reader.limit = 1;
            }
            (Err(_), inputs) => reader.limit = (inputs.len() / 2).max(1),
        }
    }
}

struct Reader<'a> {
    source: &'a Source,
    limit: usize,
    has_failed: bool,
    culprit: Option<(Input, Error)>,
    /// What the last read gave.
    inputs: Vec<Input>,
    again: Option<Duration>,
}

impl Feed for Reader<'_> {
    async fn read(&mut self, work: &mut Work<'_>) -> Result<&[Input]> {
        self.inputs.clear();
        if !store::locks::try_lock(&mut work.db, &[self.source.lock()]).await? {
            self.again = Some(CONTENDED);
            return Ok(&[]);
        }
        self.again = None;
        self.inputs = self.read_locked(work).await?;
        let bytes: usize = self.inputs.iter().map(Input::size).sum();
        if self.inputs.len() >= self.limit || bytes >= store::BATCH_BYTES as usize / 2 {
            self.again.get_or_insert(Duration::ZERO);
        }
        if let Some((culprit, error)) = &self.culprit
            && let [input] = &mut self.inputs[..]
            && input.is_same_work(culprit)
        {
            *input = Input::SetAside { input: Box::new(input.clone()), cause: error.clone() };
        }
        Ok(&self.inputs)
    }
}

impl Reader<'_> {
    async fn read_locked(&mut self, work: &mut Work<'_>) -> Result<Vec<Input>> {
        let (db, now, limit) = (&mut *work.db, work.view.now, self.limit);
        Ok(match self.source {
            Source::Queue(queue) => return self.read_queue(work, queue).await,
            Source::Mail => {
                let as_input = |(seq, arrived_at, mail)| Input::Mail { seq, arrived_at, mail };
                let mut inputs = Vec::from_iter(store::mail::take(db, now, limit).await?.into_iter().map(as_input));
                let first = inputs.first().and_then(Input::instance).filter(|_| !self.has_failed);
                if inputs.len() == limit && first.is_some() && inputs.iter().all(|one| one.instance() == first) {
                    inputs
                        .extend(store::mail::take(db, now, ANSWERS_PER_TURN - limit).await?.into_iter().map(as_input));
                }
                inputs
            }
            Source::Timers | Source::Busy => {
                let busy = *self.source == Source::Busy;
                let due = store::instances::due(db, busy, now, limit).await?;
                due.into_iter().map(|instance| Input::Wake { instance, busy }).collect()
            }
            Source::Parked => {
                let due = store::parked::due(db, now, limit).await?;
                due.into_iter().map(|(seq, keys)| Input::Parked { seq, keys }).collect()
            }
            Source::Sweep | Source::Survey => Vec::new(),
        })
    }

    async fn read_queue(&mut self, work: &mut Work<'_>, queue: &QueueName) -> Result<Vec<Input>> {
        if !work.view.catalog.listens_to(queue.as_str()) {
            return Ok(Vec::new());
        }
        let allowance = Allowance::of(work, queue, self.limit).await?;
        let order = work.view.topology.policy(queue).order;
        let mut messages = store::messages::lock_for_processes(&mut work.db, queue, order, allowance.messages).await?;
        let throttled = allowance.spend(work, queue, messages.len()).await?;
        if messages.len() == allowance.messages {
            self.again = Some(throttled);
        }
        if messages.is_empty()
            && throttled > AS_GOOD_AS_PAUSED
            && let Some(seq) = store::backlogs::first_expedited(&mut work.db, queue.as_str()).await?
        {
            messages = store::messages::lock_ready(&mut work.db, queue, &[seq]).await?;
            self.again = Some(BETWEEN_EXPEDITED);
        }
        Ok(messages.into_iter().map(|message| Input::Queued(Box::new(message))).collect())
    }
}
